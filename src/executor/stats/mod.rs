//! What the server counts and records about itself, for INFO, SLOWLOG, LATENCY and MONITOR.
//!
//! Dispatch wraps each call in [`Calls::begin`] and [`Calls::end`], and hands a slow one to
//! [`Stats::record_slow`].

mod calls;
mod counters;
mod errors;
mod hooks;
mod latency;
mod request;
mod slowlog;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use calls::{Calls, CommandStats, Timer};
pub use counters::{Counters, Rates};
pub use errors::Errors;
pub use latency::{Latency, Stalls};
pub use request::Request;
pub use slowlog::Slowlog;

use crate::config::Config;

pub struct Stats {
    pub counters: Counters,
    pub rates: Rates,
    pub calls: Calls,
    pub errors: Errors,
    pub slowlog: Slowlog,
    pub latency: Latency,
    pub started_ms: u64,
    /// Tells this run of the server from any other.
    pub run_id: String,
    pub startup_memory: usize,
    pub peak_memory: usize,
}

impl Stats {
    /// `commands` is the size of the command table, subcommands included.
    pub fn new(commands: usize, now_ms: u64, used_memory: usize) -> Self {
        Self {
            counters: Counters::default(),
            rates: Rates::default(),
            calls: Calls::new(commands),
            errors: Errors::default(),
            slowlog: Slowlog::default(),
            latency: Latency::default(),
            started_ms: now_ms,
            run_id: hex::encode(rand::random::<[u8; 20]>()),
            startup_memory: used_memory,
            peak_memory: used_memory,
        }
    }

    /// Samples the figures that are watched over time. Call it on each round of background work.
    pub fn tick(&mut self, now_ms: u64, used_memory: usize) {
        self.peak_memory = self.peak_memory.max(used_memory);
        self.rates.sample(now_ms, self.calls.total(), &self.counters);
    }

    /// Enters a call that [`Calls::end`] found slow in SLOWLOG and in LATENCY, as their thresholds say.
    pub fn record_slow(&mut self, request: &Request, took: Duration, is_fast: bool, config: &Config) {
        self.slowlog.record(request, took, config);
        self.latency.record(
            if is_fast { "fast-command" } else { "command" },
            took,
            request.now_us / 1000,
            config,
        );
    }

    /// CONFIG RESETSTAT. SLOWLOG and LATENCY have resets of their own.
    pub fn reset(&mut self) {
        self.counters = Counters::default();
        self.rates = Rates::default();
        self.errors = Errors::default();
        self.calls.reset();
    }
}
