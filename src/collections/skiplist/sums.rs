//! Sums of the entries' values over a run of ranks.
//!
//! A branch remembers the sum under a child from when it is first needed until that child changes. So a list that
//! is never summed pays nothing, and a change costs the next sum one leaf and the branches above it. Nothing is
//! ever subtracted, so rounding errors neither pile up nor come from outside the run.

use std::ops::{Add, Range};

use super::node::Node;
use super::{Handle, Records, Skiplist};

/// No number of entries can make doubles overflow once they are divided by this, 2^64.
const SCALE: f64 = (1_u128 << 64) as f64;

/// Records that have a value, which stays the same while they are in the list.
pub trait Valued: Records {
    fn value(&self, handle: Handle) -> Sum;
}

#[derive(Clone, Copy, Default)]
pub struct Sum {
    integer: i128,
    double: f64,
    scaled_down: f64,
}

impl Sum {
    #[inline(always)]
    pub fn of_double(double: f64) -> Self {
        Self { integer: 0, double, scaled_down: double / SCALE }
    }

    #[inline(always)]
    pub fn of_integer(integer: i64) -> Self {
        Self { integer: integer.into(), ..Self::of_double(integer as f64) }
    }

    /// The exact sum of the integers.
    pub fn integer(self) -> i128 {
        self.integer
    }

    /// The sum of all the values, even if a part of it has overflowed.
    #[inline]
    pub fn double(self) -> f64 {
        if self.double.is_finite() { self.double } else { self.scaled_down * SCALE }
    }
}

impl Add for Sum {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            integer: self.integer + other.integer,
            double: self.double + other.double,
            scaled_down: self.scaled_down + other.scaled_down,
        }
    }
}

impl Skiplist {
    pub fn sum(&self, ranks: Range<usize>, records: &impl Valued) -> Sum {
        self.root.sum(ranks, records)
    }

    /// The first of `ranks` at which the sum so far `is_enough`. Sums after one that is enough are enough too.
    pub fn rank_reaching(
        &self,
        ranks: Range<usize>,
        records: &impl Valued,
        is_enough: impl Fn(Sum) -> bool,
    ) -> Option<usize> {
        self.root.add_until(ranks, &mut Sum::default(), records, &is_enough)
    }
}

impl Node {
    fn sum(&self, ranks: Range<usize>, records: &impl Valued) -> Sum {
        fn never(_: Sum) -> bool {
            false
        }
        let mut sum = Sum::default();
        self.add_until(ranks, &mut sum, records, &never);
        sum
    }

    /// Adds the values at `ranks` to `sum`, and stops at the rank that makes it enough.
    fn add_until(
        &self,
        mut ranks: Range<usize>,
        sum: &mut Sum,
        records: &impl Valued,
        is_enough: &impl Fn(Sum) -> bool,
    ) -> Option<usize> {
        let branch = match self {
            _ if ranks.is_empty() => return None,
            Self::Branch(branch) => branch,
            Self::Leaf(leaf) => {
                leaf.handles()[ranks.clone()].iter().for_each(|&handle| records.prefetch(handle));
                return ranks.find(|&rank| {
                    *sum = *sum + records.value(leaf.handles()[rank]);
                    is_enough(*sum)
                });
            }
        };
        let (mut slot, skipped) = branch.locate(ranks.start, self.count());
        let mut start = ranks.start - skipped;
        while start < ranks.end {
            let (child, span) = (branch.child(slot), branch.span(slot));
            let within = ranks.start.saturating_sub(start)..span.min(ranks.end - start);
            let with_whole_child = (within.len() == span)
                .then(|| *sum + *branch.remembered_sum(slot).get_or_init(|| child.sum(0..span, records)));
            if let Some(more) = with_whole_child.filter(|&more| !is_enough(more)) {
                *sum = more;
            } else if let Some(rank) = child.add_until(within, sum, records, is_enough) {
                return Some(start + rank);
            }
            (slot, start) = (slot + 1, start + span);
        }
        None
    }
}
