//! The allocator: jemalloc with a running total, since `maxmemory` is checked before every command.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use tikv_jemallocator::Jemalloc;

use super::huge_pages::HugePages;
use crate::config::Config;
use crate::memory;

/// Freed pages go back to the system within half a second, from a thread of jemalloc's. A large allocation
/// is not padded by a page to vary its alignment.
#[unsafe(export_name = "_rjem_malloc_conf")]
static OPTIONS: &[u8; 58] = b"dirty_decay_ms:500,muzzy_decay_ms:0,cache_oblivious:false\0";

/// Tidies the process's memory, from the executor's thread.
#[derive(Default)]
pub struct MemoryKeeper {
    /// The memory in use at the last call. While that stays the same, the server is idle.
    used_bytes: usize,
    huge_pages: HugePages,
}

impl MemoryKeeper {
    pub fn tend(&mut self, config: &Config, is_forked: bool) {
        if std::mem::replace(&mut self.used_bytes, memory::used_bytes()) == memory::used_bytes() {
            flush_thread_cache();
        } else if memory::free_bytes() < self.used_bytes {
            // A running machine may be given more RAM or swap.
            super::memory::measure_machine();
        }
        if !config.disable_thp {
            self.huge_pages.tend(is_forked);
        }
    }
}

/// Gives back the freed blocks that this thread keeps at hand, which pin their pages while it is idle.
fn flush_thread_cache() {
    for is_enabled in [false, true] {
        // SAFETY: the setting is a `bool`, and may change at any time.
        _ = unsafe { tikv_jemalloc_ctl::thread::tcache_enabled::write(is_enabled) };
    }
}

/// The program's global allocator.
pub struct CountingAllocator;

impl CountingAllocator {
    #[inline]
    fn counted(block: *mut u8, old_size: usize, new_size: usize) -> *mut u8 {
        if !block.is_null() {
            memory::count_resize(old_size, new_size);
        }
        block
    }
}

// SAFETY: every call goes unchanged to jemalloc, which upholds the contract.
unsafe impl GlobalAlloc for CountingAllocator {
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
