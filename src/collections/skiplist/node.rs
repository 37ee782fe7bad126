//! A block of either kind, as the block above it sees it.

use std::ops::Range;

use super::branch::Branch;
use super::leaf::Leaf;
use super::{Records, Shift, Target};

#[derive(Clone)]
pub enum Node {
    Leaf(Box<Leaf>),
    Branch(Box<Branch>),
}

impl Default for Node {
    fn default() -> Self {
        Self::Leaf(Box::default())
    }
}

impl Node {
    /// A new branch over `children`.
    pub fn above(children: impl IntoIterator<Item = Self>, records: &impl Records) -> Self {
        let mut branch = Box::<Branch>::default();
        for child in children {
            branch.insert_child(branch.len(), child);
            branch.describe(branch.len() - 1, records);
        }
        branch.renew_heads(records);
        Self::Branch(branch)
    }

    pub fn empty_sibling(&self) -> Self {
        match self {
            Self::Leaf(_) => Self::Leaf(Box::default()),
            Self::Branch(_) => Self::Branch(Box::default()),
        }
    }

    /// The slots in use.
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.len(),
            Self::Branch(branch) => branch.len(),
        }
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        match self {
            Self::Leaf(_) => Leaf::CAPACITY,
            Self::Branch(_) => Branch::CAPACITY,
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() == self.capacity()
    }

    /// The entries at or under this block.
    pub fn count(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.len(),
            Self::Branch(branch) => branch.count_before(branch.len()),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Leaf(_) => size_of::<Leaf>(),
            Self::Branch(branch) => {
                let sample = branch.child(branch.len() / 2);
                size_of::<Branch>()
                    + match sample {
                        Self::Leaf(_) => branch.len() * size_of::<Leaf>(),
                        Self::Branch(_) => sample.heap_bytes() * self.count() / sample.count(),
                    }
            }
        }
    }

    /// The leaf that `pick` leads to.
    #[inline(always)]
    pub fn leaf(&self, mut pick: impl FnMut(&Branch) -> usize) -> &Leaf {
        let mut node = self;
        loop {
            match node {
                Self::Leaf(leaf) => return leaf,
                Self::Branch(branch) => node = branch.child(pick(branch)),
            }
        }
    }

    #[inline]
    pub fn remove(&mut self, target: &Target, records: &impl Records) {
        match self {
            Self::Leaf(leaf) => {
                let position = leaf.position_of(target.handle);
                leaf.remove_range(position..position + 1);
            }
            Self::Branch(branch) => branch.remove(target, records),
        }
    }

    /// `ranks` is neither empty nor all of the block's `count` entries.
    pub fn remove_range(&mut self, ranks: Range<usize>, count: usize, records: &impl Records) {
        match self {
            Self::Leaf(leaf) => leaf.remove_range(ranks),
            Self::Branch(branch) => branch.remove_range(ranks, count, records),
        }
    }

    /// Trades slots with the block to the right until `self` has `new_left_len`.
    pub fn shift(&mut self, right: &mut Self, new_left_len: usize, records: &impl Records) {
        let shift = Shift { left_len: self.len(), right_len: right.len(), new_left_len };
        match (self, right) {
            (Self::Leaf(left), Self::Leaf(right)) => left.shift(right, shift, records),
            (Self::Branch(left), Self::Branch(right)) => left.shift(right, shift, records),
            _ => unreachable!("neighbours are on one level"),
        }
    }

    #[cfg(test)]
    pub fn check(&self, records: &impl Records) {
        match self {
            Self::Leaf(leaf) => leaf.check(records),
            Self::Branch(branch) => branch.check(records),
        }
    }
}
