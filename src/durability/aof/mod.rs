//! The AOF while it is being written.

mod appender;
mod folder;
mod receipt;
mod retirement;
mod syncer;

use std::io;
use std::sync::Arc;

use tracing::{info, warn};

use super::dir::DataDir;
use super::disk::Tasks;
use crate::persistence::aof::Part;
use appender::Appender;
pub use folder::{Folder, GIVEN_UP_FIELD, POSITION_FIELD};
pub use receipt::{Fingerprint, Receipt};
pub use retirement::Retirement;
use syncer::Syncer;

const SYNC_PERIOD_MS: i64 = 1000;
/// An fsync counts as delayed each time that it has taken this much longer.
pub const SLOW_SYNC_MS: i64 = 2000;
/// An fsync of this much takes hardly longer than any other.
const FEW_BYTES: u64 = 1 << 20;
/// A replica cannot refuse its primary's writes, so they pile up while the AOF fails.
const MOST_UNWRITTEN_BYTES: usize = 32 << 20;

pub struct Aof {
    folder: Folder,
    increment: Part,
    appender: Appender,
    /// The size of the files before `increment`, and of the first of them.
    earlier_bytes: u64,
    base_bytes: u64,
    write_error: Option<io::Error>,
    next_sync_ms: i64,
    /// When the background fsync next counts as delayed.
    slow_sync_ms: i64,
}

impl Aof {
    /// Goes on where a loaded AOF ends.
    pub fn resume(mut folder: Folder) -> io::Result<Self> {
        let (increment, appender) = folder.resume()?;
        Ok(Self::new(folder, increment, appender))
    }

    /// Starts an AOF that counts for nothing until it is given a base with the data as it is now.
    pub fn begin(dir: &DataDir) -> io::Result<Self> {
        let mut folder = Folder::read(dir)?;
        let (increment, appender) = folder.draft_increment()?;
        Ok(Self::new(folder, increment, appender))
    }

    fn new(folder: Folder, increment: Part, appender: Appender) -> Self {
        Self {
            earlier_bytes: folder.bytes_before(&increment),
            base_bytes: folder.base_bytes(),
            write_error: None,
            next_sync_ms: 0,
            slow_sync_ms: 0,
            folder,
            increment,
            appender,
        }
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    pub fn increment(&self) -> &Part {
        &self.increment
    }

    /// The work of bringing what is written so far to the disk, which any thread may do.
    pub fn flusher(&self) -> impl FnOnce() -> io::Result<()> + use<> {
        let (syncer, folder) = (Arc::clone(&self.appender.syncer), self.folder.clone());
        move || syncer.sync().and_then(|()| folder.sync())
    }

    /// Whether a start would load it.
    pub fn has_base(&self) -> bool {
        self.folder.lists(&self.increment)
    }

    pub fn bytes(&self) -> u64 {
        self.earlier_bytes + self.appender.size()
    }

    pub fn base_bytes(&self) -> u64 {
        self.base_bytes
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.appender.unwritten_bytes()
    }

    /// None while nothing of it is safe.
    pub fn unsynced_bytes(&self) -> Option<u64> {
        self.has_base().then(|| self.appender.unsynced_bytes())
    }

    #[inline]
    pub fn write_error(&self) -> Option<&io::Error> {
        self.write_error.as_ref()
    }

    /// For a snapshot to record where it ends, if that is where the data stands.
    pub fn position_fields(&self) -> Option<[(&'static str, String); 2]> {
        (self.has_base() && self.write_error.is_none()).then(|| self.folder.position_fields())
    }

    /// Fails if too much is waiting for the disk.
    pub fn write(&mut self, records: &[u8], unix_second: Option<i64>) -> io::Result<()> {
        self.appender.second = unix_second;
        if let Some(error) =
            self.write_error.as_ref().filter(|_| self.unwritten_bytes() > MOST_UNWRITTEN_BYTES)
        {
            return Err(io::Error::new(error.kind(), error.to_string()));
        }
        if let Err(error) = self.appender.append(records) {
            let name = self.folder.name();
            warn!("Writes are refused, as the log in {} cannot be written: {error}", name.display());
            self.write_error = Some(error);
        }
        Ok(())
    }

    pub fn retry_write(&mut self) {
        if self.write_error.is_some() && self.appender.retry().is_ok() {
            info!("The log can be written again");
            self.write_error = None;
        }
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.appender.sync()
    }

    pub fn poll_sync(&mut self) -> io::Result<()> {
        self.appender.poll_sync()
    }

    #[inline]
    pub fn is_syncing(&self) -> bool {
        self.appender.is_syncing()
    }

    pub fn is_sync_due(&self, now_ms: i64) -> bool {
        now_ms >= self.next_sync_ms
    }

    /// Starts an fsync in the background, unless one is under way or none is needed. Returns whether it did.
    pub fn start_sync(&mut self, tasks: &dyn Tasks, now_ms: i64) -> bool {
        let has_started = self.appender.start_sync(tasks);
        if has_started {
            (self.next_sync_ms, self.slow_sync_ms) = (now_ms + SYNC_PERIOD_MS, now_ms + SLOW_SYNC_MS);
        }
        has_started
    }

    /// Whether the background fsync is delayed, and has not been called so lately.
    pub fn take_sync_delay(&mut self, now_ms: i64) -> bool {
        let is_delayed = self.is_syncing() && now_ms >= self.slow_sync_ms;
        if is_delayed {
            self.slow_sync_ms = now_ms + SLOW_SYNC_MS;
        }
        is_delayed
    }

    /// Fsyncs in the background, round after round, while each leaves much less to do than the last.
    /// Returns the size of the round under way, or None once there is no more to gain.
    pub fn flush_ahead(&mut self, last_round_bytes: u64, tasks: &dyn Tasks, now_ms: i64) -> Option<u64> {
        if self.is_syncing() {
            return Some(last_round_bytes);
        }
        let bytes = self.appender.unsynced_bytes();
        ((FEW_BYTES..last_round_bytes / 2).contains(&bytes) && self.start_sync(tasks, now_ms))
            .then_some(bytes)
    }

    /// Moves on to a new increment, unless the last is empty, and returns whether it did. The last one must be
    /// fsynced, as only the newest may end torn.
    pub fn rotate(&mut self) -> io::Result<bool> {
        if let Some(error) = &self.write_error {
            return Err(error.kind().into());
        }
        let is_needed = self.appender.size() > 0;
        if is_needed {
            (self.increment, self.appender) = self.folder.add_increment()?;
            self.earlier_bytes = self.folder.bytes_before(&self.increment);
        }
        Ok(is_needed)
    }

    /// Takes over a copy of its folder that has been given a new base.
    pub fn adopt(&mut self, folder: Folder) {
        (self.earlier_bytes, self.base_bytes) = (folder.bytes_before(&self.increment), folder.base_bytes());
        self.folder = folder;
    }
}

impl Drop for Aof {
    fn drop(&mut self) {
        if !self.has_base() {
            self.folder.discard_draft();
        }
    }
}
