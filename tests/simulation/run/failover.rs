//! Who follows whom, and the two ways to a new primary.

use tracing::info;
use zest::config::Primary;

use super::Run;
use crate::Reply;
use crate::chance::{pick, within};
use crate::world::{Ending, Port, now_ms};

impl Run {
    /// Each replica is to follow the primary or an earlier replica, so some runs have a chain.
    pub(super) fn arrange_replicas(&mut self) {
        let mut placed = vec![self.primary];
        self.world[self.primary].config.replicaof = None;
        for port in self.replicas() {
            self.world[port].config.replicaof = Some(Primary { host: "host".into(), port: pick(&placed) });
            placed.push(port);
        }
        // One that follows another replica from now on may be taken back to where that one is.
        self.workload.ledger.note_replica_may_have_lost();
    }

    pub(super) fn enforce_roles(&mut self) {
        for machine in &mut self.world.machines {
            if machine.node().is_some_and(|node| node.config().replicaof != machine.config.replicaof) {
                let whom = machine.config.replicaof.as_ref().map(|it| format!("{} {}", it.host, it.port));
                machine.ask(&format!("REPLICAOF {}", whom.as_deref().unwrap_or("NO ONE")));
            }
        }
    }

    /// FAILOVER loses nothing, whether it succeeds or not. Clients go on meanwhile.
    pub(super) fn fail_over(&mut self) {
        let (old, heir) = (self.primary, pick(&self.replicas()));
        // A crash of either, once they have changed places, would be a second fault with promises of its own.
        self.lift_dooms();
        let is_stopping = |port| self.world[port].process.as_ref().is_none_or(|it| it.was_signalled);
        let line = format!("FAILOVER TO host {heir} TIMEOUT {}", within(1..500));
        if is_stopping(old)
            || is_stopping(heir)
            || !matches!(self.world[old].ask(&line), Some(Reply::Status(_)))
        {
            return;
        }
        self.is_failing_over = true;
        let deadline_ms = now_ms() + 10_000;
        while self.world[old].info().unwrap()["master_failover_state"] != "no-failover" {
            assert!(now_ms() < deadline_ms, "a failover never ends");
            self.pass(10);
        }
        self.is_failing_over = false;
        if self.world[old].node().unwrap().config().replicaof.is_some() {
            self.install(heir);
        }
    }

    /// The primary crashes for good. Some replica has to hold every write for which WAIT counted one.
    pub(super) fn replace_primary(&mut self) {
        self.heal();
        self.world[self.primary].end(Ending::Kill);
        let replicas = self.replicas();
        replicas.iter().for_each(|&port| self.start(port));
        if replicas.iter().any(|&port| self.world[port].process.as_ref().is_none_or(|it| it.was_signalled)) {
            return;
        }
        self.workload.ledger.keep_only_replicated();
        let mut losses = Vec::new();
        for port in replicas {
            match self.workload.ledger.find_lost(&mut self.world[port]) {
                None => return self.install(port),
                Some(loss) => losses.push(loss),
            }
        }
        panic!("no replica can take over: {losses:?}");
    }

    fn install(&mut self, heir: Port) {
        info!("Machine {heir} is the primary");
        self.primary = heir;
        self.workload.hang_up();
        self.check_ledger(heir);
        self.workload.ledger.note_new_primary(self.world[heir].has_logged_all());
        self.arrange_replicas();
        self.enforce_roles();
    }

    fn lift_dooms(&mut self) {
        self.world.machines.iter().for_each(|machine| machine.disk.state().faults.changes_left = None);
    }

    fn replicas(&self) -> Vec<Port> {
        self.world.ports().into_iter().filter(|&port| port != self.primary).collect()
    }
}
