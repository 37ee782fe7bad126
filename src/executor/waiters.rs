//! Clients blocked in a command. When a key that one waits for changes, its command simply runs again:
//! oldest waiter first, at the end of the unit of work, and with its first deadline.
//!
//! Workers that wait for jobs to fall due all want the same. So only the oldest on each key runs again, or has an
//! alarm, and when it leaves the next takes over. The others cost nothing, however many there are.

use std::collections::{BTreeSet, VecDeque};

use super::Executor;
use super::admission::Verdict;
use super::client::{Closing, ReplyMode};
use super::clients::ClientId;
use super::dispatch::{Call, Caller};
use super::key_queues::{KeyQueues, Queue};
use super::requests::with_output;
use super::resolve::Request;
use super::unit::unit;
use crate::command::{Args, Command, Flags};
use crate::keyspace::{Change, Key, Wait};
use crate::memory::Allowance;
use crate::resp::{CommandError, Writer};
use crate::time::Time;

/// Added to a worker's ticket in the queue of a key, which sets the workers apart from its other waiters.
const WORKER: u64 = 1 << 63;

pub struct Blocked {
    ticket: u64,
    command: &'static Command,
    argv: Vec<Box<[u8]>>,
    wait: Wait,
    /// In monotonic time.
    pub deadline_ms: Option<i64>,
    timeout_reply: Vec<u8>,
    /// What CLIENT CACHING said of the command, which holds each time that it runs.
    has_caching_exception: bool,
}

/// By time, and then by ticket.
type Alarms = BTreeSet<(i64, u64, ClientId)>;

#[derive(Default)]
pub struct Waiters {
    keys: KeyQueues,
    /// Keys that have waiters and have changed.
    ready_keys: VecDeque<(usize, Box<[u8]>)>,
    /// By monotonic time.
    timeouts: Alarms,
    /// By wall time.
    retries: Alarms,
    /// Those that were to run again during a pause, or on a key that a long command has claimed.
    postponed: BTreeSet<(u64, ClientId)>,
    waking_on_delete: usize,
    last_ticket: u64,
    is_serving: bool,
}

impl Blocked {
    /// A key that it waits for, and the flags of its command.
    pub fn first_key(&self) -> Option<(&[u8], Flags)> {
        Some((self.wait.keys.first()?, self.command.flags))
    }

    pub fn wakes_on_loss(&self) -> bool {
        self.wait.wakes_on_loss
    }

    fn place_in_queues(&self) -> u64 {
        self.ticket + if self.wait.takes_what_is_due { WORKER } else { 0 }
    }
}

impl Waiters {
    #[inline]
    pub fn awaits_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.keys.queues()
    }

    pub fn notice(&mut self, change: &Change) {
        self.keys.concerned(change, |db, key, _| {
            if self.ready_keys.back().is_none_or(|last| (last.0, &*last.1) != (db, key)) {
                self.ready_keys.push_back((db, key.into()));
            }
        });
    }

    /// In monotonic time.
    #[inline]
    pub fn next_alarm_ms(&self, time: &Time) -> Option<i64> {
        let retry_ms = self.retries.first().map(|&(at_ms, ..)| time.to_monotonic_ms(at_ms));
        self.timeouts.first().map(|&(at_ms, ..)| at_ms).into_iter().chain(retry_ms).min()
    }

    fn oldest_worker(&self, db: usize, key: &[u8]) -> Option<ClientId> {
        self.keys.get(db, key)?.range(WORKER..).next().map(|(_, &id)| id)
    }

    /// The ticket and client of the next waiter after the ticket `after`.
    fn next_in_queue(
        &self,
        db: usize,
        key: &[u8],
        after: u64,
        with_workers: bool,
    ) -> Option<(u64, ClientId)> {
        let queue = self.keys.get(db, key)?;
        let worker = queue.range(WORKER + after + 1..).next().filter(|_| with_workers);
        let firsts = queue.range(after + 1..WORKER).next().into_iter().chain(worker);
        firsts.map(|(&place, &id)| (place & !WORKER, id)).min_by_key(|&(ticket, _)| ticket)
    }

    /// No retry comes sooner than the next millisecond.
    fn set_retry(&mut self, id: ClientId, blocked: &mut Blocked, at_ms: Option<i64>, time: &Time) {
        let at_ms = at_ms.map(|at_ms| at_ms.max(time.unix_ms() + 1));
        if let Some(old_ms) = std::mem::replace(&mut blocked.wait.retry_at_ms, at_ms) {
            self.retries.remove(&(old_ms, blocked.ticket, id));
        }
        self.retries.extend(at_ms.map(|at_ms| (at_ms, blocked.ticket, id)));
    }
}

