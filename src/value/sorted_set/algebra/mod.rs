//! Union, intersection and difference of sorted sets and plain sets.
//!
//! Two tables of similar size are matched bucket by bucket, with no hashing. Otherwise a member is hashed once,
//! and looked up in prefetched batches. Nothing is put in order until the result is known.

mod among;
mod exact;
mod leaders;
mod operand;

pub use self::among::rank_among;
pub use self::exact::exact;
pub use self::leaders::{Presence, leaders};
pub use self::operand::{Aggregate, Operand};
use self::operand::{Source, zero_if_nan};
use super::builder::{BATCH, Builder};
use super::member_batch::{Lookup, MemberBatch};
use super::score::Width;
use super::scores::Scores;
use super::{Score, ScoreKind, Settings};
use crate::collections::{Handle, Hashed};
use crate::value::set::{Keep, is_worth_pouring};

/// Scores combine from the smallest operand to the largest, as in Redis, so that sums round alike.
pub fn union(operands: &mut [Operand], aggregate: Aggregate) -> Builder {
    Builder::from_scores(unite(operands, aggregate))
}

fn unite(operands: &mut [Operand], aggregate: Aggregate) -> Scores {
    operands.sort_by_key(|operand| operand.source.len());
    let weighted = |score, weight| zero_if_nan(aggregate.weigh(score, weight));
    // Two scores combine alike in either order, so the result can start as a copy of the larger table.
    if let [rest @ .., Operand { source: Source::Table(largest), weight, .. }] = &*operands
        && rest.len() <= 1
    {
        let mut united = largest.rescored(|score| weighted(score, *weight));
        for operand in rest {
            let combine = |ours, theirs| aggregate.combine(theirs, ours);
            absorb(&mut united, operand.source, |score| weighted(score, operand.weight), combine);
        }
        return united;
    }
    let mut united =
        Scores::new(Settings::default(), operands.last().map_or(0, |largest| largest.source.len()));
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
    weigh: impl Fn(Score) -> f64,
    combine: impl Fn(f64, f64) -> f64,
) {
    let merge = |united: &mut Scores, ours: Handle, score| {
        united.set_score(ours, Score::double(combine(united.get(ours).1.as_double(), score)));
    };
    match source {
        Source::Table(scores) if united.len() > 0 => {
            let twins = scores.join(united);
            twins.iter().for_each(|&(theirs, ours)| merge(united, ours, weigh(scores.get(theirs).1)));
            for window in scores.table.unjoined(&twins).chunks(BATCH) {
                let members = window.iter().map(|&theirs| scores.get(theirs));
                let members = Vec::from_iter(members.map(|(name, score)| (Hashed::new(name), score)));
                members.iter().for_each(|&(name, _)| united.prefetch_bucket(name));
                for (name, score) in members {
                    united.insert(name, Score::double(weigh(score)), Width::Full);
                }
            }
        }
        _ => {
            let flush = |united: &mut Scores, batch: &mut MemberBatch| {
                batch.drain(united, |united, name, score| match united.find(name) {
                    Some((ours, _)) => merge(united, ours, score.as_double()),
                    None => _ = united.insert(name, score, Width::Full),
                });
            };
            let mut batch = MemberBatch::default();
            source.for_each(|name, score| {
                batch.push(name, Score::double(weigh(score)));
                if batch.len() == BATCH {
                    flush(united, &mut batch);
                }
            });
            flush(united, &mut batch);
        }
    }
}

pub fn intersection(operands: &mut [Operand], aggregate: Aggregate) -> Builder {
    operands.sort_by_key(|operand| operand.source.len());
    let [first, rest @ ..] = &*operands else { return Builder::default() };
    let weigh = |score| Score::double(aggregate.weigh(score, first.weight));
    let common = sift(first.source, weigh, rest, Keep::Common, |so_far, other, weight| {
        Score::double(aggregate.combine(so_far.as_double(), aggregate.weigh(other, weight)))
    });
    Builder::from_batch(common, ScoreKind::Double)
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
    let subtract =
        |rest: &[Operand]| sift(first.source, |score| score, rest, Keep::Unique, |score, _, _| score);
    let others = rest.iter().map(|other| (other.source.len(), other.source.is_packed()));
    let kept = if is_worth_pouring(first.source.len(), others) {
        subtract(&[Operand { source: Source::Table(&unite(rest, Aggregate::Sum)), ..Operand::default() }])
    } else {
        subtract(rest)
    };
    Builder::from_batch(kept, first.score_kind())
}

/// The members of `first` that `keep` admits. `meet` is told the score so far of one that the next operand has too,
/// its score there, and that operand's weight.
fn sift(
    first: Source,
    weigh: impl Fn(Score) -> Score,
    mut rest: &[Operand],
    keep: Keep,
    meet: impl Fn(Score, Score, Score) -> Score,
) -> MemberBatch {
    let mut kept;
    if let (Source::Table(ours), [Operand { source: Source::Table(theirs), weight, .. }, later @ ..]) =
        (first, rest)
    {
        let twins = ours.join(theirs);
        kept = MemberBatch::with_capacity(if keep == Keep::Common {
            twins.len()
        } else {
            ours.len() - twins.len()
        });
        match keep {
            Keep::Common => twins.into_iter().for_each(|(handle, twin)| {
                let (name, score) = ours.get(handle);
                kept.push(name, meet(weigh(score), theirs.get(twin).1, *weight));
            }),
            Keep::Unique => ours.table.unjoined(&twins).into_iter().for_each(|handle| {
                let (name, score) = ours.get(handle);
                kept.push(name, weigh(score));
            }),
        }
        rest = later;
    } else {
        kept = MemberBatch::with_capacity(first.len());
        first.for_each(|name, score| kept.push(name, weigh(score)));
    }
    for &Operand { mut source, weight, .. } in rest {
        kept.sift(&mut source, |source, name, score| {
            let other = source.score(name);
            keep.admits(other.is_some()).then(|| other.map_or(score, |other| meet(score, other, weight)))
        });
    }
    kept
}
