//! The arithmetic of INCRBYFLOAT: x86-64's 80-bit `long double`, in software so that every target agrees.
//! Its extra bits are why 0.1 + 0.2 prints as 0.3.

use std::fmt;
use std::ops::{Add, Neg};

use rustc_apfloat::ieee::{Double, X87DoubleExtended as Extended};
use rustc_apfloat::{Float, FloatConvert, Status};

use super::float::{has_nonzero_digit, parse_hexadecimal};
use super::general::general_of_digits;
use super::integer::parse_digits;

const MAX_TEXT_LEN: usize = 5119;
const DECIMALS: usize = 17;
const EXPONENT_BIAS: i32 = 16_383 + 63;

/// NaN only as the sum of opposite infinities.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongDouble(Extended);

impl LongDouble {
    pub const ZERO: Self = Self(Extended::ZERO);

    pub fn largest() -> Self {
        Self(Extended::largest())
    }

    /// Takes the same grammar as [`parse_float`](super::parse_float), with a wider range.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let ([b'-' | b'+', unsigned @ ..] | unsigned) = text;
        if text.len() > MAX_TEXT_LEN || !matches!(unsigned, [b'0'..=b'9' | b'.' | b'i' | b'I', ..]) {
            return None;
        }
        let magnitude =
            parse_short_decimal(unsigned).or_else(|| parse_any(str::from_utf8(unsigned).ok()?))?;
        Some(Self(if text[0] == b'-' { -magnitude } else { magnitude }))
    }

    /// The sum, unless it is infinite or undefined.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(self + other).filter(|sum| sum.is_finite())
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// Without its fraction, if that fits.
    pub fn truncated(self) -> Option<i64> {
        let whole = self.0.to_i128(64);
        (!whole.status.contains(Status::INVALID_OP)).then_some(whole.value as i64)
    }

    /// As C's `%.17Lg`.
    pub fn general(self) -> String {
        match self.parts() {
            _ if self.0.is_nan() => "nan".into(),
            _ if !self.is_finite() => self.to_string(),
            _ if self.0.is_zero() => if self.0.is_negative() { "-0" } else { "0" }.into(),
            // It has 1 to 17 digits before the point.
            (mantissa, exponent @ -63..=-8) => {
                format!("{self:.*}", 16 - (mantissa >> -exponent).ilog10() as usize)
            }
            _ => self.general_slowly(),
        }
    }

    fn general_slowly(self) -> String {
        // A width of 0 asks for an exponent.
        general_of_digits(&format!("{:1$.40}", self.0, 0), 17)
    }

    /// The magnitude as `mantissa * 2^exponent`.
    fn parts(self) -> (u64, i32) {
        let bits = self.0.to_bits();
        (bits as u64, ((bits >> 64) as i32 & 0x7fff) - EXPONENT_BIAS)
    }
}

impl From<i64> for LongDouble {
    fn from(integer: i64) -> Self {
        Self(Extended::from_i128(integer.into()).value)
    }
}

impl From<f64> for LongDouble {
    fn from(double: f64) -> Self {
        Self(Double::from_bits(double.to_bits().into()).convert(&mut false).value)
    }
}

impl Add for LongDouble {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).value)
    }
}

impl Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// The common case, up to 19 digits and no exponent, takes one exact division.
fn parse_short_decimal(text: &[u8]) -> Option<Extended> {
    let mut parts = text.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    if !(1..=19).contains(&(whole.len() + fraction.len())) {
        return None;
    }
    let scale = 10_u64.pow(fraction.len() as u32);
    let digits = parse_digits(whole)? * scale + parse_digits(fraction)?;
    if digits == 0 {
        return Some(Extended::ZERO);
    }
    // Shifted so that the quotient fills 64 bits. So few digits never give a tie to round.
    let is_below = digits << digits.leading_zeros() < scale << scale.leading_zeros();
    let shift = 63 + u32::from(is_below) + digits.leading_zeros() - scale.leading_zeros();
    let mantissa = ((u128::from(digits) << shift) + u128::from(scale / 2)) / u128::from(scale);
    Some(Extended::from_bits(((EXPONENT_BIAS - shift as i32) as u128) << 64 | mantissa))
}

fn parse_any(text: &str) -> Option<Extended> {
    // `f64` has the right grammar; the soft-float parser's is looser.
    let value = match text.parse::<f64>() {
        Ok(_) if text.starts_with(['i', 'I']) => Extended::INFINITY,
        Ok(_) => text.parse().ok()?,
        Err(_) => parse_hexadecimal(text)?,
    };
    let saturated = (value.is_zero() || value.is_infinite()) && has_nonzero_digit(text.as_bytes());
    (!saturated).then_some(value)
}

