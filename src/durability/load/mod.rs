//! Loads the data folder at a start, and again for DEBUG.
//!
//! Clients are served from within a load, and they may ask `Durability` things. So a [`Loader`] stands apart from
//! it: `begin_load` gives one, `Loader::run` fills a [`Target`], and `finish_load` takes the outcome.

mod check;
mod choice;
mod files;
mod start;

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use tracing::info;

use super::aof::{Aof, Fingerprint, Folder, Receipt, Retirement};
use super::reconfigure::warn_of_no_aof;
use super::saves::Mark;
use super::{DataDir, Dataset, Draft, Durability};
use crate::config::Config;
use crate::persistence::aof::Cutoff;
use crate::persistence::rdb::{Aux, ExpiredKeys, Loaded};
use crate::time::Time;

/// What is loaded into.
pub trait Target {
    /// Replaces the data and the libraries, or changes nothing.
    fn adopt(&mut self, loaded: Loaded) -> Result<(), String>;

    /// The commands that follow are another file's, so they start in database 0.
    fn begin_file(&mut self);

    /// Applies whole commands and transactions. Fails with the offset of a command, and its error.
    fn replay(&mut self, commands: &[u8]) -> Result<(), (usize, String)>;

    /// Called with every block, to give the clients a turn. An error calls the load off.
    fn note_progress(&mut self) -> io::Result<()>;

    /// `digest::of_data` of what is loaded.
    fn digest(&self, now_ms: i64) -> u128;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// Whatever in the data folder can be trusted, at the start.
    Dir,
    /// The snapshot, which may have been saved from the data just now.
    Snapshot { is_current: bool },
    /// If this fails, half of it has been applied.
    Aof,
    /// What a start would load, or the AOF up to a Unix second. No file is changed, or claimed.
    Check { until_second: Option<i64> },
}

pub struct Loader {
    cutoff: Cutoff,
    source: Source,
    dir: DataDir,
    config: Rc<Config>,
    time: Rc<Time>,
    progress: Rc<Progress>,
    reported_ms: i64,
    totals: Totals,
}

pub struct Progress {
    pub started_unix_ms: i64,
    pub started_ms: i64,
    pub total_bytes: Cell<u64>,
    pub loaded_bytes: Cell<u64>,
}

/// Of the last snapshot that was loaded.
#[derive(Default)]
pub struct Totals {
    pub keys: u64,
    pub expired_keys: u64,
    pub bytes: u64,
}

/// What a load has found.
pub struct Recovered {
    source: Source,
    totals: Totals,
    found: Found,
}

#[derive(Default)]
struct Found {
    /// The fields of a snapshot that holds exactly the loaded data, if there is one.
    aux: Aux,
    /// The AOF that a start has loaded.
    aof: Option<Folder>,
    was_compared: bool,
}

impl Progress {
    pub fn percent(&self) -> f64 {
        100.0 * self.loaded_bytes.get() as f64 / self.total_bytes.get().max(1) as f64
    }
}

impl Loader {
    /// A start fails, with the reason, if the folder cannot be trusted.
    pub fn run(mut self, target: &mut dyn Target) -> Result<Recovered, String> {
        let found = match self.source {
            Source::Dir => self.load_dir(target)?,
            Source::Check { until_second: None } => self.check_dir(target)?,
            Source::Check { until_second: Some(second) } => self.load_until(second, target)?,
            Source::Snapshot { .. } => self.load_snapshot(ExpiredKeys::Keep, target)?,
            Source::Aof => {
                let aof = Folder::read(&self.dir).map_err(|error| error.to_string())?;
                self.expect(&aof.files());
                target.adopt(Loaded::empty(&self.config))?;
                self.replay(&aof, target).map(|_| Found::default())?
            }
        };
        Ok(Recovered { source: self.source, totals: self.totals, found })
    }
}

