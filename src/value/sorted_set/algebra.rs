//! Union, intersection and difference of sorted sets and plain sets.
//!
//! Two tables are matched bucket by bucket, with no hashing. Otherwise a member is hashed once, and looked up
//! in prefetched batches. Nothing is put in order until the result is known.

use super::builder::{BATCH, Builder};
use super::packed::Packed;
use super::roster::{Lookup, Roster};
use super::score::Width;
use super::scores::Scores;
use super::{Form, SortedSet};
use crate::collections::{Handle, Hashed};
use crate::value::Collection;
use crate::value::set::Set;

/// The score of every member of a plain set.
const PLAIN_SCORE: f64 = 1.0;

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
    fn weigh(self, score: f64, weight: f64) -> f64 {
        if self == Self::Count { weight } else { score * weight }
    }

    /// `next` may be NaN, from an infinite score with no weight.
    #[inline]
    fn combine(self, so_far: f64, next: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(so_far + next),
            Self::Min if next < so_far => next,
            Self::Max if next > so_far => next,
            Self::Min | Self::Max => so_far,
        }
    }
}

#[inline]
fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// One input. The default is an empty one.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    source: Source<'a>,
    weight: f64,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Empty,
    Packed(&'a Packed),
    Table(&'a Scores),
    Plain(&'a Set),
}

impl Operand<'_> {
    pub fn weighted(self, weight: f64) -> Self {
        Self { weight, ..self }
    }
}

impl Default for Operand<'_> {
    fn default() -> Self {
        Self { source: Source::Empty, weight: 1.0 }
    }
}

impl<'a> From<&'a SortedSet> for Operand<'a> {
    fn from(set: &'a SortedSet) -> Self {
        let source = match set.form() {
            Form::Packed(packed) => Source::Packed(packed),
            Form::Large(large) => Source::Table(large.scores()),
        };
        Self { source, ..Self::default() }
    }
}

impl<'a> From<&'a Set> for Operand<'a> {
    fn from(set: &'a Set) -> Self {
        Self { source: Source::Plain(set), ..Self::default() }
    }
}

impl Source<'_> {
    fn len(self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Packed(packed) => packed.len(),
            Self::Table(scores) => scores.len(),
            Self::Plain(set) => set.len(),
        }
    }

    #[inline]
    fn score(self, name: Hashed) -> Option<f64> {
        match self {
            Self::Empty => None,
            Self::Packed(packed) => packed.rank(name.bytes).map(|rank| packed.score(rank)),
            Self::Table(scores) => scores.find(name).map(|(_, score)| score),
            Self::Plain(set) => set.contains(name.bytes).then_some(PLAIN_SCORE),
        }
    }

    /// Visits members until `visit` returns false.
    #[inline]
    fn visit_while(self, mut visit: impl FnMut(&[u8], f64) -> bool) {
        match self {
            Self::Empty => true,
            Self::Packed(packed) => {
                (0..packed.len()).all(|rank| visit(packed.name(rank), packed.score(rank)))
            }
            Self::Table(scores) => scores.iter().all(|(name, score)| visit(name, score)),
            Self::Plain(set) => set.iter().all(|member| member.with_text(|name| visit(name, PLAIN_SCORE))),
        };
    }

    #[inline]
    fn for_each(self, mut visit: impl FnMut(&[u8], f64)) {
        self.visit_while(|name, score| {
            visit(name, score);
            true
        });
    }
}

impl Lookup for Source<'_> {
    #[inline]
    fn prefetch_bucket(&self, name: Hashed) {
        if let Self::Table(scores) = self {
            scores.prefetch_bucket(name);
        }
    }

    #[inline]
    fn prefetch_record(&self, name: Hashed) {
        if let Self::Table(scores) = self {
            scores.prefetch_record(name);
        }
    }
}

/// Scores combine from the smallest operand to the largest, as in Redis, so that sums round alike.
pub fn union(operands: &mut [Operand], aggregate: Aggregate) -> Builder {
    Builder::from_scores(unite(operands, aggregate))
}

fn unite(operands: &mut [Operand], aggregate: Aggregate) -> Scores {
    operands.sort_by_key(|operand| operand.source.len());
    let weighted = |score, weight| zero_if_nan(aggregate.weigh(score, weight));
    // Two scores combine alike in either order, so the result can start as a copy of the larger table.
    if let [rest @ .., Operand { source: Source::Table(largest), weight }] = &*operands
        && rest.len() <= 1
    {
        let mut united = largest.rescored(|score| weighted(score, *weight));
        for operand in rest {
            let combine = |ours, theirs| aggregate.combine(theirs, ours);
            absorb(&mut united, operand.source, |score| weighted(score, operand.weight), combine);
        }
        return united;
    }
    let mut united = Scores::with_capacity(operands.last().map_or(0, |largest| largest.source.len()));
    for operand in operands {
        let combine = |ours, theirs| aggregate.combine(ours, theirs);
        absorb(&mut united, operand.source, |score| weighted(score, operand.weight), combine);
    }
    united
}

