//! A stream's blocks, each under the id of the first entry that it was given.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use super::block::Block;
use super::{Id, tree_bytes};

/// The last lies outside the tree, so that a short stream pays for no node, and an append for no search.
#[derive(Clone, Default)]
pub struct Blocks {
    earlier: BTreeMap<Id, Block>,
    last: Option<(Id, Block)>,
}

impl Blocks {
    pub fn len(&self) -> usize {
        self.earlier.len() + usize::from(self.last.is_some())
    }

    /// Not counting what the blocks own.
    pub fn heap_bytes(&self) -> usize {
        tree_bytes::<(Id, Block)>(self.earlier.len())
    }

    #[inline]
    pub fn range(&self, bases: impl RangeBounds<Id>) -> impl DoubleEndedIterator<Item = (Id, &Block)> {
        let last =
            self.last.as_ref().filter(|(base, _)| bases.contains(base)).map(|(base, block)| (*base, block));
        self.earlier.range(bases).map(|(base, block)| (*base, block)).chain(last)
    }

    pub fn range_mut(
        &mut self,
        bases: impl RangeBounds<Id>,
    ) -> impl DoubleEndedIterator<Item = (Id, &mut Block)> {
        let last =
            self.last.as_mut().filter(|(base, _)| bases.contains(base)).map(|(base, block)| (*base, block));
        self.earlier.range_mut(bases).map(|(base, block)| (*base, block)).chain(last)
    }

    #[inline]
    pub fn last_mut(&mut self) -> Option<&mut (Id, Block)> {
        self.last.as_mut()
    }

    /// `base` is greater than all the others.
    pub fn push(&mut self, base: Id, block: Block) -> &mut Block {
        self.earlier.extend(self.last.take());
        &mut self.last.insert((base, block)).1
    }

    pub fn remove(&mut self, base: Id) -> Option<Block> {
        let Some((_, block)) = self.last.take_if(|last| last.0 == base) else {
            return self.earlier.remove(&base);
        };
        self.last = self.earlier.pop_last();
        Some(block)
    }
}
