//! An ordered index of records, with ranks: a deterministic skiplist whose levels are cut into blocks.
//!
//! ```text
//! branch   | key 3, span 5        | key 40, span 4    |     whole keys, and the entries under each
//!             |                      |
//! leaves   | 3  7  7  12  31 |    | 40  41  77  90 |        32-bit key prefixes, and handles
//! ```
//!
//! A block spills into a neighbour or splits when it is full, and merges when it is sparse, so every
//! operation has a counted B+tree's cost. Each block is owned by the one above it: that needs no unsafe
//! code, and no allocation is ever larger than one block.
//!
//! Entries are ordered by key, then by name. Names stay in the [`Records`], which are read only for ties.

mod bisection;
mod branch;
mod frame;
mod heads;
mod leaf;
mod node;
mod sort;
mod sums;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use self::bisection::Bisection;
use self::bisection::bisect;
use self::branch::Branch;
pub use self::frame::Frame;
use self::leaf::Leaf;
use self::node::Node;
pub use self::sort::sort;
pub use self::sums::{Sum, Valued};
use super::Handle;
use super::simd::{CACHE_LINE, prefetch};

/// Where the indexed records are kept.
pub trait Records {
    fn key(&self, handle: Handle) -> u64;
    fn name(&self, handle: Handle) -> &[u8];
    fn prefetch(&self, handle: Handle);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyedHandle {
    pub key: u64,
    pub handle: Handle,
}

/// An entry to look for. It brings its own name, so its record may already have moved or gone.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub key: u64,
    pub name: &'a [u8],
    pub handle: Handle,
}

#[derive(Clone, Default)]
pub struct Skiplist {
    root: Node,
    len: usize,
}

impl Skiplist {
    /// Builds full blocks, bottom-up, from entries that are in order.
    pub fn from_sorted(entries: &[KeyedHandle], records: &impl Records) -> Self {
        let leaves = entries.chunks(Leaf::CAPACITY).map(Leaf::from_sorted);
        let mut level: Vec<Node> = leaves.map(|leaf| Node::Leaf(Box::new(leaf))).collect();
        while level.len() > 1 {
            let branches = level.len().div_ceil(Branch::CAPACITY);
            let mut below = level.into_iter();
            level =
                (0..branches).map(|_| Node::above(below.by_ref().take(Branch::CAPACITY), records)).collect();
        }
        Self { root: level.pop().unwrap_or_default(), len: entries.len() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Exact for two levels, and estimated from the middle branch of each further level.
    pub fn heap_bytes(&self) -> usize {
        self.root.heap_bytes()
    }

    /// Adds an entry that is not in the list.
    pub fn insert(&mut self, target: Target, records: &impl Records) {
        if self.root.is_full() {
            self.root = Node::above([std::mem::take(&mut self.root)], records);
        }
        let mut node = &mut self.root;
        loop {
            match node {
                Node::Leaf(leaf) => break leaf.insert(target, records),
                Node::Branch(branch) => node = branch.admit(target, records),
            }
        }
        self.len += 1;
    }

    /// Removes an entry that is in the list.
    pub fn remove(&mut self, target: Target, records: &impl Records) {
        self.root.remove(&target, records);
        self.shrink_by(1);
    }

    /// Drops the blocks inside `ranks` whole, and reads only the records of entries that stay.
    pub fn remove_range(&mut self, ranks: Range<usize>, records: &impl Records) {
        if ranks.len() == self.len {
            *self = Self::default();
        } else if !ranks.is_empty() {
            self.root.remove_range(ranks.clone(), self.len, records);
            self.shrink_by(ranks.len());
        }
    }

    #[inline]
    fn shrink_by(&mut self, removed: usize) {
        self.len -= removed;
        while let Node::Branch(root) = &mut self.root
            && root.len() <= 1
        {
            self.root = root.take_first().unwrap_or_default();
        }
    }

    pub fn contains(&self, target: Target, records: &impl Records) -> bool {
        self.root.leaf(|branch| branch.slot_of(&target, records)).handles().contains(&target.handle)
    }

    /// The rank of an entry that is in the list.
    pub fn rank(&self, target: Target, records: &impl Records) -> usize {
        let (leaf, before) = self.descend(|branch| branch.slot_of(&target, records));
        before + leaf.position_of(target.handle)
    }

    /// How many entries have a key less than `key`.
    pub fn count_below(&self, key: u64, records: &impl Records) -> usize {
        let (leaf, before) = self.descend(|branch| branch.last_slot_below(key));
        before + leaf.count_before(key, records, |handle| records.key(handle) < key)
    }

    /// How many entries have a key of at most `key`.
    pub fn count_up_to(&self, key: u64, records: &impl Records) -> usize {
        key.checked_add(1).map_or(self.len, |next| self.count_below(next, records))
    }

    /// How many names are less than `edge`, or equal if it is included. Meaningful only if all keys are equal.
    pub fn count_names_before(&self, edge: &[u8], is_included: bool, records: &impl Records) -> usize {
        let is_before = |handle| (records.name(handle), false) < (edge, is_included);
        let (leaf, before) = self.descend(|branch| {
            let ties = branch.narrow_by_head(0..branch.len() - 1, edge);
            ties.start + bisect(&branch.boundaries()[ties], records, is_before)
        });
        before + bisect(leaf.handles(), records, is_before)
    }

    /// The handle at `rank`, which is less than the length.
    pub fn at(&self, rank: usize) -> Handle {
        let (leaf, position) = self.locate(rank);
        leaf.handles()[position]
    }

    /// The handles at `ranks`, a leaf's worth at a time.
    pub fn runs(&self, ranks: Range<usize>) -> Runs<'_> {
        Runs { list: self, ranks }
    }

    #[inline]
    pub fn prefetch_top(&self) {
        match &self.root {
            Node::Leaf(leaf) => leaf.prefetch(),
            Node::Branch(branch) => branch.prefetch(),
        }
    }

    /// Starts fetching the last branch on the way to `key` and `name`. Only the branches above it stay cached.
    #[inline]
    pub fn approach<'a>(&'a self, key: u64, name: &'a [u8]) -> Approach<'a> {
        let (mut node, mut span, mut is_tied) = (&self.root, self.len, false);
        while let Node::Branch(branch) = node {
            if span <= Branch::CAPACITY * Leaf::CAPACITY {
                branch.prefetch();
                if is_tied {
                    branch.prefetch_for_ties();
                }
                break;
            }
            let slot = branch.likely_slot(key, name);
            (node, span, is_tied) = (branch.child(slot), branch.span(slot), branch.first_key(slot) == key);
        }
        Approach { node, key, name }
    }

    /// Starts fetching the leaf that holds `rank`, which is less than the length.
    pub fn prefetch_rank(&self, rank: usize) {
        self.locate(rank).0.prefetch();
    }

    /// The leaf that `pick` leads to, and the number of entries before it.
    #[inline(always)]
    fn descend(&self, pick: impl Fn(&Branch) -> usize) -> (&Leaf, usize) {
        let mut before = 0;
        let leaf = self.root.leaf(|branch| {
            let slot = pick(branch);
            before += branch.count_before(slot);
            slot
        });
        (leaf, before)
    }

    /// The leaf that holds `rank`, and the position in it.
    fn locate(&self, mut rank: usize) -> (&Leaf, usize) {
        let mut count = self.len;
        let leaf = self.root.leaf(|branch| {
            let (slot, within) = branch.locate(rank, count);
            (count, rank) = (branch.span(slot), within);
            slot
        });
        (leaf, rank)
    }

    /// Panics unless the order, the spans and every copy of a key agree with `records`.
    #[cfg(test)]
    pub fn check(&self, records: &impl Records) {
        self.root.check(records);
        assert_eq!(self.root.count(), self.len);
        let order =
            self.runs(0..self.len).flatten().map(|&handle| (records.key(handle), records.name(handle)));
        assert!(order.is_sorted_by(|a, b| a < b));
    }
}

/// A search that has stopped short of its leaf, until memory has come.
#[derive(Clone, Copy)]
pub struct Approach<'a> {
    node: &'a Node,
    key: u64,
    name: &'a [u8],
}

