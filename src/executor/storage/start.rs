//! Loads the data folder at a start, and again for DEBUG.
//!
//! A log that has never held anything counts as none.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use tracing::{info, warn};

use super::choice::{Choice, Rivals};
use super::loading::TornTail;
use super::log::POSITION;
use super::rewrites::supersede;
use super::{Executor, Log, lock_folder};
use crate::keyspace::Database;
use crate::persistence::digest;
use crate::persistence::files::Draft;
use crate::persistence::log::{Fingerprint, Folder, Receipt, set_tail_aside};
use crate::persistence::rdb::{self, Aux, ExpiredKeys};

impl Executor {
    /// Loads the data and opens the log. Fails, having changed no file, if the folder cannot be trusted.
    /// Returns the fields of a snapshot that holds exactly the loaded data, if there is one.
    pub fn open_storage(&mut self) -> Result<Aux, String> {
        self.storage.folder_lock = Some(lock_folder(&self.config)?);
        self.note_snapshot();
        let (started, folder) =
            (Instant::now(), Folder::read(&self.config).map_err(|error| error.to_string())?);
        let aux = match self.load_folder(folder) {
            Err(_) if self.is_shut_down => return Ok(Aux::default()),
            outcome => outcome?,
        };
        info!("Loaded {} keys in {:.3} s", self.key_count(), started.elapsed().as_secs_f64());
        Draft::remove_all(&self.config.dir);
        (self.storage.last_save_ms, self.storage.changes_saved) =
            (self.now_ms(), self.keyspace.effects.changes_made);
        if !self.config.appendonly {
            self.warn_of_no_log();
        } else if self.awaits_log() {
            self.begin_log(&aux).map_err(|error| self.cannot_log(error))?;
        }
        self.update_journal();
        Ok(aux)
    }

    /// Replaces the data with the snapshot's, which `saves_first` brings up to date.
    pub fn reload_snapshot(&mut self, saves_first: bool) -> Result<(), String> {
        self.storage.settle();
        if saves_first {
            self.save().map_err(|error| error.to_string())?;
        }
        let paths = [self.snapshot_path()];
        self.while_loading(&paths, |executor| executor.load_snapshot(&paths[0], ExpiredKeys::Keep))?;
        self.note_snapshot();
        if saves_first { Ok(()) } else { self.restart_log(None).map_err(|error| self.cannot_log(error)) }
    }

    /// Replaces the data with the log's. A log that fails to load ends the server, as half of it is applied.
    pub fn reload_log(&mut self) -> Result<(), String> {
        self.commit_all();
        self.storage.settle();
        let paths = Folder::read(&self.config).map_err(|error| error.to_string())?.files();
        let replayed = self.while_loading(&paths, |executor| {
            executor.adopt(rdb::Loaded::empty(&executor.config))?;
            executor.replay_log(&paths)
        });
        self.is_shut_down |= replayed.is_err();
        replayed.map(drop).inspect_err(|error| warn!("Exiting: {error}"))
    }

    fn load_folder(&mut self, folder: Folder) -> Result<Aux, String> {
        let (snapshot, single_file) =
            (self.snapshot_path(), self.config.dir.join(&self.config.appendfilename));
        for stray in folder.strays() {
            warn!(
                "{} is not in the manifest, so it is not loaded, and the next rewrite removes it",
                stray.display()
            );
        }
        let snapshot_date = modified(&snapshot)?;
        let choose = |log: &[PathBuf], log_date, receipt| {
            snapshot_date.map_or(Choice::Log, |snapshot_date| {
                Rivals { snapshot: &snapshot, snapshot_date, log, log_date }.choose(receipt, &self.config)
            })
        };
        if !folder.is_blank() {
            match choose(&folder.files(), folder.modified(), Receipt::read(&self.config)) {
                Choice::Snapshot => warn_of_unused_log(folder.path()),
                choice => return self.load_log_folder(folder, choice),
            }
        } else if let Some(date) = modified(&single_file)? {
            let files = vec![single_file.clone()];
            match choose(&files, Some(date), None) {
                Choice::Snapshot => warn_of_unused_log(&single_file),
                choice => return self.load_log(&single_file, files, choice).map(|_| Aux::default()),
            }
        }
        if snapshot_date.is_none() {
            return Ok(Aux::default());
        }
        info!("Loading {}", snapshot.display());
        // A primary or a replica that goes on from this snapshot has to see each removal.
        let is_replicated = rdb::read_aux(&snapshot).is_some_and(|aux| aux.get("repl-id").is_some());
        let expired = if is_replicated { ExpiredKeys::Keep } else { ExpiredKeys::Drop };
        self.while_loading(std::slice::from_ref(&snapshot), |it| it.load_snapshot(&snapshot, expired))
    }

