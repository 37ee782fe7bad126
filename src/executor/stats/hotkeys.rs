//! Which keys take the most time and traffic, between HOTKEYS START and STOP.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::Cost;
use crate::command::Command;
use crate::keyspace::{Slot, Slots};

/// A tally holds fewer keys than this, and this much of each.
const MOST_KEYS: usize = 4096;
const KEY_BYTES: usize = 1024;

/// The heaviest keys, after Misra and Gries: when it is full, every key loses the median weight. So a weight is
/// exact until then, and afterwards short by at most the sum of all weights over half of `MOST_KEYS`.
#[derive(Default)]
pub struct Tally(BTreeMap<Box<[u8]>, u64>);

impl Tally {
    fn add(&mut self, key: &[u8], weight: u64) {
        *self.0.entry(key[..key.len().min(KEY_BYTES)].into()).or_default() += weight;
        if self.0.len() == MOST_KEYS {
            let median = *Vec::from_iter(self.0.values().copied()).select_nth_unstable(MOST_KEYS / 2).1;
            self.0.values_mut().for_each(|weight| *weight = weight.saturating_sub(median));
            self.0.retain(|_, weight| *weight > 0);
        }
    }

    pub fn heaviest(&self, count: usize) -> Vec<(&[u8], u64)> {
        let mut all: Vec<_> = self.0.iter().map(|(key, &weight)| (&**key, weight)).collect();
        all.sort_by_key(|&(_, weight)| Reverse(weight));
        all.truncate(count);
        all
    }
}

/// A moment, with the time that the process has spent by then in the kernel and outside it.
#[derive(Clone, Copy)]
pub struct Moment {
    pub unix_ms: i64,
    pub monotonic_ms: i64,
    pub cpu: [Duration; 2],
}

pub struct Hotkeys {
    pub by_ns: Option<Tally>,
    pub by_bytes: Option<Tally>,
    /// How many keys to show.
    pub count: usize,
    /// One call in this many goes into the tallies.
    pub sample: u32,
    pub deadline_ms: Option<i64>,
    pub start: Moment,
    pub end: Option<Moment>,
    /// Only the keys of these, if any are given.
    pub slots: Option<Slots>,
    /// Of all calls, of those in the slots, and of those of them that were drawn.
    pub all: Cost,
    pub selected: Cost,
    pub sampled: Cost,
    /// What has gone into the tallies.
    pub tallied_bytes: u64,
    rng: SmallRng,
}

impl Hotkeys {
    pub fn new(start: Moment) -> Self {
        let (by_ns, by_bytes, deadline_ms, end, slots, all, selected, sampled, tallied_bytes) =
            Default::default();
        let rng = SmallRng::seed_from_u64(start.unix_ms.cast_unsigned());
        Self {
            by_ns,
            by_bytes,
            count: 10,
            sample: 1,
            deadline_ms,
            start,
            end,
            slots,
            all,
            selected,
            sampled,
            tallied_bytes,
            rng,
        }
    }

    /// A call's cost is shared among its keys.
    pub(super) fn record(&mut self, command: &Command, argv: &[&[u8]], slot: Option<Slot>, cost: Cost) {
        if self.end.is_some() {
            return;
        }
        self.all.add(cost);
        if self.slots.as_ref().is_some_and(|slots| !slot.is_some_and(|slot| slots.contains(slot))) {
            return;
        }
        self.selected.add(cost);
        if !self.rng.random_ratio(1, self.sample) {
            return;
        }
        self.sampled.add(cost);
        let keys = command.keys_in(argv);
        for &(position, _) in &keys {
            let share = |whole: u64| whole / keys.len() as u64;
            self.by_ns
                .iter_mut()
                .for_each(|tally| tally.add(argv[position], share(cost.time.as_nanos() as u64)));
            self.by_bytes.iter_mut().for_each(|tally| tally.add(argv[position], share(cost.bytes())));
            self.tallied_bytes += share(cost.bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{MOST_KEYS, Tally};

    #[test]
    fn a_hot_key_stands_out_among_more_keys_than_are_held() {
        let mut tally = Tally::default();
        for number in 0..20_000_u32 {
            tally.add(&number.to_le_bytes(), 100);
            tally.add(b"hot", 1);
            assert!(tally.0.len() < MOST_KEYS);
        }
        assert!(matches!(tally.heaviest(1)[..], [(b"hot", 19_000..=20_000)]));
    }
}
