//! How a command finds out that it is too long to run while others wait.

use crate::resp::CommandError;
use crate::value::Collection;

/// What it takes to visit an element, however few bytes that has.
const LEAST_ELEMENT_BYTES: usize = 32;
/// So many elements that they would have to be this large are never weighed.
const HUGE_ELEMENT_BYTES: usize = 8 << 10;

/// A command asks once it has looked all its keys up, and before it changes any. If it gets an error, it is run
/// again from its start on another thread, where it sees only the keys that its request names, and needs an `Errand`
/// for any other.
#[derive(Clone, Copy)]
pub struct Patience {
    /// Zero for no limit.
    pub(super) most_bytes: usize,
    pub(super) can_wait: bool,
}

impl Patience {
    /// For work that costs so many times as much for each byte as a copy does.
    pub fn for_cost(self, times: usize) -> Self {
        Self { most_bytes: self.most_bytes.div_ceil(times), ..self }
    }

    /// For work on so much memory.
    #[inline(always)]
    pub fn check(self, bytes: usize) -> Result<(), CommandError> {
        if bytes > self.most_bytes && self.most_bytes > 0 && self.can_wait {
            return Err(CommandError::TooLong { target_db: None });
        }
        Ok(())
    }

    /// For work on at most so many elements, whose `bytes` take an effort to find.
    #[inline(always)]
    pub fn check_elements(self, elements: usize, bytes: impl FnOnce() -> usize) -> Result<(), CommandError> {
        if elements <= self.most_bytes / HUGE_ELEMENT_BYTES { Ok(()) } else { self.check(bytes()) }
    }

    /// For work on so many elements of a collection.
    #[inline(always)]
    pub fn check_part(self, collection: &dyn Collection, elements: usize) -> Result<(), CommandError> {
        self.check_elements(elements, || weigh(collection, elements))
    }

    /// For work on so much memory that may stop at `enough` elements, and then mostly does.
    #[inline(always)]
    pub fn check_until(self, bytes: usize, enough: usize) -> Result<(), CommandError> {
        self.check(bytes).or_else(|_| self.check(enough.saturating_mul(LEAST_ELEMENT_BYTES)))
    }
}

#[cold]
fn weigh(collection: &dyn Collection, elements: usize) -> usize {
    elements.saturating_mul(collection.bytes_an_element().max(LEAST_ELEMENT_BYTES))
}
