//! The memory in use, as whoever runs the node reports it, and how the server shares out what the system allows
//! it, so that it is never killed for more.
//!
//! ```text
//!   0 ───────────────── 50% ─────────── 80% ──── 90% ──── the limit
//!       data, with no        data, at the   buffers and   the allocator's
//!       `maxmemory`          most           scripts       own needs
//! ```
//! The second half is there for a fork's copied pages, a replica's second copy in a full sync, and buffers.
//!
//! The machine's own memory sets no such shares, as a server may be meant to fill it. It only bounds what is free.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::collections::size_class;
use crate::resp::CommandError;

/// So little is never refused, so that reads and deletions go on.
pub const SMALL_BYTES: usize = 1 << 20;

/// A value may be held five times at once: as input, as data, for the log, for the replication stream, and
/// as one of those buffers grows.
pub const COPIES: usize = 5;

static LIMIT_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

static MACHINE_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

static USED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The part of that which long commands hold on other threads.
static ASIDE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// How far a thread's own count may get before the others hear of it.
const MOST_UNSHARED_BYTES: usize = 32 << 10;

thread_local! {
    /// What this thread has yet to add to `USED_BYTES`, if it counts locally.
    static UNSHARED_BYTES: Cell<Option<isize>> = const { Cell::new(None) };
    /// What this thread has added to `ASIDE_BYTES`, while it is in `count_aside`.
    static OWN_ASIDE_BYTES: Cell<Option<isize>> = const { Cell::new(None) };
}

/// The bytes of all live allocations, as the allocator rounds them.
#[inline]
pub fn used_bytes() -> usize {
    // One thread may have shared the freeing of what another has yet to share.
    (USED_BYTES.load(Relaxed).cast_signed() + UNSHARED_BYTES.get().unwrap_or(0)).max(0).cast_unsigned()
}

/// Counts an allocation that has changed its size. Zero stands for none.
#[inline]
pub fn count_resize(old_size: usize, new_size: usize) {
    let (change, unshared) = (size_class(new_size).wrapping_sub(size_class(old_size)), UNSHARED_BYTES.get());
    let total = change.cast_signed() + unshared.unwrap_or(0);
    if unshared.is_some() && total.unsigned_abs() < MOST_UNSHARED_BYTES {
        UNSHARED_BYTES.set(Some(total));
    } else {
        share(total);
        UNSHARED_BYTES.set(unshared.and(Some(0)));
    }
}

#[inline(never)]
fn share(bytes: isize) {
    if let Some(own_bytes) = OWN_ASIDE_BYTES.get() {
        OWN_ASIDE_BYTES.set(Some(own_bytes + bytes));
        ASIDE_BYTES.fetch_add(bytes.cast_unsigned(), Relaxed);
    }
    USED_BYTES.fetch_add(bytes.cast_unsigned(), Relaxed);
}

/// Keeps a thread that lives as long as the process off the cache line of the total.
pub fn count_locally() {
    UNSHARED_BYTES.set(Some(0));
}

/// Adds this thread's own count to the total.
pub fn share_count() {
    if let Some(bytes) = UNSHARED_BYTES.get().filter(|&bytes| bytes != 0) {
        share(bytes);
        UNSHARED_BYTES.set(Some(0));
    }
}

/// Memory that is among `aside_bytes` for as long as this lives.
pub struct Aside(isize);

impl Drop for Aside {
    fn drop(&mut self) {
        ASIDE_BYTES.fetch_sub(self.0.cast_unsigned(), Relaxed);
    }
}

/// Tells what `work` allocates apart from the rest.
pub fn count_aside<T>(work: impl FnOnce() -> T) -> (T, Aside) {
    let unshared = UNSHARED_BYTES.replace(Some(0));
    OWN_ASIDE_BYTES.set(Some(0));
    let outcome = work();
    share_count();
    UNSHARED_BYTES.set(unshared);
    (outcome, Aside(OWN_ASIDE_BYTES.take().unwrap_or(0)))
}

pub fn aside_bytes() -> usize {
    ASIDE_BYTES.load(Relaxed).cast_signed().max(0).cast_unsigned()
}

/// Empties a buffer for its next use, and lets go of what an earlier burst has left.
pub fn recycle<T>(buffer: &mut Vec<T>) {
    let kept = (2 * buffer.len()).max((8 << 10) / size_of::<T>());
    buffer.clear();
    if buffer.capacity() > 2 * kept {
        *buffer = Vec::with_capacity(kept);
    }
}

/// For a process whose allocator does not count, such as a simulator's.
pub fn set_used_bytes(bytes: usize) {
    USED_BYTES.store(bytes, Relaxed);
}

pub fn set_limit(bytes: usize) {
    LIMIT_BYTES.store(bytes, Relaxed);
}

/// Its RAM and swap.
pub fn set_machine_bytes(bytes: usize) {
    MACHINE_BYTES.store(bytes, Relaxed);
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

/// Whether so much more stays within the most that data may ever take.
pub fn has_room_for_data(bytes: usize) -> bool {
    used_bytes().saturating_add(bytes) <= effective_maxmemory(usize::MAX).min(MACHINE_BYTES.load(Relaxed))
}

/// What is left before the process is killed.
#[inline]
pub fn free_bytes() -> usize {
    left_below(LIMIT_BYTES.load(Relaxed))
}

/// What may still be allocated, for any purpose.
#[inline]
pub fn spare_bytes() -> usize {
    left_below(LIMIT_BYTES.load(Relaxed) / 10 * 9)
}

#[inline]
fn left_below(bytes: usize) -> usize {
    bytes.min(MACHINE_BYTES.load(Relaxed)).saturating_sub(used_bytes())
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

    /// For what a primary has done. It is more than `now`, so that a replica of the same size keeps up.
    pub fn for_primary() -> Self {
        Self((spare_bytes() / 3).max(SMALL_BYTES))
    }

    /// The most that `check_derived` allows.
    pub fn derived_bytes(self) -> usize {
        self.0.saturating_mul(2)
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
