//! Replacing the AOF with a snapshot of the data: to shorten it, to turn it on, to repair it, or after a full sync.

use std::io;

use tracing::warn;

use super::aof::{Aof, Fingerprint, Folder, Receipt};
use super::history::RETRY_MS;
use super::load::Totals;
use super::{DataDir, Dataset, Draft, Durability, Purpose, aside};
use crate::persistence::rdb::Aux;

impl Durability {
    /// Stores the data of a full sync, which `copy` holds too, and whose snapshot had the fields `aux`.
    /// `has_displaced` says that it took the place of data of another history, and not of nothing.
    pub fn store_synced(&mut self, copy: Option<Draft>, aux: &Aux, has_displaced: bool, data: &Dataset) {
        self.last_load = Totals { keys: data.keys() as u64, ..Totals::default() };
        let has_save_rules = !self.config.save.is_empty();
        if has_displaced && (self.config.appendonly || has_save_rules) {
            self.keep_old_files();
        }
        if copy.is_some() && self.config.appendonly && !aux.is_own() {
            // Another server's format may be one that only it can read back.
            self.schedule(Purpose::Rewrite);
        }
        if !self.config.appendonly && has_save_rules {
            // No rule counts a sync as a change, and until a save a crash would bring the old data back.
            self.schedule(Purpose::Save);
        }
        if let Err(error) = self.restart_aof(copy, data) {
            warn!("Could not start the log anew from the synced data: {error}");
        }
    }

    /// A primary that has lost its data would otherwise wipe out its replicas' too.
    fn keep_old_files(&mut self) {
        const WHAT: &str = "The primary's data is of another history than this server's was";
        self.await_publishing();
        _ = self.sync_aof();
        match aside::keep_files(&self.dir) {
            Ok(Some(folder)) => warn!("{WHAT}. The old files are kept in {}", folder.display()),
            Ok(None) => {}
            Err(error) => warn!("{WHAT}, and the old files could not be kept: {error}"),
        }
    }

    /// Writes the AOF anew before it returns, for data that has been replaced. If that fails, the old one is
    /// not continued, and writes are refused until a rewrite succeeds. `base` holds the data, if a file does.
    pub(super) fn restart_aof(&mut self, base: Option<Draft>, data: &Dataset) -> io::Result<()> {
        self.stop(Purpose::Rewrite);
        if !self.config.appendonly {
            return Ok(());
        }
        self.aof = None;
        let written = self.write_aof(&self.dir, self.snapshot, base, data);
        written.map(|aof| self.adopt_aof(aof)).inspect_err(|error| {
            self.note_failure(Purpose::Rewrite, error);
            self.give_up_aof(error.kind().into());
        })
    }

    /// Writes a whole AOF in `dir`, beside this snapshot.
    pub(super) fn write_aof(
        &self,
        dir: &DataDir,
        snapshot: Fingerprint,
        base: Option<Draft>,
        data: &Dataset,
    ) -> io::Result<Aof> {
        let mut aof = Aof::begin(dir)?;
        let write = || Draft::write(dir, |file| data.snapshot(&self.config, self.time.unix_ms()).write(file));
        let (base, mut folder) = (base.map_or_else(write, Ok)?, aof.folder().clone());
        Receipt::supersede(dir, snapshot, || folder.rebase(base, Some(aof.increment())))?;
        aof.adopt(folder);
        Ok(aof)
    }

    pub(super) fn adopt_aof(&mut self, aof: Aof) {
        (self.aof, self.sync_error, self.rewrites.failures, self.has_new_file) = (Some(aof), None, 0, true);
    }

    pub(super) fn awaits_aof(&self) -> bool {
        self.config.appendonly && self.aof.is_none()
    }

    pub(super) fn is_rewrite_due(&self) -> bool {
        let (history, config, now_ms) = (&self.rewrites, &self.config, self.time.monotonic_ms());
        let Some(aof) = &self.aof else {
            return history.is_scheduled || (self.awaits_aof() && history.may_try(now_ms, RETRY_MS));
        };
        let growth_percent = (aof.bytes() * 100 / aof.base_bytes().max(1)).saturating_sub(100);
        let has_grown = aof.bytes() > config.auto_aof_rewrite_min_size as u64
            && (1..=growth_percent).contains(&config.auto_aof_rewrite_percentage);
        // Each attempt leaves one more increment, so they get rarer.
        let may_try = history.may_try(now_ms, RETRY_MS << history.failures.min(9));
        // Starting one fsyncs the AOF, so it waits until that is due anyway.
        let is_timely = aof.is_sync_due(now_ms);
        aof.write_error().is_none() && (history.is_scheduled || (has_grown && may_try && is_timely))
    }

    /// Sends what follows the coming fork to a file of its own.
    pub(super) fn begin_increment(&mut self) -> io::Result<()> {
        self.sync_aof()?;
        self.has_new_file = true;
        match self.aof.as_mut().map(Aof::rotate).transpose()? {
            Some(true) => self.keep_aof_if(|aof| aof.folder().sync()),
            Some(false) => Ok(()),
            None if self.config.appendonly => Aof::begin(&self.dir).map(|aof| self.aof = Some(aof)),
            None => Folder::read(&self.dir)?.create(),
        }
    }

    pub(super) fn aof_folder(&self) -> io::Result<Folder> {
        self.aof.as_ref().map_or_else(|| Folder::read(&self.dir), |aof| Ok(aof.folder().clone()))
    }

    /// The work of having `base` replace all before the current increment, which any thread may do.
    pub(super) fn base_publisher(&self, base: Draft) -> impl FnOnce(&mut Folder) -> io::Result<()> + use<> {
        let (dir, snapshot) = (self.dir.clone(), self.snapshot);
        let increment = self.aof.as_ref().map(|aof| aof.increment().clone());
        move |folder| Receipt::supersede(&dir, snapshot, || folder.rebase(base, increment.as_ref()))
    }

    pub(super) fn note_rebased(&mut self, folder: Folder, outcome: io::Result<()>) -> io::Result<()> {
        // After a failure the new manifest may not be on the disk, and only a listed increment is in the old one.
        if let Some(aof) = self.aof.as_mut().filter(|aof| outcome.is_ok() || aof.has_base()) {
            aof.adopt(folder);
        }
        outcome.inspect(|()| (self.sync_error, self.rewrites.failures) = (None, 0))
    }
}
