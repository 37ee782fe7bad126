//! The name of an entry: a time and a sequence number, ordered as one 128-bit integer.

use std::ops::Deref;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub ms: u64,
    pub sequence: u64,
}

impl Id {
    pub const MIN: Id = Id::new(0, 0);
    pub const MAX: Id = Id::new(u64::MAX, u64::MAX);

    pub const fn new(ms: u64, sequence: u64) -> Id {
        Id { ms, sequence }
    }

    pub fn successor(self) -> Option<Id> {
        u128::from(self).checked_add(1).map(Id::from)
    }

    pub fn predecessor(self) -> Option<Id> {
        u128::from(self).checked_sub(1).map(Id::from)
    }

    /// `<ms>-<sequence>`, without an allocation.
    pub fn text(self) -> IdText {
        let mut text = IdText { bytes: [0; IdText::CAPACITY], len: 0 };
        text.push(itoa::Buffer::new().format(self.ms));
        text.push("-");
        text.push(itoa::Buffer::new().format(self.sequence));
        text
    }
}

impl From<Id> for u128 {
    fn from(id: Id) -> u128 {
        u128::from(id.ms) << 64 | u128::from(id.sequence)
    }
}

impl From<u128> for Id {
    fn from(bits: u128) -> Id {
        Id::new((bits >> 64) as u64, bits as u64)
    }
}

pub struct IdText {
    bytes: [u8; IdText::CAPACITY],
    len: usize,
}

impl IdText {
    const CAPACITY: usize = 20 + 1 + 20;

    fn push(&mut self, part: &str) {
        self.bytes[self.len..][..part.len()].copy_from_slice(part.as_bytes());
        self.len += part.len();
    }
}

impl Deref for IdText {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl AsRef<[u8]> for IdText {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
