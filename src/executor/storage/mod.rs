//! When the data goes to disk: the log on every turn, and snapshots and rewrites in a child, one at a time.

mod choice;
mod history;
mod info;
mod jobs;
mod loading;
mod log;
mod migration;
mod rewrites;
mod saves;
mod shutdown;
mod start;

use std::fs::File;
use std::io::{self, Write};

use super::Executor;
use crate::config::Config;
use crate::persistence::files;
use crate::persistence::log::Fingerprint;
use crate::persistence::rdb::Snapshot;
use crate::resp::CommandError;
use history::History;
use jobs::Job;
pub use jobs::Purpose;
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

impl Storage {
    pub fn is_logging(&self) -> bool {
        self.log.is_some()
    }

    /// Has a save or a rewrite start as soon as no other runs.
    pub fn schedule(&mut self, purpose: Purpose) {
        self.history(purpose).is_scheduled = true;
    }

    /// Counts a snapshot that goes to replicas, as Redis does.
    pub fn count_save(&mut self) {
        self.saves.begun += 1;
    }

    pub fn last_save_ms(&self) -> i64 {
        self.last_save_ms
    }

    /// How much has ever been handed to the log.
    pub fn appended_bytes(&self) -> u64 {
        self.appended_bytes
    }

    /// Whether the data is known to be on the disk, as it stood after so many `appended_bytes`.
    pub fn has_synced(&self, bytes: u64) -> bool {
        // What a start found in the log counts as unsynced too, though this process did not append it.
        let unsynced = self.log.as_ref().and_then(Log::unsynced_bytes);
        unsynced.is_some_and(|unsynced| bytes <= self.appended_bytes.saturating_sub(unsynced))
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
}

impl Executor {
    /// The data as it is now, with further facts to store beside it.
    pub fn snapshot(&self, aux: Vec<(&'static str, String)>) -> Snapshot<'_> {
        let libraries = self.scripts.libraries.sources().collect();
        Snapshot {
            databases: self.keyspace.databases(),
            now_ms: self.now_ms(),
            config: &self.config,
            libraries,
            aux,
        }
    }

    /// `self.config` is the new one already.
    pub(super) fn reconfigure_storage(&mut self, old: &Config) -> Result<(), String> {
        let has_moved = self.config.dir != old.dir;
        if !has_moved && self.config.appendonly == old.appendonly {
            if self.config.dbfilename != old.dbfilename {
                self.storage.settle();
                self.note_snapshot();
            }
            return Ok(());
        }
        if self.storage.loading.is_some() {
            return Err("the data is being loaded".into());
        }
        self.storage.settle();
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
        self.storage.targets.close_idle(self.time.monotonic_ms());
        self.finish_storage_turn();
        self.reap_child();
        let due = [(Purpose::Rewrite, self.is_rewrite_due()), (Purpose::Save, self.is_save_due())];
        if let Some((purpose, _)) = due.into_iter().find(|&(_, is_due)| is_due && self.storage.job.is_none())
        {
            _ = self.start_job(purpose); // A failure is in the history.
        }
        self.storage.tend_log(now_ms, &self.config, self.host.waker());
        self.update_journal();
        self.note_children();
    }

    /// Takes up what the threads that wait for the disk have finished.
    #[inline]
    pub(super) fn finish_storage_turn(&mut self) {
        if self.storage.job.is_some() || self.storage.log.as_ref().is_some_and(Log::is_syncing) {
            self.storage.poll_sync();
            self.advance_job();
        }
    }

    pub(super) fn note_children(&mut self) {
        self.keyspace.is_forked = self.storage.is_forked() || self.replication.is_forked();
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

fn lock_folder(config: &Config) -> Result<File, String> {
    files::lock_folder(&config.dir)
        .map_err(|error| format!("cannot use dir {}: {error}", config.dir.display()))
}
