//! A table whose records may have deadlines, which lie in a heap by time. Such a record has its place in the heap
//! attached. Most places are leaves, so changing or removing a deadline usually moves nothing else.

use std::num::NonZeroU32;
use std::ops::Deref;

use crate::collections::{Handle, Layout, Table};

/// Children of a place in the heap.
const FANOUT: usize = 4;

/// Counted from 1, so that an `Option` of it is no larger.
#[derive(Clone, Copy)]
pub struct HeapPlace(NonZeroU32);

impl HeapPlace {
    fn new(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Timer {
    deadline_ms: i64,
    handle: Handle,
}

const _: () = assert!(size_of::<Timer>() == 12);

/// It is read as its table, and changed only through its own methods.
#[derive(Clone)]
pub struct Schedule<L: Layout<Attached = HeapPlace>> {
    table: Table<L>,
    by_time: Vec<Timer>,
    /// No deadline is later.
    latest_ms: i64,
}

impl<L: Layout<Attached = HeapPlace>> Deref for Schedule<L> {
    type Target = Table<L>;

    #[inline(always)]
    fn deref(&self) -> &Table<L> {
        &self.table
    }
}

impl<L: Layout<Attached = HeapPlace>> Schedule<L> {
    pub fn with_capacity(records: usize) -> Self {
        Self { table: Table::with_capacity(records), by_time: Vec::new(), latest_ms: i64::MIN }
    }

    pub fn heap_bytes(&self) -> usize {
        let timers =
            self.by_time.capacity() * size_of::<Timer>() + self.by_time.len() * size_of::<HeapPlace>();
        size_of::<Self>() + self.table.heap_bytes() + timers
    }

    /// As `Table::insert`.
    #[inline]
    pub fn insert(&mut self, hash: u64, kind: u8, parts: &[&[u8]]) -> Handle {
        self.table.insert(hash, kind, parts)
    }

    /// As `Table::replace`. The record keeps its deadline.
    #[inline]
    pub fn replace(&mut self, handle: Handle, hash: u64, kind: u8, parts: &[&[u8]]) -> Handle {
        let new = self.table.replace(handle, hash, kind, parts);
        if let Some(place) = self.place_of(new) {
            self.by_time[place].handle = new;
        }
        new
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle, hash: u64) {
        self.clear_deadline(handle);
        self.table.remove(handle, hash);
    }

    /// As `Table::compact`.
    pub fn compact(&mut self, budget: usize) -> bool {
        self.table.compact(budget, |slab, _, to| {
            if let Some(place) = slab.attached(to) {
                self.by_time[place.index()].handle = to;
            }
        })
    }

    #[inline]
    pub fn deadline_ms(&self, handle: Handle) -> Option<i64> {
        self.place_of(handle).map(|place| self.by_time[place].deadline_ms)
    }

    #[inline]
    pub fn earliest(&self) -> Option<(i64, Handle)> {
        self.by_time.first().map(|timer| (timer.deadline_ms, timer.handle))
    }

    /// How many deadlines are `now_ms` or earlier, counting no further than `most`.
    pub fn count_due(&self, now_ms: i64, most: usize) -> usize {
        self.count_due_from(0, now_ms, most)
    }

    /// Whether there are `count` deadlines, and all have come. The latest are among the last in the heap.
    pub fn are_all_due(&self, now_ms: i64, count: usize) -> bool {
        self.by_time.len() == count
            && (self.latest_ms <= now_ms
                || self.by_time.iter().rev().all(|timer| timer.deadline_ms <= now_ms))
    }

    pub fn set_deadline(&mut self, handle: Handle, deadline_ms: i64) {
        self.latest_ms = self.latest_ms.max(deadline_ms);
        let timer = Timer { deadline_ms, handle };
        let place = self.place_of(handle).unwrap_or_else(|| {
            if self.by_time.len() == self.by_time.capacity() {
                self.by_time.reserve_exact(self.by_time.len() / 8 + FANOUT);
            }
            self.by_time.push(timer);
            self.by_time.len() - 1
        });
        self.sift(place, timer);
    }

    /// Returns whether the record had a deadline.
    #[inline]
    pub fn clear_deadline(&mut self, handle: Handle) -> bool {
        let Some(place) = self.table.detach(handle) else { return false };
        if let Some(last) = self.by_time.pop().filter(|_| place.index() < self.by_time.len()) {
            self.sift(place.index(), last);
        }
        if self.by_time.len() < self.by_time.capacity() / 4 {
            self.by_time.shrink_to(2 * self.by_time.len());
        }
        true
    }

    #[inline]
    fn place_of(&self, handle: Handle) -> Option<usize> {
        self.table.slab().attached(handle).map(|place| place.index())
    }

    fn count_due_from(&self, place: usize, now_ms: i64, most: usize) -> usize {
        if most == 0 || self.by_time.get(place).is_none_or(|timer| timer.deadline_ms > now_ms) {
            return 0;
        }
        (1..=FANOUT)
            .fold(1, |count, nth| count + self.count_due_from(FANOUT * place + nth, now_ms, most - count))
    }

    /// Fills a `hole` in the heap with `timer`, which rises or sinks to where it belongs.
    fn sift(&mut self, mut hole: usize, timer: Timer) {
        let at_ms = timer.deadline_ms;
        while let Some(other) = self.later_parent(hole, at_ms).or_else(|| self.earlier_child(hole, at_ms)) {
            self.put(hole, self.by_time[other]);
            hole = other;
        }
        self.put(hole, timer);
    }

    fn later_parent(&self, place: usize, deadline_ms: i64) -> Option<usize> {
        Some(place.checked_sub(1)? / FANOUT).filter(|&parent| self.by_time[parent].deadline_ms > deadline_ms)
    }

    fn earlier_child(&self, place: usize, deadline_ms: i64) -> Option<usize> {
        let children = (FANOUT * place + 1..self.by_time.len()).take(FANOUT);
        children
            .min_by_key(|&child| self.by_time[child].deadline_ms)
            .filter(|&child| self.by_time[child].deadline_ms < deadline_ms)
    }

    fn put(&mut self, place: usize, timer: Timer) {
        self.by_time[place] = timer;
        self.table.attach(timer.handle, HeapPlace::new(place));
    }
}
