//! The replica's side: following a primary.

use tracing::{error, info, warn};

use super::history::{History, is_history_id, random_id};
use crate::config::Primary;
use crate::durability::{DataDir, Draft};
use crate::executor::{ClientId, Closing, Executor, Origin, Peer};
use crate::persistence::rdb::{Aux, Loaded};
use crate::resp::CommandError;

const REDIAL_MS: i64 = 1000;

/// What the server needs to open a link, besides the settings.
pub struct Call {
    pub primary: Primary,
    /// The history that the data follows, and how far.
    pub position: Option<(String, u64)>,
    /// Asks the other end, a replica of this server until now, to take over first.
    pub is_failover: bool,
    /// Where to keep a copy of a full sync's snapshot.
    pub copy_to: Option<DataDir>,
}

/// How a call was answered.
pub enum Resync {
    Partial {
        new_id: Option<String>,
    },
    /// The snapshot was loaded aside, so a sync that fails leaves the old data in place.
    Full {
        id: String,
        offset: u64,
        loaded: Box<Loaded>,
        /// Its bytes, on the disk.
        copy: Option<Draft>,
    },
}

pub enum Link {
    Down {
        redial_ms: i64,
    },
    Calling,
    Syncing,
    Up(ClientId),
    /// The primary sent what this server cannot apply. Calling again would only fetch it again.
    Halted(String),
}

pub(super) struct Upstream {
    pub primary: Primary,
    pub link: Link,
    pub down_since_ms: Option<i64>,
    pub acked_ms: i64,
    /// The database that the stream has selected at the history's offset.
    db: usize,
    /// The start of a transaction, which is not part of the history until its EXEC has run.
    unapplied: Vec<u8>,
}

impl Upstream {
    pub fn client(&self) -> Option<ClientId> {
        if let Link::Up(id) = self.link { Some(id) } else { None }
    }
}

impl Executor {
    /// `aux` is from a snapshot that holds exactly the data that the server starts with, or is empty.
    pub fn start_replication(&mut self, aux: &Aux) {
        let id = aux.parsed::<String>("repl-id").filter(|id| is_history_id(id));
        let offset = aux.parsed::<i64>("repl-offset").and_then(|offset| offset.try_into().ok());
        if let (Some(id), Some(offset)) = (id, offset) {
            self.replication.history = History::resumed(id, offset);
        }
        if let Some(primary) = self.config.replicaof.clone() {
            self.follow(primary);
            self.select_as_in(aux);
        } else if self.replication.history.has_backlog() {
            // Writes after the snapshot may have reached replicas, and then been lost here.
            self.replication.history.branch(random_id());
            self.open_backlog();
        }
    }

    fn select_as_in(&mut self, aux: &Aux) {
        if let Some(upstream) = &mut self.replication.upstream {
            upstream.db = aux.parsed("repl-stream-db").filter(|&db| db < self.config.databases).unwrap_or(0);
        }
    }

    /// Where the stream stands after a commit, for a snapshot to record.
    pub fn replication_aux(&self) -> Vec<(&'static str, String)> {
        let (history, db) =
            (&self.replication.history, self.replication.upstream.as_ref().map_or(0, |it| it.db));
        let own_db =
            self.keyspace.effects.journal.stream_database().filter(|_| !self.replication.is_replica());
        let db = own_db.unwrap_or(db);
        let fields = [
            ("repl-stream-db", db.to_string()),
            ("repl-id", history.id.clone()),
            ("repl-offset", history.offset.to_string()),
        ];
        fields.into_iter().filter(|_| history.has_backlog()).collect()
    }

    /// Whether the server follows this primary, or is trying to.
    pub fn is_following(&self, primary: &Primary) -> bool {
        self.replication
            .upstream
            .as_ref()
            .is_some_and(|it| it.primary == *primary && !matches!(it.link, Link::Halted(_)))
    }

    pub fn follow(&mut self, primary: Primary) {
        info!("Following the primary at {} port {}", primary.host.escape_debug(), primary.port);
        self.commit();
        let db = self.hang_up().map_or(0, |old| old.db);
        self.config.replicaof = Some(primary.clone());
        let link = Link::Down { redial_ms: 0 };
        self.replication.upstream =
            Some(Upstream { primary, link, down_since_ms: None, acked_ms: 0, db, unapplied: Vec::new() });
        self.update_journal();
        let error = CommandError::text(
            "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)",
        );
        for id in self
            .clients
            .iter()
            .filter(|(_, client)| client.blocked.is_some())
            .map(|(id, _)| id)
            .collect::<Vec<_>>()
        {
            self.unblock(id, Some(&error));
            self.close_after_reply(id);
        }
        self.tick_upstream();
    }

    /// Makes a replica a primary.
    pub fn promote(&mut self) {
        self.commit();
        if self.hang_up().is_some() {
            info!("No longer following a primary");
            self.config.replicaof = None;
            self.replication.history.branch(random_id());
            self.drop_replicas();
            self.open_backlog();
        }
    }

    fn hang_up(&mut self) -> Option<Upstream> {
        let upstream = self.replication.upstream.take()?;
        self.host.call_primary(None, &self.config, 0);
        upstream.client().into_iter().for_each(|id| self.clients.close(id, Closing::Now));
        Some(upstream)
    }

