//! What the settings say of this node.

use std::rc::Rc;

use super::host::is_host_name;
use super::member::{Address, Flags, is_plain_name};
use super::{Cluster, Host};
use crate::config::Config;

/// How far the bus's port lies above the clients', unless it is given.
pub(super) const BUS_PORT_OFFSET: u16 = 10_000;

pub fn bus_port(config: &Config) -> Result<u16, String> {
    let port = if config.tls_cluster { config.tls_port } else { config.port };
    match config.cluster_port {
        _ if port == 0 => Err("a cluster needs port, or tls-port with tls-cluster".into()),
        0 => port.checked_add(BUS_PORT_OFFSET).ok_or("a port above 55535 needs a cluster-port".into()),
        given => Ok(given),
    }
}

pub fn check_settings(config: &Config) -> Result<(), String> {
    let (ip, hostname) = (&config.cluster_announce_ip, &config.cluster_announce_hostname);
    let refusals = [
        (config.replicaof.is_some(), "replicaof is not allowed in cluster mode: use CLUSTER REPLICATE"),
        (
            !ip.is_empty() && Host::parse(ip).is_none(),
            "cluster-announce-ip must be an IP address, or a host name of at most 45 characters",
        ),
        (hostname.len() > 255, "cluster-announce-hostname: Hostnames must be less than 256 characters"),
        (
            !is_host_name(hostname),
            "cluster-announce-hostname: Hostnames may only contain alphanumeric characters, hyphens or dots",
        ),
        (
            !is_plain_name(&config.cluster_announce_human_nodename),
            "cluster-announce-human-nodename is too long, or has an invalid character: use letters, digits and -._/",
        ),
    ];
    refusals
        .into_iter()
        .find(|&(holds, _)| holds)
        .map_or(bus_port(config).map(drop), |(_, why)| Err(why.into()))
}

impl Cluster {
    pub fn reconfigure(&mut self, config: Rc<Config>) {
        let (old, was_announced) = (self.line_of(self.me(), None), self.announced_ip().is_some());
        self.is_unsaved |= config.dir != self.config.dir;
        self.config = config;
        self.member_mut(self.myself).address.ip.take_if(|_| was_announced);
        self.describe_myself();
        self.are_routes_stale = true;
        if self.line_of(self.me(), None) != old {
            self.note_change();
            self.announce();
        }
    }

    pub(super) fn announced_ip(&self) -> Option<Host> {
        Host::parse(&self.config.cluster_announce_ip)
    }

    pub(super) fn describe_myself(&mut self) {
        let (config, ip, bus_port) = (self.config.clone(), self.announced_ip(), self.bus_port);
        let either = |announced, own| if announced == 0 { own } else { announced };
        let me = self.member_mut(self.myself);
        me.address = Address {
            ip: ip.or(me.address.ip),
            tcp_port: either(config.cluster_announce_port, config.port),
            tls_port: either(config.cluster_announce_tls_port, config.tls_port),
            bus_port: either(config.cluster_announce_bus_port, bus_port),
        };
        me.hostname.clone_from(&config.cluster_announce_hostname);
        me.human_name.clone_from(&config.cluster_announce_human_nodename);
        me.flags.set(Flags::NO_FAILOVER, config.cluster_replica_no_failover);
    }
}
