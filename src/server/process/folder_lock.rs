//! Keeps two servers from using the same files, though they may use the same folder.
//!
//! A data file is replaced by renaming, or is not there yet, so it cannot be locked itself, and a lock file could go
//! stale. Instead each name stands for two bytes of the folder, which the kernel lets any process lock for reading:
//! one for those that read the file, and one for its writer. A server takes its byte and then looks for rivals, so
//! of two that come at once, at least one sees the other.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::Duration;

use libc::{F_OFD_GETLK, F_OFD_SETLK, c_int, c_short};
use xxhash_rust::xxh3::xxh3_64;

use crate::durability::disk::Claims;

// The constants' own type differs between systems.
const READ: c_short = libc::F_RDLCK as _;
const WRITE: c_short = libc::F_WRLCK as _;
const UNLOCK: c_short = libc::F_UNLCK as _;

/// A server that was just killed may take a moment to let go.
const ATTEMPTS: u32 = 25;
const PAUSE: Duration = Duration::from_millis(20);

pub struct FolderLock {
    folder: File,
    held: HashSet<i64>,
}

impl FolderLock {
    pub fn open(path: &Path) -> io::Result<Self> {
        let folder = File::open(path)?;
        // Zest 0.1 locks the whole folder.
        let try_share = || match folder.try_lock_shared() {
            Err(TryLockError::Error(error)) => Err(error),
            outcome => Ok(outcome.is_ok()),
        };
        insist(try_share, "another server is using it; give each server its own `dir`")?;
        Ok(Self { folder, held: HashSet::new() })
    }

    /// Returns whether the range is free of others' locks, if `command` asks that.
    fn control(&self, command: c_int, kind: c_short, bytes: Range<i64>) -> io::Result<bool> {
        // SAFETY: `flock` is plain integers, for which zero is valid.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        (lock.l_type, lock.l_start, lock.l_len) = (kind, bytes.start, bytes.end - bytes.start);
        // SAFETY: `lock` is a live `flock`, which is what these commands read and fill.
        if unsafe { libc::fcntl(self.folder.as_raw_fd(), command, &mut lock) } == -1 {
            return Err(io::Error::last_os_error());
        }
        Ok(lock.l_type == UNLOCK)
    }
}

impl Claims for FolderLock {
    fn claim(&mut self, name: &Path, writes: bool) -> io::Result<()> {
        let readers = (xxh3_64(name.as_os_str().as_encoded_bytes()) >> 3 << 1) as i64;
        let (writer, end) = (readers + 1, readers + 2);
        let (own, rivals) = if writes { (writer, readers..end) } else { (readers, writer..end) };
        if self.held.contains(&own) || self.held.contains(&writer) {
            return Ok(());
        }
        let try_claim = || {
            self.control(F_OFD_SETLK, READ, own..own + 1)?;
            if self.control(F_OFD_GETLK, WRITE, rivals.clone())? {
                return Ok(true);
            }
            self.control(F_OFD_SETLK, UNLOCK, own..own + 1).map(|_| false)
        };
        let advice = "give each server its own `dir`, or its own `dbfilename`, `appendfilename` and \
                      `cluster-config-file`";
        insist(try_claim, &format!("another server is using {}; {advice}", name.display()))?;
        self.held.insert(own);
        Ok(())
    }
}

fn insist(attempt: impl Fn() -> io::Result<bool>, complaint: &str) -> io::Result<()> {
    for _ in 0..ATTEMPTS {
        if attempt()? {
            return Ok(());
        }
        std::thread::sleep(PAUSE);
    }
    Err(io::Error::new(ErrorKind::ResourceBusy, complaint))
}