impl Durability {
    /// `finish_load` has to follow. Until then `is_logging` is false.
    pub fn begin_load(&mut self, source: Source) -> Result<Loader, String> {
        self.await_publishing();
        if source == Source::Dir {
            self.lock = Some(self.dir.lock(&self.config)?);
            self.snapshot = Fingerprint::of(&self.dir, &self.dir.snapshot);
        }
        let (started_ms, total_bytes, loaded_bytes) = (self.time.read_ms(), Cell::new(0), Cell::new(0));
        let progress =
            Progress { started_unix_ms: self.time.unix_ms(), started_ms, total_bytes, loaded_bytes };
        Ok(Loader {
            cutoff: Cutoff::at(None),
            source,
            dir: self.dir.clone(),
            config: Rc::clone(&self.config),
            time: Rc::clone(&self.time),
            progress: Rc::clone(self.loading.insert(progress.into())),
            reported_ms: started_ms,
            totals: Totals::default(),
        })
    }

    /// Returns the fields of a snapshot that holds exactly the loaded data, if there is one.
    pub fn finish_load(&mut self, outcome: Result<Recovered, String>, data: &Dataset) -> Result<Aux, String> {
        let took_ms = self.loading.take().map_or(0, |progress| self.time.read_ms() - progress.started_ms);
        let Recovered { source, totals, found } = outcome?;
        info!("Loaded {} keys in {:.3} s", data.keys(), took_ms as f64 / 1000.0);
        self.last_load = totals;
        let opened = match source {
            Source::Dir => self.open(&found, data),
            Source::Snapshot { is_current: false } => {
                self.snapshot = Fingerprint::of(&self.dir, &self.dir.snapshot);
                self.restart_aof(None, data)
            }
            Source::Snapshot { is_current: true } | Source::Aof | Source::Check { .. } => Ok(()),
        };
        opened
            .map_err(|error| format!("cannot write the log in {}: {error}", self.dir.aof_folder.display()))?;
        Ok(found.aux)
    }

    /// Counts loaded keys that had expired, and were removed just after the load.
    pub fn count_expired_at_start(&mut self, keys: u64) {
        self.last_load.keys = self.last_load.keys.saturating_sub(keys);
        self.last_load.expired_keys += keys;
    }

    fn open(&mut self, found: &Found, data: &Dataset) -> io::Result<()> {
        Draft::remove_all(&self.dir);
        self.last_save = Mark::new(&self.time, data.changes);
        if !self.config.appendonly {
            warn_of_no_aof();
            // The AOF falls behind from here on, so a snapshot takes its data over.
            if let Some(aof) = &found.aof
                && (self.config.save.is_empty() || self.save(data).is_ok())
            {
                Retirement::issue(aof, None);
            }
            return Ok(());
        }
        let folder = Folder::read(&self.dir)?;
        // With no data, a blank AOF is kept, and so stays blank.
        let is_continued = found.aof.as_ref().map_or(data.is_empty(), |aof| !aof.is_single_file());
        if !is_continued || folder.files().is_empty() {
            let base = found.aux.is_own().then(|| self.copy_of_snapshot()).flatten();
            return self.restart_aof(base, data);
        }
        self.adopt_aof(Aof::resume(folder)?);
        if found.was_compared {
            Receipt::withdraw(&self.dir); // The new one has the snapshot's present date.
        }
        Receipt::supersede(&self.dir, self.snapshot, || Ok(()))
    }

    /// If the snapshot that was loaded holds exactly the data: a key that was dropped as expired would come back
    /// under later commands. It is not linked, as a backup may be copied over it in place.
    fn copy_of_snapshot(&self) -> Option<Draft> {
        let loaded = Some(&self.last_load).filter(|loaded| loaded.expired_keys == 0)?;
        let mut snapshot = self.dir.reader(&self.dir.snapshot).ok()?.take(loaded.bytes);
        let copy = Draft::write(&self.dir, |file| file.copy_from(&mut snapshot)).ok()?;
        (Fingerprint::of(&self.dir, copy.path()) == self.snapshot).then_some(copy)
    }
}
