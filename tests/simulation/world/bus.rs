//! The sockets of a node's cluster bus and of its imports.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use zest::cluster::{Cluster, Ends, LinkId, Order};
use zest::executor::Flow;

use super::network::{BUS_OFFSET, Network, Port, Socket};

pub struct Bus {
    port: Port,
    network: Network,
    /// Each with whether output waits for room.
    links: BTreeMap<LinkId, (Socket, bool)>,
}

impl Bus {
    pub fn new(port: Port, network: Network) -> Self {
        Self { port, network, links: BTreeMap::new() }
    }

    /// Returns whether anything has come.
    pub fn receive(&mut self, cluster: &mut Cluster) -> bool {
        for socket in self.network.accept(self.port + BUS_OFFSET) {
            let ip = Ipv4Addr::LOCALHOST.into();
            self.links.insert(cluster.accept_link(Ends { local: ip, remote: ip }), (socket, false));
        }
        let mut has_news = false;
        for (&id, (socket, is_full)) in &self.links {
            if socket.is_readable() || (*is_full && socket.is_writable()) {
                let mut flow = Flow::Ended;
                cluster.receive(id, |input| flow = socket.receive(input));
                if flow == Flow::Ended {
                    cluster.close_link(id);
                }
                has_news = true;
            }
        }
        has_news
    }

    pub fn carry_out(&mut self, order: Order, cluster: &mut Cluster) {
        match order {
            Order::Open(id, (_, port)) | Order::OpenToSource(id, (_, port)) => {
                match self.network.connect(self.port, port) {
                    Some(socket) => _ = self.links.insert(id, (socket, false)),
                    None => cluster.close_link(id),
                }
            }
            Order::Send(id) => {
                let Some((socket, is_full)) = self.links.get_mut(&id) else { return };
                while socket.is_writable() && !cluster.unsent(id).is_empty() {
                    cluster.note_sent(id, socket.send(cluster.unsent(id)));
                }
                *is_full = !cluster.unsent(id).is_empty();
            }
            Order::Close(id) => _ = self.links.remove(&id),
        }
    }

    pub fn lose_power(&self) {
        self.links.values().for_each(|(socket, _)| socket.vanish());
    }
}
