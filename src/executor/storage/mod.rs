//! When the data goes to disk: the log on every turn, and snapshots and rewrites in a child, one at a time.

mod history;
mod info;
mod loading;
mod log;
mod migration;
mod rewrites;
mod saves;
mod shutdown;
mod start;

use std::fs::File;
use std::io::{self, Write};
use std::time::Instant;

use tracing::{info, warn};

use super::Executor;
use crate::config::Config;
use crate::persistence::files::{self, Draft};
use crate::persistence::fork::Child;
use crate::persistence::log::Fingerprint;
use crate::persistence::rdb::Snapshot;
use crate::resp::CommandError;
use history::History;
use log::Log;
pub use migration::Target;
pub use shutdown::SHUTDOWN_FAILED;

const SAVE_FAILED: &str = "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to \
    persist to disk. Commands that may modify the data set are disabled, because this instance is configured to \
    report errors during writes if RDB snapshotting fails (stop-writes-on-bgsave-error option). Please check the \
    Redis logs for details about the RDB error.";

#[derive(Default)]
pub struct Storage {
    /// Holds the lock on the data folder.
    folder_lock: Option<File>,
    /// None while `appendonly` is off, and until a rewrite starts the log that it asks for.
    log: Option<Log>,
    /// Why the last log was given up. Writes are refused until a rewrite has replaced it.
    sync_error: Option<io::Error>,
    appended_bytes: u64,
    /// The snapshot that the data has come after: the one found at the start, or the last saved.
    snapshot: Fingerprint,
    job: Option<Job>,
    saves: History,
    rewrites: History,
    last_save_ms: i64,
    /// What `Effects::changes_made` was for the data of the last save.
    changes_saved: u64,
    loading: Option<loading::Progress>,
    last_load: loading::Totals,
    shutdown: Option<shutdown::Pending>,
    pub targets: migration::Targets,
    pub total_forks: u64,
    pub latest_fork_us: u64,
}

/// A child that is writing a snapshot. Dropping it kills the child, and then removes its draft.
struct Job {
    child: Child,
    draft: Draft,
    purpose: Purpose,
    started_ms: i64,
    changes_made: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Save,
    Rewrite,
}

impl Storage {
    pub fn is_logging(&self) -> bool {
        self.log.is_some()
    }

    /// What the running child is for.
    pub fn running(&self) -> Option<Purpose> {
        self.job.as_ref().map(|job| job.purpose)
    }

    /// Has a save or a rewrite start as soon as no other runs.
    pub fn schedule(&mut self, purpose: Purpose) {
        self.history(purpose).is_scheduled = true;
    }

    pub fn last_save_ms(&self) -> i64 {
        self.last_save_ms
    }

    /// How much has ever been handed to the log.
    pub fn appended_bytes(&self) -> u64 {
        self.appended_bytes
    }

    /// How much of that is known to be on the disk.
    pub fn synced_bytes(&self) -> u64 {
        // What a start found in the log counts as unsynced too, though this process did not append it.
        self.log
            .as_ref()
            .and_then(Log::unsynced_bytes)
            .map_or(0, |bytes| self.appended_bytes.saturating_sub(bytes))
    }

    /// Why the log cannot take a change now.
    #[inline]
    pub fn log_error(&self) -> Option<&io::Error> {
        self.sync_error.as_ref().or_else(|| self.log.as_ref()?.write_error())
    }

    #[inline]
    pub(super) fn check_writable(&self, config: &Config) -> Result<(), CommandError> {
        if let Some(error) = self.log_error() {
            return Err(CommandError::text(format_args!("MISCONF Errors writing to the AOF file: {error}")));
        }
        if self.saves.is_failing() && config.stop_writes_on_bgsave_error && !config.save.is_empty() {
            return Err(CommandError::text(SAVE_FAILED));
        }
        Ok(())
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        self.log.as_ref().map_or(0, Log::unwritten_bytes)
    }

    fn history(&mut self, purpose: Purpose) -> &mut History {
        match purpose {
            Purpose::Save => &mut self.saves,
            Purpose::Rewrite => &mut self.rewrites,
        }
    }

    fn stop(&mut self, purpose: Purpose) {
        self.job.take_if(|job| job.purpose == purpose);
    }
}

