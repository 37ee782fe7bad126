//! What has to hold of the machines at any moment.

use std::collections::{BTreeMap, BTreeSet};

use tracing::info_span;
use zest::node::Node;
use zest::persistence::digest;

use super::Run;
use crate::chance::{pick, within};
use crate::world::{Ending, Machine, Port};

/// A time at which nothing has expired. Each removal is replicated, so no clock should matter.
const LONG_AGO_MS: i64 = 0;

impl Run {
    pub(super) fn audit(&mut self) {
        self.workload.is_resting = true;
        self.pass(15);
        self.compare_replicas();
        self.workload.is_resting = false;
        self.audit_machine(pick(&self.world.ports()));
    }

    pub(super) fn audit_machine(&mut self, port: Port) {
        self.check_ledger(port);
        let machine = &mut self.world[port];
        let Some(info) = machine.info() else { return };
        assert_eq!(
            info["unexpected_error_replies"], "0",
            "a command of its primary failed on machine {port}"
        );

        let is_log_whole = machine.config.appendonly && info["aof_last_write_status"] == "ok";
        for ending in [Ending::PowerLoss, Ending::Kill] {
            let _span = info_span!("copy", ?ending).entered();
            let mut copy = machine.copy_after(ending);
            copy.start()
                .unwrap_or_else(|why| panic!("machine {port} would not start after {ending:?}: {why}"));
            if ending == Ending::Kill && is_log_whole {
                // A start removes what has expired.
                let now_ms = copy.clock.unix_ms();
                assert_same_data(
                    [machine, &copy],
                    now_ms,
                    &format!("machine {port} and a replay of its log"),
                );
                check_damage_is_noticed(machine);
            }
            if port == self.primary {
                let mut ledger = self.workload.ledger.clone();
                ledger.note_primary_ended(machine, ending);
                assert_eq!(ledger.find_lost(&mut copy), None, "after {ending:?}");
            }
        }
    }

    pub(super) fn check_ledger(&mut self, port: Port) {
        if let Some(loss) = self.workload.ledger.find_lost(&mut self.world[port]) {
            assert!(port != self.primary, "{loss}");
        }
    }

    /// Machines at the same place in the same stream hold the same data. Returns how many are where the primary is.
    pub(super) fn compare_replicas(&mut self) -> usize {
        let mut places: BTreeMap<_, Vec<Port>> = BTreeMap::new();
        for machine in &mut self.world.machines {
            // The step that answers may go on to change the data.
            let digest = |machine: &Machine| machine.node().map(|node| node.digest(LONG_AGO_MS));
            let before = digest(machine);
            if let Some(info) = machine.info().filter(|_| digest(machine) == before) {
                let place = ["master_replid", "master_repl_offset"].map(|field| info[field].clone());
                places.entry(place).or_default().push(machine.port);
            }
        }
        for pair in places.values().flat_map(|ports| ports.windows(2)) {
            assert_same_data(
                [0, 1].map(|at| &self.world[pair[at]]),
                LONG_AGO_MS,
                &format!("the machines {pair:?}"),
            );
        }
        places.values().find(|ports| ports.contains(&self.primary)).map_or(0, Vec::len)
    }
}

/// A changed byte in the log stops the start, or else makes no difference.
fn check_damage_is_noticed(machine: &Machine) {
    let mut copy = machine.copy_after(Ending::Kill);
    {
        let files = &mut copy.disk.state().files;
        let folder = files.find(&machine.config.dir.join(&machine.config.appenddirname)).unwrap();
        let logs = files.inodes[folder]
            .entries
            .iter()
            .filter(|(name, _)| name.to_string_lossy().ends_with(".incr.aof"));
        let logs: Vec<_> = logs.map(|(_, &id)| id).filter(|&id| !files.inodes[id].bytes.is_empty()).collect();
        if logs.is_empty() {
            return;
        }
        let bytes = &mut files.inodes[pick(&logs)].bytes;
        let at = within(0..bytes.len());
        bytes[at] ^= 1 << within(0..8);
    }
    if copy.start().is_ok() {
        assert_same_data([machine, &copy], copy.clock.unix_ms(), "a machine and a replay of its damaged log");
    }
}

fn assert_same_data(machines: [&Machine; 2], now_ms: i64, whose: &str) {
    let [first, second] = machines.map(|machine| machine.node().unwrap());
    if first.digest(now_ms) != second.digest(now_ms) {
        let (first, second) = (describe(first), describe(second));
        panic!("{whose} differ:\n{:#?}\n{:#?}", &first - &second, &second - &first);
    }
}

fn describe(node: &Node) -> BTreeSet<String> {
    let databases = node.keyspace().databases().iter().enumerate();
    let entries = databases.flat_map(|(db, database)| database.iter().map(move |entry| (db, entry)));
    let lines = entries.map(|(db, entry)| {
        let (key, kind, value) =
            (entry.key().escape_ascii(), entry.value().kind().name(), digest::of_value(entry, LONG_AGO_MS));
        format!("db {db}, {kind} {key}, deadline {:?}, value {value:x?}", entry.deadline_ms())
    });
    lines.collect()
}
