//! The primary's side: the clients that have asked for the stream.

use tracing::{info, warn};

use crate::executor::{Client, ClientId, Clients, Closing, Executor, Origin};
use crate::keyspace::Dialect;
use crate::resp::CommandError;

/// Zest's replicas announce this. Redis's would skip the commands that it stands for.
pub const MEMBER_EXPIRY_CAPABILITY: &str = "zest-member-expiry";

/// What a client has said of itself with REPLCONF.
#[derive(Clone, Default)]
pub struct Announced {
    pub host: Option<String>,
    pub port: u16,
    /// It takes a snapshot that ends in a mark, in place of one that starts with its length.
    pub takes_marked_snapshot: bool,
    pub takes_new_id: bool,
    pub has_member_expiry: bool,
    /// Only Valkey gives its version.
    pub is_valkey: bool,
    /// It wants a snapshot and no stream, and perhaps not all of that.
    pub wants_snapshot_only: bool,
    pub omits_keys: bool,
    pub omits_functions: bool,
}

impl Announced {
    pub(super) fn dialect(&self) -> Dialect {
        match self {
            // A backup is kept as it comes, and not loaded.
            Self { has_member_expiry: true, .. } | Self { wants_snapshot_only: true, .. } => Dialect::Zest,
            Self { is_valkey: true, .. } => Dialect::Common,
            _ => Dialect::Redis,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Queued,
    /// The snapshot is under way, and the stream is held back.
    Receiving,
    /// It has had the snapshot, but could not tell the mark from what follows, so that waits for its word.
    Loading,
    Online,
}

pub struct Replica {
    pub(super) announced: Announced,
    /// It said PSYNC, not the older SYNC, and so reports its progress.
    pub(super) acknowledges: bool,
    pub(super) stage: Stage,
    pub(super) held_back: Vec<u8>,
    pub(super) has_acked: bool,
    pub(super) acked_offset: u64,
    pub(super) fsynced_offset: Option<u64>,
    /// When it last showed progress.
    pub(super) heard_ms: i64,
}

impl Replica {
    pub(in crate::executor) fn held_back_bytes(&self) -> usize {
        self.held_back.len()
    }
}

pub(super) fn send(id: ClientId, bytes: &[u8], dialect: Dialect, clients: &mut Clients) {
    let Client { replica: Some(replica), output, peer, .. } = &mut clients[id] else { return };
    match replica.stage {
        Stage::Queued => return,
        _ if replica.announced.dialect() < dialect => {
            warn!("Dropping replica {}: it lacks a command that has to be passed on", peer.address);
            return clients.close(id, Closing::Now);
        }
        Stage::Online => output.bytes.extend_from_slice(bytes),
        Stage::Receiving | Stage::Loading if !replica.announced.wants_snapshot_only => {
            return replica.held_back.extend_from_slice(bytes);
        }
        _ => return,
    }
    clients.attend(id);
}

impl Executor {
    pub(in crate::executor) fn replicas(&self) -> impl Iterator<Item = (ClientId, &Replica)> {
        self.replication.replicas.iter().filter_map(|&id| Some((id, self.clients[id].replica.as_deref()?)))
    }

    pub(super) fn online_replicas(&self) -> impl Iterator<Item = (ClientId, &Replica)> {
        self.replicas().filter(|(_, replica)| matches!(replica.stage, Stage::Loading | Stage::Online))
    }

    pub(super) fn good_replicas(&self) -> usize {
        let lag_seconds = |replica: &Replica| (self.time.monotonic_ms() - replica.heard_ms) / 1000;
        self.online_replicas()
            .filter(|(_, it)| lag_seconds(it) <= self.config.min_replicas_max_lag as i64)
            .count()
    }

    /// Whether a replica has yet to confirm some of the stream. Each does so once a second.
    pub fn replicas_lag(&mut self) -> bool {
        self.commit();
        let offset = self.replication.history.offset;
        self.online_replicas().any(|(_, replica)| replica.acknowledges && replica.acked_offset < offset)
    }

    /// Where a replica takes connections.
    pub(super) fn address_of(&self, id: ClientId, replica: &Replica) -> (String, u16) {
        let address = &self.clients[id].peer.address;
        let seen = address.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
        (replica.announced.host.as_deref().unwrap_or(seen).to_owned(), replica.announced.port)
    }

    pub fn replica_output_bytes(&self) -> usize {
        self.replicas()
            .map(|(id, it)| self.clients[id].output.bytes.capacity() + it.held_back.capacity())
            .sum()
    }

    /// Makes a client a replica. With PSYNC it names the history that it has followed, and its next byte.
    pub fn serve_replica(
        &mut self,
        id: ClientId,
        position: Option<(&[u8], i64)>,
    ) -> Result<(), CommandError> {
        if self.clients[id].replica.is_some() || self.clients[id].origin != Origin::User {
            return Ok(());
        }
        if self.replication.failover.is_some() {
            return Err(CommandError::text("NOMASTERLINK Can't SYNC while failing over"));
        }
        if self.replication.upstream.as_ref().is_some_and(|upstream| upstream.client().is_none()) {
            return Err(CommandError::text("NOMASTERLINK Can't SYNC while not connected with my master"));
        }
        self.commit();
        let announced = self.clients[id].announced.take().map(|announced| *announced).unwrap_or_default();
        let missed = position.and_then(|(history, next)| self.missed_by(&announced, history, next));
        let counters = &mut self.replication.counters;
        let stage = if let Some(missed) = missed {
            counters.partial_syncs += 1;
            info!("Replica {} resumes with {} bytes of backlog", self.clients[id].peer.address, missed.len());
            let new_id = if announced.takes_new_id { self.replication.history.id.as_str() } else { "" };
            let greeting = format!("CONTINUE {new_id}");
            self.deliver(id, |out| out.status(greeting.trim_end()));
            self.clients[id].output.bytes.extend(missed);
            Stage::Online
        } else {
            counters.full_syncs += 1;
            counters.refused_partial_syncs += u64::from(position.is_some_and(|(history, _)| history != b"?"));
            info!("Replica {} needs a full sync", self.clients[id].peer.address);
            Stage::Queued
        };
        let (acknowledges, heard_ms) = (position.is_some(), self.time.monotonic_ms());
        let replica = Replica {
            announced,
            acknowledges,
            stage,
            held_back: Vec::new(),
            has_acked: false,
            acked_offset: 0,
            fsynced_offset: None,
            heard_ms,
        };
        self.clients[id].replica = Some(Box::new(replica));
        self.replication.replicas.push(id);
        self.update_journal();
        Ok(())
    }

    fn missed_by(&self, announced: &Announced, history: &[u8], next_byte: i64) -> Option<Vec<u8>> {
        let offset = u64::try_from(next_byte).ok()?.checked_sub(1)?;
        let is_readable = offset >= self.replication.readable_from[announced.dialect() as usize];
        self.replication.history.since(history, offset).filter(|_| is_readable)
    }

    /// The least that a replica understands. One that waits for a snapshot may yet be refused, and does not count.
    pub(in crate::executor) fn replica_dialect(&self) -> Option<Dialect> {
        self.replicas()
            .filter(|(_, it)| it.stage != Stage::Queued)
            .map(|(_, it)| it.announced.dialect())
            .min()
    }

    /// Takes a replica's word on how much of the stream it has applied, and has on its disk.
    pub fn take_ack(&mut self, id: ClientId, offset: u64, fsynced_offset: Option<u64>) {
        let now_ms = self.time.monotonic_ms();
        let Some(replica) = &mut self.clients[id].replica else { return };
        replica.acked_offset = replica.acked_offset.max(offset);
        (replica.has_acked, replica.fsynced_offset, replica.heard_ms) = (true, fsynced_offset, now_ms);
        if replica.stage == Stage::Loading {
            self.put_online(id);
        }
    }

    pub(super) fn put_online(&mut self, id: ClientId) {
        let Client { replica: Some(replica), output, peer, .. } = &mut self.clients[id] else { return };
        info!("Replica {} is in sync", peer.address);
        output.bytes.extend(std::mem::take(&mut replica.held_back));
        replica.stage = Stage::Online;
        self.clients.attend(id);
    }

    /// Makes them come back and ask again, after this server's history has changed.
    pub(super) fn drop_replicas(&mut self) {
        self.replication.replicas.iter().for_each(|&id| self.clients.close(id, Closing::Now));
        self.end_transfer();
    }

    pub(super) fn lose_replica(&mut self, id: ClientId) {
        if self.clients[id].replica.is_some() {
            info!("Replica {} has gone", self.clients[id].peer.address);
            self.replication.replicas.retain(|&other| other != id);
        }
    }

    pub(super) fn enforce_replica_limits(&mut self) {
        (0..self.replication.replicas.len())
            .for_each(|index| self.enforce_output_limit(self.replication.replicas[index]));
    }

    pub(super) fn tick_replicas(&mut self) {
        let now_ms = self.time.monotonic_ms();
        let seconds_since = |then_ms: i64| (now_ms - then_ms).max(0) as u64 / 1000;
        if self.replication.replicas.is_empty() {
            let unused_seconds = seconds_since(self.replication.last_replica_seen_ms);
            if self.replication.is_streaming() && (1..=unused_seconds).contains(&self.config.repl_backlog_ttl)
            {
                self.replication.history.forget();
                self.update_journal();
            }
            self.replication.last_ping_ms = now_ms;
            return;
        }
        self.replication.last_replica_seen_ms = now_ms;
        // A pause keeps the offset still, so that a replica can catch up with it exactly.
        if seconds_since(self.replication.last_ping_ms) >= self.config.repl_ping_replica_period
            && !self.is_paused()
        {
            self.replication.last_ping_ms = now_ms;
            self.stream_command("PING", &[]);
        }
        // While it loads a snapshot, a replica sends only blank lines.
        let heard_ms = |id, it: &Replica| it.heard_ms.max(self.clients[id].last_active_ms);
        let is_due =
            |it: &Replica| it.stage == Stage::Receiving || (it.stage != Stage::Queued && it.acknowledges);
        let silent = self
            .replicas()
            .filter(|&(id, it)| is_due(it) && seconds_since(heard_ms(id, it)) > self.config.repl_timeout);
        for id in silent.map(|(id, _)| id).collect::<Vec<_>>() {
            self.drop_client(id, "it is a replica that has been silent for repl-timeout");
        }
        self.reassure_waiting_replicas();
    }
}
