//! What dispatch calls around each command.

use std::time::Duration;

use super::monitor::is_shown_first;
use super::{Pace, Request, Timer};
use crate::command::{Command, Flags};
use crate::executor::{Caller, ClientId, Executor, Origin};

impl Executor {
    #[inline(always)]
    pub(in crate::executor) fn begin_call(
        &mut self,
        id: ClientId,
        command: &Command,
        argv: &[&[u8]],
        caller: Caller,
    ) -> Timer {
        if !self.stats.monitors.is_empty() && is_shown_first(command) {
            self.show_to_monitors(id, command, argv, caller);
        }
        // A value comes right after the key, or last.
        let last = argv.len() - 1;
        let is_small = last < 6 && argv[last.min(2)].len() + argv[last].len() < 4096;
        let pace = if is_small && command.flags.intersects(Flags::FAST | Flags::LIGHT) {
            Pace::Light
        } else if caller == Caller::Script || command.flags.contains(Flags::BLOCKING) {
            Pace::Unknown
        } else {
            Pace::Prompt
        };
        self.stats.calls.begin(command.id, pace, &self.config)
    }

    /// Not called for a command that blocks, until it is served.
    #[inline]
    pub(in crate::executor) fn end_call(
        &mut self,
        id: ClientId,
        command: &Command,
        argv: &[&[u8]],
        caller: Caller,
        timer: Timer,
        reply_bytes: usize,
    ) {
        if let Some(took) = self.stats.calls.end(timer, reply_bytes, &self.config) {
            self.record_slow(id, command, argv, took);
        }
        if !self.stats.monitors.is_empty() && !is_shown_first(command) {
            self.show_to_monitors(id, command, argv, caller);
        }
    }

    /// Counts a blocked command that timed out or was unblocked.
    pub(in crate::executor) fn end_unserved_call(&mut self, command: &Command, has_failed: bool) {
        let timer = self.stats.calls.begin(command.id, Pace::Unknown, &self.config);
        self.stats.calls.end(timer, 0, &self.config);
        if has_failed {
            self.stats.calls.fail(command.id);
        }
    }

    /// Enters a call in SLOWLOG and in LATENCY, as their thresholds say.
    #[cold]
    fn record_slow(&mut self, id: ClientId, command: &Command, argv: &[&[u8]], took: Duration) {
        let client = &self.clients[id];
        if client.origin == Origin::Log {
            return;
        }
        let event = if command.flags.contains(Flags::FAST) { "fast-command" } else { "command" };
        self.stats.latency.record(event, took, self.time.unix_us() as u64 / 1000, &self.config);
        if !command.flags.contains(Flags::SKIP_SLOWLOG) {
            self.stats.slowlog.record(
                &Request::new(client, command, argv, self.time.unix_us()),
                took,
                &self.config,
            );
        }
    }

    /// CONFIG RESETSTAT. SLOWLOG and LATENCY have resets of their own.
    pub fn reset_stats(&mut self) {
        self.stats.reset();
        self.keyspace.counters = Default::default();
        self.keyspace.effects.reclaimer.reset_freed_objects();
        self.replication.counters = Default::default();
        self.acl.log.reset_counts();
        self.durability.reset_counters();
        self.scripts.cache.evictions = 0;
    }
}
