//! What the keyspace needs of every value that is not a string.

use super::PrefetchHint;
use crate::config::Config;

pub trait Collection {
    fn len(&self) -> usize;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The name that OBJECT ENCODING gives.
    fn encoding(&self, config: &Config) -> &'static str;

    /// The memory that it owns, without walking every member.
    fn heap_bytes(&self) -> usize;

    /// About what one element takes, in constant time.
    fn bytes_an_element(&self) -> usize {
        self.heap_bytes() / self.len().max(1)
    }

    /// Starts the memory fetch of one `step`, counted from 0, on the way to `hint`, using only what the
    /// earlier steps fetched. Returns whether a further step would help.
    fn prefetch<'a>(&'a self, hint: &mut PrefetchHint<'a>, step: usize) -> bool;

    /// `prefetch` for each hint that is not done. A pipeline often has many for one key.
    fn prefetch_each<'a>(&'a self, hints: &mut [PrefetchHint<'a>], step: usize) -> bool {
        let mut goes_on = false;
        for hint in hints.iter_mut().filter(|hint| !matches!(hint, PrefetchHint::Done)) {
            match self.prefetch(hint, step) {
                true => goes_on = true,
                false => *hint = PrefetchHint::Done,
            }
        }
        goes_on
    }

    /// Whether removals have left enough holes to be worth a `compact`.
    fn is_sparse(&self) -> bool {
        false
    }

    /// Gives memory back, moving at most `budget` members. Returns whether there is more to do.
    fn compact(&mut self, _budget: usize) -> bool {
        false
    }
}
