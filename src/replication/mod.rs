//! Redis's replication protocol, as primary and as replica. It is a state machine: commands, acknowledgements
//! and the time go in, and out come bytes for clients and [`Action`]s.
//!
//! The stream that replicas get comes from the journal, as the append log does. A replica passes its primary's
//! stream on unchanged, so that an offset means the same all along a chain.

mod acks;
mod backlog;
mod commands;
mod failover;
mod handshake;
mod info;
mod quorum;
mod replicas;
mod stream;
mod transfer;
mod upstream;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use acks::{Acks, LogProgress};
pub use commands::COMMANDS;
pub use handshake::{Resync, SyncRequest};
use rand::rngs::StdRng;
use stream::{Stream, is_replication_id, random_id};
pub use transfer::{Framing, SnapshotForm, SnapshotPipe};

use crate::config::{Config, Primary};
use crate::executor::{ClientId, Clients};
use crate::keyspace::Dialect;
use crate::persistence::rdb::Aux;
use crate::time::Time;

pub struct Replication {
    config: Rc<Config>,
    time: Rc<Time>,
    rng: StdRng,
    stream: Stream,
    /// What clients have said of themselves before they became replicas.
    announced: BTreeMap<ClientId, replicas::Announced>,
    replicas: Vec<replicas::Replica>,
    transfer: Option<transfer::Transfer>,
    /// A cluster has said that no replica may sync for now.
    is_withheld: bool,
    /// Present on a replica.
    upstream: Option<upstream::Upstream>,
    acks: acks::Waiting,
    quorum: quorum::Quorum,
    failover: Option<failover::Failover>,
    counters: Counters,
    last_ping_ms: i64,
    last_replica_seen_ms: i64,
    actions: Vec<Action>,
}

/// What replication asks of the node.
pub enum Action {
    /// Open a link to a primary, in place of any that is being opened.
    Connect(SyncRequest),
    StopConnecting,
    /// The server has been given a primary, or none.
    Follow(Option<Primary>),
}

#[derive(Default)]
struct Counters {
    full_syncs: u64,
    partial_syncs: u64,
    refused_partial_syncs: u64,
    unexpected_errors: u64,
}

impl Replication {
    pub fn new(config: Rc<Config>, time: Rc<Time>, mut rng: StdRng) -> Self {
        Self {
            stream: Stream::new(random_id(&mut rng), 0),
            announced: BTreeMap::new(),
            replicas: Vec::new(),
            transfer: None,
            is_withheld: false,
            upstream: None,
            acks: acks::Waiting::default(),
            quorum: quorum::Quorum::default(),
            failover: None,
            counters: Counters::default(),
            last_ping_ms: 0,
            last_replica_seen_ms: 0,
            actions: Vec::new(),
            config,
            time,
            rng,
        }
    }

    /// `aux` is from a snapshot that holds exactly the data that the server starts with, or is empty.
    pub fn start(&mut self, aux: &Aux, has_data: bool, clients: &mut Clients) {
        let id = aux.parsed::<String>("repl-id").filter(|id| is_replication_id(id));
        let offset = aux.parsed::<i64>("repl-offset").and_then(|offset| offset.try_into().ok());
        if let (Some(id), Some(offset)) = (id, offset) {
            self.stream = Stream::resumed(id, offset, self.database_in(aux));
        }
        if let Some(primary) = self.config.replicaof.clone() {
            self.follow(primary, clients);
        } else if self.is_streaming() {
            // Writes after the snapshot may have reached replicas, and then been lost here.
            self.branch();
        }
        self.doubt_loaded_data(has_data);
    }

    pub fn reconfigure(&mut self, config: Rc<Config>) {
        self.config = config;
    }

    /// Where the stream stands, for a snapshot to record.
    pub fn aux(&self) -> Vec<(&'static str, String)> {
        let Stream { id, offset, db, backlog: Some(_), .. } = &self.stream else { return Vec::new() };
        vec![("repl-stream-db", db.to_string()), ("repl-id", id.clone()), ("repl-offset", offset.to_string())]
    }

    #[inline]
    pub fn is_replica(&self) -> bool {
        self.upstream.is_some()
    }

    /// Whether the journal is read for replicas, present or returning.
    #[inline]
    pub fn is_streaming(&self) -> bool {
        self.stream.backlog.is_some() && !self.is_replica()
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.stream.offset
    }

    pub fn backlog_heap_bytes(&self) -> usize {
        self.stream.backlog.as_ref().map_or(0, backlog::Backlog::heap_bytes)
    }

    #[inline]
    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    /// Adds commands that leave `db` selected to the stream, and drops the replicas that lack their `dialect`.
    pub fn feed(&mut self, bytes: &[u8], db: Option<usize>, dialect: Dialect, clients: &mut Clients) {
        self.stream.append(bytes, dialect, self.config.repl_backlog_size);
        self.stream.db = db.unwrap_or(self.stream.db);
        self.replicas.iter().for_each(|replica| replica.send(bytes, dialect, clients));
    }

    /// Does what is due after a commit. A pause keeps the offset still, so that a replica can catch up with it.
    #[inline]
    pub fn advance(&mut self, is_tick: bool, is_paused: bool, clients: &mut Clients) {
        if is_tick {
            self.tick_replicas(is_paused, clients);
        }
        self.advance_transfer(clients);
        self.advance_failover(clients);
        self.advance_upstream(clients);
        self.ask_for_acks(is_paused, clients);
    }

    pub fn note_disconnected(&mut self, id: ClientId, clients: &Clients) {
        self.announced.remove(&id);
        self.lose_replica(id, clients);
        self.lose_primary(id);
    }

    pub fn reset_stats(&mut self) {
        self.counters = Counters::default();
    }

    /// Goes on as a primary, under a new replication id.
    fn branch(&mut self) {
        self.stream.branch(random_id(&mut self.rng));
        self.open_backlog();
    }

    fn open_backlog(&mut self) {
        self.stream.backlog.get_or_insert_default();
        self.last_replica_seen_ms = self.time.monotonic_ms();
    }

    /// No one can resume from what came before.
    fn forget_stream(&mut self) {
        self.stream = Stream::new(random_id(&mut self.rng), self.stream.offset);
    }

    fn database_in(&self, aux: &Aux) -> usize {
        aux.parsed("repl-stream-db").filter(|&db| db < self.config.databases).unwrap_or(0)
    }

    /// Sends replicas a command that is no effect, and so is not in the journal.
    pub fn send_command(&mut self, name: &str, arguments: &[&str], clients: &mut Clients) {
        if self.is_streaming() {
            let mut bytes = Vec::new();
            crate::resp::write_request(&mut bytes, name, arguments);
            self.feed(&bytes, None, Dialect::Common, clients);
        }
    }
}
