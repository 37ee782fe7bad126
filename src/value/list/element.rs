//! An element and its packed form, which reads the same from either side.
//!
//! ```text
//! tag        form                          holds
//! 0..=127    tag text tag                  text of `tag` bytes
//! 128..=239  tag tag                       a small integer, as two digits in base 112
//! 240..=247  tag integer tag               an integer of 1 to 8 bytes
//! 248..=255  tag length text length tag    text whose length takes 1 to 8 bytes
//! ```

use super::End;
use crate::collections::simd::leading_word;
use crate::text::parse_integer;

const SMALL_INTEGER: u8 = 128;
const INTEGER: u8 = 240;
const LONG_TEXT: u8 = 248;

const BASE: i64 = (INTEGER - SMALL_INTEGER) as i64;
const SMALL_MIN: i64 = -4096;
const SMALL_MAX: i64 = SMALL_MIN + BASE * BASE - 1;

/// One element of a list. Text that spells an integer is always `Integer`, so equal bytes compare equal.
#[derive(Clone, Copy, Debug, Eq)]
pub enum Element<'a> {
    Integer(i64),
    Text(&'a [u8]),
}

impl PartialEq for Element<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a == b,
            // Elements tend to differ at their ends, and this spares a search most calls of `memcmp`.
            (Self::Text(a), Self::Text(b)) => a.last_chunk::<4>() == b.last_chunk() && a == b,
            _ => false,
        }
    }
}

impl<'a> Element<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        parse_integer(bytes).map_or(Self::Text(bytes), Self::Integer)
    }

    /// Lends the bytes that a client sees.
    #[inline]
    pub fn with_bytes<T>(self, read: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Integer(value) => read(itoa::Buffer::new().format(value).as_bytes()),
            Self::Text(text) => read(text),
        }
    }

    pub fn to_vec(self) -> Vec<u8> {
        self.with_bytes(<[u8]>::to_vec)
    }

    #[inline]
    pub(super) fn packed_len(self) -> usize {
        2 + match self {
            Self::Integer(SMALL_MIN..=SMALL_MAX) => 0,
            Self::Integer(value) => signed_width(value),
            Self::Text(text) if text.len() < SMALL_INTEGER.into() => text.len(),
            Self::Text(text) => text.len() + 2 * unsigned_width(text.len()),
        }
    }

    /// Fills `out`, which is `packed_len` long.
    #[inline]
    pub(super) fn pack(self, out: &mut [u8]) {
        let [first, body @ .., last] = out else { unreachable!("a packed element has two tags") };
        let tag = match self {
            Self::Integer(value @ SMALL_MIN..=SMALL_MAX) => {
                *first = SMALL_INTEGER + ((value - SMALL_MIN) / BASE) as u8;
                *last = SMALL_INTEGER + ((value - SMALL_MIN) % BASE) as u8;
                return;
            }
            Self::Integer(value) => {
                body.copy_from_slice(&value.to_le_bytes()[..body.len()]);
                INTEGER + (body.len() - 1) as u8
            }
            Self::Text(text) if text.len() < SMALL_INTEGER.into() => {
                body.copy_from_slice(text);
                text.len() as u8
            }
            Self::Text(text) => {
                let width = unsigned_width(text.len());
                let length = &text.len().to_le_bytes()[..width];
                body[..width].copy_from_slice(length);
                body[width..][..text.len()].copy_from_slice(text);
                body[width + text.len()..].copy_from_slice(length);
                LONG_TEXT + (width - 1) as u8
            }
        };
        (*first, *last) = (tag, tag);
    }

    /// Reads what `pack` wrote.
    #[inline]
    pub(super) fn unpack(packed: &'a [u8]) -> Self {
        let &[first, ref body @ .., last] = packed else { unreachable!("a packed element has two tags") };
        match first {
            ..SMALL_INTEGER => Self::Text(body),
            SMALL_INTEGER..INTEGER => Self::Integer(
                SMALL_MIN + i64::from(first - SMALL_INTEGER) * BASE + i64::from(last - SMALL_INTEGER),
            ),
            INTEGER..LONG_TEXT => {
                let unused_bits = 64 - 8 * body.len();
                Self::Integer((leading_word(body) << unused_bits) as i64 >> unused_bits)
            }
            LONG_TEXT.. => {
                let width = usize::from(first - LONG_TEXT) + 1;
                Self::Text(&body[width..body.len() - width])
            }
        }
    }
}

/// A run of packed elements, yielded still packed.
#[derive(Clone)]
pub(super) struct Packed<'a>(pub &'a [u8]);

impl Packed<'_> {
    /// The bytes that the `count` elements nearest to `end` take.
    #[inline(always)]
    pub fn bytes_of(mut self, end: End, mut count: usize) -> usize {
        const GROUP: usize = 16;
        let total = self.0.len();
        while count >= GROUP
            && let Some(len) = self.uniform_bytes(end, GROUP)
        {
            self.0 = if end == End::Front { &self.0[len..] } else { &self.0[..self.0.len() - len] };
            count -= GROUP;
        }
        let walked: usize = match end {
            End::Front => self.clone().take(count).map(<[u8]>::len).sum(),
            End::Back => self.clone().rev().take(count).map(<[u8]>::len).sum(),
        };
        total - self.0.len() + walked
    }

    /// The bytes of `count` elements, if they all have one tag and so one size. Unlike the steps of a walk,
    /// the reads that confirm it do not wait for each other.
    #[inline(always)]
    fn uniform_bytes(&self, end: End, count: usize) -> Option<usize> {
        let last = self.0.len().checked_sub(1)?;
        let tag_at = |distance| self.0[if end == End::Front { distance } else { last - distance }];
        let tag = Some(tag_at(0)).filter(|&tag| tag < LONG_TEXT)?;
        let size = packed_len(tag, |_| &[]);
        let mut is_uniform = count * size <= self.0.len();
        for nth in 1..count {
            is_uniform &= tag_at(last.min(nth * size)) == tag;
        }
        is_uniform.then_some(count * size)
    }
}

impl<'a> Iterator for Packed<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (&tag, rest) = self.0.split_first()?;
        self.0.split_off(..packed_len(tag, |width| &rest[..width]))
    }
}

impl<'a> DoubleEndedIterator for Packed<'a> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<&'a [u8]> {
        let (&tag, rest) = self.0.split_last()?;
        self.0.split_off(self.0.len() - packed_len(tag, |width| &rest[rest.len() - width..])..)
    }
}

/// The size of the element that has `tag` at one end. `beside_tag` gives that many bytes from next to it.
#[inline(always)]
fn packed_len<'a>(tag: u8, beside_tag: impl FnOnce(usize) -> &'a [u8]) -> usize {
    2 + match tag {
        ..SMALL_INTEGER => tag.into(),
        SMALL_INTEGER..INTEGER => 0,
        INTEGER..LONG_TEXT => usize::from(tag - INTEGER) + 1,
        LONG_TEXT.. => {
            let width = usize::from(tag - LONG_TEXT) + 1;
            2 * width + leading_word(beside_tag(width)) as usize
        }
    }
}

fn unsigned_width(value: usize) -> usize {
    value.ilog2() as usize / 8 + 1
}

fn signed_width(value: i64) -> usize {
    let magnitude_bits = 64 - (value ^ value >> 63).leading_zeros() as usize;
    magnitude_bits / 8 + 1
}
