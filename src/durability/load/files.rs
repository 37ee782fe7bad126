//! Reads a snapshot or the files of an AOF into the target, and changes none of them.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tracing::info;

use super::{Found, Loader, Target, Totals};
use crate::durability::aof::Folder;
use crate::durability::file::Reader;
use crate::persistence::aof::{self, End, Fault, Position, Tail};
use crate::persistence::rdb::{self, Aux, ExpiredKeys, Loaded};

const REPORT_PERIOD_MS: i64 = 2000;

pub struct Replayed {
    /// The fields of the base, if no command followed it.
    pub aux: Aux,
    /// Where the last command that was applied ends.
    pub end: Position,
    /// What follows that, if the settings allow it to be cut off.
    pub cut: Option<Cut>,
    pub has_commands: bool,
}

pub struct Cut {
    pub path: PathBuf,
    pub offset: u64,
    pub complaint: &'static str,
    pub is_in_last_file: bool,
}

impl Loader {
    /// Names the files that are about to be read.
    pub(super) fn expect<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) {
        self.progress.total_bytes.set(paths.into_iter().map(|path| self.dir.size(path)).sum());
    }

    pub(super) fn load_snapshot(
        &mut self,
        expired: ExpiredKeys,
        target: &mut dyn Target,
    ) -> Result<Found, String> {
        let path = self.dir.snapshot.clone();
        self.expect([&path]);
        let loaded = self.read_snapshot(&path, expired, target)?;
        Ok(Found { aux: self.adopt(&path, loaded, target)?, ..Found::default() })
    }

    pub(super) fn read_snapshot(
        &mut self,
        path: &Path,
        expired: ExpiredKeys,
        target: &mut dyn Target,
    ) -> Result<Loaded, String> {
        let file = self.dir.reader(path).map_err(|error| refusal(path, error))?;
        let (size, config, now_ms) = (file.size, self.config.clone(), self.time.unix_ms());
        rdb::load(&mut Watched { file, loader: self, target }, Some(size), expired, now_ms, &config).map_err(
            |error| {
                refusal(
                    path,
                    format_args!("{error}. No file was changed; docs/persistence.md says how to recover"),
                )
            },
        )
    }

    fn adopt(&mut self, path: &Path, mut loaded: Loaded, target: &mut dyn Target) -> Result<Aux, String> {
        self.totals = Totals { keys: loaded.keys, expired_keys: loaded.expired_keys, bytes: loaded.bytes };
        let aux = std::mem::take(&mut loaded.aux);
        target.adopt(loaded).map(|()| aux).map_err(|error| refusal(path, error))
    }

    /// Applies an AOF to empty databases.
    pub(super) fn replay(&mut self, aof: &Folder, target: &mut dyn Target) -> Result<Replayed, String> {
        let (paths, mut aux, mut has_commands) = (aof.files(), Aux::default(), false);
        for (index, path) in paths.iter().enumerate() {
            let mut file = self.dir.reader(path).map_err(|error| {
                refusal(
                    path,
                    format_args!("{error}, though the manifest lists it. {}", self.way_without(aof)),
                )
            })?;
            let (size, mut header, mut start) = (file.size, [0; 6], 0);
            if index == 0 && file.read_exact(&mut header).is_ok() && rdb::is_snapshot(&header) {
                let base = self.read_snapshot(path, ExpiredKeys::Keep, target)?;
                start = base.bytes;
                aux = self.adopt(path, base, target)?;
            }
            let End { offset, tail } =
                self.replay_file(file, start, target).map_err(|fault| match fault {
                    Fault::Io(error) => refusal(path, error),
                    Fault::Refused { offset, complaint } => self.damage(aof, index, offset, &complaint),
                })?;
            if offset > start {
                (aux, has_commands) = (Aux::default(), true);
            }
            if let Some(tail) = tail {
                let (is_in_last_file, end) = (index + 1 == paths.len(), aof.position().cut(index, offset));
                let complaint = self
                    .excuse(tail, size - offset, is_in_last_file)
                    .map_err(|complaint| self.damage(aof, index, offset, complaint))?;
                let cut = Cut { path: path.clone(), offset, complaint, is_in_last_file };
                return Ok(Replayed { aux, end, cut: Some(cut), has_commands });
            }
        }
        Ok(Replayed { aux, end: aof.position(), cut: None, has_commands })
    }

    fn replay_file(&mut self, file: Reader, start: u64, target: &mut dyn Target) -> Result<End, Fault> {
        target.begin_file();
        let mut cutoff = self.cutoff;
        let end = aof::read_commands_until(file, start, &mut cutoff, |commands, bytes| {
            let refused = |(offset, complaint)| Fault::Refused { offset: offset as u64, complaint };
            target.replay(commands).map_err(refused)?;
            Ok(self.note_progress(bytes, target)?)
        });
        self.cutoff = cutoff;
        end
    }

    /// Says what is wrong with a tail, as `Ok` if it may be cut off.
    fn excuse(&self, tail: Tail, bytes: u64, is_in_last_file: bool) -> Result<&'static str, &'static str> {
        match tail {
            Tail::Later => Ok("later writes follow"),
            Tail::Torn if !is_in_last_file => {
                Err("it ends in mid-write, though it is not the log's last file")
            }
            Tail::Torn if self.config.aof_load_truncated => Ok("it ends in mid-write"),
            Tail::Torn => Err("it ends in mid-write, and aof-load-truncated is off"),
            Tail::Corrupt(complaint) if bytes < self.config.aof_load_corrupt_tail_max_size => Ok(complaint),
            Tail::Corrupt(complaint) => Err(complaint),
        }
    }

    /// Where the AOF ended when the snapshot was taken, if that was of this AOF.
    pub(super) fn saved_position(&self, aof: &Folder) -> Option<Position> {
        aof.position_in(&self.dir.read_aux(&self.dir.snapshot))
    }

    /// Advice never has a file replaced or removed, nor leads to a start that would save over a better one.
    fn damage(&self, aof: &Folder, index: usize, offset: u64, complaint: &str) -> String {
        let advice = if self.saved_position(aof) > Some(aof.position().cut(index, offset)) {
            format!("The snapshot has writes from after that offset. {}", self.way_without(aof))
        } else {
            format!(
                "No file was changed. First copy all of {}. Then restore a backup; or, to give up every write \
                 from there on, run `truncate -s {offset}` on this file, and empty any that the manifest lists \
                 after it",
                self.dir.path.display()
            )
        };
        refusal(&aof.files()[index], format_args!("at offset {offset}: {}. {advice}", complaint.trim_end()))
    }

    pub(super) fn way_without(&self, aof: &Folder) -> String {
        let start = match self.dir.exists(&self.dir.snapshot) {
            true => format!("from {}", self.dir.snapshot.display()),
            false => "empty, or from a backup".into(),
        };
        let name = aof.name();
        format!(
            "No file was changed. To start {start}, move {} out of the folder, and keep it",
            name.display()
        )
    }

    fn note_progress(&mut self, bytes: usize, target: &mut dyn Target) -> io::Result<()> {
        let (progress, now_ms) = (&self.progress, self.time.read_ms());
        progress.loaded_bytes.update(|loaded| loaded + bytes as u64);
        if now_ms - self.reported_ms >= REPORT_PERIOD_MS {
            self.reported_ms = now_ms;
            info!("Loading: {:.0}% of {} bytes", progress.percent(), progress.total_bytes.get());
        }
        target.note_progress()
    }
}

/// A file that reports progress with every block.
struct Watched<'a> {
    file: Reader,
    loader: &'a mut Loader,
    target: &'a mut dyn Target,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(buffer)?;
        self.loader.note_progress(bytes, self.target).map(|()| bytes)
    }
}

pub fn refusal(path: &Path, cause: impl Display) -> String {
    format!("cannot load {}: {cause}", path.display())
}
