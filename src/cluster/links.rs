//! The links of the bus. A node opens one to each other node, sends on that, and answers pings where they came.
//! The connections of an import, which go to another node's port for clients, are carried in the same way.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::net::IpAddr;

use tracing::{debug, warn};

use super::member::{Address, Flags, Id, Member};
use super::message::{Body, Frame, Header, KINDS, Message, frame};
use super::{Cluster, Host};
use crate::executor::Published;

/// Enough for gossip about ten thousand nodes. Only a member may send more, for what is published.
const LONGEST_GOSSIP_BYTES: usize = 1 << 20;
const KEPT_BUFFER_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkId(u64);

/// What the cluster asks of whoever has the sockets.
pub enum Order {
    /// Connect. A failure is told by `Cluster::close_link`.
    Open(LinkId, (Host, u16)),
    /// The same, as a replica would connect.
    OpenToSource(LinkId, (Host, u16)),
    /// Send what the connection takes of `Cluster::unsent`, and say how much with `Cluster::note_sent`.
    Send(LinkId),
    Close(LinkId),
}

/// The addresses of a link that another node has opened.
#[derive(Clone, Copy)]
pub struct Ends {
    pub local: IpAddr,
    pub remote: IpAddr,
}

pub(super) struct Link {
    /// None for a link that this node has opened.
    pub ends: Option<Ends>,
    pub member: Option<Id>,
    pub created_ms: i64,
    /// When its last whole message came, or anything at all from a source.
    pub heard_ms: i64,
    has_sent: bool,
    /// Such a link outlives its connection, until the import has read all.
    is_to_source: bool,
    pub has_ended: bool,
    pub input: Vec<u8>,
    pub output: VecDeque<u8>,
}

#[derive(Default)]
pub(super) struct Links {
    pub all: BTreeMap<LinkId, Link>,
    outbound: BTreeMap<Id, LinkId>,
    last_id: u64,
    unread: BTreeSet<LinkId>,
    unflushed: BTreeSet<LinkId>,
    orders: Vec<Order>,
    /// Messages, by kind.
    pub sent: [u64; KINDS.len()],
    pub received: [u64; KINDS.len()],
    pub overflows: u64,
    /// For DEBUG: messages of this kind are not taken.
    pub dropped_kind: Option<usize>,
}

impl Links {
    fn add(&mut self, ends: Option<Ends>, member: Option<Id>, now_ms: i64) -> LinkId {
        self.last_id += 1;
        let (id, (has_sent, is_to_source, has_ended, input, output)) =
            (LinkId(self.last_id), Default::default());
        let (created_ms, heard_ms) = (now_ms, now_ms);
        let link =
            Link { ends, member, created_ms, heard_ms, has_sent, is_to_source, has_ended, input, output };
        self.all.insert(id, link);
        id
    }

    pub fn open_to_source(&mut self, address: (Host, u16), now_ms: i64) -> LinkId {
        let id = self.add(None, None, now_ms);
        self.all.entry(id).and_modify(|link| link.is_to_source = true);
        self.orders.push(Order::OpenToSource(id, address));
        id
    }

    pub fn write(&mut self, id: LinkId, bytes: &[u8]) {
        self.all.entry(id).and_modify(|link| link.output.extend(bytes));
        self.unflushed.insert(id);
    }

    pub fn input_mut(&mut self, id: LinkId) -> &mut Vec<u8> {
        &mut self.all.get_mut(&id).expect("the link is open").input
    }

    pub fn is_idle(&self) -> bool {
        self.unflushed.is_empty() && self.unread.is_empty() && self.orders.is_empty()
    }

    pub fn heap_bytes(&self) -> usize {
        let links = self.all.values().filter(|link| !link.is_to_source);
        links.map(|link| size_of::<Link>() + link.input.capacity() + link.output.capacity()).sum()
    }

    pub fn to(&self, member: Id) -> Option<LinkId> {
        self.outbound.get(&member).copied()
    }

    pub fn is_connected(&self, member: Id) -> bool {
        self.to(member).is_some_and(|id| self.all[&id].has_sent)
    }

