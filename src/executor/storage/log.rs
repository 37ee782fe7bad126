//! The log while it is being written, and what happens when the disk fails it.
//!
//! A failed write can be tried again, so its bytes are kept. A failed sync cannot: the kernel may have dropped
//! the pages, and would report success the next time. That log is given up, and a new one written from memory.
//! So is one whose kept bytes go on growing.

use std::io;
use std::path::PathBuf;
use std::task::Waker;

use tracing::{info, warn};

use super::{Purpose, Storage};
use crate::config::{AppendFsync, Config};
use crate::persistence::log::{Appender, Folder, Part};

/// The field of a snapshot that says where the log ended when it was taken.
pub const POSITION: &str = "zest-log-position";
const SYNC_PERIOD_MS: i64 = 1000;
/// Syncing this much takes hardly longer than syncing anything.
const FEW_BYTES: u64 = 256 << 10;
/// A replica cannot refuse its primary's writes, so they pile up while the log fails.
const MOST_UNWRITTEN_BYTES: usize = 32 << 20;

pub struct Log {
    folder: Folder,
    increment: Part,
    appender: Appender,
    /// The size of the files before `increment`, and of the first of them.
    earlier_bytes: u64,
    base_bytes: u64,
    write_error: Option<io::Error>,
    last_sync_ms: i64,
}

impl Log {
    /// Goes on where a loaded log ends.
    pub fn resume(mut folder: Folder) -> io::Result<Self> {
        let (increment, appender) = folder.resume()?;
        Ok(Self::new(folder, increment, appender))
    }

    /// Starts a log that counts for nothing until it is given a base with the data as it is now.
    pub fn begin(config: &Config) -> io::Result<Self> {
        let mut folder = Folder::read(config)?;
        let (increment, appender) = folder.create_increment()?;
        Ok(Self::new(folder, increment, appender))
    }

    fn new(folder: Folder, increment: Part, appender: Appender) -> Self {
        let (earlier_bytes, base_bytes) = (folder.bytes_before(&increment), folder.base_bytes());
        Self { folder, increment, appender, earlier_bytes, base_bytes, write_error: None, last_sync_ms: 0 }
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    pub fn increment(&self) -> &Part {
        &self.increment
    }

    pub fn increment_path(&self) -> PathBuf {
        self.folder.path_of(&self.increment)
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
        self.appender.unwritten_bytes() as usize
    }

    /// None while nothing of it is safe.
    pub fn unsynced_bytes(&self) -> Option<u64> {
        self.has_base().then(|| self.appender.unsynced_bytes())
    }

    pub fn is_syncing(&self) -> bool {
        self.appender.is_syncing()
    }

    #[inline]
    pub fn write_error(&self) -> Option<&io::Error> {
        self.write_error.as_ref()
    }

    /// Where it ends, if that is where the data stands.
    pub fn position(&self) -> Option<String> {
        (self.has_base() && self.write_error.is_none()).then(|| self.folder.position())
    }

    pub fn is_sync_due(&self, now_ms: i64) -> bool {
        !(0..SYNC_PERIOD_MS).contains(&(now_ms - self.last_sync_ms))
    }

    /// Syncs in the background, round after round, while each leaves much less to do than the last.
    /// Returns the size of the round under way, or None once there is no more to gain.
    pub fn flush_ahead(&mut self, last_round_bytes: u64, waker: Waker) -> Option<u64> {
        if self.is_syncing() {
            return Some(last_round_bytes);
        }
        let bytes = self.appender.unsynced_bytes();
        ((FEW_BYTES..last_round_bytes / 2).contains(&bytes) && self.appender.start_sync(waker))
            .then_some(bytes)
    }

    /// Moves on to a new increment. The last one must be synced, as only the newest may end torn.
    pub fn rotate(&mut self) -> io::Result<()> {
        if let Some(error) = &self.write_error {
            return Err(error.kind().into());
        }
        if self.appender.size() > 0 {
            (self.increment, self.appender) = self.folder.add_increment()?;
            self.earlier_bytes = self.folder.bytes_before(&self.increment);
        }
        Ok(())
    }

    /// Takes over a copy of its folder that has been given a new base.
    pub fn adopt(&mut self, folder: Folder) {
        (self.earlier_bytes, self.base_bytes) = (folder.bytes_before(&self.increment), folder.base_bytes());
        self.folder = folder;
    }

    /// Fails if too much is waiting for the disk.
    fn write(&mut self, effects: &[u8]) -> io::Result<()> {
        if let Some(error) =
            self.write_error.as_ref().filter(|_| self.unwritten_bytes() > MOST_UNWRITTEN_BYTES)
        {
            return Err(io::Error::new(error.kind(), error.to_string()));
        }
        if let Err(error) = self.appender.append(effects) {
            let folder = self.folder.path().display();
            warn!("Writes are refused, as the log in {folder} cannot be written: {error}");
            self.write_error = Some(error);
        }
        Ok(())
    }

    fn retry_write(&mut self) {
        if self.write_error.is_some() && self.appender.retry().is_ok() {
            info!("The log can be written again");
            self.write_error = None;
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.folder.discard(&self.increment);
    }
}

impl Storage {
    /// Fails if `effects` may be lost.
    pub(in crate::executor) fn append(&mut self, effects: &[u8], config: &Config) -> io::Result<()> {
        if self.log.is_some() {
            self.appended_bytes += effects.len() as u64;
        }
        self.keep_log_if(|log| log.write(effects))?;
        if self.sync_policy(config) == AppendFsync::Always {
            self.sync_log()?;
        }
        self.log_error().map_or(Ok(()), |error| Err(error.kind().into()))
    }

    pub(super) fn sync_log(&mut self) -> io::Result<()> {
        self.keep_log_if(|log| log.appender.sync())
    }

    pub(super) fn poll_sync(&mut self) {
        _ = self.keep_log_if(|log| log.appender.poll_sync());
    }

    /// Tries a failed write again, and keeps the syncs going.
    pub(super) fn tend_log(&mut self, now_ms: i64, config: &Config, waker: Waker) {
        let may_sync = self.sync_policy(config) != AppendFsync::No;
        let Some(log) = &mut self.log else { return };
        log.retry_write();
        if may_sync && log.is_sync_due(now_ms) && log.appender.start_sync(waker) {
            log.last_sync_ms = now_ms;
        }
    }

    fn sync_policy(&self, config: &Config) -> AppendFsync {
        if config.no_appendfsync_on_rewrite && self.is_forked() {
            AppendFsync::No
        } else {
            config.appendfsync
        }
    }

    /// Gives the log up unless `step` succeeds.
    fn keep_log_if(&mut self, step: impl FnOnce(&mut Log) -> io::Result<()>) -> io::Result<()> {
        let Some(Err(error)) = self.log.as_mut().map(step) else { return Ok(()) };
        warn!(
            "Writes are refused until the log is rewritten, as it could not be brought to the disk: {error}"
        );
        self.stop(Purpose::Rewrite);
        self.log = None;
        self.rewrites.failures += 1;
        Err(self.sync_error.insert(error).kind().into())
    }
}
