//! A save or a rewrite in the background, one at a time: a child writes a draft, and a thread puts it in place.
//!
//! That thread has the folder to itself. Whoever else wants to change the folder calls `settle` or `stop` first.

use std::io;
use std::os::fd::RawFd;
use std::time::Instant;

use tracing::{info, warn};

use super::saves::Saved;
use super::{Executor, Storage};
use crate::persistence::chore::Chore;
use crate::persistence::files::{Draft, Paced};
use crate::persistence::fork::Child;
use crate::persistence::log::Folder;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Save,
    Rewrite,
}

pub(super) struct Job {
    pub purpose: Purpose,
    pub started_ms: i64,
    stage: Stage,
}

enum Stage {
    /// A rewrite begins with a sync that clients wait for, so most of that is done ahead.
    Flushing {
        last_round_bytes: u64,
    },
    /// Dropping it kills the child, and then removes its draft.
    Writing {
        child: Child,
        draft: Draft,
        changes_made: u64,
    },
    Publishing(Chore<Published>),
}

/// How the folder was left, which a failure half way may have changed too.
enum Published {
    Snapshot(Saved),
    Base(Folder, io::Result<()>),
}

impl Purpose {
    fn name(self) -> &'static str {
        match self {
            Self::Save => "background save",
            Self::Rewrite => "rewrite of the log",
        }
    }
}

impl Storage {
    /// What the running job is for.
    pub fn running(&self) -> Option<Purpose> {
        self.job.as_ref().map(|job| job.purpose)
    }

    pub fn is_forked(&self) -> bool {
        matches!(self.job, Some(Job { stage: Stage::Writing { .. }, .. }))
    }

    /// Waits for a job that is putting its file in place.
    pub(super) fn settle(&mut self) {
        if let Some(Job { stage: Stage::Publishing(chore), .. }) =
            self.job.take_if(|job| matches!(job.stage, Stage::Publishing(_)))
        {
            self.finish_job(chore.wait());
        }
    }

    /// Leaves no job with this purpose, and none that is changing the folder.
    pub(super) fn stop(&mut self, purpose: Purpose) {
        self.settle();
        if let Some(Job { stage: Stage::Writing { child, draft, .. }, .. }) =
            self.job.take_if(|job| job.purpose == purpose)
        {
            child.abandon(|| drop(draft));
        }
    }

    fn finish_job(&mut self, published: Published) {
        self.job = None;
        let (purpose, outcome) = match published {
            Published::Snapshot(saved) => (Purpose::Save, self.note_saved(saved)),
            Published::Base(folder, outcome) => (Purpose::Rewrite, self.note_rebased(folder, outcome)),
        };
        match outcome {
            Ok(()) => info!("The {} has finished", purpose.name()),
            Err(error) => self.note_failure(purpose, &error),
        }
    }

    pub(super) fn note_failure(&mut self, purpose: Purpose, error: &io::Error) {
        warn!("The {} failed: {error}", purpose.name());
        self.history(purpose).failures += 1;
        if purpose == Purpose::Rewrite {
            self.log.take_if(|log| !log.has_base());
        }
    }
}

impl Executor {
    /// No other job may be running, nor a transaction or a script.
    pub fn start_job(&mut self, purpose: Purpose) -> io::Result<()> {
        let started_ms = self.now_ms();
        self.storage.history(purpose).begin(started_ms);
        let stage = match purpose {
            Purpose::Save => self.start_writing(purpose),
            Purpose::Rewrite => self.flush_for_rewrite(u64::MAX),
        };
        self.enter(purpose, started_ms, stage)
    }

    /// Runs `job` in a child process, which keeps no descriptor open but `keep`.
    pub(in crate::executor) fn fork(
        &mut self,
        keep: Option<RawFd>,
        job: impl FnOnce(&Self) -> io::Result<()>,
    ) -> io::Result<Child> {
        let started = Instant::now();
        let child = Child::spawn(keep, || job(self))?;
        self.keyspace.is_forked = true;
        self.storage.total_forks += 1;
        self.storage.latest_fork_us = started.elapsed().as_micros() as u64;
        self.stats.latency.record("fork", started.elapsed(), self.now_ms() as u64, &self.config);
        Ok(child)
    }

    /// Moves on a job that waits for a thread. It makes no system call until there is something to do.
    pub(super) fn advance_job(&mut self) {
        let Some(Job { purpose, started_ms, ref stage }) = self.storage.job else { return };
        match *stage {
            Stage::Flushing { last_round_bytes } => {
                self.storage.job = None;
                let stage = self.flush_for_rewrite(last_round_bytes);
                _ = self.enter(purpose, started_ms, stage);
            }
            Stage::Writing { .. } => {}
            Stage::Publishing(ref chore) => {
                if let Some(published) = chore.poll() {
                    self.storage.finish_job(published);
                }
            }
        }
    }

    /// Moves on a job whose child has ended.
    pub(super) fn reap_child(&mut self) {
        let Some(Job { stage: Stage::Writing { child, .. }, .. }) = &mut self.storage.job else { return };
        let Some(outcome) = child.outcome() else { return };
        if let Some(Job { purpose, started_ms, stage: Stage::Writing { draft, changes_made, .. } }) =
            self.storage.job.take()
        {
            self.storage.history(purpose).last_took_ms = Some(self.now_ms() - started_ms);
            let stage = outcome.and_then(|()| self.start_publishing(purpose, draft, changes_made));
            _ = self.enter(purpose, started_ms, stage);
        }
    }

    /// A failure ends the job, and is in the history.
    fn enter(&mut self, purpose: Purpose, started_ms: i64, stage: io::Result<Stage>) -> io::Result<()> {
        let stage = stage.inspect_err(|error| self.storage.note_failure(purpose, error))?;
        self.storage.job = Some(Job { purpose, started_ms, stage });
        Ok(())
    }

    fn flush_for_rewrite(&mut self, last_round_bytes: u64) -> io::Result<Stage> {
        self.commit_all();
        let log = self.storage.log.as_mut();
        match log.and_then(|log| log.flush_ahead(last_round_bytes, self.host.waker())) {
            Some(last_round_bytes) => Ok(Stage::Flushing { last_round_bytes }),
            None => self.begin_increment().and_then(|()| self.start_writing(Purpose::Rewrite)),
        }
    }

    fn start_writing(&mut self, purpose: Purpose) -> io::Result<Stage> {
        self.commit_all();
        let child = self.fork(None, |executor| {
            Draft::prepare(&executor.config.dir, |file| executor.write_data(&mut Paced::new(file)))
        })?;
        info!(
            "The {} has started in {}, in process {}",
            purpose.name(),
            self.config.dir.display(),
            child.id()
        );
        let draft = Draft::of(child.id(), &self.config.dir);
        Ok(Stage::Writing { child, draft, changes_made: self.keyspace.effects.changes_made })
    }

    fn start_publishing(&self, purpose: Purpose, draft: Draft, changes_made: u64) -> io::Result<Stage> {
        Ok(Stage::Publishing(match purpose {
            Purpose::Save => {
                let publish = self.snapshot_publisher(draft, changes_made);
                Chore::start(self.host.waker(), || Published::Snapshot(publish()))
            }
            Purpose::Rewrite => {
                let (mut folder, publish) = (self.log_folder()?, self.base_publisher(draft));
                Chore::start(self.host.waker(), || {
                    let outcome = publish(&mut folder);
                    Published::Base(folder, outcome)
                })
            }
        }))
    }
}