    pub fn has_inbound(&self, member: Id) -> bool {
        self.all.values().any(|link| link.ends.is_some() && link.member == Some(member))
    }

    /// Says who is at the other end of a link, which replaces any other in its direction.
    pub fn assign(&mut self, id: LinkId, member: Id) {
        let Some(link) = self.all.get_mut(&id).filter(|link| link.member != Some(member)) else { return };
        let (old, is_inbound) = (link.member.replace(member), link.ends.is_some());
        self.close_where(|other, link| {
            other != id && link.member == Some(member) && link.ends.is_some() == is_inbound
        });
        if !is_inbound {
            old.and_then(|old| self.outbound.remove(&old));
            self.outbound.insert(member, id);
        }
    }

    pub fn close(&mut self, id: LinkId) {
        if self.all.remove(&id).is_some() {
            self.outbound.retain(|_, link| *link != id);
            self.orders.push(Order::Close(id));
        }
    }

    pub fn close_all_with(&mut self, member: Id) {
        self.close_where(|_, link| link.member == Some(member));
    }

    pub fn close_where(&mut self, holds: impl Fn(LinkId, &Link) -> bool) {
        let ids: Vec<_> = self.all.iter().filter(|(id, link)| holds(**id, link)).map(|(id, _)| *id).collect();
        ids.into_iter().for_each(|id| self.close(id));
    }
}

impl Cluster {
    pub fn accept_link(&mut self, ends: Ends) -> LinkId {
        self.links.add(Some(ends), None, self.now_ms())
    }

    /// Has `read` append what has come on a link. An `Order::Send` follows, in case the link has room again.
    pub fn receive(&mut self, id: LinkId, read: impl FnOnce(&mut Vec<u8>)) {
        if let Some(link) = self.links.all.get_mut(&id) {
            let before = link.input.len();
            read(&mut link.input);
            if !link.is_to_source {
                self.links.unread.insert(id);
            } else if link.input.len() > before {
                link.heard_ms = self.time.monotonic_ms();
            }
            self.links.unflushed.insert(id);
        }
    }

    /// The first part of it, if it is in two.
    pub fn unsent(&self, id: LinkId) -> &[u8] {
        self.links.all.get(&id).map_or(&[], |link| link.output.as_slices().0)
    }

    pub fn note_sent(&mut self, id: LinkId, bytes: usize) {
        if let Some(link) = self.links.all.get_mut(&id) {
            link.has_sent |= bytes > 0;
            link.output.drain(..bytes);
            if link.output.is_empty() {
                link.output.shrink_to(KEPT_BUFFER_BYTES);
            }
        }
    }

    pub fn close_link(&mut self, id: LinkId) {
        match self.links.all.get_mut(&id) {
            Some(link) if link.is_to_source => {
                link.has_ended = true;
                self.links.orders.push(Order::Close(id));
            }
            _ => self.links.close(id),
        }
    }

    /// Those that are to be read even within a script or a load.
    pub fn bus_links(&self) -> Vec<LinkId> {
        self.links.all.iter().filter(|(_, link)| !link.is_to_source).map(|(&id, _)| id).collect()
    }

    pub fn take_orders(&mut self) -> impl Iterator<Item = Order> + use<> {
        let sends = take(&mut self.links.unflushed).into_iter().map(Order::Send);
        take(&mut self.links.orders).into_iter().chain(sends)
    }

    /// Passes on what a client has published: to every node, or to those of this shard.
    pub fn publish(&mut self, published: Published) {
        let (head, is_sharded) = (self.head_of(self.me()).id, published.is_sharded);
        let audience = self.ids_where(|member| !is_sharded || self.head_of(member).id == head);
        self.send(&audience, Body::Publish(published));
    }

    pub(super) fn broadcast(&mut self, body: Body) {
        self.send(&self.ids_where(|member| !member.is(Flags::HANDSHAKE)), body);
    }

    /// A node to which there is no link goes without.
    pub(super) fn send(&mut self, members: &[Id], body: Body) {
        let links: Vec<_> = members.iter().filter_map(|&id| self.links.to(id)).collect();
        self.send_on(&links, body);
    }

