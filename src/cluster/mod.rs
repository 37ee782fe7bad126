//! A node of Redis Cluster. It is a state machine: the bus's bytes, commands and the time go in, and out come
//! [`Order`]s for the bus, [`Action`]s for the data, the routes for clients, and the text of `nodes.conf`.
//!
//! Whoever runs it stores [`Cluster::take_unsaved`] before it takes the orders, so that no epoch and no vote is
//! sent before it is on the disk.

mod abdication;
mod claims;
mod commands;
mod election;
mod gossip;
mod health;
mod host;
mod inbox;
mod links;
mod member;
pub mod message;
mod migration;
mod nodes_file;
mod routes;
mod settings;

use std::collections::BTreeMap;
use std::mem::take;
use std::rc::Rc;

pub use commands::{COMMANDS, Context, Handler, Sender};
pub use host::Host;
pub use links::{Ends, LinkId, Order};
use member::{Address, Flags, Id, Member};
pub use migration::{Position, Surroundings, write_slots};
use rand::rngs::StdRng;
pub use settings::{bus_port, check_settings};

use crate::config::{Config, Primary};
use crate::executor::{ClientId, Closing, Published};
use crate::keyspace::Slot;
use crate::time::Time;

const TICK_MS: i64 = 100;
/// Replies give epochs as signed numbers.
const LAST_EPOCH: u64 = i64::MAX as u64;

pub struct Cluster {
    config: Rc<Config>,
    time: Rc<Time>,
    rng: StdRng,
    /// The bus stays there, whatever becomes of the clients' port.
    bus_port: u16,
    /// The Unix time at which the monotonic one was zero. It follows only real steps of the clock, so that a time
    /// reads the same whenever it is shown.
    origin_ms: i64,
    myself: Id,
    /// What nodes log in to each other with. All take up the lowest that they hear of.
    secret: Id,
    /// With this node.
    members: BTreeMap<Id, Member>,
    /// Until when gossip may not bring each back.
    forgotten: BTreeMap<Id, i64>,
    current_epoch: u64,
    last_vote_epoch: u64,
    /// Slots on the move, each with the node at the other end.
    migrating: BTreeMap<Slot, Id>,
    importing: BTreeMap<Slot, Id>,
    migrations: migration::Migrations,
    links: links::Links,
    health: health::Health,
    election: Option<election::Election>,
    handover: Option<election::Handover>,
    /// It has started with no data, and a replica may have some.
    is_abdicating: bool,
    progress: Progress,
    ticks: u64,
    tick_ms: i64,
    is_unsaved: bool,
    are_routes_stale: bool,
    actions: Vec<Action>,
    /// From other nodes, for the subscribers here.
    published: Vec<Published>,
}

/// How far replication has got.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub offset: u64,
    /// When a replica last heard from its primary. None is no news.
    pub in_touch_ms: Option<i64>,
    /// A script or a load is under way, so the offset is not to be relied on.
    pub is_busy: bool,
}

/// What the cluster asks of the data and the clients.
pub enum Action {
    Disconnect(ClientId, Closing),
    RemoveAllKeys,
}

impl Cluster {
    /// Goes on from the text of `nodes.conf`, or starts alone if that is empty.
    pub fn new(config: Rc<Config>, time: Rc<Time>, mut rng: StdRng, saved: &[u8]) -> Result<Self, String> {
        let (myself, now_ms) = (Id::random(&mut rng), time.monotonic_ms());
        let mut cluster = Self {
            bus_port: bus_port(&config)?,
            origin_ms: -time.to_monotonic_ms(0),
            myself,
            secret: Id::random(&mut rng),
            members: BTreeMap::new(),
            forgotten: BTreeMap::new(),
            current_epoch: 0,
            last_vote_epoch: 0,
            migrating: BTreeMap::new(),
            importing: BTreeMap::new(),
            migrations: migration::Migrations::default(),
            links: links::Links::default(),
            health: health::Health::default(),
            election: None,
            handover: None,
            is_abdicating: false,
            progress: Progress::default(),
            ticks: 0,
            tick_ms: now_ms,
            is_unsaved: true,
            are_routes_stale: true,
            actions: Vec::new(),
            published: Vec::new(),
            config,
            time,
            rng,
        };
        if saved.is_empty() {
            cluster.add_member(myself, Flags::MYSELF | Flags::PRIMARY, Address::default());
        } else {
            cluster.load(saved)?;
        }
        cluster.describe_myself();
        Ok(cluster)
    }

    pub fn note_progress(&mut self, progress: Progress) {
        self.progress =
            Progress { in_touch_ms: progress.in_touch_ms.or(self.progress.in_touch_ms), ..progress };
    }

