//! From an element to a register, and from the registers to a count. The estimator is the improved one
//! of Otmar Ertl's "New cardinality estimation algorithms for HyperLogLog sketches" (2017).

use std::f64::consts::LN_2;

use super::{INDEX_BITS, REGISTERS, Registers};
use crate::value::murmur;
use crate::value::vectorized::vectorized;

const RANK_BITS: usize = 64 - INDEX_BITS as usize;

/// How many registers have each rank.
pub type Histogram = [u32; 64];

/// An element's register, and its rank there: the position of the lowest set bit in the rest of its hash.
#[inline]
pub fn observe(element: &[u8]) -> (usize, u8) {
    let hash = murmur::hash_64a(element, 0xadc8_3b19);
    (hash as usize % REGISTERS, (hash >> INDEX_BITS | 1 << RANK_BITS).trailing_zeros() as u8 + 1)
}

/// The estimate needs only the sum of 2^-rank, which vectors add up far sooner than a histogram is made.
pub fn of_registers(registers: &Registers) -> i64 {
    // Up to this rank no step of the sum rounds in an `f64`, so the order of the steps does not matter.
    const EXACT_RANK: u8 = 38;
    let (highest, zeros, sum) = vectorized(
        #[inline(always)]
        || {
            let highest = registers.iter().fold(0, |highest, &rank| rank.max(highest));
            let zeros: u16 = registers.iter().map(|&rank| u16::from(rank == 0)).sum();
            let sum: u64 = registers.iter().map(|&rank| 1 << EXACT_RANK >> (rank % 64)).sum();
            (highest, f64::from(zeros), sum)
        },
    );
    if highest <= EXACT_RANK {
        return estimate(sum as f64 / (1_u64 << EXACT_RANK) as f64 - zeros, zeros);
    }
    let mut histogram = [0; _];
    registers.iter().for_each(|&rank| histogram[usize::from(rank)] += 1);
    of_histogram(&histogram)
}

pub fn of_histogram(histogram: &Histogram) -> i64 {
    let registers = REGISTERS as f64;
    let saturated = registers * tau(1.0 - f64::from(histogram[RANK_BITS + 1]) / registers);
    let ranked =
        histogram[1..=RANK_BITS].iter().rev().fold(saturated, |sum, &count| (sum + f64::from(count)) / 2.0);
    estimate(ranked, histogram[0].into())
}

/// `ranked` is the sum of 2^-rank over the registers that are not among the `zeros`.
fn estimate(ranked: f64, zeros: f64) -> i64 {
    let registers = REGISTERS as f64;
    (0.5 / LN_2 * registers * registers / (ranked + registers * sigma(zeros / registers))).round() as i64
}

/// The correction for registers that are still zero.
fn sigma(share: f64) -> f64 {
    if share == 1.0 {
        return f64::INFINITY;
    }
    let (mut power, mut weight) = (share, 0.5);
    sum_series(share, || {
        (power, weight) = (power * power, weight * 2.0);
        power * weight
    })
}

/// The correction for registers at the highest rank.
fn tau(share: f64) -> f64 {
    if share == 0.0 {
        return 0.0;
    }
    let (mut root, mut weight) = (share, 1.0);
    let sum = sum_series(1.0 - share, || {
        (root, weight) = (root.sqrt(), weight / 2.0);
        -(1.0 - root).powi(2) * weight
    });
    sum / 3.0
}

/// Adds terms until they no longer change the sum.
fn sum_series(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}
