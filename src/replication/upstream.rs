//! The replica's side: following a primary.

use tracing::{error, info, warn};

use super::{Action, Replication, Stream, SyncRequest};
use crate::config::Primary;
use crate::executor::{ClientId, Clients, Closing, Fault};
use crate::keyspace::Dialect;
use crate::persistence::rdb::Aux;

const RETRY_MS: i64 = 1000;
const ACK_PERIOD_MS: i64 = 1000;

pub(super) enum Link {
    Down {
        retry_ms: i64,
    },
    Connecting,
    Syncing,
    Up(ClientId),
    /// Connecting again would only fetch what this server cannot apply, or a stranger's data.
    Halted(String),
}

pub(super) struct Upstream {
    pub primary: Primary,
    pub link: Link,
    pub down_since_ms: Option<i64>,
    pub acked_ms: i64,
    /// The start of a transaction, which is not part of the stream until its EXEC has run.
    pub unapplied: Vec<u8>,
}

impl Upstream {
    pub fn client(&self) -> Option<ClientId> {
        if let Link::Up(id) = self.link { Some(id) } else { None }
    }
}

impl Replication {
    #[inline]
    pub fn is_link_down(&self) -> bool {
        self.upstream.as_ref().is_some_and(|upstream| upstream.client().is_none())
    }

    /// Whether the server follows this primary, or is trying to.
    pub(super) fn is_following(&self, primary: &Primary) -> bool {
        self.upstream.as_ref().is_some_and(|it| it.primary == *primary && !matches!(it.link, Link::Halted(_)))
    }

    pub(super) fn follow(&mut self, primary: Primary, clients: &mut Clients) {
        info!("Following the primary at {} port {}", primary.host.escape_debug(), primary.port);
        self.disconnect(clients);
        self.actions.push(Action::Follow(Some(primary.clone())));
        let link = Link::Down { retry_ms: 0 };
        self.upstream =
            Some(Upstream { primary, link, down_since_ms: None, acked_ms: 0, unapplied: Vec::new() });
    }

    /// For a cluster, which decides who follows whom.
    pub fn set_primary(&mut self, primary: Option<Primary>, clients: &mut Clients) {
        match primary {
            Some(primary) => self.follow(primary, clients),
            None => self.promote(clients),
        }
    }

    /// A replica stops following its primary until the next `set_primary`, and keeps its place in the stream.
    pub fn halt(&mut self, reason: &str, clients: &mut Clients) {
        warn!("Replication has stopped: {reason}");
        self.actions.push(Action::StopConnecting);
        self.upstream.iter().filter_map(Upstream::client).for_each(|id| clients.close(id, Closing::Now));
        self.set_link(Link::Halted(reason.into()));
    }

    /// When a replica last heard from its primary, if their link is up.
    pub fn in_touch_ms(&self, clients: &Clients) -> Option<i64> {
        self.upstream.as_ref()?.client().map(|id| clients[id].last_heard_ms())
    }

    /// Makes a replica a primary.
    pub(super) fn promote(&mut self, clients: &mut Clients) {
        if self.is_replica() {
            info!("No longer following a primary");
            self.disconnect(clients);
            self.actions.push(Action::Follow(None));
            self.branch();
            self.drop_replicas(clients);
        }
    }

    fn disconnect(&mut self, clients: &mut Clients) {
        if let Some(upstream) = self.upstream.take() {
            self.actions.push(Action::StopConnecting);
            upstream.client().into_iter().for_each(|id| clients.close(id, Closing::Now));
        }
    }

    /// The primary has begun to send a snapshot.
    pub fn note_syncing(&mut self) {
        self.set_link(Link::Syncing);
    }

    pub fn note_sync_failed(&mut self, reason: &str, clients: &mut Clients) {
        warn!("Could not sync with the primary: {reason}");
        self.set_link(Link::Down { retry_ms: self.time.monotonic_ms() + RETRY_MS });
        self.abort_failover("the target did not take over", clients);
    }

    /// The primary goes on from where the data stands, perhaps under a new id.
    pub fn resume(&mut self, new_id: Option<String>, clients: &mut Clients) {
        info!("Resumed the primary's stream at offset {}", self.stream.offset);
        if let Some(id) = new_id.filter(|id| *id != self.stream.id) {
            self.stream.branch(id);
            self.drop_replicas(clients);
        }
    }

