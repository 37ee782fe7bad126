//! How the server shares out the memory that the system allows it, so that it is never killed for more.
//!
//! ```text
//!   0 ───────────────── 50% ─────────── 80% ──── 90% ──── the limit
//!       data, with no        data, at the   buffers and   the allocator's
//!       `maxmemory`          most           scripts       own needs
//! ```
//! The second half is there for a fork's copied pages, a replica's second copy in a full sync, and buffers.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::used_bytes;
use crate::resp::CommandError;

/// So little is never refused, so that reads and deletions go on.
pub const SMALL_BYTES: usize = 1 << 20;

/// A value may be held five times at once: as input, as data, for the log, for the replication stream, and
/// as one of those buffers grows.
pub const COPIES: usize = 5;

static LIMIT_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

pub fn set_limit(bytes: usize) {
    LIMIT_BYTES.store(bytes, Relaxed);
}

pub fn limit_bytes() -> Option<usize> {
    Some(LIMIT_BYTES.load(Relaxed)).filter(|&bytes| bytes != usize::MAX)
}

/// The `maxmemory` that is in effect for this setting of it.
pub fn effective_maxmemory(maxmemory: usize) -> usize {
    match (maxmemory, LIMIT_BYTES.load(Relaxed)) {
        (0, limit) => limit / 2,
        (_, limit) => maxmemory.min(limit / 10 * 8),
    }
}

/// What is left before the process is killed.
#[inline]
pub fn free_bytes() -> usize {
    LIMIT_BYTES.load(Relaxed).saturating_sub(used_bytes())
}

/// What may still be allocated, for any purpose.
#[inline]
pub fn spare_bytes() -> usize {
    (LIMIT_BYTES.load(Relaxed) / 10 * 9).saturating_sub(used_bytes())
}

/// The most that one buffer may hold, since growing it takes as much again.
#[inline]
pub fn most_buffer_bytes() -> usize {
    (spare_bytes() / 2).max(2 * SMALL_BYTES)
}

/// How large a value one command may build.
#[derive(Clone, Copy)]
pub struct Allowance(usize);

impl Allowance {
    pub const UNLIMITED: Self = Self(usize::MAX);

    #[inline]
    pub fn now() -> Self {
        Self((spare_bytes() / COPIES).max(SMALL_BYTES))
    }

    #[inline]
    pub fn check(self, bytes: usize) -> Result<(), CommandError> {
        if bytes <= self.0 { Ok(()) } else { Err(CommandError::OutOfMemory) }
    }

    /// For a value that is made from other keys, and so is neither input nor logged.
    #[inline]
    pub fn check_derived(self, bytes: usize) -> Result<(), CommandError> {
        self.check(bytes / 2)
    }
}
