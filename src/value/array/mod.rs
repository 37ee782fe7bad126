//! An array of strings that may have gaps: any index up to `MAX_INDEX` can be set, at the cost of one element.
//!
//! Elements lie in order in leaves. A leaf takes the indexes from its key up to the next leaf's key.

mod element;
mod leaf;
mod ring;
mod slot;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::iter::once;
use std::ops::Bound::{Excluded, Included};
use std::ops::RangeInclusive;

pub use element::Element;
use leaf::Leaf;
pub use leaf::MAX_LEAF_LEN;

use super::{Collection, PrefetchHint};
use crate::collections::simd::prefetch;
use crate::config::Config;

/// So that a length fits in 64 bits too.
pub const MAX_INDEX: u64 = u64::MAX - 1;

#[derive(Clone, Default)]
pub struct Array(Box<Leaves>);

#[derive(Clone, Default)]
struct Leaves {
    /// It has the key 0, and saves a short array the map's first node. No other leaf is ever empty.
    first: Leaf,
    rest: BTreeMap<u64, Box<Leaf>>,
    count: usize,
    cursor: u64,
}

impl Array {
    #[inline]
    pub fn get(&self, index: u64) -> Option<Element<'_>> {
        self.0.holding(index).1.get(index)
    }

    /// Returns whether the index was a gap.
    #[inline]
    pub fn set(&mut self, index: u64, element: Element) -> bool {
        let mut leaf = self.0.holding_mut(index).1;
        if !leaf.can_hold(index) {
            let (key, upper) = leaf.split_for(index);
            self.0.rest.insert(key, upper.into());
            leaf = self.0.holding_mut(index).1;
        }
        let is_new = leaf.set(index, element);
        self.0.count += usize::from(is_new);
        is_new
    }

    /// Returns how many elements there were.
    pub fn remove(&mut self, indexes: RangeInclusive<u64>) -> usize {
        let (start, mut end, count) = (*indexes.start(), *indexes.end(), self.0.count);
        loop {
            let (key, leaf) = self.0.holding_mut(end);
            let (removed, is_short) = (leaf.remove(start..=end), leaf.is_short());
            self.0.count -= removed;
            if is_short && removed > 0 {
                self.0.join_around(key);
            }
            if key <= start {
                return count - self.0.count;
            }
            end = key - 1;
        }
    }

    /// The elements among `indexes`, which must not be an empty range.
    #[inline]
    pub fn range(&self, indexes: RangeInclusive<u64>) -> impl DoubleEndedIterator<Item = (u64, Element<'_>)> {
        self.0.covering(&indexes).flat_map(move |leaf| leaf.range(indexes.clone()))
    }

    /// As `range`, without the work of finding each one's index.
    #[inline]
    pub fn elements(&self, indexes: RangeInclusive<u64>) -> impl Iterator<Item = Element<'_>> {
        self.0.covering(&indexes).flat_map(move |leaf| leaf.elements(indexes.clone()))
    }

    pub fn count_in(&self, indexes: RangeInclusive<u64>) -> usize {
        self.0.covering(&indexes).map(|leaf| leaf.positions(indexes.clone()).len()).sum()
    }

    /// About what it takes to read up to `most` of the elements among `indexes`, judging by their first leaves.
    pub fn bytes_in(&self, indexes: RangeInclusive<u64>, most: usize) -> usize {
        const SAMPLED_LEAVES: usize = 16;
        const LEAST_ELEMENT_BYTES: usize = 32;
        let (mut leaves, mut len, mut bytes) = (self.0.covering(&indexes), 0, 0);
        for leaf in leaves.by_ref().take(SAMPLED_LEAVES) {
            let within = leaf.positions(indexes.clone()).len();
            (len, bytes) = (len + within, bytes + leaf.heap_bytes() * within / leaf.len().max(1));
        }
        let elements = if leaves.next().is_some() { self.len() } else { len }.min(most);
        elements.saturating_mul((bytes / len.max(1)).max(LEAST_ELEMENT_BYTES))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (u64, Element<'_>)> {
        self.range(0..=MAX_INDEX)
    }

    /// One more than the highest index.
    #[inline]
    pub fn span(&self) -> u64 {
        self.0.rest.last_key_value().map_or(&self.0.first, |(_, leaf)| leaf).end()
    }

    /// Where the next insertion goes. Past `MAX_INDEX` there can be none.
    pub fn cursor(&self) -> u64 {
        self.0.cursor
    }

    pub fn seek(&mut self, cursor: u64) {
        self.0.cursor = cursor;
    }

    pub fn leaves(&self) -> usize {
        usize::from(self.0.first.len() > 0) + self.0.rest.len()
    }

    /// For each leaf: whether it has no gaps, its length, and its capacity.
    pub fn layout(&self) -> impl Iterator<Item = (bool, usize, usize)> {
        self.0.iter().filter(|leaf| leaf.len() > 0).map(|leaf| (leaf.is_dense(), leaf.len(), leaf.capacity()))
    }
}

impl Leaves {
    fn iter(&self) -> impl Iterator<Item = &Leaf> {
        once(&self.first).chain(self.rest.values().map(|leaf| &**leaf))
    }

    /// The leaves that take `indexes`.
    #[inline]
    fn covering(&self, indexes: &RangeInclusive<u64>) -> impl DoubleEndedIterator<Item = &Leaf> + use<'_> {
        let (key, first) = self.holding(*indexes.start());
        once(first).chain(self.rest.range((Excluded(key), Included(*indexes.end()))).map(|(_, leaf)| &**leaf))
    }

    /// The leaf that takes `index`, and its key.
    #[inline]
    fn holding(&self, index: u64) -> (u64, &Leaf) {
        self.rest.range(..=index).next_back().map_or((0, &self.first), |(&key, leaf)| (key, leaf))
    }

    #[inline]
    fn holding_mut(&mut self, index: u64) -> (u64, &mut Leaf) {
        self.rest.range_mut(..=index).next_back().map_or((0, &mut self.first), |(&key, leaf)| (key, leaf))
    }

    fn join_around(&mut self, key: u64) {
        if let Some((&next, _)) = self.rest.range(key + 1..).next() {
            self.join_to_previous(next);
        }
        if key > 0 {
            self.join_to_previous(key);
        }
    }

    fn join_to_previous(&mut self, key: u64) {
        if self.holding(key - 1).1.can_absorb(&self.rest[&key])
            && let Some(leaf) = self.rest.remove(&key)
        {
            self.holding_mut(key).1.absorb(*leaf);
        }
    }
}

impl Hash for Array {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.cursor().hash(state);
        self.iter().for_each(|(index, element)| element.with_bytes(|bytes| (index, bytes).hash(state)));
    }
}

impl Collection for Array {
    fn len(&self) -> usize {
        self.0.count
    }

    fn encoding(&self, _: &Config) -> &'static str {
        "sliced-array"
    }

    fn heap_bytes(&self) -> usize {
        // The nodes of the map are about half full.
        let link_bytes = size_of::<Leaf>() + 2 * size_of::<(u64, Box<Leaf>)>();
        size_of::<Leaves>()
            + self.0.rest.len() * link_bytes
            + self.0.iter().map(Leaf::heap_bytes).sum::<usize>()
    }

    fn prefetch(&self, hint: &mut PrefetchHint, step: usize) -> bool {
        match (step, *hint) {
            (0, _) => prefetch(&*self.0),
            (_, PrefetchHint::Index(index, _)) => self.0.holding(index as u64).1.prefetch(index as u64),
            _ => {}
        }
        step == 0
    }
}
