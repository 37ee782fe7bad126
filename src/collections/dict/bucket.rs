//! One cache line of a dict.

use crate::collections::Handle;
use crate::collections::simd::{equal_bytes, set_bits};

pub const SLOTS: usize = 12;
const NO_TAG: u8 = 0;

/// ```text
/// | 12 tags | link: 4 | 12 handles: 48 |
/// ```
/// A chain's entries are packed at its front, so only its last bucket has room.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Bucket {
    head: [u8; 16],
    pub handles: [Handle; SLOTS],
}

const _: () = assert!(size_of::<Bucket>() == 64);

impl Bucket {
    #[inline(always)]
    pub fn slots_tagged(&self, tag: u8) -> impl Iterator<Item = usize> + use<> {
        set_bits(self.mask_of(tag))
    }

    #[inline(always)]
    pub fn handles_tagged(&self, tag: u8) -> impl Iterator<Item = Handle> {
        self.slots_tagged(tag).map(|slot| self.handles[slot])
    }

    /// A bit for each slot with this tag.
    #[inline(always)]
    pub fn mask_of(&self, tag: u8) -> u64 {
        u64::from(equal_bytes(&self.head, tag)) & ((1 << SLOTS) - 1)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.slots_tagged(NO_TAG).next().unwrap_or(SLOTS)
    }

    #[inline(always)]
    pub fn entries(&self) -> impl Iterator<Item = TaggedHandle> {
        (0..self.len()).map(|slot| self.entry(slot))
    }

    #[inline(always)]
    pub fn entry(&self, slot: usize) -> TaggedHandle {
        TaggedHandle { tag: self.head[slot], handle: self.handles[slot] }
    }

    #[inline(always)]
    pub fn is_filled(&self, slot: usize) -> bool {
        self.head[slot] != NO_TAG
    }

    #[inline(always)]
    pub fn set(&mut self, slot: usize, entry: TaggedHandle) {
        (self.head[slot], self.handles[slot]) = (entry.tag, entry.handle);
    }

    /// The index of the overflow bucket that follows.
    #[inline(always)]
    pub fn next(&self) -> Option<usize> {
        (u32::from_ne_bytes(*self.head.last_chunk()?) as usize).checked_sub(1)
    }

    pub fn link(&mut self, next: Option<usize>) {
        let link = next.map_or(0, |index| index as u32 + 1);
        self.head[SLOTS..].copy_from_slice(&link.to_ne_bytes());
    }
}

#[derive(Clone, Copy, Default)]
pub struct TaggedHandle {
    pub tag: u8,
    pub handle: Handle,
}

#[inline(always)]
pub fn tag_of(hash: u64) -> u8 {
    ((hash >> 56) as u8).max(NO_TAG + 1)
}
