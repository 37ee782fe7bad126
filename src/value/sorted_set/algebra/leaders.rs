//! The first page of a union or an intersection, without computing the rest: Fagin's threshold algorithm.
//!
//! Each operand is read from its best end, and each member met is scored in full. No member that has not
//! been met can beat the combination of the scores at which the reading stands, so it stops once enough
//! members beat that. With unrelated scores, the top ten of 100,000 take about a thousand from each operand.

use super::operand::{Aggregate, Operand, plain_score, zero_if_nan};
use crate::collections::Hashed;
use crate::value::Collection;
use crate::value::sorted_set::score::Width;
use crate::value::sorted_set::scores::Scores;
use crate::value::sorted_set::{Builder, Direction, Score};

/// Heavy ties, or scores that disagree, would have it read everything. So it gives up after one lookup for
/// this many of the members that the whole operation would visit.
const MEMBERS_A_LOOKUP: usize = 8;

/// In how many operands a member of the result is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Any,
    All,
}

/// Some members of the result, among them its first `wanted` in `direction`, if they can be found cheaply.
pub fn leaders(
    operands: &mut [Operand],
    aggregate: Aggregate,
    presence: Presence,
    direction: Direction,
    wanted: usize,
) -> Option<Builder> {
    operands.sort_by_key(|operand| operand.source.len());
    let sign = if direction == Direction::Descending { 1.0 } else { -1.0 };
    let search = Search { operands, aggregate, presence, sign };
    let (mut found, mut depths) = (Scores::default(), 0..wanted.max(1));
    let most_depth = search.most_depth();
    while depths.end <= most_depth {
        for (operand, set) in operands.iter().filter_map(|operand| operand.sorted.map(|set| (operand, set))) {
            let best_first = search.best_first(operand);
            for (name, _) in
                set.range(best_first.window(0..set.len(), depths.start, depths.len()), best_first)
            {
                name.with_text(|name| {
                    let name = Hashed::new(name);
                    if let Some(score) = search.score(name).filter(|_| found.find(name).is_none()) {
                        found.insert(name, Score::double(score), Width::Full);
                    }
                });
            }
        }
        let threshold = search.threshold(depths.end);
        if found.iter().filter(|&(_, score)| sign * score.as_double() > threshold).count() >= wanted {
            return Some(Builder::from_scores(found));
        }
        depths = depths.end..depths.end + depths.end.div_ceil(2);
    }
    None
}

struct Search<'a> {
    /// Smallest first.
    operands: &'a [Operand<'a>],
    aggregate: Aggregate,
    presence: Presence,
    /// Turns a score into a merit, of which more comes first.
    sign: f64,
}

impl Search<'_> {
    fn most_depth(&self) -> usize {
        let mut lens = self.operands.iter().map(|operand| operand.source.len());
        let visited = if self.presence == Presence::Any {
            lens.sum()
        } else {
            lens.next().unwrap_or(0) * self.operands.len()
        };
        visited / (MEMBERS_A_LOOKUP * self.operands.len().pow(2)).max(1)
    }

    fn best_first(&self, operand: &Operand) -> Direction {
        if self.sign * operand.weight.as_double() > 0.0 {
            Direction::Descending
        } else {
            Direction::Ascending
        }
    }

    /// What the whole operation would give a member, to the last bit.
    fn score(&self, name: Hashed) -> Option<f64> {
        let mut so_far = None;
        for operand in self.operands {
            let weighted =
                operand.source.score(name).map(|score| self.aggregate.weigh(score, operand.weight));
            so_far = match (so_far, weighted, self.presence) {
                (_, None, Presence::All) => return None,
                (_, None, Presence::Any) => so_far,
                (None, Some(first), _) => Some(zero_if_nan(first)),
                (Some(so_far), Some(next), Presence::All) => Some(self.aggregate.combine(so_far, next)),
                (Some(so_far), Some(next), Presence::Any) => {
                    Some(self.aggregate.combine(so_far, zero_if_nan(next)))
                }
            };
        }
        so_far
    }

    /// The most merit of any member that is not among the best `depth` of a sorted operand.
    fn threshold(&self, depth: usize) -> f64 {
        let merits = self.operands.iter().filter_map(|operand| {
            let score = match operand.sorted {
                Some(set) => set.at(self.best_first(operand).window(0..set.len(), depth, 1).next()?).1,
                None => (operand.source.len() > 0).then_some(plain_score())?,
            };
            Some(self.sign * zero_if_nan(self.aggregate.weigh(score, operand.weight)))
        });
        match self.aggregate {
            // A member may be absent from an operand that would count against it.
            Aggregate::Sum | Aggregate::Count => merits.map(|merit| merit.max(0.0)).sum(),
            Aggregate::Min | Aggregate::Max => merits.fold(f64::NEG_INFINITY, f64::max),
        }
    }
}
