//! Doubles as text. The digits come from `std` and `zmij`; the grammar and the layout are Redis's.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

use super::{parse_integer, skip_spaces};

/// Reads a score: C's `strtod` grammar, but no spaces, NaN, overflow or underflow to zero.
#[inline]
pub fn parse_float(text: &[u8]) -> Option<f64> {
    if let Some(integer) = parse_integer(text) {
        return Some(integer as f64);
    }
    let value = parse_saturating(text)?;
    let saturated = (value == 0.0 || value.is_infinite()) && has_nonzero_digit(text);
    (!saturated).then_some(value)
}

/// Reads a range bound, which may be empty (zero), start with spaces, overflow or underflow.
#[inline]
pub fn parse_float_loosely(text: &[u8]) -> Option<f64> {
    match parse_integer(text) {
        Some(integer) => Some(integer as f64),
        None if text.is_empty() => Some(0.0),
        None => parse_saturating(skip_spaces(text)),
    }
}

fn parse_saturating(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    match text.parse::<f64>() {
        Ok(value) => (!value.is_nan()).then_some(value),
        Err(_) => parse_hexadecimal::<Double>(text).map(|value| f64::from_bits(value.to_bits() as u64)),
    }
}

/// Whether a well-formed float names something other than zero or infinity.
pub(super) fn has_nonzero_digit(text: &[u8]) -> bool {
    let (radix, exponent_mark) =
        if text.iter().any(|byte| matches!(byte, b'x' | b'X')) { (16, b'p') } else { (10, b'e') };
    let mut mantissa = text.iter().take_while(|byte| byte.to_ascii_lowercase() != exponent_mark);
    mantissa.any(|&byte| byte != b'0' && char::from(byte).is_digit(radix))
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// Reads `[sign] 0x digits [. digits] [p exponent]`.
#[cold]
pub(super) fn parse_hexadecimal<F: Float>(text: &str) -> Option<F> {
    let (negative, text) = split_sign(text);
    let text = text.strip_prefix('0')?.strip_prefix(['x', 'X'])?;
    let (digits, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = parse_exponent(exponent)? - 4 * fraction.len() as i64;
    let mut mantissa = 0_u128;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(16)?);
        if mantissa.leading_zeros() >= 4 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits past any format's precision only break a tie in rounding.
            mantissa |= u128::from(digit != 0);
            exponent += 4;
        }
    }
    let value = F::from_u128(mantissa).value.scalbn(exponent.clamp(-100_000, 100_000) as i32);
    Some(if negative { -value } else { value })
}

fn parse_exponent(text: &str) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let magnitude = i64::from(digits.parse().unwrap_or(u32::MAX));
    Some(if negative { -magnitude } else { magnitude })
}

/// Whole numbers up to this size print as integers.
const MAX_PLAIN_INTEGER: f64 = (1_u64 << 62) as f64;

/// The number that `value` is, if it is whole, not negative and below 2^52, as most scores are.
#[inline(always)]
pub fn as_natural(value: f64) -> Option<u64> {
    // Doubles from here on are one apart, so adding it rounds and leaves the number in the low bits.
    const PIVOT: f64 = (1_u64 << 52) as f64;
    let sum = value + PIVOT;
    let is_natural = value.to_bits() < PIVOT.to_bits() && (sum - PIVOT).to_bits() == value.to_bits();
    is_natural.then(|| sum.to_bits() - PIVOT.to_bits())
}

/// Room to print one double without allocating.
#[derive(Default)]
pub struct FloatBuffer {
    integer: itoa::Buffer,
    shortest: zmij::Buffer,
    layout: Layout,
}

impl FloatBuffer {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// The shortest digits that read back as `value`: `3`, `0.25`, `1.2345e-5`, `5e+18`, `-inf`.
    #[inline]
    pub fn format(&mut self, value: f64) -> &[u8] {
        let integer = value as i64;
        // Comparing bits leaves out -0.
        if (integer as f64).to_bits() == value.to_bits() && value.abs() <= MAX_PLAIN_INTEGER {
            return self.integer.format(integer).as_bytes();
        }
        self.format_non_integer(value)
    }

