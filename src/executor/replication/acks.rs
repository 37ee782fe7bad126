//! WAIT and WAITAOF, and the acknowledgements that they count.

use std::collections::VecDeque;

use crate::executor::{BlockedOn, Caller, ClientId, Executor, Session};
use crate::keyspace::Targets;
use crate::resp::{CommandError, Writer, write_request};

const MOST_CHECKPOINTS: usize = 1024;
pub const NO_LOCAL_LOG: CommandError =
    CommandError::Err("WAITAOF cannot be used when numlocal is set but appendonly is disabled.");

/// What a client in WAIT or WAITAOF waits for.
#[derive(Clone, Copy)]
pub struct AwaitedAcks {
    offset: u64,
    replicas: i64,
    /// For WAITAOF: how much of the local log has to be on the disk, and whether that is waited for.
    on_disk: Option<(u64, bool)>,
}

impl AwaitedAcks {
    fn needs_local_log(&self) -> bool {
        self.on_disk.is_some_and(|(_, local)| local)
    }
}

#[derive(Default)]
pub(super) struct Acks {
    waiting: Vec<ClientId>,
    should_ask: bool,
    /// On a replica: lengths of the log that are yet to reach the disk, and the offsets that they stand for.
    checkpoints: VecDeque<(u64, u64)>,
    fsynced_offset: u64,
}

impl Acks {
    pub fn forget_checkpoints(&mut self) {
        self.checkpoints.clear();
        self.fsynced_offset = 0;
    }
}

impl Session<'_> {
    /// Answers once `replicas` have the client's writes. With `local` they have to have them on disk, and
    /// if that is true, so has this server.
    pub fn await_acks(
        &mut self,
        replicas: i64,
        local: Option<bool>,
        timeout_ms: Option<i64>,
        out: &mut Writer,
    ) {
        let log_bytes = self.durability.appended_bytes()
            + self.keyspace.effects.journal.pending_bytes(Targets::LOG) as u64;
        let awaited = AwaitedAcks {
            offset: self.client().write_offset,
            replicas,
            on_disk: local.map(|local| (log_bytes, local)),
        };
        if self.caller != Caller::Client || self.is_satisfied(&awaited) {
            return self.write_acks(&awaited, out);
        }
        self.executor.block(self.id, timeout_ms, BlockedOn::Acks(awaited));
        self.executor.replication.acks.waiting.push(self.id);
        self.replication.acks.should_ask = true;
    }
}

impl Executor {
    pub(in crate::executor) fn write_acks(&self, awaited: &AwaitedAcks, out: &mut Writer) {
        if awaited.on_disk.is_some() {
            out.array(2);
            out.integer(self.is_on_local_disk(awaited).into());
        }
        out.integer(self.count_acks(awaited));
    }

    fn is_satisfied(&self, awaited: &AwaitedAcks) -> bool {
        self.count_acks(awaited) >= awaited.replicas
            && (!awaited.needs_local_log() || self.is_on_local_disk(awaited))
    }

    fn is_on_local_disk(&self, awaited: &AwaitedAcks) -> bool {
        awaited.on_disk.is_some_and(|(bytes, _)| self.durability.has_synced(bytes))
    }

    fn count_acks(&self, awaited: &AwaitedAcks) -> i64 {
        let reached = self
            .online_replicas()
            .map(|(_, it)| if awaited.on_disk.is_some() { it.fsynced_offset } else { Some(it.acked_offset) });
        reached.filter(|&offset| offset >= Some(awaited.offset)).count() as i64
    }

    /// Tells the primary how far this replica has got.
    pub fn send_ack(&mut self) {
        let Some(upstream) = &mut self.replication.upstream else { return };
        let Some(id) = upstream.client() else { return };
        upstream.acked_ms = self.time.monotonic_ms();
        let mut words = vec!["ACK".to_owned(), self.replication.history.offset.to_string()];
        if self.durability.is_logging() {
            words.extend(["FACK".to_owned(), self.replication.acks.fsynced_offset.to_string()]);
        }
        self.deliver(id, |out| write_request(&mut out.bytes, "REPLCONF", &words));
    }

    #[inline]
    pub(super) fn advance_acks(&mut self) {
        if self.replication.is_replica() && self.durability.is_logging() {
            self.follow_fsyncs();
        }
        if self.replication.acks.waiting.is_empty() {
            return;
        }
        self.commit();
        if std::mem::take(&mut self.replication.acks.should_ask)
            && !self.replication.replicas.is_empty()
            && !self.is_paused()
        {
            self.stream_command("REPLCONF", &[b"GETACK", b"*"]);
        }
        let mut waiting = std::mem::take(&mut self.replication.acks.waiting);
        waiting.retain(|&id| {
            match self.clients.get(id).and_then(|client| client.blocked.as_ref()).map(|blocked| &blocked.on) {
                Some(BlockedOn::Acks(awaited)) if awaited.needs_local_log() && !self.config.appendonly => {
                    !self.unblock(id, Some(&NO_LOCAL_LOG))
                }
                Some(BlockedOn::Acks(awaited)) => !(self.is_satisfied(awaited) && self.unblock(id, None)),
                _ => false,
            }
        });
        self.replication.acks.waiting = waiting;
    }

    fn follow_fsyncs(&mut self) {
        self.commit();
        let (acks, now) =
            (&mut self.replication.acks, (self.durability.appended_bytes(), self.replication.history.offset));
        if acks.checkpoints.back().map_or(acks.fsynced_offset, |&(_, offset)| offset) != now.1 {
            acks.checkpoints.truncate(MOST_CHECKPOINTS - 1);
            acks.checkpoints.push_back(now);
        }
        let before = acks.fsynced_offset;
        while let Some((_, offset)) =
            acks.checkpoints.pop_front_if(|(bytes, _)| self.durability.has_synced(*bytes))
        {
            acks.fsynced_offset = offset;
        }
        if acks.fsynced_offset != before {
            self.send_ack();
        }
    }
}
