//! A save or a rewrite in the background, one at a time: a child writes a draft, and a task puts it in place.
//!
//! That task has the folder to itself. Whoever else wants to change it calls `await_publishing` or `stop` first.

use std::io;

use tracing::{info, warn};

use super::aof::Folder;
use super::disk::Child;
use super::history::History;
use super::saves::Saved;
use super::task::Background;
use super::{Dataset, Draft, Durability};
use crate::config::Config;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Save,
    Rewrite,
}

pub struct Job {
    pub purpose: Purpose,
    pub started_ms: i64,
    stage: Stage,
}

enum Stage {
    /// A rewrite begins with an fsync that clients wait for, so most of that is done ahead.
    Flushing {
        last_round_bytes: u64,
    },
    /// Dropping it kills the child, and then removes its draft.
    Writing {
        child: Box<dyn Child>,
        draft: Draft,
        changes: u64,
    },
    Publishing(Background<Published>),
}

/// How the folder was left, which a failure half way may have changed too.
enum Published {
    Snapshot(Saved),
    Base(Box<Folder>, io::Result<()>),
}

impl Purpose {
    fn name(self) -> &'static str {
        match self {
            Self::Save => "background save",
            Self::Rewrite => "rewrite of the log",
        }
    }
}

impl Durability {
    pub fn is_forked(&self) -> bool {
        matches!(self.job, Some(Job { stage: Stage::Writing { .. }, .. }))
    }

    /// What the running job is for.
    pub(super) fn running(&self) -> Option<Purpose> {
        self.job.as_ref().map(|job| job.purpose)
    }

    /// Has a save or a rewrite start as soon as no other runs.
    pub(super) fn schedule(&mut self, purpose: Purpose) {
        self.history(purpose).is_scheduled = true;
    }

    /// No other job may be running, nor a transaction or a script.
    pub(super) fn start_job(&mut self, purpose: Purpose, data: &Dataset) -> io::Result<()> {
        let started_ms = self.time.read_ms();
        self.history(purpose).begin(started_ms);
        let stage = match purpose {
            Purpose::Save => self.claim_snapshot().and_then(|()| self.start_writing(purpose, data)),
            Purpose::Rewrite => {
                self.claim_for_rewrite().and_then(|()| self.flush_for_rewrite(u64::MAX, data))
            }
        };
        self.enter(purpose, started_ms, stage)
    }

    /// Ends a job whose file is in place. Returns whether a job is ready for its fork.
    pub(super) fn poll_job(&mut self) -> bool {
        if let Some(Job { stage: Stage::Publishing(task), .. }) = &self.job
            && let Some(published) = task.poll()
        {
            self.finish_job(published);
        }
        matches!(self.job, Some(Job { stage: Stage::Flushing { .. }, .. })) && !self.is_syncing()
    }

    /// Moves on a job that has flushed the AOF, or whose child has ended.
    pub(super) fn advance_job(&mut self, data: &Dataset) {
        let Some(Job { purpose, started_ms, stage }) = self.job.take() else { return };
        let stage = match stage {
            Stage::Flushing { last_round_bytes } => self.flush_for_rewrite(last_round_bytes, data),
            Stage::Writing { mut child, draft, changes } => match child.poll() {
                None => Ok(Stage::Writing { child, draft, changes }),
                Some(outcome) => {
                    self.history(purpose).last_took_ms = Some(self.time.monotonic_ms() - started_ms);
                    outcome.and_then(|()| self.start_publishing(purpose, draft, changes))
                }
            },
            Stage::Publishing(_) => Ok(stage),
        };
        _ = self.enter(purpose, started_ms, stage);
    }

    /// Waits for a job that is putting its file in place.
    pub(super) fn await_publishing(&mut self) {
        if let Some(Job { stage: Stage::Publishing(task), .. }) =
            self.job.take_if(|job| matches!(job.stage, Stage::Publishing(_)))
        {
            self.finish_job(task.wait());
        }
    }

