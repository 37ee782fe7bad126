//! Redis's replication protocol, as primary and as replica.
//!
//! The stream that replicas get is the journal, the very bytes that the append log gets. A replica passes
//! its primary's stream on unchanged, so that an offset means the same all along a chain.

mod acks;
mod failover;
mod history;
mod info;
mod local_keys;
mod replicas;
mod transfer;
mod upstream;

pub use acks::{AwaitedAcks, NO_LOCAL_LOG};
pub use failover::Failover;
pub use history::is_history_id;
pub use replicas::{Announced, MEMBER_EXPIRY_CAPABILITY, Replica};
pub use upstream::{Call, Link, Resync};

use super::{ClientId, Clients, Executor};
use crate::config::Config;
use crate::resp::CommandError;

#[derive(Default)]
pub struct Replication {
    pub history: history::History,
    pub counters: Counters,
    replicas: Vec<ClientId>,
    transfer: Option<transfer::Transfer>,
    /// Present on a replica.
    upstream: Option<upstream::Upstream>,
    acks: acks::Acks,
    failover: Option<Failover>,
    local_keys: local_keys::LocalKeys,
    last_ping_ms: i64,
    last_replica_seen_ms: i64,
    /// A replica that lacks member expiry cannot resume from before here.
    last_member_expiry_offset: Option<u64>,
}

#[derive(Default)]
pub struct Counters {
    pub full_syncs: u64,
    pub partial_syncs: u64,
    pub refused_partial_syncs: u64,
}

impl Replication {
    #[inline]
    pub fn is_replica(&self) -> bool {
        self.upstream.is_some()
    }

    /// Whether the journal is read for replicas, present or returning.
    pub fn is_streaming(&self) -> bool {
        self.history.has_backlog() && !self.is_replica()
    }

    pub fn is_forked(&self) -> bool {
        self.transfer.is_some()
    }

    /// Takes the journal's bytes. A replica's own writes go no further.
    pub(super) fn feed(&mut self, effects: &[u8], clients: &mut Clients, config: &Config) {
        if !self.is_replica() {
            self.stream(effects, clients, config);
        }
    }

    fn stream(&mut self, bytes: &[u8], clients: &mut Clients, config: &Config) {
        self.history.append(bytes, config.repl_backlog_size);
        self.replicas.iter().for_each(|&id| replicas::send(id, bytes, clients));
    }
}

impl Executor {
    /// Fails on a replica that may not serve data while its link is down.
    #[inline]
    pub fn check_fresh(&self) -> Result<(), CommandError> {
        match &self.replication.upstream {
            Some(upstream) if upstream.client().is_none() && !self.config.replica_serve_stale_data => {
                Err(CommandError::text(
                    "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
                ))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn check_replication_allows_writes(&self) -> Result<(), CommandError> {
        if self.replication.is_replica() && self.config.replica_read_only {
            Err(CommandError::text("READONLY You can't write against a read only replica."))
        } else if self.needs_good_replicas() && self.good_replicas() < self.config.min_replicas_to_write {
            Err(CommandError::text("NOREPLICAS Not enough good replicas to write."))
        } else {
            Ok(())
        }
    }

    #[inline]
    fn needs_good_replicas(&self) -> bool {
        self.config.min_replicas_to_write > 0
            && self.config.min_replicas_max_lag > 0
            && !self.replication.is_replica()
    }

    /// Starts streaming from the next outermost call on, as part of this history.
    fn open_backlog(&mut self) {
        self.replication.history.open_backlog();
        self.replication.last_replica_seen_ms = self.now_ms();
        self.keyspace.effects.journal.forget_database();
        self.update_journal();
    }

    /// Replicas have subscribers of their own. A message goes by the journal, to keep its place among the
    /// writes, unless the log is failing, which is no reason to drop its sender.
    pub fn replicate_message(&mut self, db: usize, name: &str, arguments: &[&[u8]]) {
        match (self.replication.is_streaming(), self.storage.log_error()) {
            (false, _) => {}
            (true, None) => self.keyspace.effects.journal.write(db, name, arguments),
            (true, Some(_)) => self.stream_command(name, arguments),
        }
    }

    /// Sends replicas a command that is no effect, and so is not logged.
    fn stream_command(&mut self, name: &str, arguments: &[impl AsRef<[u8]>]) {
        let mut bytes = Vec::new();
        crate::resp::write_request(&mut bytes, name, arguments);
        self.commit();
        self.replication.feed(&bytes, &mut self.clients, &self.config);
    }

    pub(super) fn leave_replication(&mut self, id: ClientId) {
        self.lose_replica(id);
        self.lose_primary(id);
    }

    pub(super) fn tick_replication(&mut self) {
        self.tick_replicas();
        self.tick_upstream();
        self.expire_local_keys();
    }

    #[inline]
    pub(super) fn finish_replication_turn(&mut self) {
        if !self.replication.replicas.is_empty() || self.replication.is_forked() {
            self.advance_transfer();
            self.enforce_replica_limits();
        }
        self.advance_failover();
        self.advance_acks();
    }
}
