//! Joins memory that is in use from end to end into huge pages, which spares lookups most page walks.
//!
//! Asking the kernel for huge pages up front would round the memory up, and let it fill the gaps that
//! compaction has given back. Joining only what is full costs no memory at all.
//!
//! Where pages are larger than 4 KiB, as on some ARM kernels, no range counts as full and nothing is joined. Their huge
//! pages are 32 MiB or more, and their small ones already spare most walks.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const HUGE_PAGE: usize = 2 << 20;
const SMALL_PAGE: usize = 4 << 10;
/// Less than this fits in the processor's own cache of pages.
const LEAST_BYTES: usize = 16 << 20;
const PAUSE: Duration = Duration::from_millis(500);

/// How many forks there have been. A pass holds the lock while it joins a page.
static FORKS: Mutex<u64> = Mutex::new(0);

fn forks() -> MutexGuard<'static, u64> {
    FORKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the pass that is under way. Call it before a fork: joining pages that a child shares copies them.
pub fn stop_joining_huge_pages() {
    *forks() += 1;
}

#[derive(Default)]
pub struct HugePages {
    pass: Option<JoinHandle<()>>,
    /// When the last pass began, and the memory in use and the number of forks then.
    last_began: Option<Instant>,
    last_bytes: usize,
    last_forks: u64,
}

impl HugePages {
    /// Starts a pass on another thread if memory has changed since the last. A write under a fork splits its
    /// page, so the end of one counts as a change.
    pub fn tend(&mut self, is_forked: bool) {
        let bytes = crate::memory::used_bytes();
        let is_idle = self.pass.as_ref().is_none_or(JoinHandle::is_finished)
            && self.last_began.is_none_or(|began| began.elapsed() >= PAUSE);
        if is_forked || !is_idle || bytes < LEAST_BYTES {
            return;
        }
        let forks = *forks();
        if forks != self.last_forks || bytes.abs_diff(self.last_bytes) >= HUGE_PAGE.max(bytes / 256) {
            (self.last_began, self.last_bytes, self.last_forks) = (Some(Instant::now()), bytes, forks);
            self.pass = thread::Builder::new().name("huge-pages".into()).spawn(move || join_all(forks)).ok();
        }
    }
}

fn join_all(forks_before: u64) {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    for Range { start, end } in maps.lines().filter_map(anonymous_range) {
        for page in start.div_ceil(HUGE_PAGE)..end / HUGE_PAGE {
            let (forks, started) = (forks(), Instant::now());
            if *forks != forks_before {
                return;
            }
            join_if_full(page * HUGE_PAGE);
            drop(forks);
            // Joining holds the address space, and perhaps the executor's core.
            thread::sleep(started.elapsed());
        }
    }
}

fn anonymous_range(line: &str) -> Option<Range<usize>> {
    let [range, "rw-p", _, _, "0"] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (start, end) = range.split_once('-')?;
    Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
}

fn join_if_full(address: usize) {
    /// Linux 6.1 and later. Others refuse it, and the pages stay small.
    const MADV_COLLAPSE: i32 = 25;
    let (start, mut resident) = (std::ptr::without_provenance_mut(address), [0_u8; HUGE_PAGE / SMALL_PAGE]);
    // SAFETY: neither call reads or changes the range's bytes, and both fail if it is no longer mapped.
    // `resident` has a byte for each of its pages, as none is smaller than `SMALL_PAGE`.
    unsafe {
        if libc::mincore(start, HUGE_PAGE, resident.as_mut_ptr().cast()) == 0
            && resident.iter().all(|page| page & 1 == 1)
        {
            libc::madvise(start, HUGE_PAGE, MADV_COLLAPSE);
        }
    }
}
