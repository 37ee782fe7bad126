//! Lua's memory, taken from the process's allocator so that it counts towards `maxmemory`.
//!
//! A script makes a handful of small objects, and the collector frees them by the hundred. Keeping those
//! blocks for the next scripts saves most of the cost of both.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr;

const CLASS_BYTES: usize = 16;
const CLASSES: usize = 32;
const MAX_SPARE_BYTES_PER_CLASS: usize = 64 << 10;

/// Free blocks of one size. Each holds the address of the next.
#[derive(Default)]
struct Spares {
    first: Cell<*mut u8>,
    count: Cell<usize>,
}

#[derive(Default)]
pub struct Heap([Spares; CLASSES]);

/// # Safety
/// `size` must be far below `isize::MAX`.
unsafe fn layout(size: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and the caller bounds the size.
    unsafe { Layout::from_size_align_unchecked(size.next_multiple_of(CLASS_BYTES), align_of::<f64>()) }
}

impl Heap {
    /// `None` for a size that is zero or large.
    #[inline]
    fn spares(&self, size: usize) -> Option<&Spares> {
        self.0.get(size.wrapping_sub(1) / CLASS_BYTES)
    }

    /// C's `realloc`, in which an empty block is null.
    ///
    /// # Safety
    /// `block` must have come from this heap with the size `old`, and `new` must be far below `isize::MAX`.
    #[inline]
    pub unsafe fn resize(&self, block: *mut u8, old: usize, new: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and the sizes. Two live blocks never overlap.
        unsafe {
            match (old, new) {
                (0, 0) => ptr::null_mut(),
                (0, _) => self.take(new),
                (_, 0) => {
                    self.give_back(block, old);
                    ptr::null_mut()
                }
                _ if self.spares(new).is_none() => alloc::realloc(block, layout(old), layout(new).size()),
                _ => {
                    let moved = self.take(new);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, old.min(new));
                        self.give_back(block, old);
                    }
                    moved
                }
            }
        }
    }

    #[inline]
    unsafe fn take(&self, size: usize) -> *mut u8 {
        // SAFETY: the size is not zero. A spare block is of its class's size, and starts with a link.
        unsafe {
            let Some(spares) = self.spares(size).filter(|spares| spares.count.get() > 0) else {
                return alloc::alloc(layout(size));
            };
            spares.count.update(|count| count - 1);
            spares.first.replace(spares.first.get().cast::<*mut u8>().read())
        }
    }

    #[inline]
    unsafe fn give_back(&self, block: *mut u8, size: usize) {
        // SAFETY: the block has the layout of its size, which has room for a link, and is no longer in use.
        unsafe {
            let Some(spares) =
                self.spares(size).filter(|spares| spares.count.get() * size < MAX_SPARE_BYTES_PER_CLASS)
            else {
                return alloc::dealloc(block, layout(size));
            };
            spares.count.update(|count| count + 1);
            block.cast::<*mut u8>().write(spares.first.replace(block));
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        for (size, spares) in (CLASS_BYTES..).step_by(CLASS_BYTES).zip(&self.0) {
            // SAFETY: each block is taken off its list, with the layout that it was allocated with.
            (0..spares.count.get()).for_each(|_| unsafe { alloc::dealloc(self.take(size), layout(size)) });
        }
    }
}
