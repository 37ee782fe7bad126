//! When the data goes to disk, and what a start believes: the append log (AOF) in every step, and snapshots (RDB)
//! and rewrites in a forked child, one at a time.
//!
//! All I/O goes through the ports in [`disk`]. The journal is the caller's: it commits that before it lends the
//! data, and asks afterwards whether the AOF is on and whether it has begun a new file.

mod aof;
mod aside;
mod commands;
mod dataset;
mod dir;
pub mod disk;
mod draft;
mod file;
mod history;
mod info;
mod jobs;
mod load;
mod logging;
mod reconfigure;
mod rewrites;
mod saves;
mod task;

use std::io;
use std::rc::Rc;
use std::time::Duration;

use crate::config::{Config, ShutdownFlags};
use crate::resp::CommandError;
use crate::time::Time;
use aof::{Aof, Fingerprint};
pub use commands::{COMMANDS, Context, Handler};
pub use dataset::Dataset;
pub use dir::DataDir;
use disk::{Lock, Ports};
pub use draft::{Draft, Tee, write_draft};
use history::History;
use jobs::{Job, Purpose};
pub use load::{Loader, Recovered, Source, Target};

const SAVE_FAILED: &str = "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to \
    persist to disk. Commands that may modify the data set are disabled, because this instance is configured to \
    report errors during writes if RDB snapshotting fails (stop-writes-on-bgsave-error option). Please check the \
    Redis logs for details about the RDB error.";

pub struct Durability {
    config: Rc<Config>,
    time: Rc<Time>,
    ports: Ports,
    dir: DataDir,
    lock: Option<Lock>,
    /// None while `appendonly` is off, and until a rewrite starts the AOF that it asks for.
    aof: Option<Aof>,
    /// Why the last AOF was given up. Writes are refused until a rewrite has replaced it.
    sync_error: Option<io::Error>,
    appended_bytes: u64,
    has_new_file: bool,
    /// The snapshot that the data has come after: the one found at the start, or the last saved.
    snapshot: Fingerprint,
    last_save: saves::Mark,
    job: Option<Job>,
    saves: History,
    rewrites: History,
    loading: Option<Rc<load::Progress>>,
    last_load: load::Totals,
    counters: Counters,
    unreported_fork: Option<Duration>,
}

/// What CONFIG RESETSTAT resets.
#[derive(Clone, Copy, Default)]
struct Counters {
    forks: u64,
    latest_fork_us: u64,
    delayed_fsyncs: u64,
}

impl Durability {
    /// It touches no file before `begin_load`.
    pub fn new(config: Rc<Config>, time: Rc<Time>, ports: Ports) -> Self {
        Self {
            dir: DataDir::new(ports.disk.clone(), &config),
            lock: None,
            aof: None,
            sync_error: None,
            appended_bytes: 0,
            has_new_file: false,
            snapshot: Fingerprint::default(),
            last_save: saves::Mark::new(&time, 0),
            job: None,
            saves: History::default(),
            rewrites: History::default(),
            loading: None,
            last_load: load::Totals::default(),
            counters: Counters::default(),
            unreported_fork: None,
            config,
            time,
            ports,
        }
    }

    /// Whether the journal's records are wanted.
    pub fn is_logging(&self) -> bool {
        self.aof.is_some() && !self.is_loading()
    }

    /// Whether there is an AOF that has ever held anything.
    pub fn has_used_aof(&self) -> bool {
        self.aof.as_ref().is_some_and(|aof| !aof.folder().is_blank())
    }

    pub fn is_loading(&self) -> bool {
        self.loading.is_some()
    }

    /// Whether the AOF has begun a file since this was last asked, so that the next record needs a SELECT.
    pub fn take_new_file(&mut self) -> bool {
        std::mem::take(&mut self.has_new_file)
    }

    /// Why the AOF cannot take a change now.
    #[inline]
    pub fn aof_error(&self) -> Option<&io::Error> {
        self.sync_error.as_ref().or_else(|| self.aof.as_ref()?.write_error())
    }

    #[inline]
    pub fn check_writable(&self) -> Result<(), CommandError> {
        if let Some(error) = self.aof_error() {
            return Err(CommandError::text(format_args!("MISCONF Errors writing to the AOF file: {error}")));
        }
        if self.awaits_save() {
            return Err(CommandError::text(SAVE_FAILED));
        }
        Ok(())
    }

    /// Where a replica's link should copy an incoming snapshot with a [`Tee`], for the AOF's new base.
    pub fn dir_for_sync(&self) -> Option<DataDir> {
        self.config.appendonly.then(|| self.dir.clone())
    }

    /// Takes up what background tasks have finished, and makes no system call until one has.
    /// Returns whether a `tick` should follow at once.
    #[inline]
    pub fn poll(&mut self) -> bool {
        if self.job.is_none() && !self.is_syncing() {
            return false;
        }
        self.poll_sync();
        self.poll_job()
    }

    /// Does what is due. No transaction or script may be running.
    pub fn tick(&mut self, data: &Dataset) {
        if self.is_loading() {
            return;
        }
        self.poll_sync();
        self.poll_job();
        self.advance_job(data);
        if self.job.is_none() {
            let due = [(Purpose::Rewrite, self.is_rewrite_due()), (Purpose::Save, self.is_save_due(data))];
            if let Some((purpose, _)) = due.into_iter().find(|&(_, is_due)| is_due) {
                _ = self.start_job(purpose, data); // A failure is in the history.
            }
        }
        self.tend_aof();
    }

    /// `data` is None if a script was interrupted: what it has done so far is neither logged nor saved.
    pub fn store_for_exit(&mut self, flags: ShutdownFlags, data: Option<&Dataset>) -> io::Result<()> {
        if self.is_loading() {
            return Ok(());
        }
        self.await_publishing();
        self.job = None;
        self.aof.take_if(|aof| !aof.has_base());
        let synced = self.sync_aof();
        let Some(data) = data else { return synced };
        let logged = if self.awaits_aof() { self.restart_aof(None, data) } else { synced };
        let has_rules = !self.config.save.is_empty() && !flags.contains(ShutdownFlags::NOSAVE);
        if has_rules || flags.contains(ShutdownFlags::SAVE) {
            self.save(data)?;
        }
        logged
    }

    pub fn reset_counters(&mut self) {
        self.counters = Counters::default();
    }

    /// Counts a fork, whatever it was for.
    pub fn count_fork(&mut self, took: Duration) {
        self.counters.forks += 1;
        (self.counters.latest_fork_us, self.unreported_fork) = (took.as_micros() as u64, Some(took));
    }

    /// How long a fork took, if there has been one since this was last asked.
    pub fn take_fork_latency(&mut self) -> Option<Duration> {
        self.unreported_fork.take()
    }

    /// Counts a snapshot that goes to replicas, as Redis does.
    pub fn count_save(&mut self) {
        self.saves.begun += 1;
    }
}
