//! `math.random`, on the rand48 generator, so that a seed gives the same numbers as in Redis.
//!
//! The state belongs to one run: a script's seed never decides another's numbers.

use rand::RngExt;

use crate::script::vm::{Error, Native, Outcome, Stack};

pub const FUNCTIONS: &[(&str, Native)] = &[("random", random), ("randomseed", randomseed)];

/// A fraction in [0, 1).
fn next_fraction(stack: &mut Stack) -> f64 {
    const RANGE: u64 = i32::MAX as u64;
    stack.with_run(|run| {
        let state = run.random_state.get_or_insert_with(|| run.rng.random());
        *state = state.wrapping_mul(0x5_DEEC_E66D).wrapping_add(0xB) & ((1 << 48) - 1);
        ((*state >> 17) % RANGE) as f64 / RANGE as f64
    })
}

fn random(stack: &mut Stack) -> Outcome {
    let fraction = next_fraction(stack);
    let (low, high) = match stack.arg_count() {
        0 => return stack.give(fraction),
        1 => (1.0, stack.number_arg(1)?.trunc()),
        2 => (stack.number_arg(1)?.trunc(), stack.number_arg(2)?.trunc()),
        _ => return Err("wrong number of arguments".into()),
    };
    if low > high {
        return Err(Error::argument(stack.arg_count(), "interval is empty"));
    }
    stack.give((fraction * (high - low + 1.0)).floor() + low)
}

fn randomseed(stack: &mut Stack) -> Outcome {
    let seed = stack.integer_arg(1)? as u32;
    stack.with_run(|run| run.random_state = Some(u64::from(seed) << 16 | 0x330E));
    stack.give_nothing()
}
