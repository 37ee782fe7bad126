//! Reads a snapshot or a log into the running server, which answers LOADING meanwhile.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tracing::info;

use crate::executor::{Executor, Interruption, Origin, Peer};
use crate::keyspace::Targets;
use crate::persistence::log::{self, Fault};
use crate::persistence::rdb::{self, ExpiredKeys, Loaded};
use crate::script::{self, OnClash};

const REPORT_PERIOD_MS: i64 = 2000;

pub struct Progress {
    pub started_ms: i64,
    pub total_bytes: u64,
    pub loaded_bytes: u64,
    reported_ms: i64,
}

#[derive(Default)]
pub struct Totals {
    pub keys: u64,
    pub expired_keys: u64,
    pub bytes: u64,
}

/// How a log's last file ends, if not with a whole command or transaction.
pub struct TornTail {
    pub path: PathBuf,
    pub offset: u64,
}

#[derive(Default)]
pub struct Replayed {
    pub torn_tail: Option<TornTail>,
    /// The fields of the base, if no command followed it.
    pub aux: rdb::Aux,
}

impl Progress {
    pub fn percent(&self) -> f64 {
        100.0 * self.loaded_bytes as f64 / self.total_bytes.max(1) as f64
    }
}

impl Executor {
    /// Replaces the data and the libraries with those of a snapshot, or changes nothing.
    pub fn adopt(&mut self, loaded: Loaded) -> Result<rdb::Aux, String> {
        let sources = loaded.libraries.iter().map(Vec::as_slice);
        let restored = self.scripts.libraries.restore(sources, OnClash::Flush, script::Origin::Storage);
        restored.map_err(|error| format!("a function library is refused: {error}"))?;
        self.keyspace.replace_data(loaded.databases);
        self.spread_news(None);
        self.storage.last_load =
            Totals { keys: loaded.keys, expired_keys: loaded.expired_keys, bytes: loaded.bytes };
        Ok(loaded.aux)
    }

    /// Runs `load`, which reads these files, with its progress on show.
    pub(super) fn while_loading<T>(&mut self, paths: &[PathBuf], load: impl FnOnce(&mut Self) -> T) -> T {
        let total_bytes = paths.iter().filter_map(|path| path.metadata().ok()).map(|facts| facts.len()).sum();
        let started_ms = self.now_ms();
        self.storage.loading =
            Some(Progress { started_ms, total_bytes, loaded_bytes: 0, reported_ms: started_ms });
        self.keyspace.effects.journal.set_readers(Targets::empty(), None);
        let outcome = load(self);
        self.storage.loading = None;
        self.update_journal();
        self.time.synchronize();
        outcome
    }

    pub(super) fn read_snapshot(&mut self, path: &Path, expired: ExpiredKeys) -> Result<Loaded, String> {
        let file = File::open(path).map_err(|error| refusal(path, error))?;
        let size = file.metadata().map_err(|error| refusal(path, error))?.len();
        let (config, now_ms) = (self.config.clone(), self.now_ms());
        rdb::load(&mut Watched { file, executor: self }, Some(size), expired, now_ms, &config).map_err(
            |error| {
                refusal(
                    path,
                    format_args!("{error}. No file was changed; docs/persistence.md says how to recover"),
                )
            },
        )
    }

    pub(super) fn load_snapshot(&mut self, path: &Path, expired: ExpiredKeys) -> Result<rdb::Aux, String> {
        let loaded = self.read_snapshot(path, expired)?;
        self.adopt(loaded).map_err(|error| refusal(path, error))
    }

    /// Applies a log's files to empty databases, and changes none of the files.
    pub(super) fn replay_log(&mut self, paths: &[PathBuf]) -> Result<Replayed, String> {
        let mut replayed = Replayed::default();
        for (index, path) in paths.iter().enumerate() {
            if let Some(TornTail { path, offset }) = &replayed.torn_tail {
                return Err(damage(
                    path,
                    *offset,
                    "it ends in mid-command, though it is not the log's last file",
                ));
            }
            let file = File::open(path).map_err(|error| {
                refusal(
                    path,
                    format_args!("{error}. The manifest lists it, so restore the folder from a backup"),
                )
            })?;
            let (mut header, mut start) = ([0; 6], 0);
            if index == 0 && file.read_exact_at(&mut header, 0).is_ok() && rdb::is_snapshot(&header) {
                let base = self.read_snapshot(path, ExpiredKeys::Keep)?;
                start = base.bytes;
                replayed.aux = self.adopt(base).map_err(|error| refusal(path, error))?;
            }
            let (end, size) = self.replay_file(&file, start).map_err(|fault| match fault {
                Fault::Io(error) => refusal(path, error),
                Fault::Damaged { offset, complaint } => damage(path, offset, complaint),
            })?;
            if end > start {
                replayed.aux = rdb::Aux::default();
            }
            replayed.torn_tail = (end < size).then(|| TornTail { path: path.clone(), offset: end });
        }
        match &replayed.torn_tail {
            Some(TornTail { path, offset }) if !self.config.aof_load_truncated => {
                Err(damage(path, *offset, "it ends in mid-command, and aof-load-truncated is off"))
            }
            _ => Ok(replayed),
        }
    }

    /// Returns where the whole commands end, and where the file does.
    fn replay_file(&mut self, file: &File, start: u64) -> Result<(u64, u64), Fault> {
        let id = self.add_client(Peer::default(), Origin::Log);
        let end = log::read_commands(file, start, |commands, offset| {
            let damaged = |(at, complaint)| Fault::Damaged { offset: offset + at as u64, complaint };
            self.replay(id, commands).map_err(damaged)?;
            Ok(self.note_progress(commands.len())?)
        });
        self.disconnect(id);
        Ok((end?, file.metadata()?.len()))
    }

    fn note_progress(&mut self, bytes: usize) -> io::Result<()> {
        let now_ms = self.now_ms();
        if let Some(progress) = &mut self.storage.loading {
            progress.loaded_bytes += bytes as u64;
            if now_ms - progress.reported_ms >= REPORT_PERIOD_MS {
                progress.reported_ms = now_ms;
                info!("Loading: {:.0}% of {} bytes", progress.percent(), progress.total_bytes);
            }
        }
        self.serve_meanwhile(Interruption::Loading);
        if self.is_shut_down { Err(io::Error::other("the server is shutting down")) } else { Ok(()) }
    }
}

/// A file that gives the other clients a turn with every block.
struct Watched<'a> {
    file: File,
    executor: &'a mut Executor,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(buffer)?;
        self.executor.note_progress(bytes).map(|()| bytes)
    }
}

fn refusal(path: &Path, cause: impl Display) -> String {
    format!("cannot load {}: {cause}", path.display())
}

fn damage(path: &Path, offset: u64, complaint: impl Display) -> String {
    let advice = format!(
        "No file was changed. Restore the folder from a backup; or, to give up every write from there on, copy \
         the folder, run `truncate -s {offset}` on this file, and empty any that the manifest lists after it"
    );
    refusal(path, format_args!("at offset {offset}: {}. {advice}", complaint.to_string().trim_end()))
}
