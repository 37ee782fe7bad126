//! Keeps memory under `maxmemory`, by evicting the best of a few sampled keys at a time.

use std::time::Duration;

use rand::RngExt;

use super::effects::Event;
use super::entry::Entry;
use super::foreign::is_foreign;
use super::{Database, Key, Keyspace};
use crate::config::{Config, MaxmemoryPolicy as Policy};
use crate::memory;

const MOST_CANDIDATES: usize = 16;
/// How many blessed or foreign keys a sample passes over, in each database, before it gives up.
const MOST_EXEMPT_DRAWN: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    Done,
    /// It has used up its time, and has to go on later.
    Running,
    /// There is nothing more to evict.
    Failed,
}

/// The most evictable keys of recent samples, the best last. Keeping them approximates the policy far
/// better than one sample does.
#[derive(Default)]
pub(super) struct Candidates(Vec<Candidate>);

struct Candidate {
    rank: i64,
    db: usize,
    key: Box<[u8]>,
}

impl Candidates {
    fn offer(&mut self, rank: i64, db: usize, key: &[u8]) {
        let place = self.0.partition_point(|candidate| candidate.rank < rank);
        if place > 0 || self.0.len() < MOST_CANDIDATES {
            self.0.insert(place, Candidate { rank, db, key: key.into() });
        }
        if self.0.len() > MOST_CANDIDATES {
            self.0.remove(0);
        }
    }
}

impl Keyspace {
    /// The memory that counts against `maxmemory`. Holes and garbage are as good as free.
    pub fn occupied_bytes(&self) -> usize {
        let holes: usize = self.databases.iter().map(Database::hole_bytes).sum();
        memory::used_bytes().saturating_sub(holes + self.effects.reclaimer.pending_bytes())
    }

    /// Evicts until no more than `limit_bytes` are occupied, or for as long as the tenacity allows.
    pub fn evict(&mut self, limit_bytes: usize, may_evict: bool, config: &Config) -> Eviction {
        // The journal and the events grow by what is evicted, so the goal is fixed beforehand.
        let mut excess = self.occupied_bytes().saturating_sub(limit_bytes);
        let (mut started, mut evicted) = (None, 0);
        while excess > 0 {
            let Some(freed) = may_evict.then(|| self.evict_one(config)).flatten() else {
                return Eviction::Failed;
            };
            (excess, evicted) = (excess.saturating_sub(freed), evicted + 1);
            if evicted % 16 == 0
                && self.time.since(*started.get_or_insert_with(|| self.time.read_ns())) > time_allowed(config)
            {
                return Eviction::Running;
            }
        }
        Eviction::Done
    }

    /// Returns the bytes freed.
    fn evict_one(&mut self, config: &Config) -> Option<usize> {
        loop {
            if !self.sample(config) {
                return None;
            }
            while let Some(Candidate { rank, db, key }) = self.candidates.0.pop() {
                let key = Key::new(&key);
                let Some(handle) = self.databases[db].find(key) else { continue };
                let entry = self.databases[db].entry(handle);
                // It may have been used or blessed, or have lost its deadline, since it was sampled.
                let is_eligible = (!is_volatile(config.maxmemory_policy) || entry.deadline_ms().is_some())
                    && !self.databases[db].is_blessed(key.bytes)
                    && !self.is_foreign(entry);
                if is_eligible
                    && rank_of(entry, self.time.recent_unix_ms(), config).is_none_or(|now| now >= rank)
                {
                    let freed = entry.memory_bytes();
                    self.drop_entry(db, handle, key);
                    self.counters.evicted_keys += 1;
                    self.effects.record_own(db, key.bytes, Event::EVICTED, "DEL", &[]);
                    return Some(freed);
                }
            }
        }
    }

    /// Returns whether there is any key that the policy may evict.
    fn sample(&mut self, config: &Config) -> bool {
        let (policy, mut found) = (config.maxmemory_policy, false);
        if policy == Policy::NoEviction {
            return false;
        }
        for (db, database) in self.databases.iter().enumerate().filter(|(_, database)| !database.is_empty()) {
            let (mut sampled, mut exempt) = (0, 0);
            while sampled < config.maxmemory_samples && exempt < MOST_EXEMPT_DRAWN {
                let rng = &mut self.rng;
                let drawn =
                    if is_volatile(policy) { database.random_volatile(rng) } else { database.random(rng) };
                let Some(entry) = drawn else { break };
                if database.is_blessed(entry.key()) || is_foreign(self.foreign_slots.as_ref(), entry) {
                    exempt += 1;
                    continue;
                }
                let rank = rank_of(entry, self.time.recent_unix_ms(), config).unwrap_or_else(|| rng.random());
                self.candidates.offer(rank, db, entry.key());
                (sampled, found) = (sampled + 1, true);
            }
        }
        found
    }
}

fn is_volatile(policy: Policy) -> bool {
    use Policy::{VolatileLfu, VolatileLrm, VolatileLru, VolatileRandom, VolatileTtl};
    matches!(policy, VolatileLru | VolatileLrm | VolatileLfu | VolatileRandom | VolatileTtl)
}

/// The higher, the sooner a key goes. The random policies have no rank.
fn rank_of(entry: Entry, now_ms: i64, config: &Config) -> Option<i64> {
    match config.maxmemory_policy {
        Policy::AllkeysRandom | Policy::VolatileRandom => None,
        Policy::VolatileTtl => Some(entry.deadline_ms()?.saturating_neg()),
        policy if policy.is_lfu() => Some(-i64::from(entry.usage().frequency(now_ms, config))),
        _ => Some(entry.usage().idle_seconds(now_ms)),
    }
}

/// Half a millisecond at the default tenacity of 10, and no limit at 100.
fn time_allowed(config: &Config) -> Duration {
    match config.maxmemory_eviction_tenacity {
        tenacity @ ..=10 => Duration::from_micros(50) * tenacity,
        tenacity @ ..100 => Duration::from_micros(500).mul_f64(1.15_f64.powi(tenacity as i32 - 10)),
        _ => Duration::MAX,
    }
}
