//! Publish and subscribe.
//!
//! A message is encoded once: the protocols differ only in its first byte.

mod notifications;
mod topics;

use std::collections::BTreeSet;
use std::mem;

use topics::{Audience, Topics};
pub use topics::{Kind, Name};

use super::{ClientId, Executor};
use crate::resp::Writer;

/// The buffer in which messages are encoded is kept up to this size.
const KEPT_BUFFER_BYTES: usize = 64 << 10;

/// Enough for the writer to put a message's first line.
const HEADER_BYTES: usize = 64;
/// About what a subscription takes beside its name, if no other client shares the topic.
const BYTES_PER_SUBSCRIPTION: usize = 320;

#[derive(Default)]
pub struct PubSub {
    pub topics: Topics,
    encoded: Writer,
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

impl Executor {
    pub fn subscribe(&mut self, id: ClientId, kind: Kind, name: &[u8]) {
        let subscriptions = &mut self.clients[id].subscriptions;
        if subscriptions.names[kind as usize].insert(self.pubsub.topics.join(kind, name, id)) {
            subscriptions.heap_bytes += Subscriptions::bytes_for(name);
        }
    }

    pub fn unsubscribe(&mut self, id: ClientId, kind: Kind, name: &[u8]) {
        let subscriptions = &mut self.clients[id].subscriptions;
        if subscriptions.names[kind as usize].remove(name) {
            subscriptions.heap_bytes -= Subscriptions::bytes_for(name);
            self.pubsub.topics.leave(kind, name, id);
        }
    }

    pub(super) fn unsubscribe_from_all(&mut self, id: ClientId) {
        let Subscriptions { names, .. } = mem::take(&mut self.clients[id].subscriptions);
        for (kind, names) in Kind::ALL.into_iter().zip(names) {
            names.iter().for_each(|name| self.pubsub.topics.leave(kind, name, id));
        }
    }

    /// Sends a message on a channel or a shard channel, and returns how many subscriptions it reached.
    pub fn publish(&mut self, kind: Kind, channel: &[u8], message: &[u8]) -> usize {
        let PubSub { topics, mut encoded } = mem::take(&mut self.pubsub);
        let mut reached = 0;
        if let Some(audience) = topics.audience(kind, channel) {
            let label: &[u8] = if kind == Kind::Shard { b"smessage" } else { b"message" };
            reached += self.push_to(audience, &[label, channel, message], &mut encoded);
        }
        if kind == Kind::Channel {
            for (pattern, audience) in topics.patterns_matching(channel) {
                reached += self.push_to(audience, &[b"pmessage", pattern, channel, message], &mut encoded);
            }
        }
        self.pubsub = PubSub { topics, encoded };
        reached
    }

    fn push_to(&mut self, audience: &Audience, words: &[&[u8]], encoded: &mut Writer) -> usize {
        words.iter().for_each(|word| encoded.bulk(word));
        for &id in audience {
            let mut fits = true;
            self.deliver(id, |out| {
                // Many buffers that grow in step can leave no gap large enough within an rlimit.
                fits = out.bytes.try_reserve(encoded.bytes.len() + HEADER_BYTES).is_ok();
                if fits {
                    out.push(words.len());
                    out.bytes.extend_from_slice(&encoded.bytes);
                }
            });
            if !fits {
                self.drop_client(id, "there is no memory for its messages");
            }
        }
        encoded.bytes.clear();
        encoded.bytes.shrink_to(KEPT_BUFFER_BYTES);
        audience.len()
    }
}
