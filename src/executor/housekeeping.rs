//! What the executor does unasked, at the end of a round: timeouts, the periodic tick, and the sweep.

use std::time::Duration;

use super::Executor;
use crate::keyspace::{Eviction, Keyspace};

/// How long the sweep holds clients up at a time, at the least `active-expire-effort`.
const SLICE: Duration = Duration::from_micros(400);
const LONGEST_SLICE: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(super) struct Schedule {
    /// When the next slice of sweeping or eviction is due, if there is any left to do.
    slice_ms: Option<i64>,
    /// DEBUG can stop the sweep from removing expired keys.
    is_expiry_stopped: bool,
}

impl Schedule {
    pub fn slice_soon(&mut self, now_ms: i64) {
        self.slice_ms.get_or_insert(now_ms + 1);
    }
}

impl Executor {
    /// Whether to take the next step at once, with no new input.
    #[inline]
    pub fn has_work(&self) -> bool {
        self.clients.have_work()
            || self.is_in_round()
            || (self.long.is_on_errand() && self.interruption().is_none())
    }

    /// When `keep_house` next has something to do besides a tick, in monotonic time.
    #[inline]
    pub fn next_alarm_ms(&self) -> Option<i64> {
        let pause_ms = self.admission.pause.map(|pause| pause.until_ms);
        [self.schedule.slice_ms, self.waiters.next_alarm_ms(&self.time), pause_ms].into_iter().flatten().min()
    }

    pub fn set_active_expiry(&mut self, is_on: bool) {
        self.schedule.is_expiry_stopped = !is_on;
    }

    /// Ends a round that has taken `round`. What it changes is committed with the round's commands.
    #[inline]
    pub fn keep_house(&mut self, is_tick: bool, round: Duration) {
        self.time.thaw();
        self.stats.count_round(round);
        self.check_pause();
        self.clients.evict_if_grown();
        // Waiters come between one long command and the next.
        self.check_jobs();
        self.check_waiters();
        self.check_turns();
        if is_tick {
            self.stats.tick(&self.clients.traffic);
            self.clients.tick();
            self.expire_local_keys();
        }
        let now_ms = self.time.monotonic_ms();
        if is_tick || self.schedule.slice_ms.is_some_and(|slice_ms| slice_ms <= now_ms) {
            self.schedule.slice_ms = None;
            self.work_for_a_slice(round);
        }
        self.tracking.finish_round(&mut self.clients, &mut self.keyspace.effects.reclaimer);
    }

    /// Removes all that has expired, before a start serves anyone. Returns how many keys that was.
    pub fn expire_loaded(&mut self) -> u64 {
        while self.may_expire() && self.own_unit(|executor| executor.keyspace.sweep_step(true)) {}
        std::mem::take(&mut self.keyspace.counters.expired_keys)
    }

    /// A long round earns a longer slice, or deep pipelines would make keys faster than they expire.
    fn work_for_a_slice(&mut self, round: Duration) {
        if self.is_short_of_memory() && self.evict() == Eviction::Running {
            return;
        }
        let least = SLICE + SLICE / 4 * (self.config.active_expire_effort - 1);
        let (started_ns, slice) = (self.time.read_ns(), (round / 2).clamp(least, LONGEST_SLICE));
        let may_expire = !self.schedule.is_expiry_stopped && self.may_expire();
        let expired =
            |keyspace: &Keyspace| [keyspace.counters.expired_keys, keyspace.counters.expired_members];
        let before = expired(&self.keyspace);
        while self.own_unit(|executor| executor.keyspace.sweep_step(may_expire)) {
            if self.time.since(started_ns) > slice {
                self.stats.sweeps.cut_short += 1;
                self.schedule.slice_soon(self.time.monotonic_ms());
                break;
            }
        }
        let (took, after, sweeps) =
            (self.time.since(started_ns), expired(&self.keyspace), &mut self.stats.sweeps);
        sweeps.keys += after[0] - before[0];
        sweeps.members += after[1] - before[1];
        sweeps.time += took;
        self.record_latency("expire-cycle", took);
    }
}
