//! From members, scores and names to ranks, each in O(log n).

use std::ops::Range;

use super::{Direction, Form, Score, ScoreEdge, ScoreRange, SortedSet};
use crate::collections::Name;
use crate::value::{Collection, Member};

/// A place among names, where a range by name starts or ends.
#[derive(Clone, Copy, Debug)]
pub enum NameEdge<'a> {
    Lowest,
    Before(&'a [u8]),
    After(&'a [u8]),
    Highest,
}

/// How members with one score are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    /// By the members that are strictly ahead: 0, 1, 1, 3.
    Shared,
    /// By the distinct scores that are strictly ahead: 0, 1, 1, 2.
    Dense,
}

impl SortedSet {
    /// A member's rank, counted from 0 in `direction`, and its score.
    #[inline]
    pub fn rank<'a>(&self, name: impl Name<'a>, direction: Direction) -> Option<(usize, Score)> {
        let (rank, score) = match self.form() {
            Form::Packed(packed) => packed.rank(name.bytes()).map(|rank| (rank, packed.score(rank)))?,
            Form::Large(large) => large.rank(name.hashed())?,
        };
        Some((if direction == Direction::Ascending { rank } else { self.len() - 1 - rank }, score))
    }

    /// Like `rank`, but with `ties` all members with one score share a rank.
    #[inline]
    pub fn tied_rank<'a>(
        &self,
        name: impl Name<'a>,
        ties: Option<Ties>,
        direction: Direction,
    ) -> Option<(usize, Score)> {
        match ties {
            None => self.rank(name, direction),
            Some(ties) => self.score(name).map(|score| (self.rank_of_score(score, ties, direction), score)),
        }
    }

    /// The members at `ranks`, each with its `tied_rank`. Only the first of those takes a search.
    pub fn ranked(
        &self,
        ranks: Range<usize>,
        ties: Option<Ties>,
        direction: Direction,
    ) -> impl ExactSizeIterator<Item = (Member<'_>, Score, usize)> {
        let first = if direction == Direction::Ascending { ranks.start } else { self.len() - ranks.end };
        let mut previous = None;
        self.range(ranks, direction).enumerate().map(move |(offset, (name, score))| {
            let rank = match (ties, previous) {
                (Some(ties), None) => self.rank_of_score(score, ties, direction),
                (Some(_), Some((tied, rank))) if tied == score => rank,
                (Some(Ties::Dense), Some((_, rank))) => rank + 1,
                _ => first + offset,
            };
            previous = Some((score, rank));
            (name, score, rank)
        })
    }

    fn rank_of_score(&self, score: Score, ties: Ties, direction: Direction) -> usize {
        let is_ascending = direction == Direction::Ascending;
        let edge = if is_ascending { ScoreEdge::before(score) } else { ScoreEdge::after(score) };
        let (below, total) = match (ties, self.form()) {
            (Ties::Shared, _) => (self.rank_of_edge(edge), self.len()),
            (Ties::Dense, Form::Large(large)) => {
                let below = large.tiers().count_below(score.key(), large.scores().records());
                (below + usize::from(!is_ascending), large.tiers().len())
            }
            (Ties::Dense, Form::Packed(packed)) => {
                (packed.distinct_scores(self.rank_of_edge(edge)), packed.distinct_scores(packed.len()))
            }
        };
        if is_ascending { below } else { total - below }
    }

    #[inline]
    pub fn ranks_by_score(&self, range: ScoreRange) -> Range<usize> {
        let start = self.rank_of_edge(range.start);
        start..self.rank_of_edge(range.end).max(start)
    }

    /// Meaningful only if all scores are equal, and ties go by name.
    pub fn ranks_by_name(&self, start: NameEdge, end: NameEdge) -> Range<usize> {
        let [start, end] = [start, end].map(|edge| match edge {
            NameEdge::Lowest => 0,
            NameEdge::Before(edge) => self.count_names_before(edge, false),
            NameEdge::After(edge) => self.count_names_before(edge, true),
            NameEdge::Highest => self.len(),
        });
        start..end.max(start)
    }

    /// How many members lie below `edge`. An open end needs no search.
    #[inline]
    pub(super) fn rank_of_edge(&self, edge: ScoreEdge) -> usize {
        match (edge.key(self.settings().scores), self.form()) {
            (Some(0), _) => 0,
            (None, _) => self.len(),
            (Some(key), Form::Packed(packed)) => {
                packed.partition_point(|rank| packed.score(rank).key() < key)
            }
            (Some(key), Form::Large(large)) => large.members().count_below(key, large.scores().records()),
        }
    }

    fn count_names_before(&self, edge: &[u8], is_included: bool) -> usize {
        match self.form() {
            Form::Packed(packed) => packed.partition_point(|rank| {
                packed.name(rank).with_text(|name| (name, false) < (edge, is_included))
            }),
            Form::Large(large) => {
                large.members().count_names_before(edge, is_included, large.scores().records())
            }
        }
    }
}
