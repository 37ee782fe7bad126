//! Integers in their one canonical spelling, so that a string stored as a number reads back unchanged.

/// This many digits always fit a `u64`.
const MAX_DIGITS: usize = 19;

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

#[inline]
pub(super) fn parse_digits(digits: &[u8]) -> Option<u64> {
    if digits.len() > MAX_DIGITS {
        return None;
    }
    digits.iter().try_fold(0, |value, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| value * 10 + u64::from(digit))
    })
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

    use super::{Digits, parse_integer};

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
