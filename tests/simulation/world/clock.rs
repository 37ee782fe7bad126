//! True time, which all machines share, and their wall clocks, which may be set.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use zest::time::Clock;

/// What a node's reading of a clock costs, so that its slices of work come to an end.
const READING: Duration = Duration::from_micros(2);
const EPOCH_MS: i64 = 1_800_000_000_000;

thread_local!(static NOW: Cell<Duration> = Cell::default());

pub fn reset() {
    NOW.take();
}

pub fn advance(duration: Duration) {
    NOW.set(NOW.get() + duration);
}

pub fn now_ms() -> i64 {
    NOW.get().as_millis() as i64
}

/// Clones are the same clock.
#[derive(Clone, Default)]
pub struct WallClock(Arc<Mutex<Vec<Step>>>);

struct Step {
    at_ms: i64,
    by_ms: i64,
}

impl WallClock {
    /// Has the clock jump after a delay, which may end in the middle of a node's step.
    pub fn jump(&self, by_ms: i64, delay_ms: i64) {
        self.0.lock().unwrap().push(Step { at_ms: now_ms() + delay_ms, by_ms });
    }

    pub fn unix_ms(&self) -> i64 {
        self.unix_us() / 1000
    }

    pub fn date(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.unix_us() as u64)
    }
}

impl Clock for WallClock {
    fn unix_us(&self) -> i64 {
        let steps = self.0.lock().unwrap();
        let offset_ms: i64 = steps.iter().filter(|step| step.at_ms <= now_ms()).map(|step| step.by_ms).sum();
        (EPOCH_MS + offset_ms) * 1000 + NOW.get().as_micros() as i64
    }

    fn monotonic_ns(&self) -> u64 {
        advance(READING);
        NOW.get().as_nanos() as u64
    }

    fn sleep(&self, duration: Duration) {
        advance(duration);
    }
}
