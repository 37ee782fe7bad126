//! Snapshots: on request, and by the `save` rules.

use std::io;
use std::time::{Duration, SystemTime};

use tracing::{info, warn};

use super::history::RETRY_MS;
use super::{Executor, Purpose};
use crate::config::SaveRule;
use crate::persistence::files::Draft;

/// The kernel stamps a write by a clock that may lag by this much.
const COARSE_CLOCK: Duration = Duration::from_millis(20);

impl Executor {
    /// Saves before it returns, in place of a background save. No transaction or script may be running.
    pub fn save(&mut self) -> io::Result<()> {
        self.commit_all();
        self.save_by(|executor, file| executor.write_data(file))
    }

    /// Runs inside FLUSHALL, whose own record is not in the journal yet, so the snapshot names no position.
    pub fn after_flush_all(&mut self) {
        self.storage.stop(Purpose::Save);
        if !self.config.save.is_empty() && self.storage.loading.is_none() {
            _ = self.save_by(|executor, file| executor.snapshot(Vec::new()).write(file));
        }
    }

    fn save_by(&mut self, write: impl FnOnce(&Self, &mut dyn io::Write) -> io::Result<()>) -> io::Result<()> {
        self.storage.stop(Purpose::Save);
        self.storage.saves.begun += 1;
        Draft::write(&self.config.dir, |file| write(self, file))
            .and_then(|draft| self.publish_snapshot(draft, self.keyspace.effects.changes_made))
            .inspect(|()| info!("The snapshot is saved"))
            .inspect_err(|error| warn!("Cannot save {}: {error}", self.snapshot_path().display()))
    }

    /// A start takes a snapshot that is newer than the log for one that the log may lack. So while the log
    /// goes on, a snapshot is dated just before it.
    pub(super) fn publish_snapshot(&mut self, draft: Draft, changes_made: u64) -> io::Result<()> {
        let mut time = SystemTime::now();
        if let Some(log) = self.storage.log.as_ref().filter(|log| log.has_base()) {
            log.touch(time)?;
            time -= COARSE_CLOCK;
        }
        draft.set_modified(time)?;
        draft.publish(&self.snapshot_path())?;
        (self.storage.last_save_ms, self.storage.changes_saved) = (self.host.now_us() / 1000, changes_made);
        self.storage.saves.failures = 0;
        Ok(())
    }

    pub(super) fn is_save_due(&self) -> bool {
        let seconds = (self.now_ms() - self.storage.last_save_ms).max(0) as u64 / 1000;
        let is_met = |rule: &SaveRule| self.unsaved_changes() >= rule.changes && seconds >= rule.seconds;
        let history = &self.storage.saves;
        history.is_scheduled
            || (self.config.save.iter().any(is_met) && history.may_try(self.now_ms(), RETRY_MS))
    }

    pub(super) fn unsaved_changes(&self) -> u64 {
        self.keyspace.effects.changes_made - self.storage.changes_saved
    }

    pub(super) fn snapshot_path(&self) -> std::path::PathBuf {
        self.config.dir.join(&self.config.dbfilename)
    }
}
