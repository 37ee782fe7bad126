//! A few hundred elements in order, whose indexes differ only in their lowest 16 bits.

use std::ops::{Range, RangeInclusive};

use super::Element;
use super::slot::{Slot, Texts, make_room};
use crate::collections::simd::prefetch;

pub const MAX_LEAF_LEN: usize = 256;

#[derive(Clone, Default)]
pub struct Leaf {
    /// The index of the first slot.
    start: u64,
    slots: Vec<Slot>,
    /// The low bits of each slot's index, or nothing if there are no gaps.
    lows: Vec<u16>,
    texts: Texts,
}

/// The first of the indexes that may share a leaf with this one.
fn block_of(index: u64) -> u64 {
    index >> u16::BITS << u16::BITS
}

impl Leaf {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn capacity(&self) -> usize {
        self.slots.capacity()
    }

    pub fn is_dense(&self) -> bool {
        self.lows.is_empty()
    }

    /// Whether it is worth joining to a neighbour.
    pub fn is_short(&self) -> bool {
        self.len() <= MAX_LEAF_LEN / 8
    }

    /// One more than its last index, or 0.
    #[inline]
    pub fn end(&self) -> u64 {
        self.len().checked_sub(1).map_or(0, |last| self.index_at(last) + 1)
    }

    #[inline]
    pub fn get(&self, index: u64) -> Option<Element<'_>> {
        self.search(index).ok().map(|at| self.texts.read(&self.slots[at]))
    }

    #[inline]
    pub fn range(&self, indexes: RangeInclusive<u64>) -> impl DoubleEndedIterator<Item = (u64, Element<'_>)> {
        self.positions(indexes).map(|at| (self.index_at(at), self.texts.read(&self.slots[at])))
    }

    #[inline]
    pub fn elements(&self, indexes: RangeInclusive<u64>) -> impl Iterator<Item = Element<'_>> {
        self.slots[self.positions(indexes)].iter().map(|slot| self.texts.read(slot))
    }

    #[inline]
    pub fn can_hold(&self, index: u64) -> bool {
        match self.len() {
            0 => true,
            MAX_LEAF_LEN => self.search(index).is_ok(),
            _ => block_of(index) == block_of(self.start),
        }
    }

    /// Returns whether the index was a gap. The leaf `can_hold` it.
    #[inline]
    pub fn set(&mut self, index: u64, element: Element) -> bool {
        let found = self.search(index);
        match found {
            Ok(at) => {
                self.slots[at] = self.texts.replace(self.slots[at], element);
                self.texts.tidy(&mut self.slots);
            }
            Err(at) => {
                let slot = self.texts.write(element);
                self.insert(at, index, slot);
            }
        }
        found.is_err()
    }

    /// Returns how many elements there were.
    pub fn remove(&mut self, indexes: RangeInclusive<u64>) -> usize {
        let positions = self.positions(indexes);
        self.slots[positions.clone()].iter().for_each(|&slot| self.texts.free(slot));
        if !positions.is_empty() {
            self.cut(positions.clone());
        }
        positions.len()
    }

    /// Gives up its upper part, with the key for that, so that one of the two can hold `index`.
    #[cold]
    pub fn split_for(&mut self, index: u64) -> (u64, Self) {
        let (block, end) = (block_of(self.start), self.end());
        if index < block {
            return (block, std::mem::take(self));
        }
        // An array that grows at its end leaves full leaves behind.
        if index >= end {
            return (end.max(block_of(index)), Self::default());
        }
        let (mut upper, positions) = (Self::default(), self.len() / 2..self.len());
        upper.append_from(self, positions.clone());
        self.cut(positions);
        (upper.start, upper)
    }

    pub fn can_absorb(&self, next: &Self) -> bool {
        let fits =
            block_of(self.start) == block_of(next.start) && self.len() + next.len() <= MAX_LEAF_LEN / 2;
        fits || self.slots.is_empty() || next.slots.is_empty()
    }

    pub fn absorb(&mut self, mut next: Self) {
        let positions = 0..next.len();
        if self.slots.is_empty() { *self = next } else { self.append_from(&mut next, positions) }
    }

    #[inline]
    pub fn prefetch(&self, index: u64) {
        match self.lows.first() {
            Some(low) => prefetch(low),
            None => self.slots.get(index.wrapping_sub(self.start) as usize).into_iter().for_each(prefetch),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Slot>() * self.slots.capacity()
            + size_of::<u16>() * self.lows.capacity()
            + self.texts.heap_bytes()
    }

    #[inline]
    fn index_at(&self, at: usize) -> u64 {
        self.lows.get(at).map_or_else(|| self.start + at as u64, |&low| block_of(self.start) | u64::from(low))
    }

    /// As `binary_search`.
    #[inline]
    fn search(&self, index: u64) -> Result<usize, usize> {
        match index.checked_sub(self.start) {
            None => Err(0),
            Some(at) if self.is_dense() && at < self.len() as u64 => Ok(at as usize),
            Some(_) if self.is_dense() || block_of(index) != block_of(self.start) => Err(self.len()),
            Some(_) => self.lows.binary_search(&(index as u16)),
        }
    }

    #[inline]
    pub fn positions(&self, indexes: RangeInclusive<u64>) -> Range<usize> {
        let (Ok(start) | Err(start)) = self.search(*indexes.start());
        start..self.search(*indexes.end()).map_or_else(|after| after, |at| at + 1)
    }

    #[inline]
    fn insert(&mut self, at: usize, index: u64, slot: Slot) {
        let adjoins =
            self.is_dense() && (self.slots.is_empty() || index == self.end() || index + 1 == self.start);
        if !adjoins {
            self.spell_out_lows();
            make_room(&mut self.lows, 1);
            self.lows.insert(at, index as u16);
        }
        make_room(&mut self.slots, 1);
        self.slots.insert(at, slot);
        if at == 0 {
            self.start = index;
        }
        self.drop_idle_lows();
    }

    fn append_from(&mut self, other: &mut Self, positions: Range<usize>) {
        make_room(&mut self.slots, positions.len());
        for at in positions {
            let slot = self.texts.take_from(&mut other.texts, other.slots[at]);
            self.insert(self.len(), other.index_at(at), slot);
        }
    }

    /// Drops slots whose texts are gone.
    fn cut(&mut self, positions: Range<usize>) {
        if positions.len() == self.len() {
            *self = Self::default();
            return;
        }
        if positions.start == 0 {
            self.start = self.index_at(positions.end);
        } else if positions.end < self.len() {
            self.spell_out_lows();
        }
        if !self.is_dense() {
            self.lows.drain(positions.clone());
        }
        self.slots.drain(positions);
        self.drop_idle_lows();
        self.texts.tidy(&mut self.slots);
        if self.len() <= self.capacity() / 3 * 2 {
            self.slots.shrink_to_fit();
            self.lows.shrink_to_fit();
        }
    }

    fn spell_out_lows(&mut self) {
        if self.is_dense() {
            let start = self.start as u16;
            self.lows = (0..self.len() as u16).map(|at| start + at).collect();
        }
    }

    #[inline]
    fn drop_idle_lows(&mut self) {
        if !self.is_dense() && self.end() - self.start == self.len() as u64 {
            self.lows = Vec::new();
        }
    }
}
