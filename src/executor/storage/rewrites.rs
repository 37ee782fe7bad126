//! Replacing the log with a snapshot of the data: to shorten it, to turn it on, or to repair it.

use std::io;

use tracing::warn;

use super::history::RETRY_MS;
use super::{Executor, Log, Purpose, Storage};
use crate::config::Config;
use crate::keyspace::Targets;
use crate::persistence::files::Draft;
use crate::persistence::log::{Fingerprint, Folder, Receipt};
use crate::persistence::rdb::Aux;

impl Storage {
    pub(super) fn note_rebased(&mut self, folder: Folder, outcome: io::Result<()>) -> io::Result<()> {
        if let Some(log) = &mut self.log {
            log.adopt(folder);
        }
        outcome.inspect(|()| (self.sync_error, self.rewrites.failures) = (None, 0))
    }
}

impl Executor {
    /// Stores the data of a full sync, which `copy` holds too. `_is_unrelated` says that the data which it
    /// replaced was of another history.
    pub fn store_synced(&mut self, copy: Option<Draft>, aux: &Aux, _is_unrelated: bool) {
        if copy.is_some() && self.config.appendonly && !aux.is_own() {
            // Another server's format may be one that only it can read back.
            self.storage.schedule(Purpose::Rewrite);
        }
        if !self.config.appendonly && !self.config.save.is_empty() {
            // No rule counts a sync as a change, and until a save a crash would bring the old data back.
            self.storage.schedule(Purpose::Save);
        }
        if let Err(error) = self.restart_log(copy) {
            warn!("Could not start the log anew from the synced data: {error}");
        }
    }

    /// Writes the log anew before it returns, for data that has been replaced. If that fails, the old log is
    /// not continued, and writes are refused until a rewrite succeeds. `base` holds the data, if a file does.
    pub fn restart_log(&mut self, base: Option<Draft>) -> io::Result<()> {
        self.storage.stop(Purpose::Rewrite);
        if !self.config.appendonly {
            return Ok(());
        }
        self.commit_all();
        self.storage.log = None;
        self.replace_log(base).inspect_err(|error| {
            self.storage.note_failure(Purpose::Rewrite, error);
            self.storage.sync_error = Some(error.kind().into());
        })
    }

    /// Changes nothing unless it succeeds.
    fn replace_log(&mut self, base: Option<Draft>) -> io::Result<()> {
        let mut log = Log::begin(&self.config)?;
        let base = base.map_or_else(|| Draft::write(&self.config.dir, |file| self.write_data(file)), Ok)?;
        let mut folder = log.folder().clone();
        let outcome =
            supersede(&self.config, self.storage.snapshot, || folder.rebase(base, Some(log.increment())));
        log.adopt(folder);
        outcome?;
        (self.storage.log, self.storage.sync_error, self.storage.rewrites.failures) = (Some(log), None, 0);
        self.note_new_increment();
        Ok(())
    }

    pub(super) fn reconfigure_log(&mut self, has_moved: bool) -> io::Result<()> {
        if !self.config.appendonly {
            self.commit();
            self.storage.stop(Purpose::Rewrite);
            _ = self.storage.sync_log();
            (self.storage.log, self.storage.sync_error, self.storage.rewrites.is_scheduled) =
                (None, None, false);
            self.warn_of_no_log();
            return Ok(());
        }
        let mut folder = Folder::read(&self.config)?;
        if !has_moved {
            // The next tick starts it, as this may be the middle of a transaction.
            self.storage.rewrites.failures = 0;
            return folder.create();
        }
        if !folder.files().is_empty() {
            return Err(io::Error::other(format!("{} holds a log already", folder.path().display())));
        }
        self.commit();
        if self.keyspace.effects.journal.pending_bytes(Targets::LOG) > 0 {
            return Err(io::Error::other("the log cannot move in the middle of a transaction's writes"));
        }
        self.replace_log(None)
    }

    pub(super) fn warn_of_no_log(&self) {
        warn!("appendonly is off, so a crash loses every write since the last snapshot");
    }

    pub(super) fn awaits_log(&self) -> bool {
        self.config.appendonly && self.storage.log.is_none()
    }

    pub(super) fn is_rewrite_due(&self) -> bool {
        let (history, config) = (&self.storage.rewrites, &self.config);
        let Some(log) = &self.storage.log else {
            return history.is_scheduled || (self.awaits_log() && history.may_try(self.now_ms(), RETRY_MS));
        };
        let growth_percent = (log.bytes() * 100 / log.base_bytes().max(1)).saturating_sub(100);
        let has_grown = log.bytes() > config.auto_aof_rewrite_min_size as u64
            && (1..=growth_percent).contains(&config.auto_aof_rewrite_percentage);
        // Each attempt leaves one more increment, so they get rarer.
        let may_try = history.may_try(self.now_ms(), RETRY_MS << history.failures.min(9));
        // Starting one syncs the log, so it waits until that is due anyway.
        let is_timely = log.is_sync_due(self.now_ms());
        log.write_error().is_none() && (history.is_scheduled || (has_grown && may_try && is_timely))
    }

    /// Sends what follows the coming fork to a file of its own.
    pub(super) fn begin_increment(&mut self) -> io::Result<()> {
        self.storage.sync_log()?;
        match &mut self.storage.log {
            Some(log) => log.rotate()?,
            None if self.config.appendonly => self.storage.log = Some(Log::begin(&self.config)?),
            None => Folder::read(&self.config)?.create()?,
        }
        self.note_new_increment();
        Ok(())
    }

    pub(super) fn log_folder(&self) -> io::Result<Folder> {
        self.storage.log.as_ref().map_or_else(|| Folder::read(&self.config), |log| Ok(log.folder().clone()))
    }

    /// The work of having `base` replace all before the current increment, which any thread may do.
    pub(super) fn base_publisher(&self, base: Draft) -> impl FnOnce(&mut Folder) -> io::Result<()> + use<> {
        let (config, snapshot) = (self.config.clone(), self.storage.snapshot);
        let increment = self.storage.log.as_ref().map(|log| log.increment().clone());
        move |folder| supersede(&config, snapshot, || folder.rebase(base, increment.as_ref()))
    }

    fn note_new_increment(&mut self) {
        self.keyspace.effects.journal.log().forget_database();
        self.update_journal();
    }
}

/// Runs `publish`, after which the log has all that `snapshot` has, and sees to it that the receipt says so.
pub(super) fn supersede(
    config: &Config,
    snapshot: Fingerprint,
    publish: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    match Receipt::read(config) {
        Some(receipt) if receipt.is_current(snapshot) => return publish(),
        // It is true of the old log only, and a crash must not leave it beside the new one.
        Some(receipt) if !receipt.covers(snapshot) => Receipt::withdraw(config),
        _ => {}
    }
    publish()?;
    if let Err(error) = Receipt::issue(config, snapshot) {
        warn!("Cannot note which snapshot the log follows, so the next start goes by their dates: {error}");
    }
    Ok(())
}