impl Executor {
    pub(super) fn start_waiting(
        &mut self,
        id: ClientId,
        command: &'static Command,
        argv: &[&[u8]],
        mut wait: Wait,
        timeout_reply: &[u8],
    ) -> Result<(), CommandError> {
        Allowance::now().check_derived(wait.keys.len() * KeyQueues::BYTES_PER_KEY)?;
        let (waiters, client) = (&mut self.waiters, &mut self.clients[id]);
        // The reply that is to be skipped is the one that ends the wait.
        if client.reply_mode == ReplyMode::Skip {
            client.reply_mode = ReplyMode::SkipNext;
        }
        waiters.last_ticket += 1;
        let (ticket, retry_at_ms) = (waiters.last_ticket, wait.retry_at_ms);
        let deadline_ms = wait.timeout_ms.map(|timeout_ms| self.time.deadline_ms(timeout_ms));
        waiters.timeouts.extend(deadline_ms.map(|at_ms| (at_ms, ticket, id)));
        waiters.waking_on_delete += usize::from(wait.wakes_on_loss);
        let blocked = client.blocked.insert(Box::new(Blocked {
            ticket,
            command,
            argv: wait.rerun_as.take().unwrap_or_else(|| argv.iter().map(|&word| word.into()).collect()),
            wait,
            deadline_ms,
            timeout_reply: timeout_reply.into(),
            has_caching_exception: client.tracking.has_exception,
        }));
        let (db, Wait { keys, takes_what_is_due, .. }) = (client.db, &blocked.wait);
        let needs_alarm =
            !takes_what_is_due || keys.iter().any(|key| waiters.oldest_worker(db, key).is_none());
        keys.iter().for_each(|key| _ = waiters.keys.join(db, key, blocked.place_in_queues(), id));
        waiters.set_retry(id, blocked, retry_at_ms.filter(|_| needs_alarm), &self.time);
        Ok(())
    }

    /// Unblocks a client without answering it.
    pub(super) fn stop_waiting(&mut self, id: ClientId) -> Option<Box<Blocked>> {
        let (waiters, client) = (&mut self.waiters, &mut self.clients[id]);
        let mut blocked = client.blocked.take()?;
        client.last_active_ms = self.time.monotonic_ms();
        waiters.set_retry(id, &mut blocked, None, &self.time);
        waiters.postponed.remove(&(blocked.ticket, id));
        if let Some(at_ms) = blocked.deadline_ms {
            waiters.timeouts.remove(&(at_ms, blocked.ticket, id));
        }
        waiters.waking_on_delete -= usize::from(blocked.wait.wakes_on_loss);
        let db = client.db;
        for key in &blocked.wait.keys {
            let was_on_watch =
                blocked.wait.takes_what_is_due && self.waiters.oldest_worker(db, key) == Some(id);
            self.waiters.keys.leave(db, key, blocked.place_in_queues());
            if was_on_watch
                && let Some(next) = self.waiters.oldest_worker(db, key)
                && let Some(successor) = self.clients[next].blocked.as_mut()
            {
                // It finds out for itself when the next job is due.
                self.waiters.set_retry(next, successor, Some(0), &self.time);
            }
        }
        Some(blocked)
    }

    /// Answers a blocked client with an error, or else as if its time were up. Returns whether it was blocked.
    pub fn unblock(&mut self, id: ClientId, error: Option<&CommandError>) -> bool {
        let Some(blocked) = self.stop_waiting(id) else { return false };
        // That nothing has come may be due to a write.
        self.clients[id].shows_data |= !blocked.wait.keys.is_empty();
        with_output(self, id, |executor, out, _| {
            let start = out.mark();
            match error {
                Some(error) => executor.write_error(id, Some(blocked.command), error, out),
                None => out.bytes.extend_from_slice(&blocked.timeout_reply),
            }
            executor.finish_reply(id, start, out);
        });
        self.stats.count_unserved(blocked.command, error.is_some());
        true
    }

    /// Answers every blocked client with an error, and hangs up on it.
    pub fn dismiss_waiters(&mut self, error: &CommandError) {
        for id in self.clients.ids_where(|client| client.blocked.is_some()) {
            self.unblock(id, Some(error));
            self.clients.close(id, Closing::AfterReply);
        }
    }

    /// Renews what a client in `Session::block` is to be told. Returns false if it is no longer waiting there.
    pub fn revise_answer(&mut self, id: ClientId, write: impl FnOnce(&mut Writer)) -> bool {
        let blocked = self.clients.get_mut(id).and_then(|client| client.blocked.as_mut());
        let Some(blocked) = blocked.filter(|blocked| blocked.wait.keys.is_empty()) else { return false };
        let mut out = Writer { bytes: std::mem::take(&mut blocked.timeout_reply), ..Writer::default() };
        out.bytes.clear();
        write(&mut out);
        blocked.timeout_reply = out.bytes;
        true
    }