    /// Leaves no job with this purpose, and none that is changing the folder.
    pub(super) fn stop(&mut self, purpose: Purpose) {
        self.await_publishing();
        if let Some(Job { stage: Stage::Writing { mut child, draft, .. }, .. }) =
            self.job.take_if(|job| job.purpose == purpose)
        {
            child.kill();
            // It takes a while until the child's memory is freed.
            self.ports.tasks.start(Box::new(|| drop((child, draft))));
        }
    }

    pub(super) fn note_failure(&mut self, purpose: Purpose, error: &io::Error) {
        warn!("The {} failed: {error}", purpose.name());
        self.history(purpose).failures += 1;
        if purpose == Purpose::Rewrite {
            self.aof.take_if(|aof| !aof.has_base());
        }
    }

    fn history(&mut self, purpose: Purpose) -> &mut History {
        match purpose {
            Purpose::Save => &mut self.saves,
            Purpose::Rewrite => &mut self.rewrites,
        }
    }

    /// A failure ends the job, and is in the history.
    fn enter(&mut self, purpose: Purpose, started_ms: i64, stage: io::Result<Stage>) -> io::Result<()> {
        let stage = stage.inspect_err(|error| self.note_failure(purpose, error))?;
        self.job = Some(Job { purpose, started_ms, stage });
        Ok(())
    }

    /// BGREWRITEAOF writes an AOF even while `appendonly` is off.
    fn claim_for_rewrite(&mut self) -> io::Result<()> {
        let mut logging = Config::clone(&self.config);
        logging.appendonly = true;
        self.lock.iter_mut().try_for_each(|lock| self.dir.claim(lock, &logging)).map_err(io::Error::other)
    }

    fn flush_for_rewrite(&mut self, last_round_bytes: u64, data: &Dataset) -> io::Result<Stage> {
        let (tasks, now_ms) = (&*self.ports.tasks, self.time.monotonic_ms());
        match self.aof.as_mut().and_then(|aof| aof.flush_ahead(last_round_bytes, tasks, now_ms)) {
            Some(last_round_bytes) => Ok(Stage::Flushing { last_round_bytes }),
            None => self.begin_increment().and_then(|()| self.start_writing(Purpose::Rewrite, data)),
        }
    }

    fn start_writing(&mut self, purpose: Purpose, data: &Dataset) -> io::Result<Stage> {
        // The child must read nothing from the files, as the AOF goes on growing while it runs.
        let (snapshot, mode) = (self.snapshot_of(data), self.dir.mode());
        let started_ns = self.time.read_ns();
        let child = self.ports.fork.write_draft(&snapshot, &Draft::stem(&self.dir), mode)?;
        self.count_fork(self.time.since(started_ns));
        info!("The {} has started in {}, in process {}", purpose.name(), self.dir.path.display(), child.id());
        Ok(Stage::Writing { draft: Draft::of(child.id(), &self.dir), child, changes: data.changes })
    }

    fn start_publishing(&self, purpose: Purpose, draft: Draft, changes: u64) -> io::Result<Stage> {
        let tasks = &*self.ports.tasks;
        Ok(Stage::Publishing(match purpose {
            Purpose::Save => {
                let publish = self.snapshot_publisher(draft, changes);
                Background::start(tasks, || Published::Snapshot(publish()))
            }
            Purpose::Rewrite => {
                let (mut folder, publish) = (self.aof_folder()?, self.base_publisher(draft));
                Background::start(tasks, || {
                    let outcome = publish(&mut folder);
                    Published::Base(folder.into(), outcome)
                })
            }
        }))
    }

    fn finish_job(&mut self, published: Published) {
        self.job = None;
        let (purpose, outcome) = match published {
            Published::Snapshot(saved) => (Purpose::Save, self.note_saved(saved)),
            Published::Base(folder, outcome) => (Purpose::Rewrite, self.note_rebased(*folder, outcome)),
        };
        match outcome {
            Ok(()) => info!("The {} has finished", purpose.name()),
            Err(error) => self.note_failure(purpose, &error),
        }
    }
}
