//! A block of the lowest level: eight bytes an entry, in eight cache lines.
//!
//! Searches run over a whole array with no early exit, which the compiler turns into a few vector compares.

use std::ops::Range;

use super::frame::Frame;
use super::{KeyedHandle, Records, Shift, Target, bisect, prefetch_lines};
use crate::collections::Handle;

/// The prefix of unused slots: never less than one that is searched for.
const VACANT: u32 = u32::MAX;
/// Their handle, which a slab would give out only for the last slot of its last page.
const NO_HANDLE: Handle = Handle(u32::MAX);
/// Prefixes that lie closer together than this tie often enough to be worth recomputing.
const BLURRED_SPREAD: u32 = 1 << 16;

#[derive(Clone)]
#[repr(C)]
pub struct Leaf {
    frame: Frame,
    len: u32,
    prefixes: [u32; Self::CAPACITY],
    handles: [Handle; Self::CAPACITY],
}

const _: () = assert!(size_of::<Leaf>() == 512);

impl Default for Leaf {
    fn default() -> Self {
        Self {
            frame: Frame::default(),
            len: 0,
            prefixes: [VACANT; Self::CAPACITY],
            handles: [NO_HANDLE; Self::CAPACITY],
        }
    }
}

impl Leaf {
    pub const CAPACITY: usize = 62;

    /// `entries` is not empty.
    pub fn from_sorted(entries: &[KeyedHandle]) -> Self {
        let frame = Frame::covering(entries[0].key, entries[entries.len() - 1].key);
        let mut leaf = Self { frame, len: entries.len() as u32, ..Self::default() };
        for (position, entry) in entries.iter().enumerate() {
            leaf.prefixes[position] = frame.prefix_within(entry.key);
            leaf.handles[position] = entry.handle;
        }
        leaf
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn handles(&self) -> &[Handle] {
        &self.handles[..self.len()]
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_lines(&self.prefixes);
        prefetch_lines(&self.handles);
    }

    /// Where `handle`, which is in this leaf, lies.
    #[inline]
    pub fn position_of(&self, handle: Handle) -> usize {
        let slots = self.handles.iter().zip(0..);
        let position: u32 = slots.map(|(&other, at)| if other == handle { at } else { 0 }).sum();
        debug_assert!(self.handles()[position as usize] == handle);
        position as usize
    }

    /// How many entries come before `key`. `is_before` decides for those that share its prefix.
    #[inline]
    pub fn count_before(
        &self,
        key: u64,
        records: &impl Records,
        is_before: impl Fn(Handle) -> bool,
    ) -> usize {
        let ties = self.ties_of(key);
        ties.start + if ties.is_empty() { 0 } else { bisect(&self.handles[ties], records, is_before) }
    }

    /// The entries that share the prefix of `key`, or else the gap where it belongs.
    #[inline(always)]
    pub fn ties_of(&self, key: u64) -> Range<usize> {
        let Some(prefix) = self.frame.prefix(key) else {
            return if key < self.frame.floor(0) { 0..0 } else { self.len()..self.len() };
        };
        let below = self.count_prefixes(|other| other < prefix);
        if self.prefixes.get(below) != Some(&prefix) {
            return below..below;
        }
        below..self.count_prefixes(|other| other <= prefix).min(self.len())
    }

    #[inline]
    fn count_prefixes(&self, counts: impl Fn(u32) -> bool) -> usize {
        self.prefixes.iter().map(|&prefix| u32::from(counts(prefix))).sum::<u32>() as usize
    }

    /// The leaf is not full.
    pub fn insert(&mut self, target: Target, records: &impl Records) {
        let Target { key, name, handle } = target;
        let at =
            self.count_before(key, records, |other| (records.key(other), records.name(other)) < (key, name));
        if self.frame.prefix(key).is_none() {
            let (low, high) = self.bounds().unwrap_or((key, key));
            self.convert_to(Frame::covering(low.min(key), high.max(key)).coarsened(self.frame.shift()));
        }
        let len = self.len();
        self.prefixes.copy_within(at..len, at + 1);
        self.handles.copy_within(at..len, at + 1);
        self.prefixes[at] = self.frame.prefix_within(key);
        self.handles[at] = handle;
        self.len += 1;
    }

    pub fn remove_range(&mut self, positions: Range<usize>) {
        let len = self.len();
        self.prefixes.copy_within(positions.end..len, positions.start);
        self.handles.copy_within(positions.end..len, positions.start);
        self.prefixes[len - positions.len()..len].fill(VACANT);
        self.handles[len - positions.len()..len].fill(NO_HANDLE);
        self.len -= positions.len() as u32;
    }

    /// Moves entries between `self`, which is not empty, and the leaf to its right.
    pub fn shift(&mut self, right: &mut Self, shift: Shift, records: &impl Records) {
        let (low, high) = self.bounds().unwrap_or_default();
        let (low, high) = right.bounds().map_or((low, high), |other| (low.min(other.0), high.max(other.1)));
        let shared = Frame::covering(low, high).coarsened(self.frame.shift().max(right.frame.shift()));
        self.convert_to(shared);
        right.convert_to(shared);
        shift.apply(&mut self.prefixes, &mut right.prefixes);
        shift.apply(&mut self.handles, &mut right.handles);
        (self.len, right.len) = (shift.new_left_len as u32, shift.new_right_len() as u32);
        self.sharpen(records);
        right.sharpen(records);
    }

    /// The first and last keys, as far as their prefixes tell.
    fn bounds(&self) -> Option<(u64, u64)> {
        let last = self.len().checked_sub(1)?;
        Some((self.frame.floor(self.prefixes[0]), self.frame.floor(self.prefixes[last])))
    }

    /// `frame` holds every key, and is no finer than the present one.
    fn convert_to(&mut self, frame: Frame) {
        for prefix in &mut self.prefixes[..self.len as usize] {
            *prefix = frame.prefix_within(self.frame.floor(*prefix));
        }
        self.frame = frame;
    }

    /// Each split halves the distance between a leaf's keys, so every dozen or so it reads them again.
    fn sharpen(&mut self, records: &impl Records) {
        let Some(last) = self.len().checked_sub(1) else { return };
        if self.frame.shift() == 0 || self.prefixes[last] - self.prefixes[0] >= BLURRED_SPREAD {
            return;
        }
        let mut entries = [KeyedHandle::default(); Self::CAPACITY];
        for (entry, &handle) in entries.iter_mut().zip(self.handles()) {
            *entry = KeyedHandle { key: records.key(handle), handle };
        }
        *self = Self::from_sorted(&entries[..=last]);
    }

    #[cfg(test)]
    pub fn check(&self, records: &impl Records) {
        for (&prefix, &handle) in self.prefixes.iter().zip(self.handles()) {
            assert_eq!(self.frame.prefix(records.key(handle)), Some(prefix));
        }
        assert!(self.prefixes[self.len()..].iter().all(|&prefix| prefix == VACANT));
        assert!(self.handles[self.len()..].iter().all(|&handle| handle == NO_HANDLE));
    }
}
