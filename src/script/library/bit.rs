//! `bit`: operations on 32-bit integers, with signed results.

use crate::script::vm::{Error, Native, Outcome, Stack};

pub const FUNCTIONS: &[(&str, Native)] = &[
    ("tobit", |stack| unary(stack, |x| x)),
    ("bnot", |stack| unary(stack, |x| !x)),
    ("bswap", |stack| unary(stack, u32::swap_bytes)),
    ("band", |stack| fold(stack, |x, y| x & y)),
    ("bor", |stack| fold(stack, |x, y| x | y)),
    ("bxor", |stack| fold(stack, |x, y| x ^ y)),
    ("lshift", |stack| shift(stack, u32::wrapping_shl)),
    ("rshift", |stack| shift(stack, u32::wrapping_shr)),
    ("arshift", |stack| shift(stack, |x, by| x.cast_signed().wrapping_shr(by).cast_unsigned())),
    ("rol", |stack| shift(stack, u32::rotate_left)),
    ("ror", |stack| shift(stack, u32::rotate_right)),
    ("tohex", tohex),
];

fn bits_arg(stack: &Stack, position: i32) -> Result<u32, Error> {
    // Adding this leaves the rounded integer in the low bits of the double.
    const ALIGN: f64 = (3u64 << 51) as f64;
    stack.number_arg(position).map(|number| (number + ALIGN).to_bits() as u32)
}

fn unary(stack: &mut Stack, operation: fn(u32) -> u32) -> Outcome {
    stack.give(operation(bits_arg(stack, 1)?).cast_signed())
}

fn shift(stack: &mut Stack, operation: fn(u32, u32) -> u32) -> Outcome {
    stack.give(operation(bits_arg(stack, 1)?, bits_arg(stack, 2)?).cast_signed())
}

fn fold(stack: &mut Stack, operation: fn(u32, u32) -> u32) -> Outcome {
    let mut result = bits_arg(stack, 1)?;
    for position in 2..=stack.arg_count() {
        result = operation(result, bits_arg(stack, position)?);
    }
    stack.give(result.cast_signed())
}

/// The last so many hex digits, in capitals if the count is negative.
fn tohex(stack: &mut Stack) -> Outcome {
    let bits = bits_arg(stack, 1)?;
    let count = if stack.arg_count() < 2 { 8 } else { bits_arg(stack, 2)?.cast_signed() };
    let digits = if count < 0 { format!("{bits:08X}") } else { format!("{bits:08x}") };
    stack.give(&digits[8 - count.unsigned_abs().min(8) as usize..])
}
