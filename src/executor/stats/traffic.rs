//! The running totals of connections and rounds, and their recent rates.

use std::collections::VecDeque;
use std::time::Duration;

/// Whoever sees the event adds to its field.
#[derive(Default)]
pub struct Traffic {
    pub connections_received: u64,
    /// Turned away by `maxclients` or protected mode.
    pub connections_rejected: u64,
    pub reads: u64,
    pub writes: u64,
    pub input_bytes: u64,
    pub output_bytes: u64,
    pub query_buffer_disconnections: u64,
    pub output_buffer_disconnections: u64,
    pub evicted_clients: u64,
}

/// The executor's rounds of requests, which stand for the cycles of Redis's event loop.
#[derive(Default)]
pub struct Rounds {
    pub count: u64,
    pub time: Duration,
}

/// The background's search for what has expired.
#[derive(Default)]
pub struct Sweeps {
    pub keys: u64,
    pub members: u64,
    pub cut_short: u64,
    pub time: Duration,
}

/// Rates a second over the last [`Rates::WINDOW_MS`].
#[derive(Default)]
pub struct Rates {
    pub commands: f64,
    pub input_bytes: f64,
    pub output_bytes: f64,
    pub rounds: f64,
    pub round_ns: f64,
    /// When each sample was taken, and the totals then.
    samples: VecDeque<(u64, [u64; 5])>,
}

impl Rates {
    const WINDOW_MS: u64 = 1600;

    pub(super) fn sample(&mut self, now_ms: u64, commands: u64, rounds: &Rounds, traffic: &Traffic) {
        let totals = [
            commands,
            traffic.input_bytes,
            traffic.output_bytes,
            rounds.count,
            rounds.time.as_nanos() as u64,
        ];
        while self.samples.get(1).is_some_and(|&(at_ms, _)| now_ms.abs_diff(at_ms) >= Self::WINDOW_MS) {
            self.samples.pop_front();
        }
        self.samples.push_back((now_ms, totals));
        let (first_ms, first) = self.samples[0];
        let seconds = now_ms.saturating_sub(first_ms).max(1) as f64 / 1000.0;
        [self.commands, self.input_bytes, self.output_bytes, self.rounds, self.round_ns] =
            std::array::from_fn(|index| (totals[index] - first[index]) as f64 / seconds);
    }
}
