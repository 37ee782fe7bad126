//! The one source of randomness. All that happens in a run follows from its seed.

use std::cell::RefCell;

use rand::distr::uniform::{SampleRange, SampleUniform};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

thread_local!(static RNG: RefCell<SmallRng> = SmallRng::seed_from_u64(0).into());

pub fn reseed(seed: u64) {
    RNG.set(SmallRng::seed_from_u64(seed));
}

pub fn within<T: SampleUniform>(range: impl SampleRange<T>) -> T {
    RNG.with_borrow_mut(|rng| rng.random_range(range))
}

pub fn one_in(times: u32) -> bool {
    within(0..times) == 0
}

pub fn pick<T: Copy>(choices: &[T]) -> T {
    choices[within(0..choices.len())]
}
