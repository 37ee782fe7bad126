//! Messages to and from the other nodes of a cluster.

use super::{Kind, PubSub};
use crate::executor::Clients;

#[derive(Debug, PartialEq)]
pub struct Published {
    pub is_sharded: bool,
    pub channel: Box<[u8]>,
    pub message: Box<[u8]>,
}

impl PubSub {
    pub fn take_outbox(&mut self) -> Vec<Published> {
        std::mem::take(&mut self.outbox)
    }

    pub fn deliver(&mut self, Published { is_sharded, channel, message }: &Published, clients: &mut Clients) {
        self.publish(if *is_sharded { Kind::Shard } else { Kind::Channel }, channel, message, clients);
    }

    /// Ends the subscriptions to some shard channels, and tells the clients.
    pub fn close_shard_channels(&mut self, is_gone: impl Fn(&[u8]) -> bool, clients: &mut Clients) {
        for name in self.topics.names(Kind::Shard).filter(|name| is_gone(name)).cloned().collect::<Vec<_>>() {
            for id in self.topics.audience(Kind::Shard, &name).cloned().unwrap_or_default() {
                self.unsubscribe(&mut clients[id], id, Kind::Shard, &name);
                let left = clients[id].subscriptions.names(Kind::Shard).len();
                clients.deliver(id, |out| {
                    out.push(3);
                    out.text("sunsubscribe");
                    out.bulk(&name);
                    out.count(left);
                });
            }
        }
    }
}