    /// Deals with what the links have brought, and with the time.
    pub fn advance(&mut self) {
        self.read_links();
        if self.now_ms() >= self.tick_ms {
            (self.tick_ms, self.ticks) = (self.now_ms() + TICK_MS, self.ticks + 1);
            let origin_ms = -self.time.to_monotonic_ms(0);
            if origin_ms.abs_diff(self.origin_ms) > TICK_MS as u64 {
                self.origin_ms = origin_ms;
            }
            self.expire_members();
            self.tend_links();
            self.send_pings();
            self.suspect_the_silent();
            self.adopt_orphan();
            self.advance_abdication();
            self.review_health();
        }
        self.advance_handover();
        self.advance_election();
    }

    /// The monotonic time by which to `advance` again.
    pub fn next_tick_ms(&self) -> i64 {
        let has_backlog = self.migrations.import.as_ref().is_some_and(|import| import.has_backlog);
        if has_backlog { 0 } else { self.migrations.trim.due_ms().unwrap_or(i64::MAX).min(self.tick_ms) }
    }

    /// Whether there is nothing to `advance` or to take, as after most steps.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.now_ms() < self.tick_ms
            && self.links.is_idle()
            && self.migrations.is_idle()
            && self.handover.is_none()
            && self.actions.is_empty()
            && !(self.is_unsaved || self.are_routes_stale)
    }

    /// For a manual failover, or at the end of a migration.
    #[inline]
    pub fn holds_writes(&self) -> bool {
        self.heir().is_some() || self.migrations.holds_writes()
    }

    /// How many connections the bus has.
    pub fn link_count(&self) -> usize {
        self.links.all.len()
    }

    pub fn take_actions(&mut self) -> Vec<Action> {
        take(&mut self.actions)
    }

    pub fn take_published(&mut self) -> Vec<Published> {
        take(&mut self.published)
    }

    /// The new text of `nodes.conf`, if there is one.
    pub fn take_unsaved(&mut self) -> Option<String> {
        take(&mut self.is_unsaved).then(|| self.nodes_file())
    }

    pub fn is_replica(&self) -> bool {
        self.me().is(Flags::REPLICA)
    }

    /// Where to replicate from, if this is a replica and that is known.
    pub fn primary_address(&self) -> Option<Primary> {
        let address = self.my_primary()?.address;
        Some(Primary { host: address.ip?.to_string(), port: address.port(self.config.tls_replication) })
    }

    fn now_ms(&self) -> i64 {
        self.time.monotonic_ms()
    }

    /// Zero for none.
    fn to_unix_ms(&self, monotonic_ms: Option<i64>) -> i64 {
        monotonic_ms.map_or(0, |ms| ms + self.origin_ms)
    }

    /// Capped at some thirty years, so that no multiple of it overflows.
    fn timeout_ms(&self) -> i64 {
        self.config.cluster_node_timeout.min(1 << 40) as i64
    }

    fn me(&self) -> &Member {
        &self.members[&self.myself]
    }

    fn member_mut(&mut self, id: Id) -> &mut Member {
        self.members.get_mut(&id).expect("the node is a member")
    }

    fn primary_of(&self, member: &Member) -> Option<&Member> {
        self.members.get(&member.primary?)
    }

    fn my_primary(&self) -> Option<&Member> {
        self.primary_of(self.me())
    }

    /// The node whose slots, epoch and shard stand for this one's: its primary, or itself.
    fn head_of<'a>(&'a self, member: &'a Member) -> &'a Member {
        self.primary_of(member).unwrap_or(member)
    }

    fn replicas_of(&self, id: Id) -> impl Iterator<Item = &Member> {
        self.members.values().filter(move |member| member.primary == Some(id))
    }

    fn ids_where(&self, holds: impl Fn(&Member) -> bool) -> Vec<Id> {
        self.members.values().filter(|member| holds(member)).map(|member| member.id).collect()
    }

    fn voters(&self) -> impl Iterator<Item = &Member> {
        self.members.values().filter(|member| member.is_voter())
    }

    fn majority(&self) -> usize {
        self.voters().count() / 2 + 1
    }

    /// Follows any change to what `nodes.conf` holds.
    fn note_change(&mut self) {
        (self.is_unsaved, self.are_routes_stale) = (true, true);
    }

    fn add_member(&mut self, id: Id, flags: Flags, address: Address) {
        self.members.insert(id, Member::new(id, flags, address, self.now_ms()));
        self.are_routes_stale = true;
        self.is_unsaved |= !flags.contains(Flags::HANDSHAKE);
    }

    fn remove_member(&mut self, id: Id) {
        self.links.close_all_with(id);
        self.members.remove(&id);
        self.migrating.retain(|_, other| *other != id);
        self.importing.retain(|_, other| *other != id);
        for member in self.members.values_mut() {
            member.reports.remove(&id);
            member.primary.take_if(|primary| *primary == id);
        }
        self.note_change();
    }
}
