//! The pages that have a free slot, by class.

use std::collections::BTreeSet;

use super::page::{Class, SLOT_BITS};

/// A queue's pages come and go at each push and pop, so an entry is one number: the class, then the page.
#[derive(Clone, Default)]
pub struct PartialPages(BTreeSet<u64>);

const PAGE_BITS: u32 = u32::BITS - SLOT_BITS;

fn entry(class: Class, page: usize) -> u64 {
    class.number() << PAGE_BITS | page as u64
}

fn page_of(&entry: &u64) -> usize {
    entry as usize % (1 << PAGE_BITS)
}

impl PartialPages {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn insert(&mut self, class: Class, page: usize) {
        self.0.insert(entry(class, page));
    }

    pub fn remove(&mut self, class: Class, page: usize) {
        self.0.remove(&entry(class, page));
    }

    pub fn first_of(&self, class: Class) -> Option<usize> {
        self.0
            .range(entry(class, 0)..)
            .next()
            .filter(|&found| found >> PAGE_BITS == class.number())
            .map(page_of)
    }

    /// The last page of the highest class whose number is below `bound`.
    pub fn last_below(&self, bound: u64) -> Option<usize> {
        self.0.range(..bound.saturating_mul(1 << PAGE_BITS)).next_back().map(page_of)
    }
}