    pub fn set_link(&mut self, link: Link) {
        if let Some(upstream) = &mut self.replication.upstream {
            if upstream.client().is_some() {
                upstream.down_since_ms = Some(self.time.monotonic_ms());
            }
            upstream.unapplied.clear();
            upstream.link = link;
        }
    }

    pub fn call_failed(&mut self, reason: &str) {
        warn!("Could not sync with the primary: {reason}");
        self.set_link(Link::Down { redial_ms: self.time.monotonic_ms() + REDIAL_MS });
        self.abort_failover("the target did not take over");
    }

    /// Returns the client that the rest of the link's input is from.
    pub fn call_answered(&mut self, peer: Peer, resync: Resync) -> Result<ClientId, String> {
        match resync {
            Resync::Full { id, offset, loaded, copy } => {
                self.adopt_snapshot(History::resumed(id, offset), *loaded, copy)?
            }
            Resync::Partial { new_id } => {
                info!("Resumed the primary's stream at offset {}", self.replication.history.offset);
                if let Some(id) = new_id.filter(|id| *id != self.replication.history.id) {
                    self.replication.history.branch(id);
                    self.drop_replicas();
                }
            }
        }
        let id = self.add_client(peer, Origin::Primary);
        self.clients[id].db = self.replication.upstream.as_ref().map_or(0, |upstream| upstream.db);
        self.set_link(Link::Up(id));
        self.finish_failover();
        self.send_ack();
        Ok(id)
    }

    fn adopt_snapshot(
        &mut self,
        history: History,
        loaded: Loaded,
        copy: Option<Draft>,
    ) -> Result<(), String> {
        self.commit();
        let (keys, had_data) = (loaded.keys, self.lend_data(|_, data| !data.is_empty()));
        let aux = self.adopt(loaded)?;
        info!("Synced {keys} keys from the primary");
        self.select_as_in(&aux);
        self.drop_replicas();
        let is_unrelated = history.id != self.replication.history.id;
        (self.replication.history, self.replication.readable_from) = (history, [0; 3]);
        self.replication.acks.forget_checkpoints();
        self.store_synced(copy, &aux, is_unrelated && had_data);
        Ok(())
    }

    /// Adds a request that the primary sent, and that has now been taken, to the history.
    pub(in crate::executor) fn note_applied(&mut self, id: ClientId, request: &[u8]) {
        let client = &self.clients[id];
        let Some(upstream) = self.replication.upstream.as_mut().filter(|_| client.fault.is_none()) else {
            return;
        };
        if client.transaction.is_some() {
            return upstream.unapplied.extend_from_slice(request);
        }
        upstream.db = client.db;
        let transaction = std::mem::take(&mut upstream.unapplied);
        let dialect = self.keyspace.effects.journal.take_dialect();
        if !transaction.is_empty() {
            self.replication.stream(&transaction, dialect, &mut self.clients, &self.config);
        }
        self.replication.stream(request, dialect, &mut self.clients, &self.config);
    }

    pub(super) fn unapplied_bytes(&self) -> usize {
        self.replication.upstream.as_ref().map_or(0, |upstream| upstream.unapplied.len())
    }

    pub(super) fn lose_primary(&mut self, id: ClientId) {
        if self.replication.upstream.as_ref().and_then(Upstream::client) != Some(id) {
            return;
        }
        if let Some(fault) = self.clients[id].fault.take() {
            let reason = fault.escape_debug().to_string();
            // Part of a transaction may have run, so the data no longer stands at any offset.
            self.replication.history.forget();
            self.drop_replicas();
            if self.clients[id].is_fault_lasting {
                error!(
                    "Replication has stopped at a command of the primary's: {reason}. REPLICAOF starts a full sync."
                );
                self.set_link(Link::Halted(reason));
            } else {
                warn!("A command of the primary's failed, so the data differs and is synced anew: {reason}");
                self.set_link(Link::Down { redial_ms: 0 });
            }
        } else {
            warn!("Lost the link to the primary");
            self.set_link(Link::Down { redial_ms: 0 });
            self.tick_upstream();
        }
    }

    pub(super) fn tick_upstream(&mut self) {
        let (now_ms, history) = (self.time.monotonic_ms(), &self.replication.history);
        let Some(upstream) = &self.replication.upstream else { return };
        match upstream.link {
            Link::Down { redial_ms } if redial_ms <= now_ms => {
                let position = history.has_backlog().then(|| (history.id.clone(), history.offset));
                let call = Call {
                    primary: upstream.primary.clone(),
                    position,
                    is_failover: self.replication.failover.is_some(),
                    copy_to: self.durability.dir_for_sync(),
                };
                self.host.call_primary(Some(call), &self.config, self.now_ms());
                self.set_link(Link::Calling);
            }
            Link::Up(id)
                if !self.clients[id].is_postponed
                    && (now_ms - self.clients[id].last_active_ms) / 1000
                        > self.config.repl_timeout as i64 =>
            {
                self.drop_client(id, "it is the primary, and has been silent for repl-timeout");
            }
            Link::Up(_) if now_ms - upstream.acked_ms >= 1000 => self.send_ack(),
            _ => {}
        }
    }
}
