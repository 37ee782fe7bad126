//! The latency monitor: for each kind of stall, the worst of each recent second that had one.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::config::Config;

const MAX_SAMPLES: usize = 160;

#[derive(Default)]
pub struct Latency {
    pub events: BTreeMap<&'static str, Stalls>,
}

#[derive(Default)]
pub struct Stalls {
    /// Unix second and milliseconds, oldest first. Never empty.
    pub samples: VecDeque<(u64, u64)>,
    pub worst_ms: u64,
}

impl Latency {
    /// Notes that `event`, such as `fork` or `expire-cycle`, held the server up, if for long enough.
    pub fn record(&mut self, event: &'static str, took: Duration, now_ms: u64, config: &Config) {
        let (second, took_ms) = (now_ms / 1000, took.as_millis() as u64);
        if !(1..=took_ms).contains(&config.latency_monitor_threshold) {
            return;
        }
        let stalls = self.events.entry(event).or_default();
        stalls.worst_ms = stalls.worst_ms.max(took_ms);
        match stalls.samples.back_mut() {
            Some((last, worst_ms)) if *last == second => *worst_ms = took_ms.max(*worst_ms),
            _ => stalls.samples.push_back((second, took_ms)),
        }
        if stalls.samples.len() > MAX_SAMPLES {
            stalls.samples.pop_front();
        }
    }
}
