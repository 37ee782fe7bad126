//! The addresses of the nodes that announce a name. A lookup may take seconds, so it runs in the background.

use std::collections::BTreeMap;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::mpsc::{Receiver, TryRecvError, channel};

use super::tasks::in_background;
use crate::cluster::Host;

#[derive(Default)]
pub struct Resolver(BTreeMap<Host, Name>);

struct Name {
    ip: Option<IpAddr>,
    lookup: Receiver<IpAddr>,
}

impl Resolver {
    /// What the last lookup has found, for a caller that tries again. It starts the next, as a node may have moved.
    pub fn ip_of(&mut self, host: Host) -> Option<IpAddr> {
        if let Ok(ip) = host.to_string().parse() {
            return Some(ip);
        }
        let name = self.0.entry(host).or_insert_with(|| Name { ip: None, lookup: look_up(host) });
        match name.lookup.try_recv() {
            Err(TryRecvError::Empty) => {}
            found => *name = Name { ip: found.ok().or(name.ip), lookup: look_up(host) },
        }
        name.ip
    }
}

/// IPv4 comes first, as only one address is tried.
fn look_up(host: Host) -> Receiver<IpAddr> {
    let (sender, receiver) = channel();
    in_background(move || {
        let addresses = (host.to_string(), 0).to_socket_addrs().into_iter().flatten();
        _ = addresses.min_by_key(|address| address.is_ipv6()).map(|address| sender.send(address.ip()));
    });
    receiver
}
