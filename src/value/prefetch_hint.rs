//! What a command is about to look at inside a value, so that it can be fetched ahead.

use super::sorted_set::{Direction, Score, ScoreRange};
use crate::collections::Hashed;
use crate::collections::skiplist::{Approach, Bisection};

/// Its tag takes a whole word, or copying one would go by odd pieces and stall.
#[derive(Clone, Copy, PartialEq)]
#[repr(usize)]
pub enum PrefetchHint<'a> {
    /// Wherever the value starts.
    Start,
    Member(Hashed<'a>),
    /// A member and its place in the order.
    Rank(Hashed<'a>),
    /// A member, its place, and the place that this score would give it.
    Rescore(Hashed<'a>, Score),
    /// The same, for a score that is added to the member's.
    Increment(Hashed<'a>, Score),
    /// Both edges of an interval of scores.
    Scores(ScoreRange),
    /// What a sorted set makes of those four, once it knows the way.
    Places([Option<Approach<'a>>; 2]),
    /// Then, for a new place among many members of one score, the leaf and the search through its records.
    TiedPlace(Approach<'a>),
    Ties(Bisection<'a>, &'a [u8]),
    /// The member at an index, which is negative if counted from the far end.
    Index(i64, Direction),
    /// What a sketch will hash in its own way, or a path into a document.
    Item(&'a [u8]),
    /// No further step would help.
    Done,
}
