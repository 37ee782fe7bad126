//! Numbers. An integer stays one, and a float stays one even if it is whole.

use std::cmp::Ordering;

use super::Error;
use super::packed::Tag;
use crate::text::parse_integer;

/// A float of up to 15 digits prints as it was written.
pub const MAX_DECIMAL_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    /// Above `i64::MAX`.
    Large(u64),
    /// Finite.
    Float(f64),
}

#[derive(Clone, Copy)]
pub enum Operation {
    Add,
    Multiply,
    Raise,
}

impl From<u64> for Number {
    fn from(number: u64) -> Self {
        number.try_into().map_or(Self::Large(number), Self::Integer)
    }
}

impl Number {
    #[inline]
    pub(super) fn unpack(tag: Tag, payload: &[u8]) -> Option<Self> {
        match tag {
            Tag::Integer => Self::parse_integer(payload),
            Tag::Decimal => Self::parse_float(payload),
            Tag::Double => Some(Self::Float(f64::from_le_bytes(payload.try_into().ok()?))),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn parse_integer(text: &[u8]) -> Option<Self> {
        parse_integer(text)
            .map(Self::Integer)
            .or_else(|| str::from_utf8(text).ok()?.parse().ok().map(Self::Large))
    }

    pub(super) fn parse_float(text: &[u8]) -> Option<Self> {
        str::from_utf8(text).ok()?.parse().ok().filter(|float: &f64| float.is_finite()).map(Self::Float)
    }

    pub fn to_float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Large(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    #[inline]
    pub fn with_text<T>(self, read: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Integer(integer) => read(itoa::Buffer::new().format(integer).as_bytes()),
            Self::Large(integer) => read(itoa::Buffer::new().format(integer).as_bytes()),
            Self::Float(float) => match zmij::Buffer::new().format_finite(float) {
                text if float.abs() >= 1e16 => read(text.replace('+', "").as_bytes()),
                text => read(text.as_bytes()),
            },
        }
    }

    #[inline]
    pub(super) fn with_packed<T>(self, read: impl FnOnce(Tag, &[u8]) -> T) -> T {
        self.with_text(|text| match self {
            Self::Float(float) if text.len() > MAX_DECIMAL_BYTES => read(Tag::Double, &float.to_le_bytes()),
            Self::Float(_) => read(Tag::Decimal, text),
            _ => read(Tag::Integer, text),
        })
    }

    pub fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(own), Self::Integer(its)) => Some(own.cmp(&its)),
            (Self::Large(own), Self::Large(its)) => Some(own.cmp(&its)),
            (Self::Integer(_), Self::Large(_)) => Some(Ordering::Less),
            (Self::Large(_), Self::Integer(_)) => Some(Ordering::Greater),
            _ => self.to_float().partial_cmp(&other.to_float()),
        }
    }

    #[inline]
    pub fn combine(self, operation: Operation, other: Self) -> Result<Self, Error> {
        if let (Self::Integer(own), Self::Integer(its)) = (self, other) {
            let result = match operation {
                Operation::Add => own.checked_add(its),
                Operation::Multiply => own.checked_mul(its),
                Operation::Raise => its.try_into().ok().and_then(|power| own.checked_pow(power)),
            };
            return result.map(Self::Integer).ok_or(Error::Overflow);
        }
        let result = match operation {
            Operation::Add => self.to_float() + other.to_float(),
            Operation::Multiply => self.to_float() * other.to_float(),
            Operation::Raise => self.to_float().powf(other.to_float()),
        };
        if result.is_finite() { Ok(Self::Float(result)) } else { Err(Error::NotFinite) }
    }
}
