//! CONFIG SET of `appendonly`, `dir` and `dbfilename`.

use std::io;
use std::path::Path;
use std::rc::Rc;

use tracing::warn;

use super::aof::{Aof, Fingerprint, Folder, Retirement};
use super::{DataDir, Dataset, Durability, Purpose};
use crate::config::Config;

impl Durability {
    /// Whether `reconfigure` would start, stop or move the AOF.
    fn is_disturbed_by(&self, config: &Config) -> bool {
        config.dir != self.config.dir || config.appendonly != self.config.appendonly
    }

    /// On `Err`, the old settings stay in effect.
    pub fn reconfigure(&mut self, config: Rc<Config>, data: &Dataset) -> Result<(), String> {
        let dir = DataDir::new(self.ports.disk.clone(), &config);
        if dir.path == self.dir.path {
            self.lock.iter_mut().try_for_each(|lock| dir.claim(lock, &config))?;
        }
        let mut snapshot = None;
        if dir.snapshot != self.dir.snapshot {
            self.await_publishing();
            snapshot = Some(Fingerprint::of(&dir, &dir.snapshot));
        }
        if self.is_disturbed_by(&config) {
            if self.is_loading() {
                return Err("the data is being loaded".into());
            }
            self.await_publishing();
            match snapshot.filter(|_| dir.path != self.dir.path) {
                Some(snapshot) => self.move_to(&dir, snapshot, &config, data)?,
                None if config.appendonly => self.turn_on().map_err(|error| error.to_string())?,
                None => self.retire_aof(None),
            }
        }
        (self.config, self.dir, self.snapshot) = (config, dir, snapshot.unwrap_or(self.snapshot));
        Ok(())
    }

    /// The next tick starts the AOF, as this may be the middle of a transaction.
    fn turn_on(&mut self) -> io::Result<()> {
        self.rewrites.failures = 0;
        Folder::read(&self.dir)?.create()
    }

    fn move_to(
        &mut self,
        dir: &DataDir,
        snapshot: Fingerprint,
        config: &Config,
        data: &Dataset,
    ) -> Result<(), String> {
        let (lock, with_aof) = (dir.lock(config)?, config.appendonly);
        let aof = with_aof.then(|| self.write_aof_elsewhere(dir, snapshot, data)).transpose();
        let aof = aof.map_err(|error| error.to_string())?;
        if self.config.appendonly {
            self.retire_aof(with_aof.then_some(&dir.path));
        }
        aof.into_iter().for_each(|aof| self.adopt_aof(aof));
        (self.job, self.lock) = (None, Some(lock));
        Ok(())
    }

    fn write_aof_elsewhere(&self, dir: &DataDir, snapshot: Fingerprint, data: &Dataset) -> io::Result<Aof> {
        let found = Folder::read(dir)?;
        // One that went on in another folder is nobody's latest data. So a move can be undone.
        let has_moved_on = Retirement::read(&found).is_some_and(|note| note.moved_to.is_some());
        if !(has_moved_on || (found.is_blank() && found.lost_file().is_none())) {
            return Err(io::Error::other(format!("{} holds a log already", found.name().display())));
        }
        if data.is_ahead_of_aof {
            return Err(io::Error::other("the log cannot move in the middle of a transaction's writes"));
        }
        self.write_aof(dir, snapshot, None, data)
    }

    fn retire_aof(&mut self, moved_to: Option<&Path>) {
        self.stop(Purpose::Rewrite);
        _ = self.sync_aof();
        if let Ok(folder) = self.aof_folder() {
            Retirement::issue(&folder, moved_to);
        }
        (self.aof, self.sync_error, self.rewrites.is_scheduled) = (None, None, false);
        if moved_to.is_none() {
            warn_of_no_aof();
        }
    }
}

pub fn warn_of_no_aof() {
    warn!("appendonly is off, so a crash loses every write since the last snapshot");
}
