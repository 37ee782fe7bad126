//! A long list: a ring of blocks. Their headers lie together, so finding an index reads no block on the way.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;

use super::End;
use super::block::Block;
use super::element::Element;
use super::limit::Limit;
use crate::collections::simd;

/// No block is empty. An element too large for the limit has a block to itself.
#[derive(Clone)]
pub struct Chain {
    blocks: VecDeque<Block>,
    len: usize,
}

impl Chain {
    pub fn starting_with(block: Block) -> Self {
        Self { len: block.len(), blocks: (!block.is_empty()).then_some(block).into_iter().collect() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn blocks(&self) -> &VecDeque<Block> {
        &self.blocks
    }

    pub fn heap_bytes(&self) -> usize {
        let blocks: usize = self.blocks.iter().map(Block::heap_bytes).sum();
        size_of::<Self>() + self.blocks.capacity() * size_of::<Block>() + blocks
    }

    /// Fetches itself, then the headers of the outermost blocks, then their outermost elements.
    #[inline]
    pub fn prefetch(&self, step: usize) -> bool {
        if step == 0 {
            simd::prefetch(self);
            return true;
        }
        for end in [End::Front, End::Back] {
            match end.next(&mut self.blocks.iter()) {
                Some(block) if step == 1 => simd::prefetch(block),
                Some(block) => block.prefetch(end),
                None => {}
            }
        }
        step == 1
    }

    /// Gives up its only block, if that is small enough to be a short list again.
    #[inline]
    pub fn take_if_short(&mut self, limit: Limit) -> Option<Block> {
        let is_short = self.blocks.len() <= 1 && self.blocks.iter().all(|block| limit.is_half_empty(block));
        is_short.then(|| self.blocks.pop_front().unwrap_or_default())
    }

    /// The block that holds `index` and the index within it, found from the nearer end.
    pub fn locate(&self, index: usize) -> Option<(usize, usize)> {
        let from_back = self.len.checked_sub(index)?.checked_sub(1)?;
        let (end, mut distance) =
            if index <= from_back { (End::Front, index) } else { (End::Back, from_back) };
        let mut blocks = self.blocks.iter().enumerate();
        loop {
            let (at, block) = end.next(&mut blocks)?;
            if distance < block.len() {
                return Some((at, if end == End::Front { distance } else { block.len() - 1 - distance }));
            }
            distance -= block.len();
        }
    }

    #[inline]
    pub fn push(&mut self, end: End, element: Element, limit: Limit) {
        match self.outermost(end) {
            Some(block) if limit.has_room(block, element) => block.push(end, element),
            _ => self.add_outermost(end, Block::of(element, end)),
        }
        self.len += 1;
    }

    #[inline]
    pub fn pop(&mut self, end: End, count: usize, visit: &mut impl FnMut(Element)) {
        let kept = self.len.saturating_sub(count);
        while self.len > kept {
            let count = self.len - kept;
            let Some(block) = self.outermost(end) else { return };
            let popped = block.pop(end, count, visit);
            if block.is_empty() {
                self.drop_outermost(end);
            }
            self.len -= popped;
        }
    }

    /// Like `pop`, but frees whole blocks without reading them.
    pub fn discard(&mut self, end: End, mut count: usize) {
        while let Some(len) = self.outermost(end).map(|block| block.len())
            && len <= count
        {
            self.drop_outermost(end);
            self.len -= len;
            count -= len;
        }
        self.pop(end, count, &mut |_| {});
    }

    pub fn insert(&mut self, index: usize, element: Element, limit: Limit) {
        let Some((at, index)) = self.locate(index) else { return self.push(End::Back, element, limit) };
        if limit.has_room(&self.blocks[at], element) {
            self.blocks[at].insert(index, element);
        } else {
            self.split_around(at, index, element, limit);
        }
        self.len += 1;
    }

    pub fn set(&mut self, index: usize, element: Element, limit: Limit) {
        let Some((at, index)) = self.locate(index) else { return };
        let block = &mut self.blocks[at];
        let place = block.place_of(index);
        if limit.has_bytes(block.packed().len() - place.len(), element) {
            block.set(place, element);
        } else {
            block.remove(index);
            self.split_around(at, index, element, limit);
        }
    }

    pub fn remove_equal(&mut self, element: Element, end: End, count: usize, limit: Limit) -> usize {
        let (mut removed, mut touched) = (0, None);
        let mut blocks = self.blocks.iter_mut().enumerate();
        while removed < count
            && let Some((at, block)) = end.next(&mut blocks)
        {
            let here = block.remove_equal(element, end, count - removed);
            if here > 0 {
                touched = Some((touched.map_or(at, |(first, _)| first), at));
                removed += here;
            }
        }
        if let Some((first, last)) = touched {
            self.join_sparse(first.min(last)..first.max(last) + 1, limit);
        }
        self.len -= removed;
        removed
    }

    #[inline]
    fn outermost(&mut self, end: End) -> Option<&mut Block> {
        match end {
            End::Front => self.blocks.front_mut(),
            End::Back => self.blocks.back_mut(),
        }
    }

    fn add_outermost(&mut self, end: End, block: Block) {
        if let Some(full) = self.outermost(end) {
            full.shrink_to_fit();
        }
        match end {
            End::Front => self.blocks.push_front(block),
            End::Back => self.blocks.push_back(block),
        }
    }

    fn drop_outermost(&mut self, end: End) {
        match end {
            End::Front => self.blocks.pop_front(),
            End::Back => self.blocks.pop_back(),
        };
        self.shrink_ring();
    }

    /// Cuts block `at` before `index`, and puts `element` between the halves.
    fn split_around(&mut self, at: usize, index: usize, element: Element, limit: Limit) {
        let tail = self.blocks[at].split_off(index);
        self.blocks.insert(at + 1, Block::of(element, End::Back));
        self.blocks.insert(at + 2, tail);
        self.join_sparse(at..at + 3, limit);
    }

    /// Drops the empty blocks among `changed`, and joins those that fit together with a neighbour.
    fn join_sparse(&mut self, changed: Range<usize>, limit: Limit) {
        let (start, end) = (changed.start.saturating_sub(1), (changed.end + 1).min(self.blocks.len()));
        let mut kept_end = start;
        for at in start..end {
            let block = mem::take(&mut self.blocks[at]);
            if block.is_empty() {
                continue;
            }
            if kept_end > start && limit.can_join(&self.blocks[kept_end - 1], &block) {
                self.blocks[kept_end - 1].append(&block);
            } else {
                self.blocks[kept_end] = block;
                kept_end += 1;
            }
        }
        self.blocks.drain(kept_end..end);
        self.shrink_ring();
    }

    fn shrink_ring(&mut self) {
        if self.blocks.len() < self.blocks.capacity() / 4 {
            self.blocks.shrink_to(2 * self.blocks.len());
        }
    }
}