    fn load_log_folder(&mut self, folder: Folder, choice: Choice) -> Result<Aux, String> {
        let base_aux = self.load_log(folder.path(), folder.files(), choice)?;
        let position = folder.position();
        let aux =
            rdb::read_aux(&self.snapshot_path()).filter(|aux| aux.get(POSITION) == Some(position.as_bytes()));
        if self.config.appendonly {
            self.resume_log(folder, choice).map_err(|error| self.cannot_log(error))?;
        }
        Ok(aux.unwrap_or(base_aux))
    }

    fn resume_log(&mut self, folder: Folder, choice: Choice) -> io::Result<()> {
        self.storage.log = Some(Log::resume(folder)?);
        if choice == Choice::LogIfEqual {
            Receipt::withdraw(&self.config); // The new one is dated after the snapshot.
        }
        supersede(&self.config, self.storage.snapshot, || Ok(()))
    }

    fn load_log(&mut self, name: &Path, paths: Vec<PathBuf>, choice: Choice) -> Result<Aux, String> {
        let must_agree = choice == Choice::LogIfEqual;
        let (snapshot, now_ms) = (self.snapshot_path(), self.now_ms());
        let aside =
            if self.config.appendonly { "" } else { ", as no snapshot is newer, though appendonly is off" };
        info!("Loading {}{aside}", name.display());
        let all: Vec<_> = paths.iter().cloned().chain(must_agree.then(|| snapshot.clone())).collect();
        let replayed = self.while_loading(&all, |executor| {
            let rival =
                must_agree.then(|| executor.read_snapshot(&snapshot, ExpiredKeys::Drop)).transpose()?;
            let rival = rival.map(|loaded| digest::of_data(&loaded.databases, &loaded.libraries, now_ms));
            let replayed = executor.replay_log(&paths)?;
            let own = || {
                digest::of_data(executor.keyspace.databases(), executor.scripts.libraries.sources(), now_ms)
            };
            if rival.is_some_and(|rival| rival != own()) {
                Err(disagreement(&snapshot, name))
            } else {
                Ok(replayed)
            }
        })?;
        if let Some(TornTail { path, offset }) = replayed.torn_tail {
            let side = set_tail_aside(&path, offset)
                .map_err(|error| format!("cannot cut {}: {error}", path.display()))?;
            warn!(
                "{} ended in mid-command, and is cut at offset {offset}. The rest is in {}",
                path.display(),
                side.display()
            );
        }
        Ok(replayed.aux)
    }

    /// Gives data that came from elsewhere a log. With no data, a blank log is kept, and so stays blank.
    fn begin_log(&mut self, aux: &Aux) -> io::Result<()> {
        let folder = Folder::read(&self.config)?;
        if folder.files().is_empty() || self.key_count() > 0 || self.scripts.libraries.sources().len() > 0 {
            let base = aux.is_own().then(|| self.copy_of_snapshot()).flatten();
            return self.restart_log(base);
        }
        self.resume_log(folder, Choice::Log)
    }

    /// If the snapshot that was loaded holds exactly the data: a key that was dropped as expired would come back
    /// under later commands. It is not linked, as a backup may be copied over it in place.
    fn copy_of_snapshot(&self) -> Option<Draft> {
        let loaded = Some(&self.storage.last_load).filter(|loaded| loaded.expired_keys == 0)?;
        let mut snapshot = File::open(self.snapshot_path()).ok()?.take(loaded.bytes);
        let copy = Draft::write(&self.config.dir, |file| io::copy(&mut snapshot, file).map(drop)).ok()?;
        (Fingerprint::of(copy.path()) == self.storage.snapshot).then_some(copy)
    }

    fn key_count(&self) -> usize {
        self.keyspace.databases().iter().map(Database::len).sum()
    }

    fn cannot_log(&self, error: io::Error) -> String {
        format!(
            "cannot write the log in {}: {error}",
            self.config.dir.join(&self.config.appenddirname).display()
        )
    }
}

/// None if there is no such file.
fn modified(path: &Path) -> Result<Option<SystemTime>, String> {
    match path.metadata().and_then(|facts| facts.modified()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        time => time.map(Some).map_err(|error| format!("cannot read {}: {error}", path.display())),
    }
}

fn warn_of_unused_log(log: &Path) {
    warn!("{} is not loaded, as appendonly is off and it does not follow from the snapshot", log.display());
}

fn disagreement(snapshot: &Path, log: &Path) -> String {
    format!(
        "{} may be newer than {}, or a backup, and holds other data. No file was changed. Move the one that you do \
         not want out of the folder, and start again. If the server that wrote both had appendonly on when it \
         stopped, keep the log",
        snapshot.display(),
        log.display()
    )
}
