//! What the kernel and the allocator say of the process.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{env, mem, ptr};

use tikv_jemalloc_ctl::{epoch, stats};

use super::Supervisor;
use super::memory::{bytes_after, read};
use crate::command::Report;
use crate::config::Config;
use crate::node::ProcessMemory;

pub fn memory_usage() -> ProcessMemory {
    epoch::advance().ok();
    let version =
        tikv_jemalloc_ctl::version::read().unwrap_or_default().split('-').next().unwrap_or_default();
    let allocator_resident = stats::resident::read().unwrap_or(0);
    ProcessMemory {
        allocator: format!("jemalloc-{version}"),
        allocated: stats::allocated::read().unwrap_or(0),
        active: stats::active::read().unwrap_or(0),
        allocator_resident,
        resident: bytes_after("VmRSS:", &read("/proc/self/status")).unwrap_or(allocator_resident),
        total: bytes_after("MemTotal:", &read("/proc/meminfo")),
    }
}

/// Gives free pages back to the system now. Returns whether that worked.
pub fn purge_memory() -> bool {
    // `tikv_jemalloc_ctl` cannot make a call that neither reads nor writes a value.
    unsafe extern "C" {
        fn _rjem_mallctl(_: *const c_char, _: *mut c_void, _: *mut usize, _: *mut c_void, _: usize) -> c_int;
    }
    const PURGE_ALL_ARENAS: &CStr = c"arena.4096.purge";
    let (no_value, no_len) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the name is a C string, and this control takes null for both of its values.
    unsafe { _rjem_mallctl(PURGE_ALL_ARENAS.as_ptr(), no_value, no_len, no_value, 0) == 0 }
}

pub fn report_identity(config: &Config, report: &mut Report) {
    report.field("os", format_args!("{} {}", env::consts::OS, env::consts::ARCH));
    report.field("arch_bits", usize::BITS);
    report.field("process_id", std::process::id());
    report.field("process_supervised", if Supervisor::of(config).is_present() { "systemd" } else { "no" });
    report.field("executable", env::current_exe().unwrap_or_default().display());
}

pub fn report_cpu(report: &mut Report) {
    for (suffix, of_children) in [("", false), ("_children", true)] {
        for (mode, seconds) in ["sys", "user"].into_iter().zip(cpu_seconds(of_children)) {
            report.field(format_args!("used_cpu_{mode}{suffix}"), format_args!("{seconds:.6}"));
        }
    }
}

/// Of all the process's threads.
pub fn used_cpu_seconds() -> f64 {
    cpu_seconds(false).iter().sum()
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