    /// Attends to those whose time has come.
    #[inline]
    pub(super) fn check_waiters(&mut self) {
        if !self.waiters.postponed.is_empty() && !self.is_paused() {
            std::mem::take(&mut self.waiters.postponed).into_iter().for_each(|(_, id)| self.rerun(id));
        }
        while let Some(&(at_ms, _, id)) = self.waiters.retries.first()
            && at_ms <= self.time.unix_ms()
        {
            self.retry(id);
        }
        while let Some(&(at_ms, _, id)) = self.waiters.timeouts.first()
            && at_ms <= self.time.monotonic_ms()
        {
            self.unblock(id, None);
        }
        self.serve_waiters();
    }

    /// A worker's alarm is for all who wait on its keys, so that they are served in their order.
    fn retry(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        match client.blocked.as_mut().filter(|blocked| blocked.wait.takes_what_is_due) {
            Some(worker) => {
                self.waiters.set_retry(id, worker, None, &self.time);
                self.waiters.ready_keys.extend(worker.wait.keys.iter().map(|key| (client.db, key.clone())));
            }
            None => self.rerun(id),
        }
    }

    #[inline(always)]
    pub(super) fn serve_waiters(&mut self) {
        if !self.waiters.ready_keys.is_empty() {
            self.serve_ready_keys();
        }
    }

    /// A waiter's own unit of work may make more keys ready, which take their place in the queue.
    fn serve_ready_keys(&mut self) {
        if self.interruption().is_none() && !std::mem::replace(&mut self.waiters.is_serving, true) {
            while let Some((db, key)) = self.waiters.ready_keys.pop_front() {
                self.serve_waiters_of(db, Key::new(&key));
            }
            self.waiters.is_serving = false;
        }
    }

    fn serve_waiters_of(&mut self, db: usize, key: Key) {
        let (mut after, mut may_be_due) = (0, true);
        while let Some((ticket, id)) = self.waiters.next_in_queue(db, key.bytes, after, may_be_due) {
            after = ticket;
            let kind = self.keyspace.databases()[db].get(key).map(|entry| entry.value().kind());
            if kind.is_none() && self.waiters.waking_on_delete == 0 {
                return;
            }
            let is_concerned = |blocked: &Blocked| kind == blocked.wait.kind || blocked.wait.wakes_on_loss;
            if self.clients[id].blocked.as_deref().is_some_and(is_concerned) {
                self.rerun(id);
            }
            may_be_due &= self.waiters.oldest_worker(db, key.bytes) != Some(id);
        }
    }

    fn rerun(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        let Some(blocked) = client.blocked.as_mut() else { return };
        client.tracking.has_exception = blocked.has_caching_exception;
        let (command, words) = (blocked.command, std::mem::take(&mut blocked.argv));
        // Until this waiter is dealt with, no unit of work may serve it again.
        let was_serving = std::mem::replace(&mut self.waiters.is_serving, true);
        let outcome = self.call_again(id, command, &words.iter().map(|word| &**word).collect::<Vec<_>>());
        self.waiters.is_serving = was_serving;
        match (outcome, self.clients[id].blocked.as_mut()) {
            (Rerun::Waits { retry_at_ms, is_postponed }, Some(blocked)) => {
                blocked.argv = words;
                self.waiters.set_retry(id, blocked, retry_at_ms, &self.time);
                self.waiters.postponed.extend(is_postponed.then_some((blocked.ticket, id)));
            }
            _ => _ = self.stop_waiting(id),
        }
    }

    fn call_again(&mut self, id: ClientId, command: &'static Command, argv: &[&[u8]]) -> Rerun {
        let (args, caller) = (Args::of(command, argv), Caller::Waiter);
        let verdict = self.admit(id, &Request { command: Some(command), args }, caller);
        with_output(self, id, |executor, out, _| {
            let start = out.mark();
            let wait = match verdict {
                Ok(Verdict::Run(_)) => {
                    unit(executor, Some(id), |it| it.call_on_keys(Call { id, command, caller }, args, out))
                }
                Ok(Verdict::Postpone) => return Rerun::Waits { retry_at_ms: None, is_postponed: true },
                Ok(_) => return Rerun::Ended,
                Err(error) => {
                    executor.reject(id, Some(command), &error, out);
                    None
                }
            };
            match wait {
                Some(_) => out.rewind(start),
                None => executor.finish_reply(id, start, out),
            }
            out.trim();
            wait.map_or(Rerun::Ended, |wait| Rerun::Waits {
                retry_at_ms: wait.retry_at_ms,
                is_postponed: false,
            })
        })
    }
}

enum Rerun {
    /// It has been answered, or is being disconnected.
    Ended,
    Waits {
        retry_at_ms: Option<i64>,
        is_postponed: bool,
    },
}
