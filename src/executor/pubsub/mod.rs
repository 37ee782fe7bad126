//! Publish and subscribe.
//!
//! A message is encoded once: the protocols differ only in its first byte.

mod cluster;
mod commands;
mod notifications;
mod topics;

use std::collections::BTreeSet;
use std::mem;

pub use cluster::Published;
pub use commands::COMMANDS;
use topics::{Audience, Topics};
pub use topics::{Kind, Name};

use super::{Client, ClientId, Clients};
use crate::resp::Writer;

/// The buffer in which messages are encoded is kept up to this size.
const KEPT_BUFFER_BYTES: usize = 64 << 10;
/// Enough for the writer to put a message's first line.
const HEADER_BYTES: usize = 64;
/// About what a subscription takes beside its name, if no other client shares the topic.
const BYTES_PER_SUBSCRIPTION: usize = 320;

#[derive(Default)]
pub struct PubSub {
    topics: Topics,
    encoded: Writer,
    /// For the other nodes of a cluster.
    outbox: Vec<Published>,
}

/// What one client listens to.
#[derive(Default)]
pub struct Subscriptions {
    names: [BTreeSet<Name>; 3],
    /// An estimate, with their share of the topics.
    pub heap_bytes: usize,
}

impl Subscriptions {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.heap_bytes == 0
    }

    pub fn names(&self, kind: Kind) -> &BTreeSet<Name> {
        &self.names[kind as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = (Kind, &[u8])> {
        Kind::ALL.into_iter().flat_map(|kind| self.names(kind).iter().map(move |name| (kind, &**name)))
    }

    fn bytes_for(name: &[u8]) -> usize {
        name.len() + BYTES_PER_SUBSCRIPTION
    }
}

impl PubSub {
    pub fn topic_count(&self, kind: Kind) -> usize {
        self.topics.names(kind).len()
    }

    fn subscribe(&mut self, client: &mut Client, id: ClientId, kind: Kind, name: &[u8]) {
        let subscriptions = &mut client.subscriptions;
        if subscriptions.names[kind as usize].insert(self.topics.join(kind, name, id)) {
            subscriptions.heap_bytes += Subscriptions::bytes_for(name);
        }
    }

    fn unsubscribe(&mut self, client: &mut Client, id: ClientId, kind: Kind, name: &[u8]) {
        let subscriptions = &mut client.subscriptions;
        if subscriptions.names[kind as usize].remove(name) {
            subscriptions.heap_bytes -= Subscriptions::bytes_for(name);
            self.topics.leave(kind, name, id);
        }
    }

    pub fn unsubscribe_from_all(&mut self, client: &mut Client, id: ClientId) {
        let Subscriptions { names, .. } = mem::take(&mut client.subscriptions);
        for (kind, names) in Kind::ALL.into_iter().zip(names) {
            names.iter().for_each(|name| self.topics.leave(kind, name, id));
        }
    }

    /// Sends a message on a channel or a shard channel, and returns how many subscriptions it reached.
    fn publish(&mut self, kind: Kind, channel: &[u8], message: &[u8], clients: &mut Clients) -> usize {
        let Self { topics, encoded, .. } = self;
        let mut reached = 0;
        if let Some(audience) = topics.audience(kind, channel) {
            let label: &[u8] = if kind == Kind::Shard { b"smessage" } else { b"message" };
            reached += push_to(audience, &[label, channel, message], encoded, clients);
        }
        if kind == Kind::Channel {
            for (pattern, audience) in topics.patterns_matching(channel) {
                reached += push_to(audience, &[b"pmessage", pattern, channel, message], encoded, clients);
            }
        }
        reached
    }
}

fn push_to(audience: &Audience, words: &[&[u8]], encoded: &mut Writer, clients: &mut Clients) -> usize {
    words.iter().for_each(|word| encoded.bulk(word));
    for &id in audience {
        let mut fits = true;
        clients.deliver(id, |out| {
            // Many buffers that grow in step can leave no gap large enough within an rlimit.
            fits = out.bytes.try_reserve(encoded.bytes.len() + HEADER_BYTES).is_ok();
            if fits {
                out.push(words.len());
                out.bytes.extend_from_slice(&encoded.bytes);
            }
        });
        if !fits {
            clients.drop_client(id, "there is no memory for its messages");
        }
    }
    encoded.bytes.clear();
    encoded.bytes.shrink_to(KEPT_BUFFER_BYTES);
    audience.len()
}
