//! The allocator: jemalloc with a running total, since `maxmemory` is checked before every command.
#![allow(unsafe_code)]

mod huge_pages;
mod limit;

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use huge_pages::{HugePages, stop_joining_huge_pages};
pub use limit::{
    Allowance, COPIES, SMALL_BYTES, effective_maxmemory, free_bytes, limit_bytes, most_buffer_bytes,
    set_limit, spare_bytes,
};
use tikv_jemallocator::Jemalloc;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Freed pages go back to the system within half a second, from a thread of jemalloc's. A large allocation
/// is not padded by a page to vary its alignment.
#[unsafe(export_name = "_rjem_malloc_conf")]
static OPTIONS: &[u8; 58] = b"dirty_decay_ms:500,muzzy_decay_ms:0,cache_oblivious:false\0";

static USED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The bytes of all live allocations, as the allocator rounds them.
#[inline]
pub fn used_bytes() -> usize {
    USED_BYTES.load(Relaxed)
}

/// Gives back the freed blocks that this thread keeps at hand, which pin their pages while it is idle.
pub fn flush_thread_cache() {
    for is_enabled in [false, true] {
        // SAFETY: the setting is a `bool`, and may change at any time.
        _ = unsafe { tikv_jemalloc_ctl::thread::tcache_enabled::write(is_enabled) };
    }
}

/// jemalloc's size classes: steps of 16 bytes, then four to each doubling.
#[inline]
pub fn rounded(size: usize) -> usize {
    let step = 1 << (size | 64).ilog2().saturating_sub(2);
    (size + step - 1) & !(step - 1)
}

struct Counting;

impl Counting {
    #[inline]
    fn counted(block: *mut u8, old_size: usize, new_size: usize) -> *mut u8 {
        if !block.is_null() {
            USED_BYTES.fetch_add(rounded(new_size).wrapping_sub(rounded(old_size)), Relaxed);
        }
        block
    }
}

// SAFETY: every call goes unchanged to jemalloc, which upholds the contract.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones that jemalloc asks for, here and below.
        Self::counted(unsafe { Jemalloc.alloc(layout) }, 0, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        Self::counted(unsafe { Jemalloc.alloc_zeroed(layout) }, 0, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        Self::counted(unsafe { Jemalloc.realloc(block, layout, new_size) }, layout.size(), new_size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        Self::counted(block, layout.size(), 0);
        // SAFETY: as in `alloc`.
        unsafe { Jemalloc.dealloc(block, layout) }
    }
}
