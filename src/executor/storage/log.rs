//! The log while it is being written, and what happens when the disk fails it.
//!
//! A failed write can be tried again, so its bytes are kept. A failed sync cannot: the kernel may have dropped
//! the pages, and would report success the next time. That log is given up, and a new one written from memory.
//! So is one whose kept bytes go on growing.

use std::io;

use tracing::{info, warn};

use super::{Purpose, Storage};
use crate::config::{AppendFsync, Config};
use crate::persistence::files::Draft;
use crate::persistence::log::{Appender, Folder, Part};

/// The field of a snapshot that says where the log ended when it was taken.
pub const POSITION: &str = "zest-log-position";
const SYNC_PERIOD_MS: i64 = 1000;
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
    /// Whether a sync now would have no more to do than it will at any other time.
    pub is_sync_cheap: bool,
}

impl Log {
    /// Goes on where a loaded log ends.
    pub fn resume(mut folder: Folder) -> io::Result<Self> {
        let (increment, appender) = folder.resume()?;
        Ok(Self::new(folder, increment, appender))
    }

    /// Starts a log that counts for nothing until `rebase` gives it the data as it is now.
    pub fn begin(config: &Config) -> io::Result<Self> {
        let mut folder = Folder::read(config)?;
        let (increment, appender) = folder.create_increment()?;
        Ok(Self::new(folder, increment, appender))
    }

    fn new(folder: Folder, increment: Part, appender: Appender) -> Self {
        let (earlier_bytes, base_bytes) = (folder.bytes_before(&increment), folder.base_bytes());
        Self {
            folder,
            increment,
            appender,
            earlier_bytes,
            base_bytes,
            write_error: None,
            last_sync_ms: 0,
            is_sync_cheap: true,
        }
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

    /// Replaces all before the current increment.
    pub fn rebase(&mut self, base: Draft) -> io::Result<()> {
        self.folder.rebase(base, Some(&self.increment))?;
        self.base_bytes = self.folder.base_bytes();
        self.earlier_bytes = self.base_bytes;
        Ok(())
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

    /// Tries a failed write again, and keeps the syncs going.
    pub(super) fn tend_log(&mut self, now_ms: i64, config: &Config) {
        let policy = self.sync_policy(config);
        _ = self.keep_log_if(|log| {
            log.retry_write();
            let was_syncing = log.is_syncing();
            log.appender.poll_sync()?;
            log.is_sync_cheap = (was_syncing && !log.is_syncing())
                || log.appender.unsynced_bytes() == 0
                || policy == AppendFsync::No;
            let is_due = !(0..SYNC_PERIOD_MS).contains(&(now_ms - log.last_sync_ms));
            if is_due && policy != AppendFsync::No && log.appender.start_sync()? {
                log.last_sync_ms = now_ms;
            }
            Ok(())
        });
    }

    fn sync_policy(&self, config: &Config) -> AppendFsync {
        if config.no_appendfsync_on_rewrite && self.job.is_some() {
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
