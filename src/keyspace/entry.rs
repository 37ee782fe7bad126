//! How a key lies in its database's table.
//!
//! ```text
//! | usage: 3 | deadline: 8, if VOLATILE | key length: 1, if EMBEDDED | key | string, if EMBEDDED |
//! ```
//! Any other value is attached to the record, and the key then runs to its end.

use super::usage::Usage;
use crate::collections::{Layout, Record};
use crate::config::Config;
use crate::text::parse_integer;
use crate::time::Time;
use crate::value::{Value, ValueRef};

const VOLATILE: u8 = 1;
const EMBEDDED: u8 = 2;
const DEADLINE_AT: usize = Usage::BYTES;
const LONGEST_HEAD: usize = DEADLINE_AT + size_of::<i64>() + 1;
pub(super) const LONGEST_EMBEDDED: usize = 256;

pub(super) struct KeyLayout;

impl Layout for KeyLayout {
    type Attached = Value;

    #[inline(always)]
    fn name(record: Record<'_>) -> &[u8] {
        split(record).0
    }
}

#[inline(always)]
fn key_len_at(kind: u8) -> usize {
    DEADLINE_AT + usize::from(kind & VOLATILE) * size_of::<i64>()
}

/// The key and the embedded string.
#[inline(always)]
fn split(record: Record<'_>) -> (&[u8], &[u8]) {
    match &record.bytes[key_len_at(record.kind)..] {
        [key_len, body @ ..] if record.kind & EMBEDDED != 0 => body.split_at((*key_len).into()),
        key => (key, &[]),
    }
}

#[inline]
pub(super) fn can_embed(key: &[u8], string: &[u8]) -> bool {
    key.len() <= u8::MAX.into() && string.len() <= LONGEST_EMBEDDED
}

/// What comes before the key.
pub(super) struct Head {
    pub kind: u8,
    bytes: [u8; LONGEST_HEAD],
}

impl Head {
    #[inline]
    pub fn new(key: &[u8], is_embedded: bool, deadline_ms: Option<i64>, usage: Usage) -> Self {
        let mut bytes = [0; LONGEST_HEAD];
        usage.write(&mut bytes);
        let kind = u8::from(is_embedded) * EMBEDDED + u8::from(deadline_ms.is_some()) * VOLATILE;
        bytes[DEADLINE_AT..LONGEST_HEAD - 1].copy_from_slice(&deadline_ms.unwrap_or(0).to_ne_bytes());
        bytes[key_len_at(kind)] = key.len() as u8;
        Self { kind, bytes }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..key_len_at(self.kind) + usize::from(self.kind & EMBEDDED != 0)]
    }
}

/// A key with all that is stored for it.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(super) record: Record<'a>,
    pub(super) attached: Option<&'a Value>,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn key(self) -> &'a [u8] {
        split(self.record).0
    }

    #[inline(always)]
    pub fn value(self) -> ValueRef<'a> {
        match self.attached {
            Some(value) => value.as_ref(),
            None => ValueRef::String(split(self.record).1),
        }
    }

    #[inline]
    pub fn deadline_ms(self) -> Option<i64> {
        let bytes =
            (self.record.kind & VOLATILE != 0).then(|| self.record.bytes[DEADLINE_AT..].first_chunk())?;
        bytes.copied().map(i64::from_ne_bytes)
    }

    #[inline]
    pub fn is_expired(self, now_ms: i64) -> bool {
        self.deadline_ms().is_some_and(|deadline_ms| deadline_ms < now_ms)
    }

    /// Whether the key or one of its members has expired. Only a key with a deadline costs a look at the clock.
    #[inline(always)]
    pub fn is_due(self, time: &Time) -> bool {
        let member_deadline_ms = self.attached.and_then(|value| value.as_ref().next_member_deadline_ms());
        self.deadline_ms().is_some_and(|deadline_ms| deadline_ms < time.unix_ms())
            || member_deadline_ms.is_some_and(|deadline_ms| deadline_ms <= time.unix_ms())
    }

    #[inline]
    pub fn usage(self) -> Usage {
        Usage::read(self.record.bytes)
    }

    /// The name that OBJECT ENCODING gives.
    pub fn encoding(self, config: &Config) -> &'static str {
        match (self.value(), self.attached) {
            (ValueRef::String(text), None) if parse_integer(text).is_some() => "int",
            (ValueRef::String(text), None) if text.len() <= 44 => "embstr",
            (value, _) => value.collection().map_or("raw", |collection| collection.encoding(config)),
        }
    }

    /// The memory of the key and its value, without its share of the table's buckets.
    pub fn memory_bytes(self) -> usize {
        self.record.bytes.len() + self.attached.map_or(0, |value| size_of::<Value>() + value.heap_bytes())
    }
}
