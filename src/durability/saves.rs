//! Snapshots: on request, and by the `save` rules.

use std::io;

use tracing::{info, warn};

use super::aof::{Aof, Fingerprint, Folder, GIVEN_UP_FIELD, Receipt};
use super::history::RETRY_MS;
use super::{Dataset, Draft, Durability, Purpose};
use crate::config::SaveRule;
use crate::persistence::rdb::Snapshot;
use crate::time::Time;

/// When a snapshot was saved, by both clocks, and how many changes its data had seen.
pub struct Mark {
    pub unix_ms: i64,
    monotonic_ms: i64,
    pub changes: u64,
}

impl Mark {
    pub fn new(time: &Time, changes: u64) -> Self {
        Self { unix_ms: time.unix_ms(), monotonic_ms: time.read_ms(), changes }
    }
}

/// What came of putting a snapshot in place.
pub struct Saved {
    outcome: io::Result<Mark>,
    /// The snapshot that is there now.
    snapshot: Fingerprint,
}

impl Durability {
    /// Saves before it returns, in place of a background save. No transaction or script may be running.
    pub fn save(&mut self, data: &Dataset) -> io::Result<()> {
        self.save_by(data.changes, |this, sink| this.snapshot_of(data).write(sink))
    }

    /// Runs inside FLUSHALL, whose own record is not committed yet, so the snapshot names no position.
    pub fn after_flush_all(&mut self, data: &Dataset) {
        self.stop(Purpose::Save);
        if !self.config.save.is_empty() && !self.is_loading() {
            _ = self.save_by(data.changes, |this, sink| {
                Snapshot { aux: Vec::new(), ..this.snapshot_of(data) }.write(sink)
            });
        }
    }

    /// The data, with where the AOF and the replication stream stand.
    pub(super) fn snapshot_of<'a>(&'a self, data: &'a Dataset) -> Snapshot<'a> {
        let mut snapshot = data.snapshot(&self.config, self.time.unix_ms());
        snapshot.aux.extend(self.aof.as_ref().and_then(Aof::position_fields).into_iter().flatten());
        if self.sync_error.is_some()
            && let Ok(folder) = Folder::read(&self.dir)
        {
            snapshot.aux.extend(folder.position_fields().into_iter().chain([(GIVEN_UP_FIELD, "1".into())]));
        }
        snapshot
    }

    fn save_by(
        &mut self,
        changes: u64,
        write: impl FnOnce(&Self, &mut dyn io::Write) -> io::Result<()>,
    ) -> io::Result<()> {
        self.stop(Purpose::Save);
        self.saves.begun += 1;
        self.claim_snapshot()
            .and_then(|()| Draft::write(&self.dir, |file| write(self, file)))
            .and_then(|draft| self.publish_snapshot(draft, changes))
            .inspect(|()| info!("The snapshot is saved"))
            .inspect_err(|error| warn!("Cannot save {}: {error}", self.dir.snapshot.display()))
    }

    /// A server with no rules has so far only read the snapshot, as others may have too.
    pub(super) fn claim_snapshot(&mut self) -> io::Result<()> {
        if self.config.dbfilename.is_empty() {
            return Err(io::Error::other("dbfilename is empty"));
        }
        self.lock.iter_mut().try_for_each(|lock| lock.claim(self.dir.snapshot_name(), true))
    }

    fn publish_snapshot(&mut self, draft: Draft, changes: u64) -> io::Result<()> {
        // With no AOF to catch up from, the base that is being written would be older than this.
        if self.aof.is_none() && self.running() == Some(Purpose::Rewrite) {
            self.stop(Purpose::Rewrite);
            self.schedule(Purpose::Rewrite);
        }
        let publish = self.snapshot_publisher(draft, changes);
        self.note_saved(publish())
    }

    /// The work of putting `draft` in place, which any thread may do.
    pub(super) fn snapshot_publisher(&self, draft: Draft, changes: u64) -> impl FnOnce() -> Saved + use<> {
        let (dir, old, mark) = (self.dir.clone(), self.snapshot, Mark::new(&self.time, changes));
        let flush = self.aof.as_ref().filter(|aof| aof.has_base()).map(Aof::flusher);
        let is_given_up = self.sync_error.is_some() && dir.exists(&dir.aof_folder);
        move || {
            let outcome = match flush {
                // A start will prefer the AOF, so no power cut may leave it with less than the snapshot.
                Some(flush) => flush().and_then(|()| Receipt::renew(&dir, old, draft)),
                // The snapshot outranks the AOF that it names, so no power cut may bring an earlier manifest back.
                None if is_given_up => {
                    dir.disk.sync_folder(&dir.aof_folder).and_then(|()| Receipt::renew(&dir, old, draft))
                }
                None => draft.publish(&dir.snapshot),
            };
            Saved { outcome: outcome.map(|()| mark), snapshot: Fingerprint::of(&dir, &dir.snapshot) }
        }
    }

    pub(super) fn note_saved(&mut self, saved: Saved) -> io::Result<()> {
        self.snapshot = saved.snapshot;
        (self.last_save, self.saves.failures) = (saved.outcome?, 0);
        Ok(())
    }

    /// Whether writes are refused until a save succeeds.
    #[inline]
    pub(super) fn awaits_save(&self) -> bool {
        self.saves.is_failing() && self.config.stop_writes_on_bgsave_error && !self.config.save.is_empty()
    }

    pub(super) fn is_save_due(&self, data: &Dataset) -> bool {
        let seconds = self.time.seconds_since(self.last_save.monotonic_ms);
        let changes = data.changes - self.last_save.changes;
        let is_met = |rule: &SaveRule| changes >= rule.changes && seconds >= rule.seconds;
        let may_try = self.saves.may_try(self.time.monotonic_ms(), RETRY_MS);
        // While writes are refused, no change would ever meet a rule.
        let is_wanted = self.awaits_save() || self.config.save.iter().any(is_met);
        self.saves.is_scheduled || (is_wanted && may_try)
    }
}
