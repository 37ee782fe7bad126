//! Runs a job in a child process, on a copy-on-write image of the data as it was at the fork.
//!
//! The child has no other thread, so its job must take no lock that one of them might have held: it may
//! allocate, since the allocator prepares for forks, but it may not log. It reports through its exit status.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::RawFd;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;

use super::chore::in_background;

/// A running child. Dropping it kills it.
pub struct Child {
    pid: libc::pid_t,
    reaped: bool,
}

impl Child {
    /// The child closes every inherited descriptor but the standard three and `keep`, so that it holds
    /// neither a client's connection nor the folder's lock. `job` must use no other.
    pub fn spawn(keep: Option<RawFd>, job: impl FnOnce() -> io::Result<()>) -> io::Result<Self> {
        crate::keyspace::memory::stop_joining_huge_pages();
        // SAFETY: the child runs only `detach` and `job`, which keep to the rules at the top of this file,
        // and never returns into the parent's code.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                detach(keep);
                let status = match catch_unwind(AssertUnwindSafe(job)) {
                    Ok(Ok(())) => 0,
                    Ok(Err(error)) => error.raw_os_error().unwrap_or(libc::EIO),
                    Err(_) => libc::ENOTRECOVERABLE,
                };
                // SAFETY: `_exit` has no precondition, and runs none of the parent's destructors.
                unsafe { libc::_exit(status) }
            }
            pid => Ok(Self { pid, reaped: false }),
        }
    }

    pub fn id(&self) -> u32 {
        self.pid.unsigned_abs()
    }

    /// How the job ended, once it has.
    pub fn outcome(&mut self) -> Option<io::Result<()>> {
        self.wait(libc::WNOHANG)
    }

    /// Kills it, and leaves it to a thread to wait until its memory is freed and then run `clean_up`.
    pub fn abandon(self, clean_up: impl FnOnce() + Send + 'static) {
        self.kill();
        in_background(|| {
            drop(self);
            clean_up();
        });
    }

    fn kill(&self) {
        if !self.reaped {
            // SAFETY: an unreaped child's id cannot have passed to another process.
            unsafe { libc::kill(self.pid, libc::SIGKILL) };
        }
    }

    fn wait(&mut self, options: libc::c_int) -> Option<io::Result<()>> {
        let mut status = 0;
        // SAFETY: `status` is a valid place to write to.
        let found = unsafe { libc::waitpid(self.pid, &raw mut status, options) };
        self.reaped = found != 0;
        let status = ExitStatus::from_raw(status);
        Some(match (found, status.code()) {
            (0, _) => return None,
            (-1, _) => Err(io::Error::last_os_error()),
            (_, Some(0)) => Ok(()),
            (_, Some(code)) => Err(io::Error::from_raw_os_error(code)),
            (_, None) => Err(io::Error::other(format!("the child process ended by {status}"))),
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.reaped {
            self.kill();
            self.wait(0);
        }
    }
}

/// Cuts the child loose from the parent's signal handlers and descriptors, and ties its life to the parent's.
fn detach(keep: Option<RawFd>) {
    for signal in [libc::SIGTERM, libc::SIGINT] {
        // SAFETY: the default action is valid for any signal.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    #[cfg(target_os = "linux")]
    // SAFETY: this request takes a signal number and touches no memory.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)
    };
    let keep = keep.unwrap_or(libc::STDERR_FILENO);
    close(libc::STDERR_FILENO + 1, keep - 1);
    close(keep + 1, RawFd::MAX);
}

fn close(first: RawFd, last: RawFd) {
    // SAFETY: the child neither uses nor drops the owners of these descriptors again.
    unsafe {
        #[cfg(target_os = "linux")]
        if first > last || libc::syscall(libc::SYS_close_range, first, last, 0) == 0 {
            return;
        }
        for descriptor in first..=last.min(libc::getdtablesize()) {
            libc::close(descriptor);
        }
    }
}
