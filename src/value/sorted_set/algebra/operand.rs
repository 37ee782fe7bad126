//! The inputs of an operation, whatever their type and form, and how their scores combine.

use crate::collections::Hashed;
use crate::value::sorted_set::member_batch::Lookup;
use crate::value::sorted_set::packed::Packed;
use crate::value::sorted_set::scores::Scores;
use crate::value::sorted_set::{Form, Score, ScoreKind, SortedSet};
use crate::value::{Collection, PrefetchHint, Set};

/// The score of every member of a plain set.
pub fn plain_score() -> Score {
    Score::double(1.0)
}

/// A plain set of this size stays in the cache after its first few lookups.
const MOST_CACHED: usize = 1024;

/// How the weighted scores of a member combine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aggregate {
    #[default]
    Sum,
    Min,
    Max,
    /// Sums the weights alone.
    Count,
}

impl Aggregate {
    #[inline]
    pub(super) fn weigh(self, score: Score, weight: Score) -> f64 {
        if self == Self::Count { weight.as_double() } else { score.as_double() * weight.as_double() }
    }

    /// `next` may be NaN, from an infinite score with no weight.
    #[inline]
    pub(super) fn combine(self, so_far: f64, next: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(so_far + next),
            Self::Min if next < so_far => next,
            Self::Max if next > so_far => next,
            Self::Min | Self::Max => so_far,
        }
    }
}

#[inline]
pub(super) fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// One input. The default is an empty one.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub(super) source: Source<'a>,
    pub(super) weight: Score,
    /// The same members, if they have an order.
    pub(super) sorted: Option<&'a SortedSet>,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Empty,
    Packed(&'a Packed),
    Table(&'a Scores),
    Plain(&'a Set),
}

impl Operand<'_> {
    pub fn weighted(self, weight: Score) -> Self {
        Self { weight, ..self }
    }

    pub fn score_kind(&self) -> ScoreKind {
        self.sorted.map_or(ScoreKind::Double, |set| set.settings().scores)
    }
}

impl Default for Operand<'_> {
    fn default() -> Self {
        Self { source: Source::Empty, weight: Score::double(1.0), sorted: None }
    }
}

impl<'a> From<&'a SortedSet> for Source<'a> {
    fn from(set: &'a SortedSet) -> Self {
        match set.form() {
            Form::Packed(packed) => Self::Packed(packed),
            Form::Large(large) => Self::Table(large.scores()),
        }
    }
}

impl<'a> From<&'a SortedSet> for Operand<'a> {
    fn from(set: &'a SortedSet) -> Self {
        Self { source: set.into(), sorted: Some(set), ..Self::default() }
    }
}

impl<'a> From<&'a Set> for Operand<'a> {
    fn from(set: &'a Set) -> Self {
        Self { source: Source::Plain(set), ..Self::default() }
    }
}

impl Source<'_> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Packed(packed) => packed.len(),
            Self::Table(scores) => scores.len(),
            Self::Plain(set) => set.len(),
        }
    }

    pub(super) fn is_packed(self) -> bool {
        match self {
            Self::Packed(_) => true,
            Self::Plain(set) => set.is_packed(),
            Self::Empty | Self::Table(_) => false,
        }
    }

    #[inline(always)]
    pub(super) fn score(self, name: Hashed) -> Option<Score> {
        match self {
            Self::Empty => None,
            Self::Packed(packed) => packed.rank(name.bytes).map(|rank| packed.score(rank)),
            Self::Table(scores) => scores.find(name).map(|(_, score)| score),
            Self::Plain(set) => set.contains(name).then_some(plain_score()),
        }
    }

    /// Visits members until `visit` returns false.
    #[inline]
    pub(super) fn visit_while(self, mut visit: impl FnMut(&[u8], Score) -> bool) {
        match self {
            Self::Empty => true,
            Self::Packed(packed) => (0..packed.len())
                .all(|rank| packed.name(rank).with_text(|name| visit(name, packed.score(rank)))),
            Self::Table(scores) => scores.iter().all(|(name, score)| visit(name, score)),
            Self::Plain(set) => set.iter().all(|member| member.with_text(|name| visit(name, plain_score()))),
        };
    }

    #[inline]
    pub(super) fn for_each(self, mut visit: impl FnMut(&[u8], Score)) {
        self.visit_while(|name, score| {
            visit(name, score);
            true
        });
    }
}

impl Lookup for Source<'_> {
    #[inline]
    fn prefetch_bucket(&self, name: Hashed) {
        match self {
            Self::Table(scores) => scores.prefetch_bucket(name),
            Self::Plain(set) if set.len() > MOST_CACHED => {
                _ = set.prefetch(&mut PrefetchHint::Member(name), 1)
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn prefetch_record(&self, name: Hashed) {
        match self {
            Self::Table(scores) => scores.prefetch_record(name),
            Self::Plain(set) if set.len() > MOST_CACHED => {
                _ = set.prefetch(&mut PrefetchHint::Member(name), 2)
            }
            _ => {}
        }
    }
}
