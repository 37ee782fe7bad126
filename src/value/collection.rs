//! What the keyspace needs of every value that holds members.

use super::Touch;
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

    /// Starts the memory fetch of one `step`, counted from 0, on the way to `touch`, using only what the
    /// earlier steps fetched. Returns whether a further step would help.
    fn prefetch(&self, touch: &mut Touch, step: usize) -> bool;

    /// Whether removals have left enough holes to be worth a `compact`.
    fn is_sparse(&self) -> bool {
        false
    }

    /// Gives memory back, moving at most `budget` members. Returns whether there is more to do.
    fn compact(&mut self, _budget: usize) -> bool {
        false
    }

    /// When its next member expires, in Unix milliseconds.
    fn next_deadline_ms(&self) -> Option<i64> {
        None
    }

    /// Removes at most `limit` members whose deadline is `now_ms` or earlier.
    fn remove_expired(&mut self, _now_ms: i64, _limit: usize) -> Vec<Expired> {
        Vec::new()
    }

    /// Undoes `remove_expired`, with which a replica hides members that only its primary may remove.
    fn put_back(&mut self, _members: Vec<Expired>, _config: &Config) {}
}

/// A member whose deadline has come.
pub struct Expired {
    pub name: Box<[u8]>,
    /// What the collection held for it: a field's value, a score's bytes, or nothing.
    pub payload: Box<[u8]>,
    pub deadline_ms: i64,
}
