//! What the server counts and records about itself, for INFO, SLOWLOG, LATENCY and MONITOR.

mod calls;
mod counters;
mod errors;
mod hooks;
mod latency;
mod monitor;
mod request;
mod slowlog;
pub mod system;
#[cfg(test)]
mod tests;

use std::rc::Rc;

pub use calls::{Calls, Pace, Timer};
pub use counters::{Counters, Rates};
pub use errors::Errors;
pub use latency::{Latency, Stalls};
use request::Request;
pub use slowlog::Slowlog;

use crate::time::Time;

pub struct Stats {
    pub counters: Counters,
    pub rates: Rates,
    pub calls: Calls,
    pub errors: Errors,
    pub slowlog: Slowlog,
    pub latency: Latency,
    monitors: monitor::Monitors,
    pub started_ms: i64,
    /// Tells this run of the server from any other.
    pub run_id: String,
    pub startup_memory: usize,
    pub peak_memory: usize,
    pub peak_memory_ms: u64,
}

impl Stats {
    /// `commands` is the size of the command table, subcommands included.
    pub fn new(commands: usize, time: &Rc<Time>, used_memory: usize) -> Self {
        Self {
            counters: Counters::default(),
            rates: Rates::default(),
            calls: Calls::new(commands, Rc::clone(time)),
            errors: Errors::default(),
            slowlog: Slowlog::default(),
            latency: Latency::default(),
            monitors: monitor::Monitors::default(),
            started_ms: time.monotonic_ms(),
            run_id: hex::encode(rand::random::<[u8; 20]>()),
            startup_memory: used_memory,
            peak_memory: used_memory,
            peak_memory_ms: time.unix_ms() as u64,
        }
    }

    /// Samples the figures that are watched over time. Call it on each round of background work.
    pub fn tick(&mut self, time: &Time, used_memory: usize) {
        self.note_memory(time.unix_ms() as u64, used_memory);
        self.rates.sample(time.monotonic_ms() as u64, self.calls.total(), &self.counters);
    }

    pub fn note_memory(&mut self, now_ms: u64, used_memory: usize) {
        if used_memory > self.peak_memory {
            (self.peak_memory, self.peak_memory_ms) = (used_memory, now_ms);
        }
    }

    fn reset(&mut self) {
        self.counters = Counters::default();
        self.rates = Rates::default();
        self.errors = Errors::default();
        self.calls.reset();
    }
}
