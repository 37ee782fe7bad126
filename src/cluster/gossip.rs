//! Pings, and what they tell of other nodes.

use rand::seq::IteratorRandom;
use tracing::info;

use super::Cluster;
use super::member::{Address, Flags, Id, Member};
use super::message::{Body, Gossip, Rumour};

/// Long enough for every node to hear that one has been forgotten.
pub(super) const FORGOTTEN_SECONDS: u64 = 60;
const TICKS_A_RANDOM_PING: u64 = 10;

impl Cluster {
    /// Whether a node has been taken in.
    pub(super) fn knows(&self, id: Id) -> bool {
        self.members.get(&id).is_some_and(|member| !member.is(Flags::HANDSHAKE))
    }

    pub(super) fn start_handshake(&mut self, address: Address, flags: Flags) {
        if !self.members.values().any(|member| member.is(Flags::HANDSHAKE) && member.address == address) {
            let id = Id::random(&mut self.rng);
            self.add_member(id, flags | Flags::HANDSHAKE, address);
        }
    }

    pub(super) fn forget(&mut self, id: Id, seconds: u64) {
        self.forgotten.insert(id, self.now_ms() + 1000 * seconds.min(FORGOTTEN_SECONDS) as i64);
        self.remove_member(id);
    }

    pub(super) fn expire_members(&mut self) {
        let (now_ms, timeout_ms) = (self.now_ms(), self.timeout_ms());
        self.forgotten.retain(|_, until_ms| *until_ms > now_ms);
        for member in self.members.values_mut() {
            member.reports.retain(|_, reported_ms| now_ms - *reported_ms <= 2 * timeout_ms);
        }
        for id in
            self.ids_where(|it| it.is(Flags::HANDSHAKE) && now_ms - it.created_ms > timeout_ms.max(1000))
        {
            self.remove_member(id);
        }
    }

    pub(super) fn ping(&mut self, id: Id) {
        let (gossip, now_ms) = (self.gossip(), self.now_ms());
        let member = self.member_mut(id);
        member.ping_ms.get_or_insert(now_ms);
        let body = if member.is(Flags::MEET) { Body::Meet(gossip) } else { Body::Ping(gossip) };
        self.send(&[id], body);
    }

    /// Tells every node of a change in this one, without waiting for the next ping.
    pub(super) fn announce(&mut self) {
        let gossip = self.gossip();
        self.broadcast(Body::Pong(gossip));
    }

    /// Pings those that have not answered lately, and once a second the stalest of a few others.
    pub(super) fn send_pings(&mut self) {
        let interval_ms = match self.config.cluster_ping_interval {
            0 => self.timeout_ms() / 2,
            given => given as i64,
        };
        let idle = self.ids_where(|member| member.ping_ms.is_none() && self.links.to(member.id).is_some());
        let count = if self.ticks.is_multiple_of(TICKS_A_RANDOM_PING) { 5 } else { 0 };
        let drawn = idle.iter().copied().sample(&mut self.rng, count);
        let stalest = drawn.into_iter().min_by_key(|id| self.members[id].pong_ms);
        for id in idle {
            let is_due =
                self.members[&id].pong_ms.is_none_or(|pong_ms| self.now_ms() - pong_ms > interval_ms);
            if is_due || stalest == Some(id) || self.heir() == Some(id) {
                self.ping(id);
            }
        }
    }

    /// A tenth of the nodes, and all suspects, so that a majority's reports meet while they are fresh.
    pub(super) fn gossip(&mut self) -> Gossip {
        let is_of_interest = |member: &Member| {
            !member.is(Flags::MYSELF | Flags::HANDSHAKE | Flags::NO_ADDRESS | Flags::SUSPECTED)
                && (self.links.to(member.id).is_some() || !member.slots.is_empty())
        };
        let count = (self.members.len() / 10).max(3);
        let mut ids = self.ids_where(is_of_interest).into_iter().sample(&mut self.rng, count);
        ids.extend(self.ids_where(|it| it.is(Flags::SUSPECTED) && !it.is(Flags::HANDSHAKE)));
        let seconds = |ms| (self.to_unix_ms(ms) / 1000) as u32;
        let rumour = |id| {
            let Member { flags, address, ping_ms, pong_ms, .. } = self.members[&id];
            Rumour { id, flags, address, ping_seconds: seconds(ping_ms), pong_seconds: seconds(pong_ms) }
        };
        let seconds_left = |until_ms: i64| (until_ms - self.now_ms()).max(0) as u64 / 1000;
        Gossip {
            rumours: ids.into_iter().map(rumour).collect(),
            hostname: self.me().hostname.clone(),
            human_name: self.me().human_name.clone(),
            shard: Some(self.head_of(self.me()).shard),
            secret: Some(self.secret),
            forgotten: self.forgotten.iter().map(|(&id, &until_ms)| (id, seconds_left(until_ms))).collect(),
        }
    }

    pub(super) fn take_gossip(&mut self, sender: Id, gossip: Gossip) {
        let Gossip { rumours, hostname, human_name, shard, secret, forgotten } = gossip;
        if let Some(secret) = secret.filter(|&secret| secret < self.secret) {
            (self.secret, self.are_routes_stale) = (secret, true);
        }
        let member = self.member_mut(sender);
        let shard = shard.unwrap_or(member.shard);
        if (&member.hostname, &member.human_name, member.shard) != (&hostname, &human_name, shard) {
            (member.hostname, member.human_name, member.shard) = (hostname, human_name, shard);
            self.note_change();
        }
        for rumour in rumours {
            if self.knows(rumour.id) {
                self.take_rumour(sender, rumour);
            } else if rumour.address.ip.is_some() && !self.forgotten.contains_key(&rumour.id) {
                info!("Node {} has joined the cluster", rumour.id);
                self.add_member(rumour.id, rumour.flags & Flags::ROLE, rumour.address);
            }
        }
        for (id, seconds) in forgotten {
            if self.knows(id) && id != self.myself && Some(id) != self.me().primary {
                self.forget(id, seconds);
            }
        }
    }

    fn take_rumour(&mut self, sender: Id, Rumour { id, flags, address, pong_seconds, .. }: Rumour) {
        if id == self.myself {
            return;
        }
        let (now_ms, is_voter) = (self.now_ms(), self.members[&sender].is_voter());
        let pong_ms = self.time.to_monotonic_ms(1000 * i64::from(pong_seconds));
        let member = self.member_mut(id);
        if flags.intersects(Flags::FAILING) {
            member.reports.extend(is_voter.then_some((sender, now_ms)));
            return self.judge(id);
        }
        member.reports.remove(&sender);
        // Another's fresh answer saves a ping, unless its clock is ahead.
        if member.ping_ms.is_none()
            && member.reports.is_empty()
            && pong_seconds > 0
            && pong_ms <= now_ms + 500
        {
            member.pong_ms = member.pong_ms.max(Some(pong_ms));
        }
        if member.is(Flags::FAILING | Flags::NO_ADDRESS) && address.ip.is_some() {
            self.move_member(id, address);
        }
    }

    pub(super) fn move_member(&mut self, id: Id, address: Address) {
        let member = self.member_mut(id);
        if std::mem::replace(&mut member.address, address) != address {
            member.flags.set(Flags::NO_ADDRESS, address.ip.is_none());
            self.links.to(id).into_iter().for_each(|link| self.links.close(link));
            self.note_change();
        }
    }
}
