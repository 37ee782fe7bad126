//! Snapshots: on request, and by the `save` rules.

use std::io;
use std::path::PathBuf;

use tracing::{info, warn};

use super::history::RETRY_MS;
use super::{Executor, Log, Purpose, Storage};
use crate::config::SaveRule;
use crate::persistence::files::{self, Draft};
use crate::persistence::log::{Fingerprint, Receipt};

/// What came of putting a snapshot in place.
pub(super) struct Saved {
    outcome: io::Result<()>,
    /// The snapshot that is there now.
    snapshot: Fingerprint,
    at_ms: i64,
    changes_made: u64,
}

impl Storage {
    pub(super) fn note_saved(&mut self, saved: Saved) -> io::Result<()> {
        self.snapshot = saved.snapshot;
        saved.outcome?;
        (self.last_save_ms, self.changes_saved, self.saves.failures) = (saved.at_ms, saved.changes_made, 0);
        Ok(())
    }
}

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
            .and_then(|draft| self.publish_snapshot(draft))
            .inspect(|()| info!("The snapshot is saved"))
            .inspect_err(|error| warn!("Cannot save {}: {error}", self.snapshot_path().display()))
    }

    fn publish_snapshot(&mut self, draft: Draft) -> io::Result<()> {
        // With no log to catch up from, the base that is being written would be older than this.
        if !self.storage.is_logging() && self.storage.running() == Some(Purpose::Rewrite) {
            self.storage.stop(Purpose::Rewrite);
            self.storage.schedule(Purpose::Rewrite);
        }
        let publish = self.snapshot_publisher(draft, self.keyspace.effects.changes_made);
        self.storage.note_saved(publish())
    }

    /// The work of putting `draft` in place, which any thread may do.
    pub(super) fn snapshot_publisher(
        &self,
        draft: Draft,
        changes_made: u64,
    ) -> impl FnOnce() -> Saved + use<> {
        let (config, path, old) = (self.config.clone(), self.snapshot_path(), self.storage.snapshot);
        let log = self.storage.log.as_ref().filter(|log| log.has_base()).map(Log::increment_path);
        let at_ms = self.now_ms();
        move || {
            let outcome = match log {
                // A start will prefer the log, so no power cut may leave it with less than the snapshot.
                Some(log) => files::sync(&log).and_then(|()| {
                    Receipt::renew(&config, [old, Fingerprint::of(draft.path())], || draft.publish(&path))
                }),
                None => draft.publish(&path),
            };
            Saved { outcome, snapshot: Fingerprint::of(&path), at_ms, changes_made }
        }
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

    pub(super) fn snapshot_path(&self) -> PathBuf {
        self.config.dir.join(&self.config.dbfilename)
    }
}
