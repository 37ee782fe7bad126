//! One long command, from when its keys are lent until it has an outcome.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::Duration;

use crate::command::{Args, Command, Run};
use crate::executor::Executor;
use crate::executor::clients::ClientId;
use crate::keyspace::{Change, Changes, Errand, Errands, Findings, KeyChange, Loan, Workspace};
use crate::memory;
use crate::resp::{CommandError, Reply, Writer};

/// How long an errand holds clients up at a time.
const SLICE: Duration = Duration::from_micros(400);

pub struct LongRequest {
    pub command: &'static Command,
    pub argv: Vec<Box<[u8]>>,
}

pub struct Job {
    pub id: ClientId,
    /// Which of its client's requests it is for.
    pub number: u64,
    pub keys: Vec<u64>,
    pub started_ns: u64,
    pub progress: Progress,
    loan: Loan,
    request: Arc<LongRequest>,
    db: usize,
    errands: Vec<Box<dyn Errand>>,
    /// What its errands hold.
    memory: Vec<memory::Aside>,
    /// Whether a key has changed that an errand may have read.
    is_spoiled: bool,
}

pub enum Progress {
    Running(Receiver<Box<Outcome>>),
    /// With the findings of each errand so far.
    OnErrand(Vec<Findings>),
    /// Its client has one round in which to take it up. With no outcome, the command has to run at once.
    Done(Option<Box<Outcome>>),
}

pub struct Outcome {
    pub reply: Writer,
    pub failure: Option<Box<CommandError>>,
    pub changes: Changes,
    errands: Errands,
    memory: memory::Aside,
}

impl LongRequest {
    fn run(&self, workspace: Workspace, findings: Vec<Findings>, mut reply: Writer) -> Outcome {
        let argv: Vec<&[u8]> = self.argv.iter().map(|word| &**word).collect();
        let (args, out) = (Args::of(self.command, &argv), Reply::new(&mut reply));
        let ((answer, changes, errands), memory) = memory::count_aside(|| {
            workspace.run(Errands::new(findings), |cx| match self.command.run {
                Run::Read(handler) => handler(cx, args, out),
                Run::Write(handler) => handler(cx, args, out),
                Run::Server(()) | Run::Help => unreachable!("only a command on keys is ever too long"),
            })
        });
        Outcome { reply, failure: answer.err().map(Box::new), changes, errands, memory }
    }
}

impl Job {
    pub fn has_errands(&self) -> bool {
        !self.errands.is_empty()
    }

    /// Whether an errand may have read a key of this name.
    pub fn concerns(&self, key: &[u8]) -> bool {
        self.errands.iter().any(|errand| errand.concerns(key))
    }

    pub fn notice(&mut self, change: &Change) {
        self.is_spoiled |= match change {
            Change::Key(KeyChange { db, key, .. }) => *db == self.db && self.concerns(key),
            Change::Flushed(dbs) => self.has_errands() && dbs.contains(&self.db),
            &Change::Swapped(one, other) => self.has_errands() && [one, other].contains(&self.db),
        };
    }

    pub fn take_outcome_if(
        &mut self,
        is_valid: impl FnOnce(&Loan, &Changes) -> bool,
    ) -> Option<Box<Outcome>> {
        let Progress::Done(outcome) = &mut self.progress else { return None };
        outcome.take_if(|outcome| !self.is_spoiled && is_valid(&self.loan, &outcome.changes))
    }
}

impl Executor {
    pub(super) fn new_job(&mut self, id: ClientId, keys: Vec<u64>, request: LongRequest, loan: Loan) -> Job {
        let (request, started_ns) = (Arc::new(request), self.time.read_ns());
        let progress = self.run_elsewhere(id, Arc::clone(&request), &loan, Vec::new());
        let (number, db) = (self.clients[id].total_commands, self.clients[id].db);
        let (errands, memory, is_spoiled) = Default::default();
        Job { id, number, keys, loan, started_ns, progress, request, db, errands, memory, is_spoiled }
    }

    pub(super) fn end_job(&mut self, Job { loan, progress, errands, .. }: Job) {
        self.keyspace.end_loan(loan);
        self.keyspace.effects.reclaimer.discard_all(0, (progress, errands));
    }

    fn run_elsewhere(
        &mut self,
        id: ClientId,
        request: Arc<LongRequest>,
        loan: &Loan,
        findings: Vec<Findings>,
    ) -> Progress {
        let (workspace, (sender, receiver)) = (self.context(id, false).workspace(loan), channel());
        let most_bytes = Some(self.clients.most_output_bytes(id));
        let reply = Writer { most_bytes, ..Writer::new(self.clients[id].output.protocol) };
        (self.long.spawn)(Box::new(move || _ = sender.send(request.run(workspace, findings, reply).into())));
        Progress::Running(receiver)
    }

    /// Takes the outcome of a run, or gives an errand a slice of time. Returns whether the job is done.
    pub(super) fn advance_job(&mut self, index: usize) -> bool {
        let job = &mut self.long.jobs[index];
        let is_in_vain = job.is_spoiled || self.clients.get(job.id).is_none();
        match &job.progress {
            Progress::Running(receiver) => match receiver.try_recv() {
                Err(TryRecvError::Empty) => {}
                Ok(outcome) if outcome.errands.left.is_some() && !is_in_vain => {
                    let Outcome { errands: Errands { mut findings, left, .. }, memory, .. } = *outcome;
                    findings.push(Findings::new(self.clients.most_output_bytes(job.id)));
                    job.errands.extend(left);
                    job.memory.push(memory);
                    job.progress = Progress::OnErrand(findings);
                }
                // A thread that has died leaves nothing.
                outcome => job.progress = Progress::Done(outcome.ok()),
            },
            Progress::OnErrand(findings) if is_in_vain || findings.iter().any(Findings::is_overrun) => {
                let dropped = std::mem::replace(&mut job.progress, Progress::Done(None));
                self.keyspace.effects.reclaimer.discard_all(0, dropped);
            }
            Progress::OnErrand(_) => self.own_unit(|executor| executor.run_errand(index)),
            Progress::Done(_) => {}
        }
        matches!(self.long.jobs[index].progress, Progress::Done(_))
    }

    fn run_errand(&mut self, index: usize) {
        let (mut job, started_ns) = (self.long.jobs.remove(index), self.time.read_ns());
        if let (Progress::OnErrand(all), Some(errand)) = (&mut job.progress, job.errands.last_mut())
            && let Some(findings) = all.last_mut()
        {
            let (is_done, memory) = memory::count_aside(|| {
                while errand.advance(&mut self.context(job.id, false), findings) {
                    if self.time.since(started_ns) > SLICE {
                        return false;
                    }
                }
                !findings.is_overrun()
            });
            job.memory.push(memory);
            if is_done {
                let findings = std::mem::take(all);
                job.progress = self.run_elsewhere(job.id, Arc::clone(&job.request), &job.loan, findings);
            }
        }
        self.long.jobs.insert(index, job);
    }
}
