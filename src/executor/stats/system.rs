//! What the kernel and the allocator say of the process.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{fs, mem, ptr};

use tikv_jemalloc_ctl::{epoch, stats};

/// jemalloc's own totals, in bytes.
pub struct Allocator {
    pub allocated: usize,
    /// In pages that hold an allocation.
    pub active: usize,
    pub resident: usize,
}

impl Allocator {
    pub fn read() -> Self {
        epoch::advance().ok();
        Self {
            allocated: stats::allocated::read().unwrap_or(0),
            active: stats::active::read().unwrap_or(0),
            resident: stats::resident::read().unwrap_or(0),
        }
    }

    pub fn version() -> &'static str {
        tikv_jemalloc_ctl::version::read().unwrap_or_default().split('-').next().unwrap_or_default()
    }

    /// Gives free pages back to the system now. Returns whether that worked.
    pub fn purge() -> bool {
        // `tikv_jemalloc_ctl` cannot make a call that neither reads nor writes a value.
        unsafe extern "C" {
            fn _rjem_mallctl(
                _: *const c_char,
                _: *mut c_void,
                _: *mut usize,
                _: *mut c_void,
                _: usize,
            ) -> c_int;
        }
        const PURGE_ALL_ARENAS: &CStr = c"arena.4096.purge";
        let (no_value, no_len) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the name is a C string, and this control takes null for both of its values.
        unsafe { _rjem_mallctl(PURGE_ALL_ARENAS.as_ptr(), no_value, no_len, no_value, 0) == 0 }
    }
}

pub fn resident_bytes() -> Option<usize> {
    proc_bytes("/proc/self/status", "VmRSS:")
}

pub fn total_memory_bytes() -> Option<usize> {
    proc_bytes("/proc/meminfo", "MemTotal:")
}

fn proc_bytes(path: &str, label: &str) -> Option<usize> {
    let text = fs::read_to_string(path).ok()?;
    let kibibytes = text.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<usize>().ok()? << 10)
}

/// Seconds in the kernel and outside it, of this process or of its finished children.
pub fn cpu_seconds(of_children: bool) -> [f64; 2] {
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: `usage` is a live `rusage` for the call to fill.
    unsafe {
        libc::getrusage(if of_children { libc::RUSAGE_CHILDREN } else { libc::RUSAGE_SELF }, &mut usage)
    };
    [usage.ru_stime, usage.ru_utime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
}
