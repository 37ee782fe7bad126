//! Redis's replication protocol, as primary and as replica.
//!
//! The stream that replicas get comes from the journal, as the append log does. A replica passes
//! its primary's stream on unchanged, so that an offset means the same all along a chain.

mod acks;
mod backlog;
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
use crate::keyspace::Dialect;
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
    /// For each dialect, the offset before which the stream has what a replica of that dialect cannot follow.
    readable_from: [u64; 3],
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

    /// Adds to the stream what it takes `dialect` to follow, and drops the replicas that lack it.
    pub(super) fn stream(&mut self, bytes: &[u8], dialect: Dialect, clients: &mut Clients, config: &Config) {
        self.history.append(bytes, config.repl_backlog_size);
        self.readable_from[..dialect as usize].fill(self.history.offset);
        self.replicas.iter().for_each(|&id| replicas::send(id, bytes, dialect, clients));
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
        self.replication.last_replica_seen_ms = self.time.monotonic_ms();
        self.keyspace.effects.journal.stream().forget_database();
        self.update_journal();
    }

    /// Sends replicas a command that is no effect, and so is not logged.
    fn stream_command(&mut self, name: &str, arguments: &[&[u8]]) {
        if self.replication.is_streaming() {
            self.keyspace.effects.journal.send_to_replicas(name, arguments);
        }
    }

    pub(super) fn leave_replication(&mut self, id: ClientId) {
        self.lose_replica(id);
        self.lose_primary(id);
        self.update_journal();
    }

    pub(super) fn tick_replication(&mut self) {
        self.replication.history.trim_backlog(self.config.repl_backlog_size);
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
