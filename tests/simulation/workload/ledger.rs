//! What clients were told of their writes, and so what the data has to hold.
//!
//! Each write appends a number of its own to a list, in a database that random commands leave alone. A fault
//! excuses the writes that it may lose by the promises in `docs/persistence.md` and `docs/scaling.md`, and no others.

use std::collections::BTreeSet;

use zest::config::AppendFsync;

use crate::Reply;
use crate::chance::{pick, within};
use crate::world::{Ending, LONGEST_TASK_MS, Machine, Request, now_ms, request};

pub const SELECT: &str = "SELECT 2";
pub const CHANNEL: &str = "ledger";

/// By then `appendfsync everysec` has brought a write to a sound disk.
const EVERYSEC_MS: i64 = 1200 + 3 * LONGEST_TASK_MS;

#[derive(Clone, Default)]
pub struct Ledger {
    writes: Vec<Write>,
    /// Eviction or FLUSHALL may take the list, so a loss proves nothing.
    pub is_exposed: bool,
    /// What was said of the disk or of replicas no longer holds for the writes before these.
    fsynced_from: usize,
    replicated_from: usize,
}

#[derive(Clone, Debug, Default)]
struct Write {
    /// It goes to a second list too, in the same transaction or script.
    has_twin: bool,
    acknowledged_ms: Option<i64>,
    is_refused: bool,
    is_fsynced: bool,
    is_replicated: bool,
    is_excused: bool,
}

impl Ledger {
    /// Returns a new write's number and its requests, of which the last asks how safe it is.
    pub fn begin(&mut self) -> (usize, Vec<Request>) {
        let id = self.writes.len();
        let commands =
            [format!("RPUSH ledger {id}"), format!("RPUSH twin {id}"), format!("PUBLISH {CHANNEL} {id}")];
        let calls = commands.iter().map(|it| format!("redis.call('{}') ", it.replace(' ', "','")));
        let (has_twin, mut lines) = match within(0..3) {
            0 => (false, commands[..1].to_vec()),
            1 => (true, [&["MULTI".into()], &commands[..], &["EXEC".into()]].concat()),
            _ => (true, vec![format!("EVAL \"{}\" 0", calls.collect::<String>())]),
        };
        lines.push(pick(&["PING", "PING", "WAIT 1 100", "WAITAOF 0 0 0", "WAITAOF 1 0 200"]).into());
        self.writes.push(Write { has_twin, ..Write::default() });
        (id, lines.iter().map(|line| request(line)).collect())
    }

    pub fn note_replies(&mut self, id: usize, replies: &[Reply]) {
        let ([.., outcome, safety], write) = (replies, &mut self.writes[id]) else { unreachable!() };
        write.is_refused = matches!(outcome, Reply::Error(_));
        write.acknowledged_ms = (!write.is_refused).then(now_ms);
        write.is_replicated = matches!(safety, Reply::Integer(1..));
        write.is_fsynced = matches!(safety, Reply::Array(counts) if counts[0] == Reply::Integer(1));
    }

    pub fn acknowledged(&self) -> usize {
        self.writes.iter().filter(|write| write.acknowledged_ms.is_some()).count()
    }

    pub fn note_primary_ended(&mut self, machine: &Machine, ending: Ending) {
        let sound_since_ms = machine.has_logged_all().then_some(machine.started_ms);
        let (policy, fsynced_from) = (machine.config.appendfsync, self.fsynced_from);
        let is_old = |write: &Write| {
            let times = write.acknowledged_ms.zip(sound_since_ms);
            times.is_some_and(|(first, second)| now_ms() - first.max(second) > EVERYSEC_MS)
        };
        self.excuse_unless(|id, write| {
            let is_fsynced = write.is_fsynced
                || policy == AppendFsync::Always
                || (policy == AppendFsync::Everysec && is_old(write));
            machine.config.appendonly && (ending != Ending::PowerLoss || (is_fsynced && id >= fsynced_from))
        });
    }

    pub fn note_replica_may_have_lost(&mut self) {
        self.replicated_from = self.writes.len();
    }

    /// A replica is to take the place of a primary that has crashed.
    pub fn keep_only_replicated(&mut self) {
        let replicated_from = self.replicated_from;
        self.excuse_unless(|id, write| write.is_replicated && id >= replicated_from);
    }

    pub fn note_new_primary(&mut self, has_logged_all: bool) {
        (self.fsynced_from, self.replicated_from) = (self.writes.len(), self.writes.len());
        self.excuse_unless(|_, _| has_logged_all);
    }

    fn excuse_unless(&mut self, is_safe: impl Fn(usize, &Write) -> bool) {
        for (id, write) in self.writes.iter_mut().enumerate() {
            write.is_excused |= !is_safe(id, write);
        }
    }

    /// Checks what holds of any machine's data, and returns a write that it lacks and a primary must not.
    /// None also if the machine is down.
    pub fn find_lost(&self, machine: &mut Machine) -> Option<String> {
        let port = machine.port;
        machine.ask(SELECT)?;
        machine.ask("MULTI")?;
        machine.ask("LRANGE ledger 0 -1")?;
        machine.ask("LRANGE twin 0 -1")?;
        let lists = machine.ask("EXEC")?;
        let [held, twins] = [0, 1].map(|at| {
            let mut ids = BTreeSet::new();
            for id in lists.items()[at].texts() {
                assert!(ids.insert(id.parse::<usize>().unwrap()), "machine {port} applied write {id} twice");
            }
            ids
        });
        let mut lost = None;
        for (id, write) in self.writes.iter().enumerate() {
            assert!(!(write.is_refused && held.contains(&id)), "machine {port} holds the refused write {id}");
            if !self.is_exposed {
                let is_whole = !write.has_twin || held.contains(&id) == twins.contains(&id);
                assert!(is_whole, "machine {port} holds half of write {id}");
                if write.acknowledged_ms.is_some() && !write.is_excused && !held.contains(&id) {
                    lost.get_or_insert_with(|| format!("machine {port} has lost write {id}: {write:?}"));
                }
            }
        }
        lost
    }
}
