//! Long commands, which run on other threads while the executor serves the clients of other keys.
//!
//! ```text
//!   the handler finds     its turn      a job: the handler runs on     the request is offered
//!   that it is too long ─▶ comes ─────▶ the lent keys, elsewhere ────▶ again, and takes effect
//! ```
//! The request stays in its client's input all along, so it passes admission at the moment that it takes effect.
//!
//! A job claims its keys, by name alone, and any that its errands may read. Who would change one waits in the same
//! queue, so no one starves. That only saves work: if a key has changed all the same, the job's outcome is dropped and
//! the command runs at once.

mod job;

use std::collections::HashSet;

pub(super) use self::job::Outcome;
use self::job::{Job, LongRequest, Progress};
use super::Executor;
use super::admission::Verdict;
use super::client::Origin;
use super::clients::ClientId;
use super::dispatch::{Call, Caller};
use super::unit::unit;
use crate::collections::hash;
use crate::command::{Access, Args, Command, Flags, Nested};
use crate::keyspace::{Change, Key, Place};
use crate::memory;
use crate::resp::Writer;

/// Each takes a thread, and memory for its result.
const MOST_JOBS: usize = 4;

/// Stands in a turn for a key that an errand may read. Any job may come to leave such an errand, so the turn waits
/// for all that run, and no later one starts before it.
const EVERY_KEY: u64 = 0;

pub type Work = Box<dyn FnOnce() + Send>;

/// Does the work on another thread, and then has the node take a step.
pub type Spawn = Box<dyn Fn(Work)>;

pub(super) struct LongCommands {
    spawn: Spawn,
    /// Oldest first.
    queue: Vec<Turn>,
    jobs: Vec<Job>,
    /// The hashes of the jobs' keys.
    claimed: HashSet<u64>,
    /// Whether a turn may have come.
    should_review: bool,
    pub started: u64,
    /// How many had to run again at once.
    pub redone: u64,
}

struct Turn {
    id: ClientId,
    keys: Vec<u64>,
    /// None for a client that only waits for claims to end.
    request: Option<(LongRequest, Vec<Place>)>,
}

impl LongCommands {
    pub fn new(spawn: Spawn) -> Self {
        let (queue, jobs, claimed, should_review, started, redone) = Default::default();
        Self { spawn, queue, jobs, claimed, should_review, started, redone }
    }

    #[inline(always)]
    pub fn has_claims(&self) -> bool {
        !self.claimed.is_empty()
    }

    pub fn job_count(&self) -> usize {
        self.jobs.len()
    }

    #[inline]
    pub fn is_on_errand(&self) -> bool {
        self.jobs.iter().any(|job| matches!(job.progress, Progress::OnErrand(_)))
    }

    pub fn notice(&mut self, change: &Change) {
        self.jobs.iter_mut().for_each(|job| job.notice(change));
    }

    /// The hash to wait for, if a job claims this key.
    fn claim_on(&self, key: Key) -> Option<u64> {
        let by_errand = self.jobs.iter().any(|job| job.concerns(key.bytes)).then_some(EVERY_KEY);
        by_errand.or_else(|| self.claimed.get(&key.hash).copied())
    }

    fn is_claimed(&self, key: u64) -> bool {
        if key == EVERY_KEY { !self.jobs.is_empty() } else { self.claimed.contains(&key) }
    }

    /// Each job has checked only its own needs against the process's memory limit.
    fn has_room(&self) -> bool {
        self.jobs.is_empty()
            || (self.jobs.len() < MOST_JOBS && memory::spare_bytes() / (2 * MOST_JOBS) > memory::used_bytes())
    }

    fn remove_job(&mut self, index: usize) -> Job {
        let job = self.jobs.remove(index);
        job.keys.iter().for_each(|key| _ = self.claimed.remove(key));
        self.should_review = true;
        job
    }
}

impl Executor {
    /// For a request whose handler has failed with `CommandError::TooLong`.
    #[cold]
    pub(super) fn queue_long(
        &mut self,
        Call { id, command, .. }: Call,
        argv: &[&[u8]],
        target_db: Option<usize>,
    ) {
        let db = self.clients[id].db;
        let place = |(position, access): (usize, Access)| -> Place {
            (target_db.filter(|_| access.contains(Access::OW)).unwrap_or(db), argv[position].into())
        };
        let mut places: Vec<Place> = command.keys_in(argv).into_iter().map(place).collect();
        places.sort_unstable();
        places.dedup();
        let (keys, argv) = (
            places.iter().map(|(_, name)| hash(name)).collect(),
            argv.iter().map(|&word| word.into()).collect(),
        );
        self.long.should_review = true;
        self.await_turn(Turn { id, keys, request: Some((LongRequest { command, argv }, places)) });
    }

    fn await_turn(&mut self, turn: Turn) {
        self.clients.set_awaits_long(turn.id, true);
        self.long.queue.push(turn);
    }

