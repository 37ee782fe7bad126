//! The one thread that owns the keyspace: dispatch, and all that the server knows of its clients.
//!
//! It has no sockets. The server hands it requests, and takes the replies from each client's output.

pub mod acl;
mod admission;
mod client;
mod clients;
mod commit;
mod connections;
mod dispatch;
mod host;
mod housekeeping;
mod key_queues;
mod limits;
mod news;
mod pause;
mod precedent;
mod prefetch;
pub mod pubsub;
pub mod replication;
mod requests;
mod resolve;
mod room;
pub mod scripts;
mod session;
pub mod stats;
pub mod storage;
pub mod tracking;
mod transaction;
mod waiters;

use std::rc::Rc;

pub use client::{Client, Closing, Origin, Peer, ReplyMode};
pub use clients::{ClientId, Clients};
pub use dispatch::Caller;
pub use host::Host;
pub use pause::Pause;
pub use requests::BUSY_MS_A_TURN;

pub use session::Session;
pub use transaction::Transaction;
pub use waiters::BlockedOn;

use crate::command::{Names, table};
use crate::config::Config;
use crate::durability::Durability;
use crate::keyspace::{Keyspace, memory};
use crate::time::Time;

/// The version whose behaviour Zest follows. Clients switch features on it.
pub const REDIS_VERSION: &str = "8.8.0";

/// Long work, during which other clients are served only what does not get in its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    Loading,
    /// Holds the text of the BUSY error.
    Script(&'static str),
}

pub struct Executor {
    pub config: Config,
    pub keyspace: Keyspace,
    pub clients: Clients,
    pub names: Names,
    pub acl: acl::Acl,
    pub pubsub: pubsub::PubSub,
    pub tracking: tracking::Tracking,
    pub scripts: scripts::Scripts,
    pub durability: Durability,
    pub storage: storage::Storage,
    pub replication: replication::Replication,
    pub stats: stats::Stats,
    pub waiters: waiters::Waiters,
    pub watchers: key_queues::KeyQueues,
    pub pause: Option<Pause>,
    pub interruption: Option<Interruption>,
    pub time: Rc<Time>,
    /// Whether eviction failed to make room before the running outermost call.
    pub is_out_of_memory: bool,
    /// DEBUG can stop the sweep from removing expired keys.
    pub expires_actively: bool,
    /// Set by a shutdown that has done all it has to. The server then sends what is left, and exits.
    pub is_shut_down: bool,
    pub host: Rc<dyn Host>,
    /// The clients whose replies may not go out before the journal is written.
    writers: Vec<ClientId>,
    /// The clients whose next command waits for a pause or a script to end.
    postponed: Vec<ClientId>,
    /// The setting of that name, as the process's memory limit leaves it. It is never zero for "none".
    maxmemory: usize,
    /// The memory of all clients' input buffers.
    input_buffer_bytes: usize,
    /// The least memory in use since the clients' was last added up.
    least_used_bytes: usize,
    /// The memory of the clients dropped in this turn, which the server frees at its end.
    dropped_bytes: usize,
    schedule: housekeeping::Schedule,
}

impl Executor {
    pub fn new(config: Config, time: Rc<Time>, host: Rc<dyn Host>) -> Result<Self, String> {
        Ok(Self {
            keyspace: Keyspace::new(&config, Rc::clone(&time)),
            clients: Clients::default(),
            names: Names::new(&config.rename_command)?,
            acl: acl::Acl::new(&config)?,
            pubsub: pubsub::PubSub::default(),
            tracking: tracking::Tracking::default(),
            scripts: scripts::Scripts::new(&time, &mut rand::make_rng()),
            durability: Durability::new(Rc::new(config.clone()), Rc::clone(&time), host.ports()),
            storage: storage::Storage::default(),
            replication: replication::Replication::default(),
            stats: stats::Stats::new(table().len(), &time, memory::used_bytes()),
            waiters: waiters::Waiters::default(),
            watchers: key_queues::KeyQueues::default(),
            pause: None,
            interruption: None,
            time,
            is_out_of_memory: false,
            expires_actively: true,
            is_shut_down: false,
            host,
            writers: Vec::new(),
            postponed: Vec::new(),
            maxmemory: memory::effective_maxmemory(config.maxmemory),
            input_buffer_bytes: 0,
            least_used_bytes: 0,
            dropped_bytes: 0,
            schedule: housekeeping::Schedule::default(),
            config,
        })
    }

    #[inline]
    pub fn now_ms(&self) -> i64 {
        self.time.unix_ms()
    }

    /// Serves the other clients from within long work, refusing them what it rules out.
    pub fn serve_meanwhile(&mut self, interruption: Interruption) {
        let outer = self.interruption.replace(interruption);
        Rc::clone(&self.time).nested(|| Rc::clone(&self.host).serve_meanwhile(self));
        self.interruption = outer;
    }

    /// Adopts the settings of a CONFIG SET. On `Err`, the old ones stay in effect.
    pub fn reconfigure(&mut self, mut new: Config) -> Result<(), String> {
        self.host.reconfigure(&self.config, &mut new)?;
        let mut old = std::mem::replace(&mut self.config, new);
        if let Err(reason) = self.reconfigure_storage() {
            _ = self.host.reconfigure(&self.config, &mut old);
            self.config = old;
            return Err(reason);
        }
        self.reconfigure_access(&old);
        self.maxmemory = memory::effective_maxmemory(self.config.maxmemory);
        self.schedule.tick_now();
        Ok(())
    }
}