/// Rounded to 17 decimal places unless fewer are asked for, with no exponent and no trailing zeros.
impl fmt::Display for LongDouble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.0.is_negative() { "-" } else { "" };
        let (mantissa, exponent) = self.parts();
        if !self.is_finite() {
            return write!(f, "{sign}inf");
        }
        if exponent >= 0 {
            f.write_str(sign)?;
            return write_big_integer(f, mantissa, exponent.unsigned_abs());
        }
        let unit = 10_u128.pow(f.precision().unwrap_or(DECIMALS) as u32);
        let scaled = shift_rounding_to_even(u128::from(mantissa) * unit, exponent.unsigned_abs());
        if scaled != 0 {
            f.write_str(sign)?;
        }
        let mut buffer = itoa::Buffer::new();
        f.write_str(buffer.format((scaled / unit) as u64))?;
        // Adding the unit keeps the fraction's leading zeros.
        match buffer.format((scaled % unit + unit) as u64)[1..].trim_end_matches('0') {
            "" => Ok(()),
            fraction => write!(f, ".{fraction}"),
        }
    }
}

fn shift_rounding_to_even(value: u128, shift: u32) -> u128 {
    value.checked_shr(shift).map_or(0, |floor| (value + (1 << (shift - 1)) - 1 + (floor & 1)) >> shift)
}

/// Writes `mantissa * 2^exponent` exactly.
fn write_big_integer(f: &mut fmt::Formatter, mantissa: u64, mut exponent: u32) -> fmt::Result {
    const BASE: u128 = 10_u128.pow(19);
    let mut limbs = vec![u128::from(mantissa) % BASE, u128::from(mantissa) / BASE];
    while exponent > 0 {
        let step = exponent.min(63);
        exponent -= step;
        let mut carry = 0;
        for limb in &mut limbs {
            let product = (*limb << step) + carry;
            (*limb, carry) = (product % BASE, product / BASE);
        }
        limbs.push(carry);
    }
    let mut limbs = limbs.iter().rev().skip_while(|&&limb| limb == 0);
    write!(f, "{}", limbs.next().unwrap_or(&0))?;
    limbs.try_for_each(|limb| write!(f, "{limb:019}"))
}

#[cfg(test)]
mod tests {
    use proptest::{prop_assert_eq, proptest};

    use super::{LongDouble, parse_any, parse_short_decimal};

    fn sum(left: &str, right: &str) -> Option<String> {
        let (left, right) = (LongDouble::parse(left.as_bytes())?, LongDouble::parse(right.as_bytes())?);
        Some(left.checked_add(right)?.to_string())
    }

    #[test]
    fn adds_and_prints_as_redis_does() {
        for (left, right, expected) in [
            ("0.1", "0.2", "0.3"),
            ("5.0e3", "-5000", "0"),
            ("-1e-30", "0", "0"),
            ("1e-7", "0", "0.0000001"),
            ("-0x10", ".5", "-15.5"),
            ("1e18", "1", "1000000000000000001"),
            ("0x1p130", "0", "1361129467683753853853498429727072845824"),
        ] {
            assert_eq!(sum(left, right).as_deref(), Some(expected));
        }
    }

    #[test]
    fn refuses_what_is_not_a_finite_number() {
        for text in ["", " 1", "--1", "nan", "inf", "1e", "1e5000", "1e-5000", "1e99999999999999999999"] {
            assert_eq!(sum(text, "0"), None, "{text}");
        }
        assert_eq!(sum("1e4932", "1e4932"), None);
    }

    proptest! {
        #[test]
        fn the_short_path_rounds_like_the_general_one(text in "[0-9]{1,9}\\.[0-9]{0,10}|\\.[0-9]{19}|[0-9]{19}|\\.0{9}[0-9]{10}") {
            prop_assert_eq!(parse_short_decimal(text.as_bytes()), parse_any(&text));
        }

        #[test]
        fn common_sizes_print_like_the_others(text in "-?[1-9][0-9]{0,18}\\.[0-9]{0,19}|9{1,17}\\.9{0,19}|[1-9][0-9]{16}\\.5") {
            let number = LongDouble::parse(text.as_bytes()).unwrap();
            prop_assert_eq!(number.general(), number.general_slowly());
        }
    }
}