    /// The part of admission that applies while keys are claimed. None if they do not concern the request.
    #[cold]
    pub(super) fn check_claims(&mut self, call: Call, argv: &[&[u8]]) -> Option<Verdict> {
        let (Call { id, command, caller }, client) = (call, &self.clients[call.id]);
        if client.origin == Origin::Log {
            return None;
        } else if self.long.jobs.iter().any(|job| (job.id, job.number) == (id, client.total_commands)) {
            return Some(Verdict::Finish(command));
        }
        let (database, mut keys, mut clashes) = (&self.keyspace.databases()[client.db], Vec::new(), false);
        let mut add_keys = |command: &Command, argv: &[&[u8]]| {
            let found = command.keys_in(argv);
            // By its key specs, XREADGROUP only reads.
            let hides_writes =
                command.flags.contains(Flags::WRITE) && found.iter().all(|it| it.1.contains(Access::RO));
            for (position, access) in found {
                let key = Key::new(argv[position]);
                // A read removes what has expired.
                let is_due = || database.get(key).is_some_and(|entry| entry.is_due(&self.time));
                let claim = self.long.claim_on(key);
                clashes |= claim.is_some() && (hides_writes || !access.contains(Access::RO) || is_due());
                keys.push(claim.unwrap_or(key.hash));
            }
        };
        match &client.transaction {
            None => add_keys(command, argv),
            Some(queued) if command.nested == Some(Nested::Transaction) => queued.visit(add_keys),
            Some(_) => {}
        }
        if clashes && caller == Caller::Waiter {
            return Some(Verdict::Postpone);
        }
        clashes.then(|| {
            self.await_turn(Turn { id, keys, request: None });
            Verdict::Retry
        })
    }

    /// Has a request take effect whose job is done.
    #[cold]
    pub(super) fn finish_long(&mut self, call @ Call { id, .. }: Call, args: Args, out: &mut Writer) {
        let index = self.long.jobs.iter().position(|job| job.id == id).expect("admission has found the job");
        let mut job = self.long.remove_job(index);
        unit(self, Some(id), |executor| {
            // A read has taken effect when its keys were lent, unless it read others later, or its client's cache may
            // have missed an invalidation since.
            let is_from_then = !job.has_errands() && !executor.clients[id].tracking.tracks_reads();
            let (mut cx, started_ns) =
                (executor.context(id, call.command.flags.contains(Flags::WRITE)), job.started_ns);
            let outcome = job.take_outcome_if(|loan, changes| {
                (is_from_then && changes.is_empty()) || cx.is_current(loan, changes)
            });
            executor.end_job(job);
            match outcome {
                Some(outcome) => executor.call_with_outcome(call, args.argv(), *outcome, started_ns, out),
                None => {
                    executor.long.redone += 1;
                    // As in a transaction, where nothing is too long.
                    executor.call_on_keys(Call { caller: Caller::Transaction, ..call }, args, out);
                }
            }
        });
    }

    /// Wakes the clients whose jobs are done, and drops the jobs that were not taken up.
    #[inline]
    pub(super) fn check_jobs(&mut self) {
        for index in (0..self.long.jobs.len()).rev() {
            self.check_job(index);
        }
    }

    #[cold]
    fn check_job(&mut self, index: usize) {
        let Job { id, ref progress, .. } = self.long.jobs[index];
        let was_done = matches!(progress, Progress::Done(_));
        if was_done || (self.advance_job(index) && !self.clients.set_awaits_long(id, false)) {
            let job = self.long.remove_job(index);
            self.end_job(job);
        }
    }

    #[inline]
    pub(super) fn check_turns(&mut self) {
        if self.long.should_review {
            self.review_turns();
        }
    }

    /// No job starts on a key that an earlier turn wants, until that one's client has had its round.
    #[cold]
    fn review_turns(&mut self) {
        let mut wanted = HashSet::new();
        self.long.should_review = false;
        for turn in std::mem::take(&mut self.long.queue) {
            if self.clients.get(turn.id).is_none_or(|client| client.closing.is_some()) {
                continue;
            }
            let is_wanted = turn.keys.iter().chain(&[EVERY_KEY]).any(|key| wanted.contains(key));
            let has_come = !turn.keys.iter().any(|&key| self.long.is_claimed(key))
                && (turn.request.is_none() || (self.long.has_room() && !is_wanted));
            wanted.extend(turn.keys.iter().copied());
            match turn.request {
                _ if !has_come => self.long.queue.push(turn),
                Some((request, places)) => self.start_job(turn.id, turn.keys, request, places),
                None => {
                    self.long.should_review = true;
                    self.clients.set_awaits_long(turn.id, false);
                }
            }
        }
    }

    fn start_job(&mut self, id: ClientId, keys: Vec<u64>, request: LongRequest, places: Vec<Place>) {
        self.long.claimed.extend(&keys);
        let loan = self.own_unit(|executor| executor.context(id, false).lend(places));
        let job = self.new_job(id, keys, request, loan);
        self.long.jobs.push(job);
        self.long.started += 1;
    }
}
