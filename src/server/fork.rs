//! Runs a job in a child process, on a copy-on-write image of the data as it was at the fork.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::RawFd;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use super::disk::FileSystem;
use super::tasks::in_background;
use crate::config::Config;
use crate::durability::{disk, write_draft};
use crate::persistence::rdb::Snapshot;

pub struct Processes;

impl disk::Fork for Processes {
    fn write_draft(&self, snapshot: &Snapshot, stem: &Path, mode: u32) -> io::Result<Box<dyn disk::Child>> {
        let after_key = key_save_delay(snapshot.config);
        let job = || write_draft(&FileSystem, snapshot, stem, mode, std::process::id(), &after_key);
        // SAFETY: writing a snapshot takes no lock and does not log, and the job opens its own file.
        Ok(Box::new(unsafe { Child::spawn(None, job) }?))
    }
}

/// The pause after each key that `rdb-key-save-delay` asks of a child.
pub fn key_save_delay(config: &Config) -> impl Fn() + use<> {
    let pause = Duration::from_micros(config.rdb_key_save_delay.max(0).unsigned_abs());
    move || {
        if !pause.is_zero() {
            std::thread::sleep(pause);
        }
    }
}

/// A running child. Dropping it kills it.
pub struct Child {
    pid: libc::pid_t,
    reaped: bool,
}

impl Child {
    /// The child closes every inherited descriptor but the standard three and `keep`, so that it holds
    /// neither a client's connection nor the folder's lock. It reports through its exit status.
    ///
    /// # Safety
    ///
    /// The child has no other thread, so `job` must take no lock that one of them might have held: it may
    /// allocate, since the allocator prepares for forks, but it may not log. It must neither use nor drop the
    /// owner of a descriptor that the child has closed.
    pub unsafe fn spawn(keep: Option<RawFd>, job: impl FnOnce() -> io::Result<()>) -> io::Result<Self> {
        super::process::stop_joining_huge_pages();
        // SAFETY: the child runs only `detach` and `job`, and never returns into the parent's code.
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

    /// Waits until it has ended.
    pub fn finish(mut self) -> io::Result<()> {
        self.wait(0).unwrap_or(Ok(()))
    }

    /// Kills it, and leaves it to a thread to wait until its memory is freed.
    pub fn abandon(mut self) {
        disk::Child::kill(&mut self);
        in_background(|| drop(self));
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

impl disk::Child for Child {
    fn id(&self) -> u32 {
        self.pid.unsigned_abs()
    }

    fn poll(&mut self) -> Option<io::Result<()>> {
        self.wait(libc::WNOHANG)
    }

    fn kill(&mut self) {
        if !self.reaped {
            // SAFETY: an unreaped child's id cannot have passed to another process.
            unsafe { libc::kill(self.pid, libc::SIGKILL) };
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.reaped {
            disk::Child::kill(self);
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
