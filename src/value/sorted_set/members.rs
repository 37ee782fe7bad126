//! Reads a run of ranks in either direction.

use std::cmp::Ordering;
use std::ops::Range;
use std::slice;

use super::packed::Packed;
use super::scores::Scores;
use super::{Form, Score, SortedSet};
use crate::collections::Handle;
use crate::collections::skiplist::Runs;
use crate::value::Member;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ascending,
    Descending,
}

impl Direction {
    pub fn reversed(self) -> Self {
        match self {
            Self::Ascending => Self::Descending,
            Self::Descending => Self::Ascending,
        }
    }

    /// `Less` if `a` comes first.
    #[inline]
    pub fn compare<T: Ord>(self, a: T, b: T) -> Ordering {
        if self == Self::Ascending { a.cmp(&b) } else { b.cmp(&a) }
    }

    /// What is left of `ranks` on skipping `offset` and taking `count` in this direction.
    #[inline]
    pub fn window(self, ranks: Range<usize>, offset: usize, count: usize) -> Range<usize> {
        let offset = offset.min(ranks.len());
        let count = count.min(ranks.len() - offset);
        match self {
            Self::Ascending => ranks.start + offset..ranks.start + offset + count,
            Self::Descending => ranks.end - offset - count..ranks.end - offset,
        }
    }

    #[inline]
    fn next<T>(self, items: &mut impl DoubleEndedIterator<Item = T>) -> Option<T> {
        match self {
            Self::Ascending => items.next(),
            Self::Descending => items.next_back(),
        }
    }
}

/// Names and scores. The records of a whole leaf are fetched together, so their misses overlap.
#[derive(Clone)]
pub struct Members<'a> {
    /// Those not yet read.
    ranks: Range<usize>,
    direction: Direction,
    source: Source<'a>,
}

#[derive(Clone)]
enum Source<'a> {
    Packed(&'a Packed),
    Large { scores: &'a Scores, runs: Runs<'a>, run: slice::Iter<'a, Handle> },
}

impl SortedSet {
    /// The members at `ranks`, which lie within the set and count from the lowest score in either direction.
    #[inline]
    pub fn range(&self, ranks: Range<usize>, direction: Direction) -> Members<'_> {
        let source = match self.form() {
            Form::Packed(packed) => Source::Packed(packed),
            Form::Large(large) => Source::Large {
                scores: large.scores(),
                runs: large.members().runs(ranks.clone()),
                run: [].iter(),
            },
        };
        Members { ranks, direction, source }
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = (Member<'a>, Score);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let rank = self.direction.next(&mut self.ranks)?;
        match &mut self.source {
            Source::Packed(packed) => Some(packed.at(rank)),
            Source::Large { scores, runs, run } => {
                if run.len() == 0 {
                    *run = fetch_run(scores, runs, self.direction)?.iter();
                }
                Some(scores.member(*self.direction.next(run)?))
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

#[inline(never)]
fn fetch_run<'a>(scores: &Scores, runs: &mut Runs<'a>, direction: Direction) -> Option<&'a [Handle]> {
    direction.next(runs).inspect(|run| run.iter().for_each(|&handle| scores.records().prefetch(handle)))
}

impl ExactSizeIterator for Members<'_> {}
