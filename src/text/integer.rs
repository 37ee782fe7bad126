//! Integers in their one canonical spelling, so that a string stored as a number reads back unchanged.

use crate::collections::simd::leading_word;

/// This many digits always fit a `u64`.
const MAX_DIGITS: usize = 19;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Reads `text` if it is exactly how an `i64` prints: no `+`, spaces, leading zeros or `-0`.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'1'..=b'9', ..] => i64::try_from(parse_digits(text)?).ok(),
        [b'0'] => Some(0),
        [b'-', b'1'..=b'9', ..] => 0_i64.checked_sub_unsigned(parse_digits(&text[1..])?),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn parse_digits(digits: &[u8]) -> Option<u64> {
    if digits.len() > 3 {
        return read_words(digits);
    }
    digits.iter().try_fold(0, |value, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| value * 10 + u64::from(digit))
    })
}

#[inline]
fn read_words(digits: &[u8]) -> Option<u64> {
    let (head, eights) = (digits.len() <= MAX_DIGITS).then_some(digits.as_rchunks())?;
    let head = match head.len() {
        0 => 0,
        len => read_eight(leading_word(head) << (64 - 8 * len) | ZEROS >> (8 * len))?,
    };
    eights
        .iter()
        .try_fold(head, |value, &eight| Some(value * 100_000_000 + read_eight(u64::from_le_bytes(eight))?))
}

/// The first digit is in the lowest byte. Neighbours are joined into pairs, then fours, and then all.
#[inline(always)]
fn read_eight(text: u64) -> Option<u64> {
    let ones = text ^ ZEROS;
    let are_digits = (ones | ones.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 == 0;
    let pairs = ones.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    are_digits.then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// Up to sixteen digits, worked out side by side in registers. Printing them into a buffer, and copying
/// them from there before those writes have settled, takes twice as long.
#[derive(Clone, Copy)]
pub struct Digits {
    /// The first `len` count.
    pub bytes: [u8; 16],
    pub len: usize,
}

impl Digits {
    #[inline(always)]
    pub fn of(number: u64) -> Option<Self> {
        const HALF: u64 = 100_000_000;

        let (head, tail, tail_len) = match number {
            ..HALF => (number, 0, 0),
            _ if number < HALF * HALF => (number / HALF, eight_digits(number % HALF), 8),
            _ => return None,
        };
        let zeros = if head >= HALF / 10 { 0 } else { 7 - (head as u32 | 1).ilog10() as usize };
        let digits = (u128::from(tail) << 64 | u128::from(eight_digits(head))) >> (8 * zeros);
        Some(Self { bytes: digits.to_le_bytes(), len: 8 - zeros + tail_len })
    }
}

/// With leading zeros, the first digit in the lowest byte.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    static PAIRS: [u16; 128] = {
        let (mut pairs, mut number) = ([0; 128], 0);
        while number < 100 {
            pairs[number as usize] = u16::from_le_bytes([b'0' + number / 10, b'0' + number % 10]);
            number += 1;
        }
        pairs
    };
    let number = number as u32;
    let (two, four, six) = (number / 1_000_000, number / 10_000, number / 100);
    let pair = |number: u32| u64::from(PAIRS[number as usize % PAIRS.len()]);
    pair(two) | pair(four - 100 * two) << 16 | pair(six - 100 * four) << 32 | pair(number - 100 * six) << 48
}

#[cfg(test)]
mod tests {
    use proptest::{prop_assert_eq, proptest};

    use super::{Digits, MAX_DIGITS, parse_digits, parse_integer};

    #[test]
    fn prints_every_group_of_digits_in_every_place() {
        for (group, power) in (0..10_000).flat_map(|group| (0..14).map(move |power| (group, power))) {
            for number in [group * 10_u64.pow(power), (group + 1) * 10_u64.pow(power) - 1] {
                let printed = Digits::of(number).map(|digits| digits.bytes[..digits.len].to_vec());
                assert_eq!(printed, Some(number.to_string().into_bytes()).filter(|text| text.len() <= 16));
            }
        }
    }

    #[test]
    fn reads_any_digit_and_no_other_byte_in_every_place() {
        for (len, place) in (1..=MAX_DIGITS).flat_map(|len| (0..len).map(move |place| (len, place))) {
            for byte in 0..=u8::MAX {
                let mut text = b"9081726354987654321"[..len].to_vec();
                text[place] = byte;
                let expected = byte.is_ascii_digit().then(|| str::from_utf8(&text).unwrap().parse().unwrap());
                assert_eq!(parse_digits(&text), expected, "{}", text.escape_ascii());
            }
        }
    }

    #[test]
    fn reads_the_limits_and_nothing_past_them() {
        assert_eq!(parse_integer(b"9223372036854775807"), Some(i64::MAX));
        assert_eq!(parse_integer(b"-9223372036854775808"), Some(i64::MIN));
        for text in ["9223372036854775808", "-9223372036854775809", "18446744073709551617"] {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn takes_only_what_prints_back(text in "[-+ ]?[0-9]{0,21}[. ]?|-?[01]{0,2}") {
            let canonical = text.parse::<i64>().ok().filter(|value| value.to_string() == text);
            prop_assert_eq!(parse_integer(text.as_bytes()), canonical);
        }
    }
}
