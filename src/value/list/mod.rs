//! A list: one packed block while it is short, and a chain of blocks beyond `list-max-listpack-size`.
//!
//! A block keeps a gap at each end, so a push or a pop touches only the element's own bytes.

mod block;
mod chain;
mod element;
mod limit;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::{iter, mem, slice};

use block::Block;
use chain::Chain;
pub use element::Element;
use limit::Limit;

use super::{Collection, PrefetchHint};
use crate::config::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

impl End {
    /// The next of `items`, coming from this end.
    #[inline(always)]
    fn next<I: DoubleEndedIterator>(self, items: &mut I) -> Option<I::Item> {
        match self {
            Self::Front => items.next(),
            Self::Back => items.next_back(),
        }
    }
}

#[derive(Clone, Default)]
pub struct List(Form);

const _: () = assert!(size_of::<List>() <= 24);

#[derive(Clone)]
enum Form {
    Short(Block),
    Long(Box<Chain>),
}

impl Default for Form {
    fn default() -> Self {
        Self::Short(Block::default())
    }
}

impl List {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Element<'_>> + Clone {
        self.blocks().flat_map(Block::iter)
    }

    /// The elements at the indexes in `range` that exist.
    pub fn range(&self, range: Range<usize>) -> impl Iterator<Item = Element<'_>> {
        let (at, mut index) = match &self.0 {
            Form::Short(block) => (0, range.start.min(block.len())),
            Form::Long(chain) => chain.locate(range.start).unwrap_or((chain.blocks().len(), 0)),
        };
        self.blocks().skip(at).flat_map(move |block| block.iter_from(mem::take(&mut index))).take(range.len())
    }

    pub fn get(&self, index: usize) -> Option<Element<'_>> {
        let (block, index) = match &self.0 {
            Form::Short(block) => (block, index.min(block.len())),
            Form::Long(chain) => chain.locate(index).map(|(at, index)| (&chain.blocks()[at], index))?,
        };
        block.iter_from(index).next()
    }

    pub fn outermost(&self, end: End) -> Option<Element<'_>> {
        end.next(&mut end.next(&mut self.blocks())?.iter())
    }

    /// The indexes of `element` among the `depth` elements nearest to `end`, nearest first.
    pub fn positions(&self, element: Element, end: End, depth: usize) -> impl Iterator<Item = usize> {
        let (mut elements, mut seen) = (self.iter(), 0);
        iter::from_fn(move || {
            let stops = |candidate: &Element| {
                seen += 1;
                seen > depth || *candidate == element
            };
            if end == End::Front { elements.find(stops) } else { elements.rfind(stops) }?;
            (seen <= depth).then(|| if end == End::Front { seen - 1 } else { self.len() - seen })
        })
    }

    #[inline]
    pub fn push(&mut self, end: End, element: Element, config: &Config) {
        let limit = Limit::new(config);
        match &mut self.0 {
            Form::Short(block) if limit.has_room(block, element) => block.push(end, element),
            _ => self.lengthen().push(end, element, limit),
        }
    }

    /// Removes up to `count` elements from `end`, showing each to `visit` as it goes.
    #[inline]
    pub fn pop(&mut self, end: End, count: usize, config: &Config, mut visit: impl FnMut(Element)) {
        match &mut self.0 {
            Form::Short(block) => _ = block.pop(end, count, &mut visit),
            Form::Long(chain) => chain.pop(end, count, &mut visit),
        }
        self.shorten(config);
    }

    /// Keeps only the elements at the indexes in `range`.
    pub fn trim(&mut self, range: Range<usize>, config: &Config) {
        for (end, count) in [(End::Back, self.len().saturating_sub(range.end)), (End::Front, range.start)] {
            match &mut self.0 {
                Form::Short(block) => _ = block.pop(end, count, &mut |_| {}),
                Form::Long(chain) => chain.discard(end, count),
            }
        }
        self.shorten(config);
    }

    /// Puts `element` at `index`, which is at most the length.
    pub fn insert(&mut self, index: usize, element: Element, config: &Config) {
        let limit = Limit::new(config);
        match &mut self.0 {
            Form::Short(block) if limit.has_room(block, element) => block.insert(index, element),
            _ => self.lengthen().insert(index, element, limit),
        }
    }

    /// Replaces the element at `index`, which is less than the length.
    pub fn set(&mut self, index: usize, element: Element, config: &Config) {
        let limit = Limit::new(config);
        match &mut self.0 {
            Form::Short(block) if limit.has_room(block, element) => block.set(block.place_of(index), element),
            _ => self.lengthen().set(index, element, limit),
        }
        self.shorten(config);
    }

    /// Removes the `count` elements equal to `element` that are nearest to `end`. Returns how many.
    pub fn remove(&mut self, element: Element, end: End, count: usize, config: &Config) -> usize {
        let removed = match &mut self.0 {
            Form::Short(block) => block.remove_equal(element, end, count),
            Form::Long(chain) => chain.remove_equal(element, end, count, Limit::new(config)),
        };
        self.shorten(config);
        removed
    }

    fn blocks(&self) -> impl DoubleEndedIterator<Item = &Block> + Clone {
        let (first, second) = match &self.0 {
            Form::Short(block) => (slice::from_ref(block), &[][..]),
            Form::Long(chain) => chain.blocks().as_slices(),
        };
        first.iter().chain(second)
    }

    #[inline]
    fn lengthen(&mut self) -> &mut Chain {
        if let Form::Short(block) = &mut self.0 {
            self.0 = Form::Long(Box::new(Chain::starting_with(mem::take(block))));
        }
        let Form::Long(chain) = &mut self.0 else { unreachable!("just made long") };
        chain
    }

    #[inline]
    fn shorten(&mut self, config: &Config) {
        if let Form::Long(chain) = &mut self.0
            && let Some(block) = chain.take_if_short(Limit::new(config))
        {
            self.0 = Form::Short(block);
        }
    }
}

impl Collection for List {
    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Form::Short(block) => block.len(),
            Form::Long(chain) => chain.len(),
        }
    }

    fn encoding(&self, _: &Config) -> &'static str {
        match self.0 {
            Form::Short(_) => "listpack",
            Form::Long(_) => "quicklist",
        }
    }

    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Short(block) => block.heap_bytes(),
            Form::Long(chain) => chain.heap_bytes(),
        }
    }

    fn bytes_an_element(&self) -> usize {
        const SAMPLE: usize = 8;
        let sample = self.blocks().take(SAMPLE).chain(self.blocks().rev().take(SAMPLE));
        let (bytes, len) =
            sample.fold((0, 0), |(bytes, len), block| (bytes + block.heap_bytes(), len + block.len()));
        bytes / len.max(1)
    }

    /// Fetches both ends, where nearly every command works.
    #[inline]
    fn prefetch(&self, _: &mut PrefetchHint, step: usize) -> bool {
        match &self.0 {
            Form::Short(block) => {
                block.prefetch(End::Front);
                block.prefetch(End::Back);
                false
            }
            Form::Long(chain) => chain.prefetch(step),
        }
    }
}
