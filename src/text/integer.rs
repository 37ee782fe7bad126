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

#[cfg(test)]
mod tests {
    use proptest::{prop_assert_eq, proptest};

    use super::parse_integer;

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
