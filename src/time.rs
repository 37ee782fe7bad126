//! Two clocks. Wall time dates the deadlines of data. Every interval and timeout goes by the monotonic clock,
//! which nobody can set.

use std::cell::Cell;
use std::time::Duration;

pub trait Clock {
    fn unix_us(&self) -> i64;

    /// Since any fixed moment. It is read far more often than the wall clock.
    fn monotonic_ns(&self) -> u64;

    /// Holds the whole server up, for DEBUG.
    fn sleep(&self, duration: Duration);
}

struct Stopped {
    unix_ms: i64,
}

impl Clock for Stopped {
    fn unix_us(&self) -> i64 {
        self.unix_ms * 1000
    }

    fn monotonic_ns(&self) -> u64 {
        0
    }

    fn sleep(&self, _: Duration) {}
}

/// The readings of a [`Clock`] that all parts of a node share.
///
/// Wall time stands still during a unit of work, from the moment that the unit first asks for it. Most
/// commands never ask, and a reading would be a tenth of their cost.
pub struct Time {
    clock: Box<dyn Clock>,
    monotonic_ns: Cell<u64>,
    /// Wall time less monotonic time, as of the last `synchronize`.
    offset_us: Cell<i64>,
    unix_us: Cell<i64>,
    unix_ms: Cell<i64>,
    is_frozen: Cell<bool>,
}

impl Time {
    pub fn new(clock: Box<dyn Clock>) -> Self {
        let (monotonic_ns, offset_us, unix_us, unix_ms, is_frozen) = Default::default();
        let time = Self { clock, monotonic_ns, offset_us, unix_us, unix_ms, is_frozen };
        time.synchronize();
        time
    }

    /// One in which no time passes.
    pub fn stopped_at(unix_ms: i64) -> Self {
        Self::new(Box::new(Stopped { unix_ms }))
    }

    /// Reads both clocks, and so notices if the wall clock was set.
    pub fn synchronize(&self) {
        let unix_us = self.clock.unix_us();
        self.offset_us.set(unix_us - (self.read_ns() / 1000) as i64);
        self.set_unix(unix_us);
        self.thaw();
    }

    /// Lets wall time move on, for a new unit of work.
    #[inline(always)]
    pub fn thaw(&self) {
        self.is_frozen.set(false);
    }

    /// Runs units of work from within another, whose time goes on standing still.
    pub fn nested<T>(&self, work: impl FnOnce() -> T) -> T {
        let unix_us = self.unix_us();
        let outcome = work();
        self.set_unix(unix_us);
        self.is_frozen.set(true);
        outcome
    }

    /// The wall time of the running unit of work.
    #[inline(always)]
    pub fn unix_ms(&self) -> i64 {
        if !self.is_frozen.get() {
            self.freeze();
        }
        self.unix_ms.get()
    }

    pub fn unix_us(&self) -> i64 {
        self.unix_ms();
        self.unix_us.get()
    }

    /// Wall time as it was last read, which is good enough to say when a key was used.
    #[inline(always)]
    pub fn recent_unix_ms(&self) -> i64 {
        self.unix_ms.get()
    }

    /// Reads the monotonic clock.
    #[inline]
    pub fn read_ns(&self) -> u64 {
        self.monotonic_ns.set(self.clock.monotonic_ns());
        self.monotonic_ns.get()
    }

    #[inline]
    pub fn read_ms(&self) -> i64 {
        self.read_ns();
        self.monotonic_ms()
    }

    /// Reads the monotonic clock, and says how far it is past an earlier reading.
    pub fn since(&self, start_ns: u64) -> Duration {
        Duration::from_nanos(self.read_ns().saturating_sub(start_ns))
    }

    /// The monotonic clock as it was last read: no earlier than the start of the running batch of requests.
    #[inline(always)]
    pub fn monotonic_ns(&self) -> u64 {
        self.monotonic_ns.get()
    }

    #[inline]
    pub fn monotonic_ms(&self) -> i64 {
        (self.monotonic_ns.get() / 1_000_000) as i64
    }

    /// The monotonic time by which a timeout that starts now is sure to be over.
    pub fn deadline_ms(&self, timeout_ms: i64) -> i64 {
        self.read_ms().saturating_add(timeout_ms).saturating_add(1)
    }

    /// The monotonic time at which the wall clock will show this, unless it is set.
    pub fn to_monotonic_ms(&self, unix_ms: i64) -> i64 {
        unix_ms.saturating_sub(self.offset_us.get().div_euclid(1000))
    }

    /// Whole seconds from a monotonic time to the last reading.
    pub fn seconds_since(&self, then_ms: i64) -> u64 {
        (self.monotonic_ms() - then_ms).max(0) as u64 / 1000
    }

    pub fn sleep(&self, duration: Duration) {
        self.clock.sleep(duration);
    }

    #[inline(never)]
    fn freeze(&self) {
        self.set_unix((self.read_ns() / 1000) as i64 + self.offset_us.get());
        self.is_frozen.set(true);
    }

    fn set_unix(&self, unix_us: i64) {
        self.unix_us.set(unix_us);
        self.unix_ms.set(unix_us / 1000);
    }
}

/// A clock for tests, which moves on by a fixed step with each reading.
#[cfg(test)]
pub fn ticking(step: Duration) -> std::rc::Rc<Time> {
    struct Ticking(Cell<Duration>, Duration);

    impl Clock for Ticking {
        fn unix_us(&self) -> i64 {
            self.0.get().as_micros() as i64
        }

        fn monotonic_ns(&self) -> u64 {
            self.sleep(self.1);
            self.0.get().as_nanos() as u64
        }

        fn sleep(&self, duration: Duration) {
            self.0.set(self.0.get() + duration);
        }
    }

    Time::new(Box::new(Ticking(Cell::default(), step))).into()
}

#[test]
fn wall_time_stands_still_within_a_unit() {
    let time = ticking(Duration::from_millis(5));
    let first_ms = time.unix_ms();
    time.read_ns();
    time.nested(|| time.synchronize());
    assert_eq!(time.unix_ms(), first_ms);
    time.thaw();
    assert!(time.unix_ms() > first_ms);
}
