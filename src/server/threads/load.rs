//! How much each thread does, and whether there is enough to do for the I/O threads to be worth their hand-overs.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::executor::ClientId;

const PERIOD_MS: i64 = 100;
/// Fewer connections than this gain less from a thread than each round trip loses.
const MANY_CONNECTIONS: usize = 4;
/// The shares of a core that the process has to use for the threads to be taken up, and to be kept.
const BUSY_SHARE: f64 = 0.7;
const STILL_BUSY_SHARE: f64 = 0.4;

/// One thread's totals, for INFO.
#[derive(Default)]
pub struct Load {
    reads: AtomicU64,
    writes: AtomicU64,
    busy_ns: AtomicU64,
}

/// What a thread has done in this turn.
#[derive(Default)]
pub struct Tally {
    pub reads: u64,
    pub writes: u64,
}

impl Load {
    /// Only its own thread may call this.
    #[inline]
    pub fn add(&self, tally: &mut Tally, busy: Duration) {
        let Tally { reads, writes } = std::mem::take(tally);
        for (total, more) in
            [(&self.reads, reads), (&self.writes, writes), (&self.busy_ns, busy.as_nanos() as u64)]
        {
            total.store(total.load(Relaxed) + more, Relaxed);
        }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [reads, writes, busy_ns] = [&self.reads, &self.writes, &self.busy_ns].map(|it| it.load(Relaxed));
        write!(out, "reads={reads},writes={writes},busy_usec={}", busy_ns / 1000)
    }
}

/// Judges the load a period at a time.
#[derive(Default)]
pub struct Gauge {
    pub is_high: bool,
    /// The first few that were served in this period.
    served: Vec<ClientId>,
    since_ms: i64,
    cpu_seconds: f64,
}

impl Gauge {
    #[inline]
    pub fn note_served(&mut self, id: ClientId) {
        if self.served.len() < MANY_CONNECTIONS && !self.served.contains(&id) {
            self.served.push(id);
        }
    }

    #[inline]
    pub fn advance(&mut self, now_ms: i64, cpu_seconds: impl FnOnce() -> f64) {
        if now_ms >= self.since_ms + PERIOD_MS {
            let (cpu_seconds, seconds) = (cpu_seconds(), (now_ms - self.since_ms) as f64 / 1000.0);
            let least_share = if self.is_high { STILL_BUSY_SHARE } else { BUSY_SHARE };
            self.is_high = self.served.len() == MANY_CONNECTIONS
                && cpu_seconds - self.cpu_seconds >= least_share * seconds;
            (self.since_ms, self.cpu_seconds) = (now_ms, cpu_seconds);
            self.served.clear();
        }
    }
}

#[test]
fn the_load_is_high_only_while_many_connections_keep_a_core_busy() {
    let (mut gauge, mut now_ms, mut cpu_seconds) = (Gauge::default(), 0, 0.0);
    for (connections, share, is_high) in [
        (1, 1.0, false),
        (50, 0.5, false),
        (50, 0.9, true),
        (50, 0.5, true),
        (50, 0.2, false),
        (9, 2.0, true),
        (1, 0.9, false),
    ] {
        (0..1000).for_each(|at| gauge.note_served(ClientId { serial: at % connections, slot: 0 }));
        (now_ms, cpu_seconds) = (now_ms + PERIOD_MS, cpu_seconds + share * PERIOD_MS as f64 / 1000.0);
        gauge.advance(now_ms, || cpu_seconds);
        assert_eq!(gauge.is_high, is_high, "with {connections} connections and {share} of a core");
    }
}
