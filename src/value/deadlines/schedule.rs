//! Many deadlines: a table by name, and a heap by time in which each record knows its place.
//!
//! ```text
//! | place in the heap: 4 | deadline: 8 | name |
//! ```
//! Most places are leaves, so changing or removing a deadline usually moves nothing else.

use super::index::DEADLINE_BYTES;
use crate::collections::{Handle, Hashed, Layout, Record, Table};
use crate::value::PrefetchHint;
use crate::value::lookup::prefetch_table;

const PLACE_BYTES: usize = size_of::<u32>();
/// Children of a place in the heap. They fill a cache line.
const FANOUT: usize = 4;
/// Records moved for each removal while the table is sparse. More than one, so that compaction catches up.
const COMPACTION_PACE: usize = 4;

struct NameLast;

impl Layout for NameLast {
    type Attached = ();

    #[inline]
    fn name(record: Record<'_>) -> &[u8] {
        &record.bytes[PLACE_BYTES + DEADLINE_BYTES..]
    }
}

fn place_of(record: Record) -> usize {
    u32::from_ne_bytes(*record.bytes.first_chunk().expect("a record starts with its place")) as usize
}

/// Hands out each deadline as `| deadline | name |`.
#[derive(Clone, Default)]
pub struct Schedule {
    by_name: Table<NameLast>,
    by_time: Vec<(i64, Handle)>,
}

impl Schedule {
    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.by_name.heap_bytes() + self.by_time.capacity() * size_of::<(i64, Handle)>()
    }

    #[inline]
    pub fn get(&self, name: Hashed) -> Option<&[u8]> {
        self.by_name.find(name).map(|handle| self.entry(handle))
    }

    #[inline]
    pub fn earliest(&self) -> Option<&[u8]> {
        self.by_time.first().map(|&(_, handle)| self.entry(handle))
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.by_name.iter().map(|(handle, _)| self.entry(handle))
    }

    /// As `Deadlines::count_due`, in the part of the heap that starts at `place`.
    pub fn count_due(&self, place: usize, now_ms: i64, most: usize) -> usize {
        if most == 0 || self.by_time.get(place).is_none_or(|&(deadline_ms, _)| deadline_ms > now_ms) {
            return 0;
        }
        (1..=FANOUT).fold(1, |count, nth| count + self.count_due(FANOUT * place + nth, now_ms, most - count))
    }

    #[inline]
    pub fn prefetch(&self, hint: &PrefetchHint, step: usize) -> bool {
        prefetch_table(&self.by_name, hint, step)
    }

    pub fn insert(&mut self, name: Hashed, deadline_ms: i64) {
        let deadline = deadline_ms.to_ne_bytes();
        if let Some(handle) = self.by_name.find(name) {
            self.by_name.bytes_mut(handle)[PLACE_BYTES..][..DEADLINE_BYTES].copy_from_slice(&deadline);
            return self.sift(place_of(self.by_name.get(handle)), (deadline_ms, handle));
        }
        let handle = self.by_name.insert(name.hash, 0, &[&[0; PLACE_BYTES], &deadline, name.bytes]);
        if self.by_time.len() == self.by_time.capacity() {
            self.by_time.reserve_exact(self.by_time.len() / 4 + FANOUT);
        }
        self.by_time.push((deadline_ms, handle));
        self.sift(self.by_time.len() - 1, (deadline_ms, handle));
    }

    /// Returns whether `name` had a deadline.
    pub fn remove(&mut self, name: Hashed) -> bool {
        let Some(handle) = self.by_name.find(name) else { return false };
        let place = place_of(self.by_name.get(handle));
        if let Some(last) = self.by_time.pop().filter(|&(_, last)| last != handle) {
            self.sift(place, last);
        }
        self.by_name.remove(handle, name.hash);
        if self.by_name.is_sparse() {
            self.by_name.compact(COMPACTION_PACE, |slab, _, to| self.by_time[place_of(slab.get(to))].1 = to);
        }
        if self.by_time.len() < self.by_time.capacity() / 4 {
            self.by_time.shrink_to(2 * self.by_time.len());
        }
        true
    }

    #[inline]
    fn entry(&self, handle: Handle) -> &[u8] {
        &self.by_name.get(handle).bytes[PLACE_BYTES..]
    }

    /// Fills a `hole` in the heap with `item`, which rises or sinks to where it belongs.
    fn sift(&mut self, mut hole: usize, item: (i64, Handle)) {
        while let Some(other) = self.later_parent(hole, item.0).or_else(|| self.earlier_child(hole, item.0)) {
            self.put(hole, self.by_time[other]);
            hole = other;
        }
        self.put(hole, item);
    }

    fn later_parent(&self, place: usize, deadline_ms: i64) -> Option<usize> {
        Some(place.checked_sub(1)? / FANOUT).filter(|&parent| self.by_time[parent].0 > deadline_ms)
    }

    fn earlier_child(&self, place: usize, deadline_ms: i64) -> Option<usize> {
        let children = (FANOUT * place + 1..self.by_time.len()).take(FANOUT);
        children
            .min_by_key(|&child| self.by_time[child].0)
            .filter(|&child| self.by_time[child].0 < deadline_ms)
    }

    fn put(&mut self, place: usize, item: (i64, Handle)) {
        self.by_time[place] = item;
        self.by_name.bytes_mut(item.1)[..PLACE_BYTES].copy_from_slice(&(place as u32).to_ne_bytes());
    }
}
