//! The source's side of a migration. The target's two connections are clients here, with a replica's limits.

use std::io;
use std::task::Poll;

use bumpalo::Bump;
use tracing::info;

use super::{Outcome, Task};
use crate::cluster::member::{Flags, Id};
use crate::cluster::{Action, Cluster};
use crate::command::Names;
use crate::executor::{ClientId, Clients, Closing, slot_of_request};
use crate::keyspace::{Dialect, Slots};
use crate::replication::SnapshotPipe;
use crate::resp::{Batch, Limits, Parser, write_request};

/// The target is given more of the snapshot once it has less than this to take.
const UNSENT_BYTES: usize = 1 << 20;
/// The target tries again each second, but a new look at the keys costs a fork.
const REFUSAL_HOLDS_MS: i64 = 5000;

/// What a connection has said of its node.
#[derive(Clone, Copy, Default)]
pub struct Offer {
    pub node: Option<Id>,
    pub is_zest: bool,
}

pub struct Export {
    pub slots: Slots,
    /// What the target understands.
    pub dialect: Dialect,
    stream: ClientId,
    snapshot: Option<ClientId>,
    phase: Phase,
    /// The writes that are yet to be given to `stream`.
    writes: Vec<u8>,
    /// How many bytes of writes there have been, and how many the target has applied.
    offset: u64,
    acked_offset: Option<u64>,
    started_ms: i64,
    /// When the target last showed progress.
    heard_ms: i64,
    /// When it first had all the snapshot.
    draining_ms: Option<i64>,
}

enum Phase {
    AwaitingConnection,
    AwaitingFork,
    Snapshot { pipe: Box<dyn SnapshotPipe>, has_begun: bool },
    Stream,
    HandedOver,
}

impl Export {
    pub fn state(&self) -> &'static str {
        match self.phase {
            Phase::AwaitingConnection => "wait-rdbchannel",
            Phase::AwaitingFork => "wait-bgsave-start",
            Phase::Snapshot { .. } => "send-bulk-and-stream",
            Phase::Stream => "send-stream",
            Phase::HandedOver => "stream-eof",
        }
    }

    pub fn close(self) -> impl Iterator<Item = Action> {
        self.connections().map(|id| Action::Disconnect(id, Closing::Now))
    }

    pub fn buffer_bytes(&self, clients: &Clients) -> usize {
        self.connections().filter_map(|id| clients.get(id)).map(|client| client.output_heap_bytes()).sum()
    }

    pub fn take_ack(&mut self, client: ClientId, offset: u64, now_ms: i64) {
        if client == self.stream {
            (self.acked_offset, self.heard_ms) = (self.acked_offset.max(Some(offset)), now_ms);
            self.draining_ms.get_or_insert(now_ms);
        }
    }

    fn connections(&self) -> impl Iterator<Item = ClientId> + use<> {
        self.snapshot.into_iter().chain([self.stream])
    }

    /// Passes on as much of the snapshot as the target has room for. Returns its text if it is a refusal.
    fn relay(&mut self, clients: &mut Clients, now_ms: i64) -> Result<Option<String>, String> {
        while let (Phase::Snapshot { pipe, has_begun }, Some(id)) = (&mut self.phase, self.snapshot) {
            // The target hangs up as soon as it has the end. Had it not got that, it would close both.
            let has_room = clients.get(id).is_none_or(|client| client.unsent().len() < UNSENT_BYTES);
            let Poll::Ready(piece) = (if has_room { pipe.poll() } else { Poll::Pending }) else { break };
            let Some(piece) = piece.map_err(|error| format!("the snapshot could not be made: {error}"))?
            else {
                self.phase = Phase::Stream;
                break;
            };
            clients.deliver(id, |out| out.bytes.extend_from_slice(&piece));
            self.heard_ms = now_ms;
            if !std::mem::replace(has_begun, true)
                && let Some(refusal) = piece.strip_prefix(b"-ERR ")
            {
                clients.close(id, Closing::AfterReply);
                self.snapshot = None;
                return Ok(Some(String::from_utf8_lossy(refusal.trim_ascii_end()).into()));
            }
        }
        Ok(None)
    }
}

impl Cluster {
    /// Takes a target's request for slots.
    pub(in crate::cluster) fn start_export(
        &mut self,
        client: ClientId,
        id: Id,
        slots: Slots,
    ) -> Result<(), String> {
        let (offer, now_ms) =
            (self.migrations.offers.get(&client).copied().unwrap_or_default(), self.now_ms());
        let target = offer.node.ok_or("the connection has not named its node")?;
        if self.source_of(&slots)? != self.myself {
            return Err("This node is not the owner of the slots".into());
        }
        if target == self.myself || !self.members.get(&target).is_some_and(|it| it.is(Flags::PRIMARY)) {
            return Err(format!("Destination node {target} is not a master"));
        }
        if self.migrations.trim.overlaps(&slots) {
            return Err("Trim job in progress for the slots".into());
        }
        let mut task = Task::new(id, slots.clone(), (self.myself, target), false, now_ms);
        match &self.migrations.task {
            old if self.holds_writes() || old.as_ref().is_some_and(|old| old.outcome.is_none()) => {
                return Err("Another ASM task is already in progress".into());
            }
            Some(old) if old.id == id && !old.is_import => {
                if old.outcome == Some(Outcome::Refused) && now_ms - old.ended_ms < REFUSAL_HOLDS_MS {
                    return Err(old.error.clone());
                }
                (task.retries, task.created_ms, task.error) =
                    (old.retries + 1, old.created_ms, old.error.clone());
            }
            _ => _ = self.cancel_migration("new migration requested"),
        }
        info!("Sending slots {slots} to node {target}");
        let dialect = match offer.is_zest {
            true => Dialect::Zest,
            false if self.config.repl_redis_has_modules => Dialect::Modules,
            false => Dialect::Redis,
        };
        self.migrations.task = Some(Task { started_ms: Some(now_ms), ..task });
        self.migrations.export = Some(Export {
            slots,
            dialect,
            stream: client,
            snapshot: None,
            phase: Phase::AwaitingConnection,
            writes: Vec::new(),
            offset: 0,
            acked_offset: None,
            started_ms: now_ms,
            heard_ms: now_ms,
            draining_ms: None,
        });
        self.are_routes_stale = true;
        self.tell_replicas();
        Ok(())
    }

