//! Unions and intersections of 64-bit integer scores, which are exact or fail.

use indexmap::IndexMap;

use super::{Aggregate, Operand, Presence, intersection};
use crate::collections::Hashed;
use crate::value::sorted_set::{Builder, Inexact, Score, ScoreKind, Settings};

/// Only the members of the result need whole scores. Their partial sums have 128 bits, so none overflows.
pub fn exact(operands: &mut [Operand], aggregate: Aggregate, presence: Presence) -> Result<Builder, Inexact> {
    let mut totals = Totals { aggregate, by_name: IndexMap::new() };
    match presence {
        Presence::Any => {
            for operand in &*operands {
                let mut outcome = Ok(());
                operand.source.visit_while(|name, score| {
                    outcome = totals.add(name, score, operand.weight);
                    outcome.is_ok()
                });
                outcome?;
            }
        }
        Presence::All => {
            for (name, _) in intersection(operands, Aggregate::Count).iter() {
                let name = Hashed::new(name);
                for operand in &*operands {
                    let score = operand.source.score(name).expect("every operand has the member");
                    totals.add(name.bytes, score, operand.weight)?;
                }
            }
        }
    }
    let mut builder =
        Builder::new(Settings { scores: ScoreKind::Int64, ..Settings::default() }, totals.by_name.len());
    for (name, total) in totals.by_name {
        builder.push(&name, Score::Int64(total.try_into().or(Err(Inexact))?));
    }
    Ok(builder)
}

struct Totals {
    aggregate: Aggregate,
    by_name: IndexMap<Box<[u8]>, i128>,
}

impl Totals {
    fn add(&mut self, name: &[u8], score: Score, weight: Score) -> Result<(), Inexact> {
        let whole = |number: Score| number.exactly_as(ScoreKind::Int64).map(Score::ceil);
        let score = if self.aggregate == Aggregate::Count { 1 } else { whole(score)? };
        let next = i128::from(score.checked_mul(whole(weight)?).ok_or(Inexact)?);
        match (self.by_name.get_mut(name), self.aggregate) {
            (None, _) => _ = self.by_name.insert(name.into(), next),
            (Some(total), Aggregate::Sum | Aggregate::Count) => *total += next,
            (Some(total), Aggregate::Min) => *total = next.min(*total),
            (Some(total), Aggregate::Max) => *total = next.max(*total),
        }
        Ok(())
    }
}
