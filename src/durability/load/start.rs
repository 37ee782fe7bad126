//! What a start loads, and what it refuses. An AOF that has never held anything counts as none.

use tracing::{info, warn};

use super::choice::{Choice, Rivals};
use super::files::{Cut, refusal};
use super::{Found, Loader, Source, Target};
use crate::durability::aof::{Folder, Retirement};
use crate::durability::aside;
use crate::persistence::digest;
use crate::persistence::rdb::{Aux, ExpiredKeys};

impl Loader {
    pub(super) fn load_dir(&mut self, target: &mut dyn Target) -> Result<Found, String> {
        let snapshot_date = self.dir.modified(&self.dir.snapshot)?;
        if let Some(aof) = self.find_aof()? {
            let choice = match (Retirement::read(&aof), snapshot_date) {
                (Some(_), _) if !self.config.appendonly => Choice::Snapshot,
                (Some(_), Some(_)) => Choice::AofIfEqual,
                (Some(_), None) => return Err(self.disagreement(&aof)),
                (None, Some(date)) => Rivals::new(&self.dir, &aof, date).choose(self.config.appendonly),
                (None, None) => Choice::Aof,
            };
            if choice != Choice::Snapshot {
                return self.load_aof(aof, choice == Choice::AofIfEqual, target);
            }
            let why = match self.config.appendonly {
                true => "it had failed when the snapshot was saved",
                false => "appendonly is off and it may be out of date",
            };
            warn!("{} is not loaded, as {why}", aof.name().display());
        }
        if snapshot_date.is_none() {
            return Ok(Found::default());
        }
        info!("Loading {}", self.dir.snapshot.display());
        // A primary or a replica that goes on from this snapshot has to see each removal.
        let is_replicated = self.dir.read_aux(&self.dir.snapshot).get("repl-id").is_some();
        self.load_snapshot(if is_replicated { ExpiredKeys::Keep } else { ExpiredKeys::Drop }, target)
    }

    pub(super) fn find_aof(&self) -> Result<Option<Folder>, String> {
        let folder = Folder::read(&self.dir).map_err(|error| error.to_string())?;
        // It may look blank for having lost what it held, or because the writes went to another folder.
        let was_used = !folder.is_blank()
            || folder.lost_file().is_some()
            || self.saved_position(&folder) > Some(folder.position())
            || Retirement::read(&folder).is_some_and(|note| note.moved_to.is_some());
        let single_file = Folder::single_file(&self.dir);
        Ok(if was_used { Some(folder) } else { self.dir.modified(&single_file.name())?.map(|_| single_file) })
    }

    fn load_aof(&mut self, aof: Folder, must_agree: bool, target: &mut dyn Target) -> Result<Found, String> {
        self.check_strays(&aof)?;
        let (snapshot, now_ms) = (self.dir.snapshot.clone(), self.time.unix_ms());
        let aside =
            if self.config.appendonly { "" } else { ", as no snapshot is newer, though appendonly is off" };
        info!("Loading {}{aside}", aof.name().display());
        self.expect(aof.files().iter().chain(must_agree.then_some(&snapshot)));
        let rival =
            must_agree.then(|| self.read_snapshot(&snapshot, ExpiredKeys::Drop, target)).transpose()?;
        let rival = rival.map(|loaded| digest::of_data(&loaded.databases, &loaded.libraries, now_ms));
        let replayed = self.replay(&aof, target)?;
        let saved = self.saved_position(&aof);
        if saved.as_ref().is_some_and(|saved| *saved > replayed.end) {
            let complaint = "it is shorter than it was when the snapshot was taken, so it has lost writes";
            return Err(refusal(&aof.name(), format_args!("{complaint}. {}", self.way_without(&aof))));
        }
        if rival.is_some_and(|rival| rival != target.digest(now_ms)) {
            return Err(self.disagreement(&aof));
        }
        replayed.cut.map_or(Ok(()), |cut| self.cut(cut))?;
        let aux = match saved {
            _ if aof.is_single_file() => Aux::default(),
            Some(saved) if saved == replayed.end => self.dir.read_aux(&snapshot),
            _ => replayed.aux,
        };
        Ok(Found { aux, aof: Some(aof), was_compared: must_agree })
    }

    pub(super) fn check_strays(&self, aof: &Folder) -> Result<(), String> {
        if aof.is_single_file() {
            return Ok(());
        }
        if let Some(lost) = aof.lost_file() {
            let complaint = format!(
                "it does not list {}, which holds data. No file was changed. Put that file's line back; or, to \
                 start without its writes, move it out of the folder, and keep it",
                lost.display()
            );
            return Err(refusal(&aof.manifest_path(), complaint));
        }
        for stray in aof.strays() {
            warn!(
                "{} is left over from a rewrite, so it is not loaded, and the next removes it",
                stray.display()
            );
        }
        Ok(())
    }

    fn cut(&self, Cut { path, offset, complaint, is_in_last_file }: Cut) -> Result<(), String> {
        if self.source != Source::Dir {
            warn!("A start would cut {} at offset {offset}, as {complaint}", path.display());
            return if is_in_last_file { Ok(()) } else { Err(refusal(&path, complaint)) };
        }
        let side = aside::cut_tail(&self.dir, &path, offset)
            .map_err(|error| format!("cannot cut {}: {error}", path.display()))?;
        let news = format!(
            "{} is cut at offset {offset}, as {complaint}. The rest is in {}",
            path.display(),
            side.display()
        );
        if !is_in_last_file {
            return Err(format!(
                "{news}. Later files follow it: start again to load them without those bytes"
            ));
        }
        warn!("{news}");
        Ok(())
    }

    fn disagreement(&self, aof: &Folder) -> String {
        let Some(Retirement { moved_to }) = Retirement::read(aof) else {
            return format!(
                "{} may be newer than {}, or a backup, and holds other data. No file was changed. Move the one \
                 that you do not want out of the folder, keep it, and start again. If the server that wrote both \
                 had appendonly on when it stopped, the log is the later one",
                self.dir.snapshot.display(),
                aof.name().display()
            );
        };
        let fate = moved_to.map_or("it was turned off".into(), |dir| format!("the server went on in {dir}"));
        let complaint = format!(
            "{fate}, so it may lack later writes, and hold deleted keys. {}. To start from the log all the same, \
             remove {}",
            self.way_without(aof),
            Retirement::path(aof).display()
        );
        refusal(&aof.name(), complaint)
    }
}
