//! Clients blocked in a command. When a key that one waits for changes, its command simply runs again:
//! oldest waiter first, after the outermost call, and with its first deadline.

use std::collections::{BTreeSet, VecDeque};

use super::Executor;
use super::clients::ClientId;
use super::dispatch::Caller;
use super::key_queues::KeyQueues;
use super::replication::AwaitedAcks;
use crate::command::{Args, Command, Flags};
use crate::keyspace::{Change, Key, Wait};
use crate::resp::CommandError;
use crate::time::Time;

pub struct Blocked {
    ticket: u64,
    /// The wall time at which its command is to run again, even if no key changes.
    retry_at_ms: Option<i64>,
    pub deadline_ms: Option<i64>,
    /// What CLIENT CACHING said of the command, which holds each time that it runs.
    has_caching_exception: bool,
    pub on: BlockedOn,
}

pub enum BlockedOn {
    Keys { command: &'static Command, argv: Vec<Box<[u8]>>, wait: Wait, timeout_reply: Box<[u8]> },
    Acks(AwaitedAcks),
}

#[derive(Default)]
pub struct Waiters {
    pub keys: KeyQueues,
    /// Keys that have waiters and have changed.
    ready: VecDeque<(usize, Box<[u8]>)>,
    /// By monotonic time, and then by ticket.
    timeouts: BTreeSet<(i64, u64, ClientId)>,
    /// The same by wall time.
    retries: BTreeSet<(i64, u64, ClientId)>,
    /// How many waiters want to hear of a key that goes.
    mourners: usize,
    /// Those that were to run again while writes were paused.
    paused: BTreeSet<(u64, ClientId)>,
    last_ticket: u64,
}

impl Waiters {
    pub(super) fn notice(&mut self, change: &Change) {
        self.keys.concerned(change, |db, key, _| {
            if self.ready.back().is_none_or(|last| (last.0, &*last.1) != (db, key)) {
                self.ready.push_back((db, key.into()));
            }
        });
    }

    /// In monotonic time.
    pub(super) fn next_alarm_ms(&self, time: &Time) -> Option<i64> {
        let monotonic = |at_ms: i64| at_ms.saturating_sub(time.recent_unix_ms() - time.monotonic_ms());
        let retry_ms = self.retries.first().map(|&(at_ms, ..)| monotonic(at_ms));
        self.timeouts.first().map(|&(at_ms, ..)| at_ms).into_iter().chain(retry_ms).min()
    }
}

impl Blocked {
    pub fn wakes_on_loss(&self) -> bool {
        matches!(&self.on, BlockedOn::Keys { wait, .. } if wait.wakes_on_loss)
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
    ) {
        let argv = wait.rerun_as.take().unwrap_or_else(|| argv.iter().map(|&word| word.into()).collect());
        let ticket = self.waiters.last_ticket + 1;
        wait.keys.iter().for_each(|key| _ = self.waiters.keys.join(self.clients[id].db, key, ticket, id));
        self.waiters.mourners += usize::from(wait.wakes_on_loss);
        self.block(
            id,
            wait.timeout_ms,
            BlockedOn::Keys { command, argv, wait, timeout_reply: timeout_reply.into() },
        );
    }

    pub(super) fn block(&mut self, id: ClientId, timeout_ms: Option<i64>, on: BlockedOn) {
        let deadline_ms = timeout_ms.map(|timeout_ms| self.time.deadline_ms(timeout_ms));
        self.waiters.last_ticket += 1;
        let (ticket, has_caching_exception) =
            (self.waiters.last_ticket, self.clients[id].tracking.has_exception);
        let blocked = Blocked { ticket, retry_at_ms: None, deadline_ms, has_caching_exception, on };
        self.waiters.timeouts.extend(deadline_ms.map(|at_ms| (at_ms, ticket, id)));
        self.keep_blocked(id, Box::new(blocked));
    }

    fn keep_blocked(&mut self, id: ClientId, mut blocked: Box<Blocked>) {
        let retry_at_ms =
            if let BlockedOn::Keys { wait, .. } = &blocked.on { wait.retry_at_ms } else { None };
        self.set_retry(id, &mut blocked, retry_at_ms.map(|at_ms| at_ms.max(self.now_ms() + 1)));
        self.clients[id].blocked = Some(blocked);
    }

    fn set_retry(&mut self, id: ClientId, blocked: &mut Blocked, at_ms: Option<i64>) {
        if let Some(old_ms) = std::mem::replace(&mut blocked.retry_at_ms, at_ms) {
            self.waiters.retries.remove(&(old_ms, blocked.ticket, id));
        }
        self.waiters.retries.extend(at_ms.map(|at_ms| (at_ms, blocked.ticket, id)));
    }

