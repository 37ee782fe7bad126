//! An array as a ring buffer, whose newest element is the one before the cursor.

use super::{Array, Element};

impl Array {
    /// Writes at the cursor, which wraps at `size`, and returns the index.
    #[inline]
    pub fn push_in_ring(&mut self, size: u64, element: Element) -> u64 {
        let index = self.cursor() % size;
        self.set(index, element);
        self.seek(index + 1);
        index
    }

    /// If it is too long for a ring of `size`, or has wrapped at a smaller one: its newest elements, back to
    /// the first gap, laid out afresh from the oldest.
    #[inline]
    pub fn refitted(&self, size: u64) -> Option<Self> {
        let span = self.span();
        let has_wrapped = (1..span).contains(&self.cursor());
        (span > size || (span < size && has_wrapped)).then(|| {
            let newest = self.newest() % span;
            let indexes = (0..=newest).rev().chain((newest + 1..span).rev()).take(size as usize);
            let kept: Vec<_> = indexes.map_while(|index| self.get(index)).collect();
            let mut ring = Self::default();
            kept.into_iter().rev().for_each(|element| _ = ring.push_in_ring(size, element));
            ring
        })
    }

    /// Where the last insertion went, or else the last index. There is an element.
    pub fn newest(&self) -> u64 {
        self.cursor().checked_sub(1).unwrap_or_else(|| self.span() - 1)
    }
}
