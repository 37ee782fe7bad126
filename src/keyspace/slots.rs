//! The hash slot of a key, and a database's keys by slot. Only a node of a cluster keeps those.

use std::collections::BTreeSet;

use crc_fast::{CrcAlgorithm, checksum};
use memchr::memchr;

use crate::collections::Handle;

pub const SLOTS: usize = 1 << 14;

/// Below `SLOTS`.
pub type Slot = u16;

/// What stands in a key's first braces, which then alone decides its slot.
pub fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr(b'{', key)? + 1..];
    Some(&rest[..memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

pub fn slot_of(key: &[u8]) -> Slot {
    (checksum(CrcAlgorithm::Crc16Xmodem, hash_tag(key).unwrap_or(key)) % SLOTS as u64) as Slot
}

pub(super) struct SlotIndex(Box<[BTreeSet<Handle>]>);

impl Default for SlotIndex {
    fn default() -> Self {
        Self(vec![BTreeSet::new(); SLOTS].into())
    }
}

impl SlotIndex {
    pub fn get(&self, slot: Slot) -> &BTreeSet<Handle> {
        &self.0[usize::from(slot)]
    }

    /// Follows a key's entry as it comes, moves and goes.
    #[inline(never)]
    pub fn note(&mut self, key: &[u8], from: Option<Handle>, to: Option<Handle>) {
        if from != to {
            let handles = &mut self.0[usize::from(slot_of(key))];
            from.into_iter().for_each(|from| _ = handles.remove(&from));
            handles.extend(to);
        }
    }
}