    fn format_non_integer(&mut self, value: f64) -> &[u8] {
        match value.abs() {
            0.0 => b"-0",
            // In this range both layouts are the plain one.
            0.001..10_000.0 => self.shortest.format_finite(value).as_bytes(),
            size if size.is_finite() => self.layout.arrange(self.shortest.format_finite(size), value < 0.0),
            size if size.is_nan() => b"nan",
            _ if value > 0.0 => b"inf",
            _ => b"-inf",
        }
    }
}

#[derive(Default)]
struct Layout {
    bytes: [u8; 32],
    len: usize,
}

impl Layout {
    /// Rewrites a positive decimal, with or without an exponent, as Redis would lay it out.
    fn arrange(&mut self, decimal: &str, negative: bool) -> &[u8] {
        let (digits, scale) = significant_digits(decimal);
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(digits).as_bytes();
        let point = digits.len() as i32 + scale;
        self.len = 0;
        if negative {
            self.push(b"-");
        }
        match scale {
            0..=7 => self.push(digits).push_zeros(scale),
            -6..0 if point > 0 => {
                let (whole, fraction) = digits.split_at(point as usize);
                self.push(whole).push(b".").push(fraction)
            }
            -6..0 => self.push(b"0.").push_zeros(-point).push(digits),
            _ => self.push_scientific(digits, point - 1),
        };
        &self.bytes[..self.len]
    }

    fn push_scientific(&mut self, digits: &[u8], exponent: i32) -> &mut Self {
        let (first, rest) = digits.split_at(1);
        self.push(first);
        if !rest.is_empty() {
            self.push(b".").push(rest);
        }
        self.push(if exponent < 0 { b"e" } else { b"e+" });
        self.push(itoa::Buffer::new().format(exponent).as_bytes())
    }

    fn push_zeros(&mut self, count: i32) -> &mut Self {
        self.push(&b"0000000"[..count as usize])
    }

    fn push(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
        self
    }
}

/// Splits a nonzero decimal into `digits * 10^scale`, with no trailing zero in the digits.
fn significant_digits(decimal: &str) -> (u64, i32) {
    let (mantissa, exponent) = decimal.split_once('e').unwrap_or((decimal, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut scale = exponent.parse().unwrap_or(0) - fraction.len() as i32;
    let mut digits =
        whole.bytes().chain(fraction.bytes()).fold(0, |sum, byte| sum * 10 + u64::from(byte - b'0'));
    while digits % 10 == 0 {
        digits /= 10;
        scale += 1;
    }
    (digits, scale)
}

#[cfg(test)]
mod tests {
    use proptest::{prop_assert_eq, proptest};

    use super::{FloatBuffer, parse_float, parse_float_loosely};

    #[test]
    fn prints_in_the_layout_of_redis() {
        let texts = "0 -0 3 -17 0.1 0.30000000000000004 1700000000.123456 4000000000000000000 5e+18 1e+21 \
            123456789012345690000000 1.5e+300 0.0001 0.000001 1e-7 1.2345e-5 5e-324 -1.25e-10 inf -inf \
            0.0012345678 1.234567e-4 9999.1234567 1.00001234567e+4 -10000.5";
        for text in texts.split(' ') {
            assert_eq!(FloatBuffer::new().format(text.parse().unwrap()), text.as_bytes(), "{text}");
        }
    }

    #[test]
    fn reads_what_strtod_reads() {
        let cases = [("+3", 3.0), (".5", 0.5), ("6.", 6.0), ("007", 7.0), ("0e999", 0.0), ("0x10", 16.0)];
        for (text, value) in cases.into_iter().chain([("-0X1.8p1", -3.0), ("Infinity", f64::INFINITY)]) {
            assert_eq!(parse_float(text.as_bytes()), Some(value), "{text}");
        }
    }

    #[test]
    fn bounds_are_looser_than_scores() {
        for (text, bound) in [("", 0.0), (" 1", 1.0), ("1e999", f64::INFINITY), ("0xep-9999", 0.0)] {
            assert_eq!(parse_float(text.as_bytes()), None, "{text}");
            assert_eq!(parse_float_loosely(text.as_bytes()), Some(bound), "{text}");
        }
        for text in ["nan", "1 ", " ", "1_0", "0x", "0x1p", "1e", "."] {
            assert_eq!(parse_float_loosely(text.as_bytes()), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn every_double_reads_back(value: f64, modest in -1e7..1e7_f64) {
            for value in [value, modest] {
                prop_assert_eq!(parse_float(FloatBuffer::new().format(value)), Some(value));
            }
        }
    }
}
