//! The system calls that `std` lacks.
#![allow(unsafe_code)]

use std::io;

use libc::{SIG_DFL, SIG_IGN, SIGCHLD, SIGHUP, SIGXFSZ};

/// Goes on in the background, in a session of its own. Call it before any thread is started.
pub(super) fn daemonize() -> io::Result<()> {
    // macOS has it too, but the `libc` crate leaves it out there.
    unsafe extern "C" {
        fn daemon(keeps_folder: libc::c_int, keeps_output: libc::c_int) -> libc::c_int;
    }
    // SAFETY: `daemon` takes no pointers. The only other threads are jemalloc's, which handles forks.
    check(unsafe { daemon(1, 0) })?;
    // jemalloc's threads, which give freed memory back, do not outlive a fork.
    tikv_jemalloc_ctl::background_thread::write(true).ok();
    Ok(())
}

/// Raises the limit on open files as near to `wanted` as is allowed, and returns the limit.
pub(super) fn raise_open_files(wanted: usize) -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is a live `rlimit` for the call to fill.
    if check(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) }).is_err() {
        return wanted;
    }
    let raised = libc::rlimit { rlim_cur: limit.rlim_max.min(wanted as libc::rlim_t), ..limit };
    // SAFETY: `raised` is a live `rlimit` for the call to read.
    if raised.rlim_cur > limit.rlim_cur && unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) } == 0 {
        limit = raised;
    }
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

/// A closed terminal or a log rotator's SIGHUP must not end the server unsaved, and a write past `ulimit -f`
/// is to be an error, as on a full disk. A launcher may leave SIGCHLD ignored, which hides how a child has ended.
pub(super) fn set_signal_actions() {
    for (signal, action) in [(SIGHUP, SIG_IGN), (SIGXFSZ, SIG_IGN), (SIGCHLD, SIG_DFL)] {
        // SAFETY: neither action installs a handler.
        unsafe { libc::signal(signal, action) };
    }
}

pub(super) fn disable_huge_pages() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    // SAFETY: this option of `prctl` takes only integers.
    check(unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize) })?;
    Ok(())
}

fn check(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
