//! Snapshots: on request, and by the `save` rules.

use std::io;

use tracing::{info, warn};

use super::history::RETRY_MS;
use super::{Executor, Purpose};
use crate::config::SaveRule;
use crate::persistence::files::Draft;
use crate::persistence::log::{Fingerprint, Receipt};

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

    pub(super) fn publish_snapshot(&mut self, draft: Draft, changes_made: u64) -> io::Result<()> {
        let (path, new) = (self.snapshot_path(), Fingerprint::of(draft.path()));
        let published = match &self.storage.log {
            Some(log) if log.has_base() => {
                Receipt::renew(&self.config, [self.storage.snapshot, new], || draft.publish(&path))
            }
            // With no log to catch up from, the base that is being written would be older than this.
            None if self.storage.running() == Some(Purpose::Rewrite) => {
                self.storage.stop(Purpose::Rewrite);
                self.storage.schedule(Purpose::Rewrite);
                draft.publish(&path)
            }
            _ => draft.publish(&path),
        };
        self.note_snapshot();
        published?;
        (self.storage.last_save_ms, self.storage.changes_saved) = (self.host.now_us() / 1000, changes_made);
        self.storage.saves.failures = 0;
        Ok(())
    }

    /// Takes the snapshot that is in the folder now for one that the data has come after.
    pub(super) fn note_snapshot(&mut self) {
        self.storage.snapshot = Fingerprint::of(&self.snapshot_path());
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