impl Executor {
    /// The data as it is now, with further facts to store beside it.
    pub fn snapshot(&self, aux: Vec<(&'static str, String)>) -> Snapshot<'_> {
        let libraries = self.scripts.libraries.sources().collect();
        Snapshot { keyspace: &self.keyspace, config: &self.config, libraries, aux }
    }

    /// Forks the child for a save or a rewrite. No other may be running, nor a transaction or a script.
    pub fn start_job(&mut self, purpose: Purpose) -> io::Result<()> {
        self.commit_all();
        let now_ms = self.now_ms();
        self.storage.history(purpose).begin(now_ms);
        let prepared = if purpose == Purpose::Rewrite { self.begin_increment() } else { Ok(()) };
        let child =
            prepared.and_then(|()| self.fork()).inspect_err(|error| self.note_failure(purpose, error))?;
        info!("The {} has started, in process {}", purpose.name(), child.id());
        let (draft, changes_made) =
            (Draft::of(child.id(), &self.config.dir), self.keyspace.effects.changes_made);
        self.storage.job = Some(Job { child, draft, purpose, started_ms: now_ms, changes_made });
        self.keyspace.is_forked = true;
        Ok(())
    }

    /// `self.config` is the new one already.
    pub(super) fn reconfigure_storage(&mut self, old: &Config) -> Result<(), String> {
        let has_moved = self.config.dir != old.dir;
        if !has_moved && self.config.appendonly == old.appendonly {
            if self.config.dbfilename != old.dbfilename {
                self.note_snapshot();
            }
            return Ok(());
        }
        if self.storage.loading.is_some() {
            return Err("the data is being loaded".into());
        }
        let lock = has_moved.then(|| lock_folder(&self.config)).transpose()?;
        let known = self.storage.snapshot;
        if self.snapshot_path() != old.dir.join(&old.dbfilename) {
            self.note_snapshot();
        }
        self.reconfigure_log(has_moved)
            .inspect_err(|_| self.storage.snapshot = known)
            .map_err(|error| error.to_string())?;
        if has_moved {
            (self.storage.job, self.storage.folder_lock) = (None, lock);
        }
        Ok(())
    }

    pub(super) fn tick_storage(&mut self) {
        self.continue_shutdown();
        if self.is_shut_down {
            return;
        }
        let now_ms = self.now_ms();
        self.storage.targets.close_idle(now_ms);
        self.storage.tend_log(now_ms, &self.config);
        self.reap_job();
        let due = [(Purpose::Rewrite, self.is_rewrite_due()), (Purpose::Save, self.is_save_due())];
        if let Some((purpose, _)) = due.into_iter().find(|&(_, is_due)| is_due && self.storage.job.is_none())
        {
            _ = self.start_job(purpose); // A failure is in the history.
        }
        self.update_journal();
        self.keyspace.is_forked = self.storage.job.is_some() || self.replication.is_forked();
    }

    fn fork(&mut self) -> io::Result<Child> {
        let started = Instant::now();
        let child = Child::spawn(None, || Draft::prepare(&self.config.dir, |file| self.write_data(file)))?;
        self.storage.total_forks += 1;
        self.storage.latest_fork_us = started.elapsed().as_micros() as u64;
        self.stats.latency.record("fork", started.elapsed(), self.now_ms() as u64, &self.config);
        Ok(child)
    }

    fn reap_job(&mut self) {
        let Some(outcome) = self.storage.job.as_mut().and_then(|job| job.child.outcome()) else { return };
        let Some(Job { draft, purpose, started_ms, changes_made, .. }) = self.storage.job.take() else {
            return;
        };
        let took_ms = self.now_ms() - started_ms;
        self.storage.history(purpose).last_took_ms = Some(took_ms);
        let published = outcome.and_then(|()| match purpose {
            Purpose::Save => self.publish_snapshot(draft, changes_made),
            Purpose::Rewrite => self.publish_base(draft),
        });
        match published {
            Ok(()) => info!("The {} has finished, after {took_ms} ms", purpose.name()),
            Err(error) => self.note_failure(purpose, &error),
        }
    }

    fn note_failure(&mut self, purpose: Purpose, error: &io::Error) {
        warn!("The {} in {} failed: {error}", purpose.name(), self.config.dir.display());
        self.storage.history(purpose).failures += 1;
        if purpose == Purpose::Rewrite {
            self.storage.log.take_if(|log| !log.has_base());
        }
    }

    fn write_data(&self, sink: &mut dyn Write) -> io::Result<()> {
        let mut aux = self.replication_aux();
        aux.extend(
            self.storage.log.as_ref().and_then(Log::position).map(|position| (log::POSITION, position)),
        );
        self.snapshot(aux).write(sink)
    }

    /// Leaves nothing in the journal, so that the log ends exactly where the data stands.
    fn commit_all(&mut self) {
        self.keyspace.effects.journal.seal();
        self.commit();
    }
}

impl Purpose {
    fn name(self) -> &'static str {
        match self {
            Self::Save => "background save",
            Self::Rewrite => "rewrite of the log",
        }
    }
}

fn lock_folder(config: &Config) -> Result<File, String> {
    files::lock_folder(&config.dir)
        .map_err(|error| format!("cannot use dir {}: {error}", config.dir.display()))
}
