//! From members, scores and names to ranks, each in O(log n).

use std::ops::Range;

use super::score::key_of;
use super::{Direction, Form, ScoreRange, SortedSet};
use crate::collections::Name;
use crate::value::Collection;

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
    pub fn rank<'a>(&self, name: impl Name<'a>, direction: Direction) -> Option<(usize, f64)> {
        let (rank, score) = match self.form() {
            Form::Packed(packed) => packed.rank(name.bytes()).map(|rank| (rank, packed.score(rank)))?,
            Form::Large(large) => large.rank(name.hashed())?,
        };
        Some((if direction == Direction::Ascending { rank } else { self.len() - 1 - rank }, score))
    }

    /// Like `rank`, but all members with one score share a rank.
    pub fn tied_rank<'a>(
        &self,
        name: impl Name<'a>,
        ties: Ties,
        direction: Direction,
    ) -> Option<(usize, f64)> {
        let (score, is_ascending) = (self.score(name)?, direction == Direction::Ascending);
        let edge = key_of(score) + u64::from(!is_ascending);
        let (below, total) = match (ties, self.form()) {
            (Ties::Shared, _) => (self.count_below(edge), self.len()),
            (Ties::Dense, Form::Large(large)) => {
                (large.tiers().count_below(edge, large.scores().records()), large.tiers().len())
            }
            (Ties::Dense, Form::Packed(packed)) => {
                (packed.distinct_scores(self.count_below(edge)), packed.distinct_scores(packed.len()))
            }
        };
        Some((if is_ascending { below } else { total - below }, score))
    }

    #[inline]
    pub fn ranks_by_score(&self, range: ScoreRange) -> Range<usize> {
        let [start, end] = range.edges().map(|edge| edge.map(|key| self.count_below(key)));
        let start = start.unwrap_or(0);
        start..end.unwrap_or(self.len()).max(start)
    }

    /// Meaningful only if all scores are equal.
    pub fn ranks_by_name(&self, start: NameEdge, end: NameEdge) -> Range<usize> {
        let [start, end] = [start, end].map(|edge| match edge {
            NameEdge::Lowest => 0,
            NameEdge::Before(edge) => self.count_names_before(edge, false),
            NameEdge::After(edge) => self.count_names_before(edge, true),
            NameEdge::Highest => self.len(),
        });
        start..end.max(start)
    }

    #[inline]
    fn count_below(&self, key: u64) -> usize {
        match self.form() {
            Form::Packed(packed) => packed.partition_point(|rank| key_of(packed.score(rank)) < key),
            Form::Large(large) => large.members().count_below(key, large.scores().records()),
        }
    }

    fn count_names_before(&self, edge: &[u8], is_included: bool) -> usize {
        match self.form() {
            Form::Packed(packed) => {
                packed.partition_point(|rank| (packed.name(rank), false) < (edge, is_included))
            }
            Form::Large(large) => {
                large.members().count_names_before(edge, is_included, large.scores().records())
            }
        }
    }
}
