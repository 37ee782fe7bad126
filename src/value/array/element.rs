//! An element's text, or the number that prints as it.

use crate::collections::simd::are_equal;
use crate::text::{FloatBuffer, parse_float, parse_integer};

#[derive(Clone, Copy, Debug)]
pub enum Element<'a> {
    Text(&'a [u8]),
    /// It fits in 62 bits.
    Integer(i64),
    /// Its two lowest bits are clear.
    Double(f64),
}

impl<'a> Element<'a> {
    /// Redis keeps the same texts as numbers, which shows in the last digits of a sum.
    #[inline]
    pub fn of(text: &'a [u8]) -> Self {
        match (text, parse_integer(text)) {
            (_, Some(integer)) if integer << 2 >> 2 == integer => Self::Integer(integer),
            ([b'-' | b'0'..=b'9', ..], None) if text.len() <= 24 => Self::of_decimal(text),
            _ => Self::Text(text),
        }
    }

    fn of_decimal(text: &'a [u8]) -> Self {
        let is_plain = text[1..].iter().all(|byte| matches!(byte, b'.' | b'0'..=b'9'));
        let double = is_plain.then(|| parse_float(text)).flatten().filter(|double| double.to_bits() % 4 == 0);
        let prints_back = |element: &Self| element.with_bytes(|printed| printed == text);
        double.map(Self::Double).filter(prints_back).unwrap_or(Self::Text(text))
    }

    /// Whether the two have one text.
    #[inline]
    pub fn is(self, other: Element) -> bool {
        match (self, other) {
            (Self::Text(a), Element::Text(b)) => are_equal(a, b),
            (Self::Integer(a), Element::Integer(b)) => a == b,
            (Self::Double(a), Element::Double(b)) => a.to_bits() == b.to_bits(),
            _ => false,
        }
    }

    #[inline]
    pub fn with_bytes<T>(self, read: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Text(text) => read(text),
            Self::Integer(integer) => read(itoa::Buffer::new().format(integer).as_bytes()),
            Self::Double(double) => match FloatBuffer::new().format(double) {
                digits if digits.iter().any(|byte| b".en".contains(byte)) => read(digits),
                whole => {
                    let mut text = [b'0'; 40];
                    text[..whole.len()].copy_from_slice(whole);
                    text[whole.len()] = b'.';
                    read(&text[..whole.len() + 2])
                }
            },
        }
    }
}