    /// The data is now a snapshot's, with these fields. Returns whether the old data was of another stream.
    pub fn restart(&mut self, id: String, offset: u64, aux: &Aux, clients: &mut Clients) -> bool {
        let is_unrelated = id != self.stream.id;
        self.stream = Stream::resumed(id, offset, self.database_in(aux));
        self.acks.forget_checkpoints();
        self.drop_replicas(clients);
        is_unrelated
    }

    /// The database in which the primary's next command is to run.
    pub fn stream_database(&self) -> usize {
        self.stream.db
    }

    /// Follows `resume` or `restart`. The rest of the link's input comes from this client.
    pub fn link_up(&mut self, id: ClientId, clients: &mut Clients) {
        self.set_link(Link::Up(id));
        self.failover = None;
        self.abandon_unconfirmed(clients);
        self.send_ack(clients);
    }

    /// Adds a request that the primary sent, and that has now been taken, to the stream.
    #[inline]
    pub fn note_applied(&mut self, id: ClientId, request: &[u8], dialect: Dialect, clients: &mut Clients) {
        if clients.take_fault(id).is_some_and(|fault| !self.outlives(*fault, id, clients)) {
            return;
        }
        let Some(upstream) = &mut self.upstream else { return };
        if clients[id].is_in_transaction() {
            return upstream.unapplied.extend_from_slice(request);
        }
        let (transaction, db) = (std::mem::take(&mut upstream.unapplied), Some(clients[id].db()));
        if !transaction.is_empty() {
            self.feed(&transaction, db, dialect, clients);
        }
        self.feed(request, db, dialect, clients);
    }

    /// Deals with a command of the primary's that has failed. Returns whether the link stays up.
    #[cold]
    fn outlives(&mut self, fault: Fault, id: ClientId, clients: &mut Clients) -> bool {
        self.counters.unexpected_errors += 1;
        let reason = fault.text.escape_debug().to_string();
        let link = if fault.is_unknown {
            error!(
                "Replication has stopped at a command of the primary's: {reason}. REPLICAOF starts a full sync."
            );
            Link::Halted(reason)
        } else if fault.is_in_script || !self.config.replica_read_only {
            // A script may well have failed on the primary too, and this server's clients may have changed the key.
            warn!("Passing over a command of the primary's: {reason}");
            return true;
        } else {
            warn!("A command of the primary's failed, so the data differs and is synced anew: {reason}");
            Link::Down { retry_ms: 0 }
        };
        // Part of a transaction may have run, so the data no longer stands at any offset.
        self.forget_stream();
        self.drop_replicas(clients);
        clients.close(id, Closing::Now);
        self.set_link(link);
        false
    }

    pub(super) fn lose_primary(&mut self, id: ClientId) {
        if self.upstream.as_ref().and_then(Upstream::client) == Some(id) {
            warn!("Lost the link to the primary");
            self.set_link(Link::Down { retry_ms: 0 });
        }
    }

    #[inline]
    pub(super) fn advance_upstream(&mut self, clients: &mut Clients) {
        let Some(upstream) = &self.upstream else { return };
        let now_ms = self.time.monotonic_ms();
        match upstream.link {
            Link::Down { retry_ms } if retry_ms <= now_ms => {
                let position =
                    self.stream.backlog.is_some().then(|| (self.stream.id.clone(), self.stream.offset));
                let (primary, is_failover) = (upstream.primary.clone(), self.is_failing_over());
                let (config, now_ms) = ((*self.config).clone().into(), self.time.unix_ms());
                self.actions.push(Action::Connect(SyncRequest {
                    primary,
                    position,
                    is_failover,
                    config,
                    now_ms,
                    copy_to: None,
                }));
                self.set_link(Link::Connecting);
            }
            Link::Up(id) if self.is_silent(id, clients) => {
                clients.drop_client(id, "it is the primary, and has been silent for repl-timeout");
            }
            Link::Up(_) if now_ms - upstream.acked_ms >= ACK_PERIOD_MS => self.send_ack(clients),
            _ => {}
        }
    }

    fn is_silent(&self, id: ClientId, clients: &Clients) -> bool {
        self.time.seconds_since(clients[id].last_heard_ms()) > self.config.repl_timeout
            && !clients[id].is_postponed()
            && clients[id].closing().is_none()
    }

    fn set_link(&mut self, link: Link) {
        if let Some(upstream) = &mut self.upstream {
            if upstream.client().is_some() {
                upstream.down_since_ms = Some(self.time.monotonic_ms());
            }
            upstream.unapplied.clear();
            upstream.link = link;
        }
    }
}