    /// Takes the target's second connection.
    pub(in crate::cluster) fn accept_snapshot_connection(
        &mut self,
        client: ClientId,
        id: Id,
    ) -> Result<(), String> {
        let task = self.migrations.task.as_ref().ok_or("No slot migration task in progress")?;
        match &mut self.migrations.export {
            Some(export @ Export { phase: Phase::AwaitingConnection, .. }) if task.id == id => {
                (export.snapshot, export.phase) = (Some(client), Phase::AwaitingFork);
                Ok(())
            }
            _ => Err("Another migration task is already in progress".into()),
        }
    }

    /// Whether the journal is to be read for `feed`.
    #[inline]
    pub fn is_exporting(&self) -> bool {
        self.migrations.export.is_some()
    }

    pub fn is_forked(&self) -> bool {
        matches!(self.migrations.export, Some(Export { phase: Phase::Snapshot { .. }, .. }))
    }

    /// The slots of which a snapshot is to be started now, with what the target understands.
    pub fn due_snapshot(&self) -> Option<(&Slots, Dialect)> {
        let export = self.migrations.export.as_ref().filter(|it| matches!(it.phase, Phase::AwaitingFork))?;
        Some((&export.slots, export.dialect))
    }

    pub fn take_pipe(&mut self, pipe: io::Result<Box<dyn SnapshotPipe>>) {
        match (pipe, &mut self.migrations.export) {
            (Ok(pipe), Some(export)) => export.phase = Phase::Snapshot { pipe, has_begun: false },
            (Err(error), _) => self.fail_migration(&format!("the snapshot could not be started: {error}")),
            (Ok(_), None) => {}
        }
    }

    /// Keeps those of the journal's records that concern the slots on their way out. Until the target serves them,
    /// no one could tell a transaction from its commands.
    pub fn feed(&mut self, mut records: &[u8], names: &Names) {
        let Some(export @ Export { phase: Phase::Snapshot { .. } | Phase::Stream, .. }) =
            &mut self.migrations.export
        else {
            return;
        };
        let scratch = Bump::new();
        while let batch = Batch::parse(&mut Parser::default(), records, Batch::FULL, Limits::NONE, &scratch)
            && !batch.is_empty()
        {
            for (index, argv) in batch.requests().enumerate() {
                let slot = names.find_replayed(argv).and_then(|command| slot_of_request(command, argv));
                if slot.is_some_and(|slot| export.slots.contains(slot)) {
                    export.writes.extend_from_slice(batch.raw(index));
                }
            }
            records = &records[batch.bytes_of(batch.len())..];
        }
    }

    pub(super) fn advance_export(&mut self, clients: &mut Clients) -> Result<(), String> {
        let (now_ms, config) = (self.now_ms(), &*self.config);
        let Some(export) =
            self.migrations.export.as_mut().filter(|it| !matches!(it.phase, Phase::HandedOver))
        else {
            return Ok(());
        };
        if clients.get(export.stream).is_none_or(|client| client.closing().is_some()) {
            return Err("the target's connection is closed".into());
        }
        for id in export.connections() {
            if clients.get(id).is_some() {
                clients.make_replica(id);
            }
        }
        if let Some(refusal) = export.relay(clients, now_ms)? {
            self.end_attempt(Outcome::Refused, &refusal);
            return Ok(());
        }
        let mut writes = std::mem::take(&mut export.writes);
        export.offset += writes.len() as u64;
        let lag = export.acked_offset.map(|acked| export.offset.saturating_sub(acked));
        let is_drained =
            lag.is_some_and(|lag| lag <= config.cluster_slot_migration_handoff_max_lag_bytes as u64);
        if is_drained && matches!(export.phase, Phase::Snapshot { .. } | Phase::Stream) {
            write_request(&mut writes, "CLUSTER", &["SYNCSLOTS", "STREAM-EOF"]);
            export.phase = Phase::HandedOver;
            self.migrations.handed_over = Some((export.slots.clone(), now_ms));
        } else if self.time.seconds_since(export.heard_ms) > config.repl_timeout {
            return Err("the target has been silent for repl-timeout".into());
        } else if let Some(since_ms) = export.draining_ms {
            let patience_ms = config.cluster_slot_migration_sync_buffer_drain_timeout;
            if now_ms - since_ms > patience_ms.max(2 * (since_ms - export.started_ms)) {
                return Err("Sync buffer drain timeout: the target does not keep up with the writes".into());
            }
        }
        if !writes.is_empty() {
            clients.deliver(export.stream, |out| out.bytes.append(&mut writes));
        }
        Ok(())
    }
}
