//! Counts and times the calls of each command.
//!
//! Timing a call takes two clock reads, which cost more than half of a pipelined GET. So every call is
//! counted, but only one in [`SAMPLE`] is timed, and stands for the other quick ones. A slow call is
//! still caught, and counts for itself alone: see [`Pace`].

use std::rc::Rc;
use std::time::Duration;

use hdrhistogram::Histogram;

use crate::config::Config;
use crate::time::Time;

const SAMPLE: u64 = 128;
/// A command's first calls are all timed, so that small counts are exact.
const TIMED_CALLS: u64 = 1024;
/// Only calls quicker than this are sampled, so a SLOWLOG threshold below it has every call timed.
const QUICK_US: u64 = 100;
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
    pub slow: SlowCalls,
}

/// Those that have reached SLOWLOG's threshold.
#[derive(Clone, Copy, Default)]
pub struct SlowCalls {
    pub count: u64,
    pub total_ms: f64,
    pub longest_ms: f64,
}

impl SlowCalls {
    pub fn and(self, other: Self) -> Self {
        let (count, total_ms) = (self.count + other.count, self.total_ms + other.total_ms);
        Self { count, total_ms, longest_ms: self.longest_ms.max(other.longest_ms) }
    }
}

/// How a call outside the sample is checked for being slow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// It does little unless its reply is large, so only then is the clock read.
    Light,
    /// It starts right after the last reading of the clock, so one at its end will do.
    Prompt,
    /// Anything may have come before it, so it is always timed.
    Unknown,
}

/// A call under way.
#[derive(Clone, Copy)]
pub struct Timer {
    command: usize,
    start: u64,
    /// How many quick calls its time stands for; zero outside the sample.
    weight: u64,
    pace: Pace,
}

impl Timer {
    /// For a call that began at a reading of the monotonic clock.
    pub fn since(command: usize, start: u64) -> Self {
        Self { command, start, weight: 1, pace: Pace::Unknown }
    }
}

pub struct Calls {
    commands: Box<[CommandStats]>,
    /// Its last reading dates the start of an untimed call well enough if that proves slow.
    time: Rc<Time>,
    /// How many calls of a command come before sampling starts. At the most, every call is timed and reported.
    timed_calls: u64,
}

impl Calls {
    pub(super) fn new(commands: usize, time: Rc<Time>) -> Self {
        Self { commands: vec![CommandStats::default(); commands].into(), time, timed_calls: TIMED_CALLS }
    }

    pub(super) fn report_every_call(&mut self, is_on: bool) {
        self.timed_calls = if is_on { u64::MAX } else { TIMED_CALLS };
    }

    pub(super) fn count_slow(&mut self, command: usize, took: Duration) {
        let (slow, took_ms) = (&mut self.commands[command].slow, 1000.0 * took.as_secs_f64());
        *slow = slow.and(SlowCalls { count: 1, total_ms: took_ms, longest_ms: took_ms });
    }

    /// `command` is an index into the command table.
    #[inline]
    pub fn begin(&mut self, command: usize, pace: Pace, config: &Config) -> Timer {
        let calls = self.commands[command].calls;
        let is_sampled = pace != Pace::Unknown
            && calls >= self.timed_calls
            && config.slowlog_log_slower_than.cast_unsigned() >= QUICK_US;
        if is_sampled && !calls.is_multiple_of(SAMPLE) {
            return Timer { command, start: self.time.monotonic_ns(), weight: 0, pace };
        }
        Timer { command, start: self.time.read_ns(), weight: if is_sampled { SAMPLE } else { 1 }, pace }
    }

    /// Counts the call, and returns its time if SLOWLOG, LATENCY or HOTKEYS wants it. A call that blocks is not
    /// ended until it is served.
    #[inline]
    pub fn end(&mut self, timer: Timer, reply_bytes: usize, config: &Config) -> Option<Duration> {
        self.commands[timer.command].calls += 1;
        let is_light = timer.pace == Pace::Light && reply_bytes < HEAVY_REPLY_BYTES;
        if is_light && timer.weight == 0 { None } else { self.measure(timer, config) }
    }

    fn measure(&mut self, timer: Timer, config: &Config) -> Option<Duration> {
        let took_ns = self.time.read_ns().saturating_sub(timer.start);
        let took_us = took_ns / 1000;
        let weight = if took_us < QUICK_US { timer.weight } else { 1 };
        if weight == 0 {
            return None;
        }
        let stats = &mut self.commands[timer.command];
        stats.total_ns += took_ns * weight;
        if config.latency_tracking {
            stats.histogram.get_or_insert_with(new_histogram).saturating_record_n(took_ns, weight);
        }
        let is_slow = took_us >= config.slowlog_log_slower_than.cast_unsigned()
            || (1..=took_us / 1000).contains(&config.latency_monitor_threshold);
        (is_slow || self.timed_calls == u64::MAX).then(|| Duration::from_nanos(took_ns))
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
