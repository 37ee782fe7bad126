//! The primary's side: the clients that have asked for the stream.

use tracing::{info, warn};

use super::Replication;
use crate::config::Primary;
use crate::executor::{ClientId, Clients, Closing, Origin};
use crate::keyspace::Dialect;
use crate::resp::CommandError;

/// Zest's replicas announce this. Whatever its name, it stands for all of `Dialect::Zest`, which Redis's would skip.
pub(super) const ZEST_CAPABILITY: &str = "zest-member-expiry";

/// What a client has said of itself with REPLCONF.
#[derive(Clone, Default)]
pub(super) struct Announced {
    pub host: Option<String>,
    pub port: u16,
    /// It takes a snapshot that ends in a mark, in place of one that starts with its length.
    pub takes_marked_snapshot: bool,
    pub takes_new_id: bool,
    pub is_zest: bool,
    /// Valkey gives its version, and Redis does not.
    pub has_version: bool,
    /// A Redis does not say whether it has modules, so the operator does.
    pub has_modules: bool,
    /// It wants a snapshot and no stream, and perhaps not all of that.
    pub wants_snapshot_only: bool,
    pub omits_keys: bool,
    pub omits_functions: bool,
}

impl Announced {
    pub fn dialect(&self) -> Dialect {
        match self {
            // A backup is kept as it comes, and not loaded.
            Self { is_zest: true, .. } | Self { wants_snapshot_only: true, .. } => Dialect::Zest,
            Self { has_version: true, .. } => Dialect::Common,
            Self { has_modules: true, .. } => Dialect::Modules,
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

pub(super) struct Replica {
    pub id: ClientId,
    pub announced: Announced,
    /// Where it takes connections.
    pub address: Primary,
    /// It said PSYNC, not the older SYNC, and so reports its progress.
    pub acknowledges: bool,
    pub stage: Stage,
    pub acked_offset: Option<u64>,
    pub fsynced_offset: Option<u64>,
    /// When it last showed progress.
    pub heard_ms: i64,
}

impl Replica {
    pub fn send(&self, bytes: &[u8], dialect: Dialect, clients: &mut Clients) {
        match self.stage {
            Stage::Queued => {}
            _ if self.announced.wants_snapshot_only || clients[self.id].closing().is_some() => {}
            _ if self.announced.dialect() < dialect => {
                clients
                    .drop_client(self.id, "it is a replica that lacks a command which has to be passed on");
            }
            Stage::Receiving | Stage::Loading => clients.hold_output(self.id, bytes),
            Stage::Online => clients.deliver(self.id, |out| out.bytes.extend_from_slice(bytes)),
        }
    }

    pub fn put_online(&mut self, clients: &mut Clients) {
        info!("Replica {} is in sync", clients[self.id].peer().address);
        clients.release_output(self.id);
        self.stage = Stage::Online;
    }
}

impl Replication {
    pub(super) fn online_replicas(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(|replica| matches!(replica.stage, Stage::Loading | Stage::Online))
    }

    /// How many are recent enough for `min-replicas-to-write`, if that is in force.
    #[inline]
    pub(super) fn good_replicas(&self) -> Option<usize> {
        let max_lag = self.config.min_replicas_max_lag;
        let is_in_force = self.config.min_replicas_to_write > 0 && max_lag > 0 && !self.is_replica();
        is_in_force.then(|| {
            self.online_replicas().filter(|it| self.time.seconds_since(it.heard_ms) <= max_lag).count()
        })
    }

    #[inline]
    pub fn lacks_replicas(&self) -> bool {
        self.good_replicas().is_some_and(|good| good < self.config.min_replicas_to_write)
    }

    pub fn has_replicas(&self) -> bool {
        self.online_replicas().any(|replica| replica.acknowledges)
    }

    /// Whether a replica has yet to confirm some of the stream. Each does so once a second.
    pub fn replicas_lag(&self) -> bool {
        self.least_acked_offset() < self.stream.offset
    }

    pub fn least_acked_offset(&self) -> u64 {
        let offsets =
            self.online_replicas().filter(|it| it.acknowledges).map(|it| it.acked_offset.unwrap_or(0));
        offsets.min().unwrap_or(u64::MAX)
    }

    /// The least that a replica understands. One that waits for a snapshot may yet be refused, and does not count.
    #[inline]
    pub fn replica_dialect(&self) -> Option<Dialect> {
        self.replicas.iter().filter(|it| it.stage != Stage::Queued).map(|it| it.announced.dialect()).min()
    }

    #[inline]
    pub fn replica_buffer_bytes(&self, clients: &Clients) -> usize {
        self.replicas.iter().map(|replica| clients[replica.id].output_heap_bytes()).sum()
    }

    pub(super) fn is_serving(&self, id: ClientId) -> bool {
        self.replicas.iter().any(|replica| replica.id == id)
    }

    pub fn withhold_data(&mut self, is_withheld: bool) {
        self.is_withheld = is_withheld;
    }

    /// Makes a client a replica. With PSYNC it names the replication id that it has followed, and its next byte.
    pub(super) fn add_replica(
        &mut self,
        id: ClientId,
        position: Option<(&[u8], i64)>,
        clients: &mut Clients,
    ) -> Result<(), CommandError> {
        if self.is_serving(id) || clients[id].origin() != Origin::User {
            return Ok(());
        }
        if self.is_failing_over() {
            return Err(CommandError::text("NOMASTERLINK Can't SYNC while failing over"));
        }
        if self.is_link_down() {
            return Err(CommandError::text("NOMASTERLINK Can't SYNC while not connected with my master"));
        }
        // After any other code a Redis would go on to ask with SYNC, which is left open for backups.
        if self.is_withheld && position.is_some() {
            return Err(CommandError::text("NOMASTERLINK Can't SYNC while this node may have lost its data"));
        }
        clients.make_replica(id);
        let (mut announced, seen) =
            (self.announced.remove(&id).unwrap_or_default(), clients[id].peer().address.clone());
        announced.has_modules = self.config.repl_redis_has_modules;
        let missed = position.and_then(|(stream_id, next_byte)| {
            self.stream.since(stream_id, u64::try_from(next_byte).ok()?.checked_sub(1)?, announced.dialect())
        });
        let stage = if let Some(missed) = missed {
            self.counters.partial_syncs += 1;
            info!("Replica {seen} resumes with {} bytes of backlog", missed.len());
            let greeting =
                format!("CONTINUE {}", if announced.takes_new_id { self.stream.id.as_str() } else { "" });
            clients.deliver(id, |out| {
                out.status(greeting.trim_end());
                out.bytes.extend(missed);
            });
            Stage::Online
        } else {
            self.counters.full_syncs += 1;
            self.counters.refused_partial_syncs += u64::from(position.is_some_and(|(id, _)| id != b"?"));
            info!("Replica {seen} needs a full sync");
            Stage::Queued
        };
        let seen_host = seen.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
        let address =
            Primary { host: announced.host.as_deref().unwrap_or(seen_host).into(), port: announced.port };
        // The link that it had before may be half open, and must not count too. Another replica behind the same
        // NAT will soon confirm again.
        for twin in self.replicas.iter_mut().filter(|it| it.stage == Stage::Online && it.address == address) {
            (twin.acked_offset, twin.fsynced_offset) = (None, None);
        }
        self.replicas.push(Replica {
            id,
            address,
            announced,
            acknowledges: position.is_some(),
            stage,
            acked_offset: None,
            fsynced_offset: None,
            heard_ms: self.time.monotonic_ms(),
        });
        Ok(())
    }

    /// Takes a replica's word on how much of the stream it has applied, and has on its disk.
    pub(super) fn take_ack(
        &mut self,
        id: ClientId,
        offset: u64,
        fsynced_offset: Option<u64>,
        clients: &mut Clients,
    ) {
        let Some(replica) = self.replicas.iter_mut().find(|replica| replica.id == id) else { return };
        replica.acked_offset = replica.acked_offset.max(Some(offset));
        (replica.fsynced_offset, replica.heard_ms) = (fsynced_offset, self.time.monotonic_ms());
        if replica.stage == Stage::Loading {
            replica.put_online(clients);
        }
    }

    /// Makes them come back and ask again, after the replication id has changed.
    pub(super) fn drop_replicas(&mut self, clients: &mut Clients) {
        self.replicas.drain(..).for_each(|replica| clients.close(replica.id, Closing::Now));
        self.transfer = None;
    }

    pub(super) fn lose_replica(&mut self, id: ClientId, clients: &Clients) {
        if self.is_serving(id) {
            info!("Replica {} has gone", clients[id].peer().address);
            self.replicas.retain(|replica| replica.id != id);
        }
    }

    pub(super) fn tick_replicas(&mut self, is_paused: bool, clients: &mut Clients) {
        let now_ms = self.time.monotonic_ms();
        if let Some(backlog) = &mut self.stream.backlog {
            backlog.trim(self.config.repl_backlog_size);
        }
        if self.replicas.is_empty() {
            let ttl = self.config.repl_backlog_ttl;
            if self.is_streaming() && ttl > 0 && self.time.seconds_since(self.last_replica_seen_ms) >= ttl {
                self.forget_stream();
            }
            self.last_ping_ms = now_ms;
            return;
        }
        self.last_replica_seen_ms = now_ms;
        if self.time.seconds_since(self.last_ping_ms) >= self.config.repl_ping_replica_period && !is_paused {
            self.last_ping_ms = now_ms;
            self.send_command("PING", &[], clients);
        }
        for replica in &self.replicas {
            // While it loads a snapshot, a replica sends only blank lines.
            let heard_ms = replica.heard_ms.max(clients[replica.id].last_heard_ms());
            let is_due =
                replica.stage == Stage::Receiving || (replica.stage != Stage::Queued && replica.acknowledges);
            if is_due && self.time.seconds_since(heard_ms) > self.config.repl_timeout {
                warn!("Replica {} has been silent for repl-timeout", clients[replica.id].peer().address);
                clients.close(replica.id, Closing::Now);
            }
        }
        self.reassure_waiting_replicas(clients);
    }
}
