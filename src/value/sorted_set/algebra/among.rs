//! A member's rank among the members that another collection has too.

use super::Operand;
use super::operand::Source;
use crate::collections::Hashed;
use crate::value::Collection;
use crate::value::sorted_set::member_batch::MemberBatch;
use crate::value::sorted_set::{Direction, Score, SortedSet, Ties};

/// As `SortedSet::tied_rank`. It reads the members that are ahead, or those of `other`, whichever are fewer.
pub fn rank_among(
    set: &SortedSet,
    name: Hashed,
    ties: Option<Ties>,
    direction: Direction,
    other: Operand,
) -> Option<(usize, Score)> {
    let (ahead, score) = set.tied_rank(name, ties.and(Some(Ties::Shared)), direction)?;
    let mut rivals = MemberBatch::default();
    let Operand { source: mut other, .. } = other;
    if ahead <= other.len() {
        let members = set.range(direction.window(0..set.len(), 0, ahead), direction);
        members.for_each(|(name, score)| name.with_text(|name| rivals.push(name, score)));
        rivals.sift(&mut other, |other, name, score| other.score(name).and(Some(score)));
    } else {
        let is_ahead = |name: Hashed, theirs: Score| match direction.compare(theirs, score) {
            order if order.is_ne() || ties.is_some() => order.is_lt(),
            _ => set.rank(name, direction).is_some_and(|(rank, _)| rank < ahead),
        };
        other.for_each(|name, score| rivals.push(name, score));
        rivals.sift(&mut Source::from(set), |set, name, _| set.score(name).filter(|&it| is_ahead(name, it)));
    }
    let mut scores: Vec<Score> = rivals.iter().map(|(_, score)| score).collect();
    if ties == Some(Ties::Dense) {
        scores.sort_unstable();
        scores.dedup();
    }
    Some((scores.len(), score))
}