    pub(super) fn send_on(&mut self, links: &[LinkId], body: Body) {
        let (kind, limit) = (body.kind(), self.config.cluster_link_sendbuf_limit);
        let bytes = Message { header: self.header(), body }.encode(self.config.tls_cluster);
        for &id in links {
            let Some(link) = self.links.all.get_mut(&id) else { continue };
            if (limit > 0 && link.output.len() > limit) || link.output.try_reserve(bytes.len()).is_err() {
                warn!("Dropping a link of the cluster bus, which has {} bytes unsent", link.output.len());
                self.links.overflows += 1;
                self.links.close(id);
                continue;
            }
            link.output.extend(&bytes);
            self.links.sent[kind] += 1;
            self.links.unflushed.insert(id);
        }
    }

    fn header(&self) -> Header {
        let (me, head) = (self.me(), self.head_of(self.me()));
        Header {
            sender: me.id,
            flags: me.flags | Flags::TAKES_EXTENSIONS,
            address: Address { ip: self.announced_ip(), ..me.address },
            primary: me.primary,
            current_epoch: self.current_epoch,
            epoch: head.epoch,
            offset: self.progress.offset,
            slots: head.slots.clone(),
            is_down: !self.health.is_up,
            is_paused: self.heir().is_some(),
            is_forced: self.is_taking_over(),
        }
    }

    /// The part of `advance` that may be done within a script or a load, so that the node is not taken for dead.
    pub fn read_links(&mut self) {
        for id in take(&mut self.links.unread) {
            let Some(mut input) = self.links.all.get_mut(&id).map(|link| take(&mut link.input)) else {
                continue;
            };
            let Some(taken) = self.read_messages(id, &input) else {
                debug!("Dropping a link of the cluster bus, which has sent garbage");
                self.links.close(id);
                continue;
            };
            if let Some(link) = self.links.all.get_mut(&id) {
                if taken > 0 {
                    input.drain(..taken);
                    input.shrink_to(KEPT_BUFFER_BYTES);
                    link.heard_ms = self.time.monotonic_ms();
                }
                link.input = input;
            }
        }
    }

    /// Returns how many bytes it has taken, or None if it has met garbage.
    fn read_messages(&mut self, id: LinkId, input: &[u8]) -> Option<usize> {
        let mut rest = input;
        while self.links.all.contains_key(&id) {
            let len = match frame(rest) {
                Frame::Unknown => break,
                Frame::Message { len, sender } if len <= LONGEST_GOSSIP_BYTES || self.knows(sender) => len,
                _ => return None,
            };
            let Some(bytes) = rest.split_off(..len) else { break };
            let message = Message::decode(bytes, self.config.tls_cluster)?;
            self.links.received[message.body.kind()] += 1;
            if self.links.dropped_kind != Some(message.body.kind()) {
                self.take_message(id, message);
            }
        }
        Some(input.len() - rest.len())
    }

    /// Drops the links that have gone quiet, and opens those that are missing.
    pub(super) fn tend_links(&mut self) {
        let (now_ms, timeout_ms, members) = (self.now_ms(), self.timeout_ms(), &self.members);
        let is_stuck = |member: &Member| member.silence_ms(now_ms) > timeout_ms / 2;
        self.links.close_where(|_, link| match link.member.and_then(|id| members.get(&id)) {
            Some(member) => link.ends.is_none() && now_ms - link.created_ms > timeout_ms && is_stuck(member),
            None => !link.is_to_source && now_ms - link.heard_ms > 2 * timeout_ms.max(1000),
        });
        for id in self.ids_where(|member| !member.is(Flags::MYSELF) && self.links.to(member.id).is_none()) {
            if let Address { ip: Some(ip), bus_port, .. } = self.members[&id].address {
                let link = self.links.add(None, Some(id), now_ms);
                self.links.outbound.insert(id, link);
                self.links.orders.push(Order::Open(link, (ip, bus_port)));
                self.ping(id);
            }
        }
    }
}
