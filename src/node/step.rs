//! One step: requests run, the executor keeps house, the journal is committed, and the other parts catch up.

use std::time::Duration;

use super::Node;
use super::commit::dataset;
use crate::cluster::Order;
use crate::durability::Durability;
use crate::executor::{ClientId, Closing, Unserved, serve_arrivals, serve_round};
use crate::keyspace::Targets;
use crate::replication::{SnapshotForm, SyncRequest};

/// What a step asks of whoever runs the node.
pub enum Output {
    /// Send what the connection takes of `Node::unsent`, and say how much with `Node::note_sent`.
    Send(ClientId),
    /// Close the connection, and call `Node::disconnect`.
    Close(ClientId),
    /// Open a connection to the primary, in place of any that is being opened, and hold the request's conversation
    /// on it. Then call `Node::link_up` or `Node::note_sync_failed`.
    Connect(Box<SyncRequest>),
    StopConnecting,
    /// The data is stored, and nothing more will run.
    Exit,
    /// The server cannot go on, and the log says why.
    Fail,
    /// For the sockets of the cluster bus, which deal with `Node::cluster`.
    Bus(Order),
}

#[derive(Default)]
pub(super) struct Schedule {
    tick_ms: i64,
    round_began_ns: Option<u64>,
}

impl Schedule {
    pub fn tick_now(&mut self) {
        self.tick_ms = 0;
    }
}

impl Node {
    /// Deals with the inputs so far and with the time, and appends what is to be done to `outputs`.
    pub fn step(&mut self, outputs: &mut Vec<Output>) {
        self.run_requests();
        // Within a script or a load, and in mid-round, a step only runs requests and commits.
        let is_at_rest =
            self.executor.interruption().is_none() && !self.is_in_round() && !self.is_shut_down();
        let is_tick = is_at_rest && self.take_tick();
        if is_at_rest {
            let began_ns = self.schedule.round_began_ns.take();
            self.executor.keep_house(is_tick, began_ns.map_or(Duration::ZERO, |ns| self.time.since(ns)));
        }
        self.commit();
        self.report_changes();
        if is_at_rest {
            if self.membership.is_some() {
                self.advance_cluster();
            }
            self.advance_parts(is_tick);
        } else if self.membership.is_some() && self.executor.interruption().is_some() {
            self.answer_cluster();
        }
        self.release_output(outputs);
    }

    /// Ends a step early, with no upkeep and nothing more run.
    pub fn flush(&mut self, outputs: &mut Vec<Output>) {
        self.commit();
        self.report_changes();
        self.release_output(outputs);
    }

    /// The journal is empty, but for the records of a busy script.
    #[inline]
    fn release_output(&mut self, outputs: &mut Vec<Output>) {
        let (journal, clients) = self.executor.journal();
        let unconfirmed = self.replication.review_quorum(clients);
        clients.take_unflushed(unconfirmed, journal.pending_bytes(Targets::LOG) > 0, |id, closing| {
            outputs.push(if closing == Some(Closing::Now) { Output::Close(id) } else { Output::Send(id) });
        });
        outputs.append(&mut self.outputs);
    }

    /// The first part of a step. It may also be taken ahead, so that long input runs while it is in the cache.
    #[inline(never)]
    pub fn run_requests(&mut self) {
        self.prepare_to_run();
        serve_round(self);
    }

    /// Takes what an I/O thread has read, and runs as much of it as may go ahead of the next step. If it
    /// leaves some, there is output that is worth a `flush` first.
    #[inline(never)]
    pub fn take_arrivals(&mut self, arrivals: &mut Unserved) {
        self.prepare_to_run();
        serve_arrivals(self, arrivals);
    }

    #[inline]
    fn prepare_to_run(&mut self) {
        self.time.synchronize();
        self.schedule.round_began_ns.get_or_insert(self.time.monotonic_ns());
        self.align_parts();
    }

    /// Whether the last step ended early, to have a bulky reply sent. The next needs no new input first.
    #[inline]
    pub fn is_in_round(&self) -> bool {
        self.executor.is_in_round()
    }

    /// The monotonic time at which to take a step even if no input comes, or None for at once.
    #[inline]
    pub fn next_step_ms(&self) -> Option<i64> {
        let cluster_ms = self.membership.as_ref().map_or(i64::MAX, |it| it.cluster.next_tick_ms());
        (!self.executor.has_work()).then(|| {
            self.executor.next_alarm_ms().unwrap_or(i64::MAX).min(self.schedule.tick_ms).min(cluster_ms)
        })
    }

    fn take_tick(&mut self) -> bool {
        let now_ms = self.time.read_ms();
        let is_tick = now_ms >= self.schedule.tick_ms;
        if is_tick {
            self.schedule.tick_ms = now_ms + 1000 / i64::from(self.config.hz.clamp(1, 500));
        }
        is_tick
    }

    /// The journal is empty, and nothing here adds to it.
    #[inline]
    fn advance_parts(&mut self, is_tick: bool) {
        if self.durability.poll() || is_tick {
            self.with_data(Durability::tick);
        }
        self.report_log_progress();
        if let Some(form) = self.replication.due_snapshot() {
            self.start_full_sync(form);
        }
        let is_paused = self.executor.is_paused();
        self.replication.advance(is_tick, is_paused, self.executor.clients_mut());
        self.replication.review_waiting(|id, acks| match acks {
            Ok(acks) => {
                self.executor.revise_answer(id, |out| acks.write(out))
                    && !(acks.are_enough && self.executor.unblock(id, None))
            }
            Err(error) => self.executor.revise_answer(id, |_| {}) && !self.executor.unblock(id, Some(&error)),
        });
        self.continue_shutdown();
        self.align_parts();
        if is_tick {
            self.run.note_memory(&self.time, crate::memory::used_bytes());
            self.stop_hotkeys_if_due();
            self.migration_targets.close_idle(self.time.monotonic_ms());
            self.platform.tend_memory(&self.config, self.executor.keyspace().is_forked);
        }
    }

    #[cold]
    fn start_full_sync(&mut self, form: SnapshotForm) {
        let (data, clients) = self.executor.data();
        let Some(framing) = self.replication.begin_full_sync(form, data.databases, clients) else { return };
        let data = dataset(data, &self.replication);
        let mut snapshot = data.snapshot(&self.config, self.time.unix_ms());
        snapshot.databases = if form.omits_keys { &[] } else { snapshot.databases };
        snapshot.libraries.retain(|_| !form.omits_functions);
        let started_ns = self.time.read_ns();
        self.replication.take_pipe(form, self.platform.pipe_snapshot(&snapshot, framing), clients);
        self.durability.count_fork(self.time.since(started_ns));
        self.durability.count_save();
        // A replica starts reading the stream here.
        self.executor.journal().0.stream().forget_database();
    }
}