/// New records get whole scores, so that no later operand has to move them.
fn absorb(
    united: &mut Scores,
    source: Source,
    weigh: impl Fn(f64) -> f64,
    combine: impl Fn(f64, f64) -> f64,
) {
    let merge = |united: &mut Scores, ours: Handle, score| {
        united.set_score(ours, combine(united.get(ours).1, score));
    };
    let flush = |united: &mut Scores, batch: &mut Roster| {
        batch.drain(united, |united, name, score| match united.find(name) {
            Some((ours, _)) => merge(united, ours, score),
            None => _ = united.insert(name, score, Width::F64),
        });
    };
    let mut batch = Roster::default();
    let mut add = |united: &mut Scores, name: &[u8], score| {
        batch.push(name, weigh(score));
        if batch.len() == BATCH {
            flush(united, &mut batch);
        }
    };
    match source {
        Source::Table(scores) if united.len() > 0 => {
            let mut pairs = Vec::with_capacity(scores.len());
            scores.join(united, |theirs, ours| pairs.push((theirs, ours)));
            for (theirs, ours) in pairs {
                let (name, score) = scores.get(theirs);
                match ours {
                    Some(ours) => merge(united, ours, weigh(score)),
                    None => add(united, name, score),
                }
            }
        }
        _ => source.for_each(|name, score| add(united, name, score)),
    }
    flush(united, &mut batch);
}

pub fn intersection(operands: &mut [Operand], aggregate: Aggregate) -> Builder {
    operands.sort_by_key(|operand| operand.source.len());
    let [first, rest @ ..] = &*operands else { return Builder::default() };
    let weigh = |score| zero_if_nan(aggregate.weigh(score, first.weight));
    Builder::from_roster(sift(first.source, weigh, rest, |so_far, other, weight| {
        Some(aggregate.combine(so_far, aggregate.weigh(other?, weight)))
    }))
}

/// The size of the intersection, or `limit` if that is less.
pub fn intersection_len(operands: &mut [Operand], limit: usize) -> usize {
    operands.sort_by_key(|operand| operand.source.len());
    let [first, rest @ ..] = &*operands else { return 0 };
    if limit >= first.source.len() {
        return intersection(operands, Aggregate::Sum).len();
    }
    let mut found = 0;
    first.source.visit_while(|name, _| {
        let name = Hashed::new(name);
        found += usize::from(rest.iter().all(|other| other.source.score(name).is_some()));
        found < limit
    });
    found.min(limit)
}

/// The members of the first operand that are in no other.
pub fn difference(operands: &mut [Operand]) -> Builder {
    let [first, rest @ ..] = operands else { return Builder::default() };
    let subtract = |rest: &[Operand]| {
        sift(first.source, |score| score, rest, |score, other, _| other.is_none().then_some(score))
    };
    // Many small operands are cheaper to gather than to ask one by one about each member.
    let gathering: usize = rest.iter().map(|other| other.source.len()).sum();
    Builder::from_roster(if 2 * gathering < first.source.len().saturating_mul(rest.len().saturating_sub(1)) {
        subtract(&[Operand { source: Source::Table(&unite(rest, Aggregate::Sum)), ..Operand::default() }])
    } else {
        subtract(rest)
    })
}

/// The members of `first` that survive `meet`, which is told their score so far, their score in the next
/// operand if they have one, and its weight.
fn sift(
    first: Source,
    weigh: impl Fn(f64) -> f64,
    mut rest: &[Operand],
    meet: impl Fn(f64, Option<f64>, f64) -> Option<f64>,
) -> Roster {
    let mut kept = Roster::default();
    if let (Source::Table(ours), [Operand { source: Source::Table(theirs), weight }, later @ ..]) =
        (first, rest)
    {
        ours.join(theirs, |handle, twin| {
            let (name, score) = ours.get(handle);
            if let Some(score) = meet(weigh(score), twin.map(|twin| theirs.get(twin).1), *weight) {
                kept.push(name, score);
            }
        });
        rest = later;
    } else {
        first.for_each(|name, score| kept.push(name, weigh(score)));
    }
    for &Operand { mut source, weight } in rest {
        kept.sift(&mut source, |source, name, score| meet(score, source.score(name), weight));
    }
    kept
}
