//! Owns the keyspace and the clients, and runs the one's requests on the other.
//!
//! It knows of no file and no peer. What it needs of the parts that do, it is told as [`Conditions`], and
//! their commands it hands to its [`Host`].

mod admission;
mod arrivals;
mod client;
mod clients;
mod commands;
mod connections;
mod dispatch;
mod eviction;
mod handler;
mod holds;
mod housekeeping;
mod info;
mod input;
mod key_queues;
mod limits;
mod local_keys;
mod login;
mod long;
mod monitors;
mod pause;
mod prefetch;
mod pubsub;
mod requests;
mod resolve;
mod round;
mod routing;
mod scripts;
mod stats;
mod tracking;
mod transaction;
mod trimming;
mod unit;
mod waiters;

use std::rc::Rc;

use rand::rngs::SmallRng;

pub use admission::{Conditions, Interruption};
pub use arrivals::{Arrivals, Unserved, serve_arrivals};
pub use client::{Client, Closing, Fault, IoThread, Origin, Peer};
pub use clients::{ClientId, Clients};
pub use commands::{NO_CLUSTER, report_modules};
pub use dispatch::{Call, Caller, Host};
pub use handler::{Handler, Lent, Session, commands};
pub use input::{Flow, READ_BYTES};
pub use long::{Spawn, Work};
pub use pubsub::Published;
pub use requests::replay;
pub use round::serve_round;
pub use routing::{Endpoint, NODE_USER, Routes, slot_of_request};
pub use stats::{Cost, Hotkeys, Moment, Tally};

use crate::acl::Acl;
use crate::command::{Names, Table};
use crate::config::Config;
use crate::keyspace::{Database, Journal, Keyspace, Targets, Wait};
use crate::memory;
use crate::script::{self, OnClash};
use crate::time::Time;

/// The version whose behaviour Zest follows. Clients switch features on it.
pub const REDIS_VERSION: &str = "8.8.0";

pub struct Executor {
    config: Rc<Config>,
    time: Rc<Time>,
    names: Names,
    keyspace: Keyspace,
    clients: Clients,
    acl: Acl,
    scripts: scripts::Scripts,
    stats: stats::Stats,
    admission: admission::Admission,
    schedule: housekeeping::Schedule,
    round: round::Round,
    long: long::LongCommands,
    /// Only in a cluster.
    router: Option<Box<routing::Router>>,
    was_flushed: bool,
    // Those who observe keys or commands.
    waiters: waiters::Waiters,
    watchers: key_queues::KeyQueues,
    pubsub: pubsub::PubSub,
    tracking: tracking::Tracking,
    monitors: monitors::Monitors,
    local_keys: local_keys::LocalKeys,
    /// What the running server command has asked to wait for.
    wait: Option<Box<Wait>>,
}

/// All that a snapshot holds.
pub struct Data<'a> {
    pub databases: &'a [Database],
    /// The source of each function library.
    pub libraries: Vec<&'a [u8]>,
    /// How many changes there have ever been.
    pub changes: u64,
    /// Whether a running transaction has made changes that the log is yet to get.
    pub is_ahead_of_log: bool,
}

impl Executor {
    pub fn new(
        config: Rc<Config>,
        time: Rc<Time>,
        table: Table,
        keyspace: Keyspace,
        acl: Acl,
        mut rng: SmallRng,
        spawn: Spawn,
    ) -> Result<Self, String> {
        Ok(Self {
            names: Names::new(table, &config.rename_command)?,
            clients: Clients::new(Rc::clone(&config), Rc::clone(&time)),
            stats: stats::Stats::new(Rc::clone(&config), Rc::clone(&time), table),
            scripts: scripts::Scripts::new(&time, &mut rng),
            admission: admission::Admission::new(&config),
            schedule: Default::default(),
            round: Default::default(),
            long: long::LongCommands::new(spawn),
            router: None,
            was_flushed: false,
            waiters: Default::default(),
            watchers: Default::default(),
            pubsub: Default::default(),
            tracking: Default::default(),
            monitors: Default::default(),
            local_keys: Default::default(),
            wait: None,
            config,
            time,
            keyspace,
            acl,
        })
    }

    pub fn reconfigure(&mut self, config: Rc<Config>) {
        self.clients.reconfigure(Rc::clone(&config));
        self.stats.reconfigure(Rc::clone(&config));
        self.acl.reconfigure(Rc::clone(&config));
        self.admission.maxmemory = memory::effective_maxmemory(config.maxmemory);
        self.config = config;
        self.renew_logins(None);
    }

    #[inline]
    pub fn clients(&self) -> &Clients {
        &self.clients
    }

    #[inline]
    pub fn clients_mut(&mut self) -> &mut Clients {
        &mut self.clients
    }

    pub fn acl(&self) -> &Acl {
        &self.acl
    }

    pub fn keyspace(&self) -> &Keyspace {
        &self.keyspace
    }

    pub fn stats_mut(&mut self) -> &mut stats::Stats {
        &mut self.stats
    }

    pub fn stats(&self) -> &stats::Stats {
        &self.stats
    }

    /// The source of each function library.
    pub fn libraries(&self) -> impl Iterator<Item = &[u8]> {
        self.scripts.libraries.sources()
    }

    /// With the clients that its records concern.
    #[inline]
    pub fn journal(&mut self) -> (&mut Journal, &mut Clients) {
        (&mut self.keyspace.effects.journal, &mut self.clients)
    }

    /// With the clients that it may be sent to.
    pub fn data(&mut self) -> (Data<'_>, &mut Clients) {
        let data = Data {
            databases: self.keyspace.databases(),
            libraries: self.scripts.libraries.sources().collect(),
            changes: self.keyspace.effects.changes_made,
            is_ahead_of_log: self.keyspace.effects.journal.pending_bytes(Targets::LOG) > 0,
        };
        (data, &mut self.clients)
    }

    /// Replaces all the data, or changes nothing. The journal does not hear of it.
    pub fn replace_data(&mut self, databases: Vec<Database>, libraries: &[Vec<u8>]) -> Result<(), String> {
        let restored = self.scripts.libraries.restore(libraries, OnClash::Flush, script::Origin::Storage);
        restored.map_err(|error| format!("a function library is refused: {error}"))?;
        self.keyspace.replace_data(databases);
        self.deliver_key_events(None);
        Ok(())
    }
}

impl AsMut<Self> for Executor {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}
