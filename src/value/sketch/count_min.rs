//! Cormode and Muthukrishnan's count-min sketch: an item's count is at most the least of its counters.

use super::{Grid, Sketch};
use crate::value::murmur::Hash32;

#[derive(Clone, Hash)]
pub struct CountMin {
    pub counters: Grid<u32>,
    /// The sum of all increments.
    pub total: u64,
}

impl CountMin {
    /// Returns the new estimate. A counter stops at its highest value.
    #[inline]
    pub fn add(&mut self, item: &[u8], increment: u64) -> u32 {
        self.total = self.total.saturating_add(increment);
        let increment = increment.try_into().unwrap_or(u32::MAX);
        self.counters.places(Hash32::of(item)).fold(u32::MAX, |least, place| {
            let counter = &mut self.counters.cells[place];
            *counter = counter.saturating_add(increment);
            least.min(*counter)
        })
    }

    #[inline]
    pub fn estimate(&self, item: &[u8]) -> u32 {
        self.counters
            .places(Hash32::of(item))
            .map(|place| self.counters.cells[place])
            .fold(u32::MAX, u32::min)
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.counters.width(), self.counters.depth())
    }

    /// The sum of sketches of one shape, each times its weight. None if a counter cannot hold its part.
    pub fn weighted_sum(terms: &[(&Self, i64)]) -> Option<Self> {
        let sum_of = |part: &dyn Fn(&Self) -> u64| {
            let mut products =
                terms.iter().map(|&(term, weight)| i128::from(part(term)) * i128::from(weight));
            products.try_fold(0, i128::checked_add)
        };
        let mut sum = terms.first()?.0.clone();
        sum.total = sum_of(&|term| term.total)?.try_into().ok()?;
        for (place, counter) in sum.counters.cells.iter_mut().enumerate() {
            *counter = sum_of(&|term| term.counters.cells[place].into())?.try_into().ok()?;
        }
        Some(sum)
    }
}

impl Sketch for CountMin {
    fn total(&self) -> u64 {
        self.total
    }

    fn table_bytes(&self) -> usize {
        size_of_val(self.counters.cells())
    }

    fn prefetch_item(&self, item: &[u8]) {
        self.counters.prefetch(item);
    }
}
