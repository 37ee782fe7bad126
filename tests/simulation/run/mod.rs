//! One run: a primary and its replicas under a workload, through random faults and then back to health.

mod checks;
mod failover;
mod faults;
mod settings;

use tracing::info;

use crate::chance::{one_in, pick, within};
use crate::workload::Workload;
use crate::world::{Ending, Faults, Port, World, now_ms};

const FAULTS_A_RUN: usize = 30;

struct Run {
    world: World,
    workload: Workload,
    /// The one that clients write to. The others' settings say whom they are meant to follow.
    primary: Port,
    is_failing_over: bool,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub simulated_ms: i64,
    pub acknowledged_writes: usize,
    /// A hash of all that went over the network, and when.
    pub trace: u64,
}

/// Panics if a check fails.
pub fn run(seed: u64) -> Outcome {
    let mut world = World::new(seed, 2 + u16::from(!seed.is_multiple_of(4)));
    let is_ledger_exposed = one_in(6);
    world.machines.iter_mut().for_each(|machine| settings::choose(machine, is_ledger_exposed));
    let mut run =
        Run { world, workload: Workload::new(is_ledger_exposed), primary: 1, is_failing_over: false };
    run.arrange_replicas();
    run.start_all();
    for _ in 0..FAULTS_A_RUN {
        run.pass(within(0..pick(&[10, 300, 1000])));
        run.audit();
        run.inject_fault();
        run.tend();
    }
    run.recover();
    let acknowledged_writes = run.workload.ledger.acknowledged();
    Outcome { simulated_ms: now_ms(), acknowledged_writes, trace: run.world.network.trace() }
}

impl Run {
    fn pass(&mut self, duration_ms: i64) {
        let until_ms = now_ms() + duration_ms;
        while now_ms() < until_ms {
            self.note_endings();
            self.world.tick();
            let is_stopping = self.world[self.primary].process.as_ref().is_some_and(|it| it.was_signalled);
            self.workload.tick(&self.world, self.primary, self.is_failing_over || is_stopping);
        }
    }

    /// Tells the ledger of the processes that have ended.
    fn note_endings(&mut self) {
        for machine in &mut self.world.machines {
            let Some(ending) = machine.ending.take() else { continue };
            if machine.port == self.primary {
                self.workload.ledger.note_primary_ended(machine, ending);
            } else if ending == Ending::PowerLoss || !machine.has_logged_all() {
                self.workload.ledger.note_replica_may_have_lost();
            }
        }
    }

    /// Does what an operator would: starts machines again, and has each follow whom it should.
    fn tend(&mut self) {
        for port in self.world.ports() {
            if !one_in(3) {
                self.start(port);
            }
        }
        self.enforce_roles();
    }

    fn start_all(&mut self) {
        self.world.ports().into_iter().for_each(|port| self.start(port));
    }

    /// Only a disk that fails during the start is a reason not to.
    fn start(&mut self, port: Port) {
        self.note_endings();
        let machine = &mut self.world[port];
        if machine.process.is_none() {
            if let Err(refusal) = machine.start() {
                assert!(machine.disk.state().has_failed, "machine {port} does not start: {refusal}");
            }
            self.check_ledger(port);
        }
    }

    fn heal(&mut self) {
        info!("All is mended");
        self.world.network.mend();
        self.world.network.set_most_delay(2);
        for machine in &self.world.machines {
            machine.disk.state().faults = Faults::default();
            machine.process.iter().for_each(|process| process.server.ballast_bytes.set(0));
        }
    }

    /// With no more faults, every request is answered, writes are taken again, and all machines come to agree.
    fn recover(&mut self) {
        self.heal();
        let acknowledged = self.workload.ledger.acknowledged();
        self.expect("no write is taken", |run| run.workload.ledger.acknowledged() > acknowledged);
        self.workload.is_resting = true;
        self.expect("a request is never answered", |run| run.workload.is_idle());
        self.expect("a replica never catches up", |run| run.compare_replicas() == run.world.machines.len());
        self.world.ports().into_iter().for_each(|port| self.audit_machine(port));
    }

    fn expect(&mut self, failure: &str, holds: impl Fn(&mut Self) -> bool) {
        let deadline_ms = now_ms() + 60_000;
        while !holds(self) {
            assert!(now_ms() < deadline_ms, "{failure}");
            self.start_all();
            self.enforce_roles();
            self.pass(100);
        }
    }
}
