//! When the AOF is written and fsynced, and what happens when the disk fails it.
//!
//! A failed write can be tried again, so its bytes are kept. A failed fsync cannot: the kernel may have dropped
//! the pages, and would report success the next time. That AOF is given up, and a new one written from memory.
//! So is one whose kept bytes go on growing.

use std::io;

use tracing::warn;

use super::aof::{Aof, SLOW_SYNC_MS};
use super::{Durability, Purpose};
use crate::config::AppendFsync;

impl Durability {
    /// Takes whole commands and transactions. Fails if they may be lost.
    pub fn append(&mut self, records: &[u8]) -> io::Result<()> {
        if self.aof.is_some() {
            self.appended_bytes += records.len() as u64;
        }
        let unix_second = self.config.aof_timestamp_enabled.then(|| self.time.unix_ms() / 1000);
        self.keep_aof_if(|aof| aof.write(records, unix_second))?;
        if self.sync_policy() == AppendFsync::Always {
            self.sync_aof()?;
        }
        self.aof_error().map_or(Ok(()), |error| Err(error.kind().into()))
    }

    /// How much has ever been handed to the AOF.
    pub fn appended_bytes(&self) -> u64 {
        self.appended_bytes
    }

    /// How many of the `appended_bytes` are known to be on the disk. None while nothing of the AOF is safe.
    pub fn synced_bytes(&self) -> Option<u64> {
        // What a start found in the AOF counts as unsynced too, though this process did not append it.
        let unsynced = self.aof.as_ref().and_then(Aof::unsynced_bytes);
        unsynced.map(|unsynced| self.appended_bytes.saturating_sub(unsynced))
    }

    /// What waits in memory for a full disk.
    pub fn buffered_bytes(&self) -> usize {
        self.aof.as_ref().map_or(0, Aof::unwritten_bytes)
    }

    #[inline]
    pub(super) fn is_syncing(&self) -> bool {
        self.aof.as_ref().is_some_and(Aof::is_syncing)
    }

    pub(super) fn sync_aof(&mut self) -> io::Result<()> {
        let started_ms = self.time.read_ms();
        let outcome = self.keep_aof_if(Aof::sync);
        if self.time.read_ms() - started_ms >= SLOW_SYNC_MS {
            self.note_delayed_fsync();
        }
        outcome
    }

    pub(super) fn poll_sync(&mut self) {
        _ = self.keep_aof_if(Aof::poll_sync);
    }

    /// Tries a failed write again, and keeps the fsyncs going.
    pub(super) fn tend_aof(&mut self) {
        let (now_ms, may_sync) = (self.time.read_ms(), self.sync_policy() != AppendFsync::No);
        let Some(aof) = &mut self.aof else { return };
        aof.retry_write();
        if may_sync && aof.is_sync_due(now_ms) {
            aof.start_sync(&*self.ports.tasks, now_ms);
        }
        if aof.take_sync_delay(now_ms) {
            self.note_delayed_fsync();
        }
    }

    fn note_delayed_fsync(&mut self) {
        self.counters.delayed_fsyncs += 1;
        warn!("The disk is slow: an fsync of the log has taken over {} s", SLOW_SYNC_MS / 1000);
    }

    fn sync_policy(&self) -> AppendFsync {
        if self.config.no_appendfsync_on_rewrite && self.is_forked() {
            AppendFsync::No
        } else {
            self.config.appendfsync
        }
    }

    /// Gives the AOF up unless `step` succeeds.
    pub(super) fn keep_aof_if(&mut self, step: impl FnOnce(&mut Aof) -> io::Result<()>) -> io::Result<()> {
        let Some(Err(error)) = self.aof.as_mut().map(step) else { return Ok(()) };
        warn!(
            "Writes are refused until the log is rewritten, as it could not be brought to the disk: {error}"
        );
        self.rewrites.failures += 1;
        let kind = error.kind();
        self.give_up_aof(error);
        Err(kind.into())
    }

    pub(super) fn give_up_aof(&mut self, error: io::Error) {
        self.stop(Purpose::Rewrite);
        // A snapshot that is being written counts on the AOF for what came after its fork.
        if self.running() == Some(Purpose::Save) {
            self.stop(Purpose::Save);
            self.schedule(Purpose::Save);
        }
        (self.aof, self.sync_error) = (None, Some(error));
    }
}
