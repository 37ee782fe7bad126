//! Counts and times the calls of each command.
//!
//! Reading the clock twice costs a third of a pipelined GET. So every call is counted, but of a
//! *light* call, one whose time cannot depend on the size of the data, only one in [`SAMPLE`] is
//! timed, and stands for the others. Any call that could be slow is timed itself.

use std::time::Duration;

use hdrhistogram::Histogram;
use quanta::Clock;

use crate::config::Config;

const SAMPLE: u64 = 64;
/// A command's first calls are all timed, so that small counts are exact.
const TIMED_CALLS: u64 = 1024;
/// A light call takes far less than this, so a SLOWLOG threshold below it has every call timed.
const LIGHT_US: u64 = 100;
/// A reply that shows that its call was not light after all.
const HEAVY_REPLY_BYTES: usize = 16 << 10;
const LONGEST_NS: u64 = 1_000_000_000;

#[derive(Clone, Default)]
pub struct CommandStats {
    pub calls: u64,
    pub total_ns: u64,
    /// Calls that were refused before they ran.
    pub rejected: u64,
    /// Calls that ran and answered with an error.
    pub failed: u64,
    /// Run times in nanoseconds, up to a second.
    pub histogram: Option<Box<Histogram<u64>>>,
}

/// A call under way.
#[derive(Clone, Copy)]
pub struct Timer {
    command: usize,
    start: u64,
    /// How many calls its time stands for; zero if it is not timed.
    weight: u64,
}

pub struct Calls {
    commands: Box<[CommandStats]>,
    clock: Clock,
    /// The clock's last reading, which dates the start of an untimed call well enough if it proves slow.
    last_tick: u64,
}

impl Calls {
    pub(super) fn new(commands: usize) -> Self {
        let clock = Clock::new();
        Self { commands: vec![CommandStats::default(); commands].into(), last_tick: clock.raw(), clock }
    }

    /// Call this before the requests that one read brought, as the server may have slept till then.
    pub fn begin_batch(&mut self) {
        self.last_tick = self.clock.raw();
    }

    /// `command` is an index into the command table.
    #[inline]
    pub fn begin(&mut self, command: usize, is_light: bool, config: &Config) -> Timer {
        let calls = self.commands[command].calls;
        let is_sampled =
            is_light && calls >= TIMED_CALLS && config.slowlog_log_slower_than.cast_unsigned() >= LIGHT_US;
        if is_sampled && !calls.is_multiple_of(SAMPLE) {
            return Timer { command, start: self.last_tick, weight: 0 };
        }
        self.last_tick = self.clock.raw();
        Timer { command, start: self.last_tick, weight: if is_sampled { SAMPLE } else { 1 } }
    }

    /// Counts the call, and returns its time if SLOWLOG or LATENCY wants it. A call that blocks is not
    /// ended until it is served.
    #[inline]
    pub fn end(&mut self, timer: Timer, reply_bytes: usize, config: &Config) -> Option<Duration> {
        self.commands[timer.command].calls += 1;
        if timer.weight == 0 && reply_bytes < HEAVY_REPLY_BYTES {
            None
        } else {
            self.measure(timer, reply_bytes, config)
        }
    }

    fn measure(&mut self, timer: Timer, reply_bytes: usize, config: &Config) -> Option<Duration> {
        self.last_tick = self.clock.raw();
        let took_ns = self.clock.delta_as_nanos(timer.start, self.last_tick);
        let took_us = took_ns / 1000;
        let weight = if took_us < LIGHT_US && reply_bytes < HEAVY_REPLY_BYTES { timer.weight } else { 1 };
        let stats = &mut self.commands[timer.command];
        stats.total_ns += took_ns * weight;
        if config.latency_tracking {
            stats.histogram.get_or_insert_with(new_histogram).saturating_record_n(took_ns, weight);
        }
        let is_slow = took_us >= config.slowlog_log_slower_than.cast_unsigned()
            || (1..=took_us / 1000).contains(&config.latency_monitor_threshold);
        is_slow.then(|| Duration::from_nanos(took_ns))
    }

    pub fn reject(&mut self, command: usize) {
        self.commands[command].rejected += 1;
    }

    /// Marks a call, which is also ended, as having answered with an error.
    pub fn fail(&mut self, command: usize) {
        self.commands[command].failed += 1;
    }

    pub fn of(&self, command: usize) -> &CommandStats {
        &self.commands[command]
    }

    pub fn total(&self) -> u64 {
        self.commands.iter().map(|stats| stats.calls).sum()
    }

    pub(super) fn reset(&mut self) {
        self.commands.fill(CommandStats::default());
    }
}

fn new_histogram() -> Box<Histogram<u64>> {
    Box::new(Histogram::new_with_max(LONGEST_NS, 2).expect("the bounds are constants"))
}
