//! The order of a large sorted set's members, and of its distinct scores.

use std::ops::Range;
use std::sync::OnceLock;

use crate::collections::skiplist::{KeyedHandle, Records, Skiplist, Target};
use crate::collections::{Handle, Slab};

#[derive(Clone, Default)]
pub struct Order {
    members: Skiplist,
    /// One member for each distinct score. Built when a dense rank is first asked for, and kept up from then on.
    tiers: OnceLock<Box<Skiplist>>,
}

impl Order {
    pub fn from_sorted(entries: &[KeyedHandle], records: &Slab) -> Self {
        Self { members: Skiplist::from_sorted(entries, records), tiers: OnceLock::new() }
    }

    #[inline]
    pub fn members(&self) -> &Skiplist {
        &self.members
    }

    pub fn tiers(&self, records: &Slab) -> &Skiplist {
        self.tiers.get_or_init(|| {
            let handles = self.members.runs(0..self.members.len()).flatten();
            let mut entries: Vec<KeyedHandle> =
                handles.map(|&handle| KeyedHandle { key: records.key(handle), handle }).collect();
            entries.dedup_by_key(|entry| entry.key);
            Box::new(Skiplist::from_sorted(&entries, records))
        })
    }

    pub fn heap_bytes(&self) -> usize {
        self.members.heap_bytes() + self.tiers.get().map_or(0, |tiers| tiers.heap_bytes())
    }

    #[inline]
    pub fn insert(&mut self, target: Target, records: &Slab) {
        self.members.insert(target, records);
        if let Some(tiers) = self.tiers.get_mut()
            && first_with_key(tiers, target.key, records).is_none()
        {
            tiers.insert(target, records);
        }
    }

    #[inline]
    pub fn remove(&mut self, target: Target, records: &Slab) {
        self.members.remove(target, records);
        if let Some(tiers) = self.tiers.get_mut()
            && tiers.contains(target, records)
        {
            tiers.remove(target, records);
            restore_tier(tiers, &self.members, target.key, records);
        }
    }

    /// `ranks` is not empty, and its records are still there.
    pub fn remove_range(&mut self, ranks: Range<usize>, records: &Slab) {
        let Some(tiers) = self.tiers.get_mut() else {
            return self.members.remove_range(ranks, records);
        };
        let [low, high] = [ranks.start, ranks.end - 1].map(|rank| records.key(self.members.at(rank)));
        self.members.remove_range(ranks, records);
        tiers.remove_range(tiers.count_below(low, records)..tiers.count_up_to(high, records), records);
        restore_tier(tiers, &self.members, low, records);
        if high != low {
            restore_tier(tiers, &self.members, high, records);
        }
    }
}

fn first_with_key(list: &Skiplist, key: u64, records: &Slab) -> Option<Handle> {
    let rank = list.count_below(key, records);
    (rank < list.len()).then(|| list.at(rank)).filter(|&handle| records.key(handle) == key)
}

/// Lets another member stand for a score that has just left `tiers`, if any has it.
fn restore_tier(tiers: &mut Skiplist, members: &Skiplist, key: u64, records: &Slab) {
    if let Some(handle) = first_with_key(members, key, records) {
        tiers.insert(Target { key, name: records.name(handle), handle }, records);
    }
}
