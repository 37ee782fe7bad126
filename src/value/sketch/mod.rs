//! Summaries that answer approximately, in little memory.
//!
//! Writes reach the log and replicas as commands, and data passes to and from Redis. So hashes and rules are
//! Redis's, and what a write does depends only on what a snapshot keeps. `Hash` covers just that.

pub mod bloom;
mod chunks;
mod count_min;
pub mod cuckoo;
mod grid;
mod modulus;
pub mod t_digest;
#[cfg(test)]
mod tests;
pub mod top_k;

pub use bloom::Bloom;
pub use chunks::{BadChunk, Chunked};
pub use count_min::CountMin;
pub use cuckoo::Cuckoo;
pub use grid::Grid;
pub use t_digest::TDigest;
pub use top_k::TopK;

use super::{Collection, PrefetchHint};
use crate::collections::simd::prefetch;
use crate::config::Config;

/// Why a sketch was not made, or did not grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It is not meant to grow.
    Full,
    TooLarge,
    OutOfMemory,
    /// Its stored form contradicts itself.
    Damaged,
}

/// The bytes that one command may still allocate. They are taken from here first.
#[derive(Clone, Copy)]
pub struct Room(pub usize);

impl Room {
    pub const UNLIMITED: Self = Self(usize::MAX);
    /// The most for one table, however much memory there is.
    const MAX_TABLE_BYTES: u64 = 4 << 30;

    /// Returns the product of `factors`, which is the size of a table in bytes.
    fn take<const N: usize>(&mut self, factors: [u64; N]) -> Result<usize, Refusal> {
        let bytes = factors.into_iter().fold(1, u64::saturating_mul);
        let is_too_large = bytes > Self::MAX_TABLE_BYTES;
        let left = self.0.checked_sub(bytes as usize).ok_or(Refusal::OutOfMemory)?;
        if is_too_large {
            return Err(Refusal::TooLarge);
        }
        self.0 = left;
        Ok(bytes as usize)
    }
}

fn sound_if(condition: bool) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(Refusal::Damaged) }
}

trait Sketch {
    /// How much has been put in.
    fn total(&self) -> u64;

    fn table_bytes(&self) -> usize;

    /// Starts to fetch the places of `item`.
    fn prefetch_item(&self, _item: &[u8]) {}
}

impl<S: Sketch> Collection for S {
    fn len(&self) -> usize {
        self.total() as usize
    }

    fn encoding(&self, _: &Config) -> &'static str {
        "raw"
    }

    fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.table_bytes()
    }

    fn prefetch(&self, hint: &mut PrefetchHint, step: usize) -> bool {
        match (step, *hint) {
            (0, _) => prefetch(self),
            (_, PrefetchHint::Item(item)) => self.prefetch_item(item),
            _ => {}
        }
        step == 0
    }
}
