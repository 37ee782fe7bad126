//! A member as a collection hands it out: an integer is spelled only when someone needs its text.

use std::borrow::Cow;

use crate::collections::{Hashed, hash};
use crate::text::parse_integer;

/// `Text` may spell an integer too. One collection hands a given member out in one form only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Member<'a> {
    Integer(i64),
    Text(&'a [u8]),
}

impl<'a> Member<'a> {
    #[inline(always)]
    pub fn as_integer(self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Text(text) => parse_integer(text),
        }
    }

    #[inline(always)]
    pub fn with_text<T>(self, read: impl FnOnce(&[u8]) -> T) -> T {
        let mut digits = itoa::Buffer::new();
        read(match self {
            Self::Integer(value) => digits.format(value).as_bytes(),
            Self::Text(text) => text,
        })
    }

    /// Allocates for an integer, which `with_text` does not.
    pub fn to_text(self) -> Cow<'a, [u8]> {
        match self {
            Self::Text(text) => text.into(),
            Self::Integer(_) => self.with_text(<[u8]>::to_vec).into(),
        }
    }
}

impl<'a> From<&'a [u8]> for Member<'a> {
    #[inline(always)]
    fn from(text: &'a [u8]) -> Self {
        Self::Text(text)
    }
}

/// A way to name a member, which may know its hash already.
pub trait AsMember: Copy {
    fn member(&self) -> Member<'_>;

    #[inline(always)]
    fn text_hash(&self) -> u64 {
        self.member().with_text(hash)
    }
}

impl AsMember for Member<'_> {
    #[inline(always)]
    fn member(&self) -> Member<'_> {
        *self
    }
}

impl AsMember for &[u8] {
    #[inline(always)]
    fn member(&self) -> Member<'_> {
        Member::Text(self)
    }
}

impl AsMember for Hashed<'_> {
    #[inline(always)]
    fn member(&self) -> Member<'_> {
        Member::Text(self.bytes)
    }

    #[inline(always)]
    fn text_hash(&self) -> u64 {
        self.hash
    }
}
