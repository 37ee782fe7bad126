//! Enough of the names at a branch's boundaries to settle most ties without reading a record.
//!
//! Names tend to start alike, as `season:7:player:` does. So what they share is kept once, and of each the eight
//! bytes that follow.

use super::branch::Branch;
use super::prefetch_lines;
use crate::collections::simd::{are_equal, leading_word, prefetch};

const LONGEST_SHARED: usize = 127;

#[derive(Clone)]
#[repr(C)]
pub struct Heads {
    /// By slot. The first slot is no boundary, and its word means nothing.
    pub words: [u64; Branch::CAPACITY],
    shared_len: u8,
    shared: [u8; LONGEST_SHARED],
}

impl Default for Heads {
    fn default() -> Self {
        Self { words: Default::default(), shared_len: 0, shared: [0; LONGEST_SHARED] }
    }
}

impl Heads {
    /// Ready for names that start as this one does.
    pub fn like(name: &[u8]) -> Self {
        let (mut heads, len) = (Self::default(), name.len().min(LONGEST_SHARED));
        heads.shared[..len].copy_from_slice(&name[..len]);
        Self { shared_len: len as u8, ..heads }
    }

    /// Of two names, the one with the lower word is the lower.
    #[inline(always)]
    pub fn word_of(&self, name: &[u8]) -> u64 {
        let shared = self.shared();
        match name.split_at_checked(shared.len()) {
            Some((start, rest)) if are_equal(start, shared) => leading_word(rest).swap_bytes(),
            _ if name < shared => 0,
            _ => u64::MAX,
        }
    }

    pub fn set(&mut self, slot: usize, name: &[u8]) {
        while !name.starts_with(self.shared()) {
            self.shared_len -= 1;
            let unshared = u64::from(self.shared[usize::from(self.shared_len)]);
            self.words.iter_mut().for_each(|word| *word = unshared << 56 | *word >> 8);
        }
        self.words[slot] = self.word_of(name);
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_lines(&self.words);
        prefetch(&self.shared);
    }

    #[inline(always)]
    fn shared(&self) -> &[u8] {
        &self.shared[..self.shared_len.into()]
    }
}
