//! The machine's clocks.

use std::time::{Duration, SystemTime};

use crate::time::Clock;

/// Monotonic time comes from the processor's counter where that is steady, as it is cheaper than a system call.
pub struct SystemClock {
    counter: quanta::Clock,
    start: u64,
}

impl Default for SystemClock {
    fn default() -> Self {
        let counter = quanta::Clock::new();
        Self { start: counter.raw(), counter }
    }
}

impl Clock for SystemClock {
    fn unix_us(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as i64)
    }

    fn monotonic_ns(&self) -> u64 {
        self.counter.delta_as_nanos(self.start, self.counter.raw())
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}
