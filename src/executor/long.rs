//! Long commands, which run on other threads while the executor serves the clients of other keys.
//!
//! ```text
//!   the handler finds     its turn      a job: the handler runs on     the request is offered
//!   that it is too long ─▶ comes ─────▶ the lent keys, elsewhere ────▶ again, and takes effect
//! ```
//! The request stays in its client's input all along, so it passes admission at the moment that it takes effect.
//!
//! A job claims its keys, by name alone. Who would change one waits in the same queue, so no one starves. That only
//! saves work: if a key has changed all the same, the job's outcome is dropped and the command runs at once.

use std::collections::HashSet;
use std::sync::mpsc::{Receiver, TryRecvError, channel};

use super::Executor;
use super::admission::Verdict;
use super::client::Origin;
use super::clients::ClientId;
use super::dispatch::{Call, Caller};
use super::unit::unit;
use crate::collections::hash;
use crate::command::{Access, Args, Command, Flags, Nested, Run};
use crate::keyspace::{Changes, Key, Loan, Place, Workspace};
use crate::memory;
use crate::resp::{CommandError, Protocol, Reply, Writer};

/// Each takes a thread, and memory for its result.
const MOST_JOBS: usize = 4;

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
    request: Option<LongRequest>,
}

struct LongRequest {
    command: &'static Command,
    argv: Vec<Box<[u8]>>,
    places: Vec<Place>,
}

struct Job {
    id: ClientId,
    /// Which of its client's requests it is for.
    number: u64,
    keys: Vec<u64>,
    loan: Loan,
    started_ns: u64,
    progress: Progress,
}

enum Progress {
    Running(Receiver<Box<Outcome>>),
    /// Its client has one round in which to take it up. A thread that has died leaves nothing.
    Done(Option<Box<Outcome>>),
}

pub(super) struct Outcome {
    pub reply: Writer,
    pub failure: Option<Box<CommandError>>,
    pub changes: Changes,
    pub _memory: memory::Aside,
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

impl LongRequest {
    fn run(self, workspace: Workspace, protocol: Protocol, most_bytes: usize) -> Outcome {
        let argv: Vec<&[u8]> = self.argv.iter().map(|word| &**word).collect();
        let mut reply = Writer { most_bytes: Some(most_bytes), ..Writer::new(protocol) };
        let (args, out) = (Args::of(self.command, &argv), Reply::new(&mut reply));
        let ((answer, changes), _memory) = memory::count_aside(|| {
            workspace.run(|cx| match self.command.run {
                Run::Read(handler) => handler(cx, args, out),
                Run::Write(handler) => handler(cx, args, out),
                Run::Server(()) | Run::Help => unreachable!("only a command on keys is ever too long"),
            })
        });
        Outcome { reply, failure: answer.err().map(Box::new), changes, _memory }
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
        self.await_turn(Turn { id, keys, request: Some(LongRequest { command, argv, places }) });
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
                clashes |= self.long.claimed.contains(&key.hash)
                    && (hides_writes || !access.contains(Access::RO) || is_due());
                keys.push(key.hash);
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
        let Job { loan, started_ns, progress, .. } = self.long.remove_job(index);
        unit(self, Some(id), |executor| {
            // A read has taken effect when its keys were lent, unless a cache has missed the news since.
            let is_cached = executor.clients[id].tracking.tracks_reads();
            let mut cx = executor.context(id, call.command.flags.contains(Flags::WRITE));
            let outcome = match progress {
                Progress::Done(Some(outcome))
                    if (outcome.changes.is_empty() && !is_cached)
                        || cx.is_current(&loan, &outcome.changes) =>
                {
                    Some(outcome)
                }
                stale => {
                    executor.keyspace.effects.reclaimer.discard_all(0, stale);
                    None
                }
            };
            executor.keyspace.end_loan(loan);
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
        let job = &mut self.long.jobs[index];
        if let Progress::Running(receiver) = &job.progress {
            job.progress = match receiver.try_recv() {
                Err(TryRecvError::Empty) => return,
                outcome => Progress::Done(outcome.ok()),
            };
            if self.clients.set_awaits_long(job.id, false) {
                return;
            }
        }
        let Job { loan, progress, .. } = self.long.remove_job(index);
        self.keyspace.end_loan(loan);
        self.keyspace.effects.reclaimer.discard_all(0, progress);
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
            let has_come = !turn.keys.iter().any(|key| self.long.claimed.contains(key))
                && (turn.request.is_none()
                    || (self.long.has_room() && !turn.keys.iter().any(|key| wanted.contains(key))));
            wanted.extend(turn.keys.iter().copied());
            match turn.request {
                _ if !has_come => self.long.queue.push(turn),
                Some(request) => self.start_job(turn.id, turn.keys, request),
                None => {
                    self.long.should_review = true;
                    self.clients.set_awaits_long(turn.id, false);
                }
            }
        }
    }

    fn start_job(&mut self, id: ClientId, keys: Vec<u64>, mut request: LongRequest) {
        let places = std::mem::take(&mut request.places);
        self.long.claimed.extend(&keys);
        let (loan, workspace) = self.own_unit(|executor| executor.context(id, false).lend(places));
        let (client, (sender, receiver)) = (&self.clients[id], channel());
        let (protocol, most_bytes) = (client.output.protocol, self.clients.most_output_bytes(id));
        let (number, started_ns) = (client.total_commands, self.time.read_ns());
        self.long.jobs.push(Job {
            id,
            number,
            keys,
            loan,
            started_ns,
            progress: Progress::Running(receiver),
        });
        self.long.started += 1;
        (self.long.spawn)(Box::new(move || {
            _ = sender.send(request.run(workspace, protocol, most_bytes).into())
        }));
    }
}
