//! What the executor does unasked, between turns: timeouts, the periodic tick, and the sweep.

use std::time::Duration;

use super::Executor;
use crate::keyspace::{Room, memory};

/// How long the sweep holds clients up at a time, at the least `active-expire-effort`.
const SLICE: Duration = Duration::from_micros(400);
const LONGEST_SLICE: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(super) struct Schedule {
    tick_ms: i64,
    /// When the next slice of sweeping or eviction is due, if there is any left to do.
    work_ms: Option<i64>,
    /// The memory in use at the last tick. While that stays the same, the server is idle.
    used_bytes: usize,
    huge_pages: memory::HugePages,
}

impl Schedule {
    pub fn tick_now(&mut self) {
        self.tick_ms = 0;
    }

    pub fn work_soon(&mut self, now_ms: i64) {
        self.work_ms.get_or_insert(now_ms + 1);
    }
}

impl Executor {
    /// When `keep_house` next has something to do.
    pub fn next_duty_ms(&self) -> i64 {
        let duties = [
            self.schedule.work_ms,
            self.waiters.next_alarm_ms(&self.time),
            self.pause.map(|pause| pause.until_ms),
        ];
        duties.into_iter().flatten().fold(self.schedule.tick_ms, i64::min)
    }

    /// Whether the last turn left something for the next, such as a reply to a client that had its turn.
    pub fn has_unfinished_turn(&self) -> bool {
        self.clients.needs_attention()
    }

    /// Ends a turn's work. What it changes is committed with the turn's commands.
    pub fn keep_house(&mut self, turn_began_ns: u64) {
        self.time.thaw();
        let (now_ms, period_ms) = (self.time.read_ms(), 1000 / i64::from(self.config.hz.clamp(1, 500)));
        if self.pause.take_if(|pause| pause.until_ms <= now_ms).is_some() || !self.is_paused() {
            self.resume_postponed();
        }
        self.evict_clients_if_grown();
        self.note_observers();
        self.ring_alarms();
        if now_ms >= self.schedule.tick_ms {
            (self.schedule.tick_ms, self.schedule.work_ms) = (now_ms + period_ms, Some(now_ms));
            self.tick();
        }
        if self.schedule.work_ms.take_if(|work_ms| *work_ms <= now_ms).is_some() {
            self.work_for_a_slice(self.time.since(turn_began_ns));
        }
        self.serve_waiters();
        self.finish_tracking_turn();
        self.finish_storage_turn();
        self.finish_replication_turn();
        self.dropped_bytes = 0;
    }

    fn tick(&mut self) {
        self.stats.tick(&self.time, memory::used_bytes());
        if std::mem::replace(&mut self.schedule.used_bytes, memory::used_bytes()) == memory::used_bytes() {
            memory::flush_thread_cache();
        }
        self.close_idle_clients();
        self.enforce_soft_limits();
        self.evict_clients();
        self.tick_storage();
        self.tick_replication();
        if !self.config.disable_thp {
            self.schedule.huge_pages.tend(self.time.monotonic_ms(), self.keyspace.is_forked);
        }
    }

    /// A long turn earns a longer slice, or deep pipelines would make keys faster than they expire.
    fn work_for_a_slice(&mut self, turn: Duration) {
        if self.config.maxmemory > 0 && self.make_room() == Room::Coming {
            return;
        }
        let least = SLICE + SLICE / 4 * (self.config.active_expire_effort - 1);
        let (started, slice) = (self.time.read_ns(), (turn / 2).clamp(least, LONGEST_SLICE));
        let may_expire = self.expires_actively && self.may_expire();
        while self.keyspace.sweep_step(may_expire) {
            self.keyspace.effects.journal.seal();
            self.spread_news(None);
            if self.time.since(started) > slice {
                self.schedule.work_soon(self.time.monotonic_ms());
                break;
            }
        }
        self.stats.latency.record(
            "expire-cycle",
            self.time.since(started),
            self.now_ms() as u64,
            &self.config,
        );
    }
}