impl<'a> Approach<'a> {
    /// Starts fetching the leaf in which the entry most likely belongs. Reads no record. Returns the rest of the way
    /// if that leaf starts with the entry's key, since only records will then tell its place.
    #[inline(always)]
    pub fn prefetch_leaf(&self) -> Option<Self> {
        let (mut node, mut is_tied) = (self.node, false);
        loop {
            match node {
                Node::Branch(branch) => {
                    let slot = branch.likely_slot(self.key, self.name);
                    (node, is_tied) = (branch.child(slot), branch.first_key(slot) == self.key);
                }
                Node::Leaf(leaf) => {
                    leaf.prefetch();
                    return is_tied.then_some(Self { node, ..*self });
                }
            }
        }
    }

    /// The next step: starts fetching the first records that will be compared.
    pub fn prefetch_ties(&self, records: &impl Records) -> Bisection<'a> {
        let Node::Leaf(leaf) = self.node else { return Bisection::default() };
        Bisection::begin(&leaf.handles()[leaf.ties_of(self.key)], records)
    }

    pub fn name(&self) -> &'a [u8] {
        self.name
    }
}

impl PartialEq for Approach<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.node, other.node) && (self.key, self.name) == (other.key, other.name)
    }
}

/// Each step descends from the top again: that is a few cached reads for some fifty entries.
#[derive(Clone)]
pub struct Runs<'a> {
    list: &'a Skiplist,
    ranks: Range<usize>,
}

impl<'a> Iterator for Runs<'a> {
    type Item = &'a [Handle];

    fn next(&mut self) -> Option<Self::Item> {
        let (leaf, first) = self.list.locate(self.ranks.clone().next()?);
        let run = &leaf.handles()[first..leaf.len().min(first + self.ranks.len())];
        self.ranks.start += run.len();
        Some(run)
    }
}

impl DoubleEndedIterator for Runs<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let (leaf, last) = self.list.locate(self.ranks.clone().next_back()?);
        let run = &leaf.handles()[(last + 1).saturating_sub(self.ranks.len())..=last];
        self.ranks.end -= run.len();
        Some(run)
    }
}

/// Unrolls to one instruction a line.
#[inline(always)]
fn prefetch_lines<T, const N: usize>(items: &[T; N]) {
    for line in 0..size_of_val(items).div_ceil(CACHE_LINE) {
        prefetch(&items[line * CACHE_LINE / size_of::<T>()]);
    }
}

/// A move of the boundary between two neighbouring blocks, to be applied to each of their arrays.
#[derive(Clone, Copy)]
struct Shift {
    left_len: usize,
    right_len: usize,
    new_left_len: usize,
}

impl Shift {
    fn new_right_len(self) -> usize {
        self.left_len + self.right_len - self.new_left_len
    }

    /// Swaps items with vacant slots, so that whatever marks a slot as vacant is kept.
    fn apply<T>(self, left: &mut [T], right: &mut [T]) {
        let moved = self.left_len.abs_diff(self.new_left_len);
        if self.new_left_len > self.left_len {
            left[self.left_len..self.new_left_len].swap_with_slice(&mut right[..moved]);
            right[..self.right_len].rotate_left(moved);
        } else {
            right[..self.new_right_len()].rotate_right(moved);
            left[self.new_left_len..self.left_len].swap_with_slice(&mut right[..moved]);
        }
    }
}