    /// Unblocks a client without answering it.
    pub(super) fn stop_waiting(&mut self, id: ClientId) -> Option<Box<Blocked>> {
        let mut blocked = self.clients[id].blocked.take()?;
        self.release_waiter(id, &mut blocked);
        Some(blocked)
    }

    fn release_waiter(&mut self, id: ClientId, blocked: &mut Blocked) {
        self.set_retry(id, blocked, None);
        self.waiters.paused.remove(&(blocked.ticket, id));
        blocked.deadline_ms.map(|at_ms| self.waiters.timeouts.remove(&(at_ms, blocked.ticket, id)));
        if let BlockedOn::Keys { wait, .. } = &blocked.on {
            for key in &wait.keys {
                self.waiters.keys.leave(self.clients[id].db, key, blocked.ticket);
            }
            self.waiters.mourners -= usize::from(wait.wakes_on_loss);
        }
        self.clients.attend(id);
    }

    /// Answers a blocked client with an error, or else as if its time were up. Returns whether it was blocked.
    pub fn unblock(&mut self, id: ClientId, error: Option<&CommandError>) -> bool {
        let Some(blocked) = self.stop_waiting(id) else { return false };
        self.with_output(id, |executor, out, _| {
            let start = out.mark();
            match (&blocked.on, error) {
                (_, Some(error)) => executor.write_error(id, error, out),
                (BlockedOn::Keys { timeout_reply, .. }, None) => out.bytes.extend_from_slice(timeout_reply),
                (BlockedOn::Acks(awaited), None) => executor.write_acks(awaited, out),
            }
            executor.finish_reply(id, start, out);
        });
        if let BlockedOn::Keys { command, .. } = blocked.on {
            self.end_unserved_call(command, error.is_some());
        }
        true
    }

    pub(super) fn ring_alarms(&mut self) {
        while !self.is_paused()
            && let Some((_, id)) = self.waiters.paused.pop_first()
        {
            self.rerun(id);
        }
        while let Some(&(at_ms, _, id)) = self.waiters.retries.first()
            && at_ms <= self.now_ms()
        {
            self.rerun(id);
        }
        while let Some(&(at_ms, _, id)) = self.waiters.timeouts.first()
            && at_ms <= self.time.monotonic_ms()
        {
            self.unblock(id, None);
        }
    }

    #[inline(always)]
    pub(super) fn serve_waiters(&mut self) {
        while !self.waiters.ready.is_empty()
            && self.interruption.is_none()
            && let Some((db, key)) = self.waiters.ready.pop_front()
        {
            self.serve_waiters_of(db, Key::new(&key));
        }
    }

    fn serve_waiters_of(&mut self, db: usize, key: Key) {
        let mut after = 0;
        while let Some((&ticket, &id)) =
            self.waiters.keys.get(db, key.bytes).and_then(|queue| queue.range(after + 1..).next())
        {
            after = ticket;
            let kind = self.keyspace.databases()[db].get(key).map(|entry| entry.value().kind());
            if kind.is_none() && self.waiters.mourners == 0 {
                return;
            }
            if let Some(BlockedOn::Keys { wait, .. }) =
                self.clients[id].blocked.as_ref().map(|blocked| &blocked.on)
                && (kind == Some(wait.kind) || wait.wakes_on_loss)
            {
                self.rerun(id);
            }
        }
    }

    fn rerun(&mut self, id: ClientId) {
        if self.clients[id].closing.is_some() {
            self.stop_waiting(id);
            return;
        }
        let Some(mut blocked) = self.clients[id].blocked.take() else { return };
        let BlockedOn::Keys { command, argv, wait, .. } = &mut blocked.on else { return };
        if command.flags.contains(Flags::WRITE) && self.is_paused() {
            wait.retry_at_ms = None;
            self.waiters.paused.insert((blocked.ticket, id));
            return self.keep_blocked(id, blocked);
        }
        let argv: Vec<&[u8]> = argv.iter().map(|word| &**word).collect();
        self.clients[id].tracking.has_exception = blocked.has_caching_exception;
        if let Some(again) = self.call_again(id, command, &argv) {
            wait.retry_at_ms = again.retry_at_ms;
            self.keep_blocked(id, blocked);
        } else {
            self.release_waiter(id, &mut blocked);
        }
    }

    fn call_again(&mut self, id: ClientId, command: &'static Command, argv: &[&[u8]]) -> Option<Box<Wait>> {
        self.with_output(id, |executor, out, _| {
            let start = out.mark();
            executor.time.thaw();
            let wait = match executor.check_user(id, command, command.flags, argv) {
                Ok(()) => executor.call(id, command, Args::of(command, argv), Caller::Client, out),
                Err(error) => {
                    executor.reject(id, Some(command), &error, out);
                    None
                }
            };
            executor.finish_outermost(id);
            match wait {
                Some(_) => out.rewind(start),
                None => executor.finish_reply(id, start, out),
            }
            out.trim();
            wait
        })
    }
}
