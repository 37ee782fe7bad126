//! What is known of one node of the cluster. Times are monotonic.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use bitflags::bitflags;
use rand::{Rng, RngExt};

use super::Host;
use crate::config::{Config, EndpointType};
use crate::executor::Endpoint;
use crate::keyspace::Slots;

/// Forty letters and digits, which name a node, a shard or a migration, or are the secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id([u8; Id::BYTES]);

impl Id {
    pub const BYTES: usize = 40;

    pub fn random(rng: &mut impl Rng) -> Self {
        Self(std::array::from_fn(|_| b"0123456789abcdef"[rng.random_range(0..16)]))
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        text.try_into().ok().filter(|_| text.iter().all(u8::is_ascii_alphanumeric)).map(Self)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.escape_ascii().fmt(out)
    }
}

bitflags! {
    /// As the bus has them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u16 {
        const PRIMARY = 1;
        const REPLICA = 1 << 1;
        /// It does not answer this node.
        const SUSPECTED = 1 << 2;
        /// It does not answer a majority.
        const FAILED = 1 << 3;
        const MYSELF = 1 << 4;
        /// Only its address is known, and its id is made up.
        const HANDSHAKE = 1 << 5;
        const NO_ADDRESS = 1 << 6;
        /// It is to be asked to take this node in.
        const MEET = 1 << 7;
        const NO_FAILOVER = 1 << 9;
        const TAKES_EXTENSIONS = 1 << 10;
        const ROLE = Self::PRIMARY.bits() | Self::REPLICA.bits();
        const FAILING = Self::SUSPECTED.bits() | Self::FAILED.bits();
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub ip: Option<Host>,
    pub tcp_port: u16,
    pub tls_port: u16,
    pub bus_port: u16,
}

impl Address {
    pub fn port(&self, is_tls: bool) -> u16 {
        if is_tls { self.tls_port } else { self.tcp_port }
    }

    /// Empty while the address is unknown.
    pub fn ip_text(&self) -> String {
        self.ip.map(|ip| ip.to_string()).unwrap_or_default()
    }
}

/// Whether a host name or a node's name can stand in `nodes.conf`. A Redis node stores any name that it hears of, and
/// then would not start on some.
pub fn is_plain_name(name: &str) -> bool {
    name.len() <= 255
        && name.chars().all(|it| !it.is_ascii() || it.is_ascii_alphanumeric() || "-._/`".contains(it))
}

pub struct Member {
    pub id: Id,
    pub shard: Id,
    pub flags: Flags,
    pub address: Address,
    pub hostname: String,
    pub human_name: String,
    /// Whom a replica follows, if that node is known.
    pub primary: Option<Id>,
    /// Of two claims to a slot, that with the higher epoch holds.
    pub epoch: u64,
    pub slots: Slots,
    /// Those of its slots that it no longer claims, and that anyone may therefore take.
    pub disclaimed: Slots,
    pub offset: u64,
    pub created_ms: i64,
    /// Of the oldest ping that is unanswered.
    pub ping_ms: Option<i64>,
    pub pong_ms: Option<i64>,
    pub heard_ms: i64,
    pub failed_ms: i64,
    /// When each primary last said that this node does not answer.
    pub reports: BTreeMap<Id, i64>,
    /// When one of its replicas last got this node's vote.
    pub voted_ms: Option<i64>,
    /// It is meant to have a replica, so a spare one may move to it.
    pub wants_replica: bool,
    pub orphaned_ms: Option<i64>,
}

impl Member {
    pub fn new(id: Id, flags: Flags, address: Address, now_ms: i64) -> Self {
        Self {
            id,
            shard: id,
            flags,
            address,
            hostname: String::new(),
            human_name: String::new(),
            primary: None,
            epoch: 0,
            slots: Slots::default(),
            disclaimed: Slots::default(),
            offset: 0,
            created_ms: now_ms,
            ping_ms: None,
            pong_ms: None,
            heard_ms: now_ms,
            failed_ms: now_ms,
            reports: BTreeMap::new(),
            voted_ms: None,
            wants_replica: false,
            orphaned_ms: None,
        }
    }

    /// Whether it has any of `flags`.
    pub fn is(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// Only primaries with slots count towards a majority.
    pub fn is_voter(&self) -> bool {
        self.is(Flags::PRIMARY) && !self.slots.is_empty()
    }

    /// Those of `slots` that it still claims.
    pub fn claims_among(&self, slots: &Slots) -> Slots {
        self.slots.shared_with(slots).without(&self.disclaimed)
    }

    pub fn endpoint(&self, config: &Config) -> Endpoint {
        let host = match config.cluster_preferred_endpoint_type {
            EndpointType::Ip => self.address.ip_text(),
            EndpointType::Hostname if self.hostname.is_empty() => "?".into(),
            EndpointType::Hostname => self.hostname.clone(),
            EndpointType::Unknown => String::new(),
        };
        Endpoint { host, tcp_port: self.address.tcp_port, tls_port: self.address.tls_port }
    }
}
