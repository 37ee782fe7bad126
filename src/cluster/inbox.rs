//! What each message does. A stranger is answered, and may ask to be met, but changes nothing else.

use tracing::info;

use super::Cluster;
use super::links::{Ends, LinkId};
use super::member::{Address, Flags, Id};
use super::message::{Body, Header, Message};

impl Cluster {
    pub(super) fn take_message(&mut self, link: LinkId, Message { header, body }: Message) {
        let (sender, ends) = (header.sender, self.links.all[&link].ends);
        match (ends, &body) {
            (Some(ends), Body::Ping(_) | Body::Meet(_)) => {
                self.take_greeting(ends, &header, matches!(body, Body::Meet(_)));
                let mut gossip = self.gossip();
                gossip.secret.take_if(|_| !self.knows(sender));
                self.send_on(&[link], Body::Pong(gossip));
            }
            (None, Body::Pong(_)) if !self.take_answer(link, &header) => return,
            _ => {}
        }
        if !self.knows(sender) || sender == self.myself {
            return;
        }
        if ends.is_some() {
            self.links.assign(link, sender);
        }
        self.take_epochs(&header);
        self.note_paused(&header);
        match body {
            Body::Ping(gossip) | Body::Pong(gossip) | Body::Meet(gossip) => {
                self.take_role(&header);
                self.take_claim(link, &header);
                self.take_gossip(sender, gossip);
            }
            Body::Fail(id) if id == sender => {
                self.mark_failed(id);
                self.note_abdication(&header);
            }
            Body::Fail(id) if self.knows(id) && id != self.myself => self.mark_failed(id),
            Body::Publish(published) => self.published.push(published),
            Body::VoteRequest => self.consider_vote(&header),
            Body::Vote => self.count_vote(&header),
            Body::Update { owner, epoch, slots } => self.take_update(owner, epoch, &slots),
            Body::StartFailover => self.start_handing_over(sender),
            Body::Fail(_) | Body::Other => {}
        }
    }

    /// A ping tells both ends' addresses.
    fn take_greeting(&mut self, ends: Ends, header: &Header, is_meeting: bool) {
        let own_ip = self.me().address.ip;
        if self.announced_ip().is_none()
            && (is_meeting || own_ip.is_none())
            && own_ip != Some(ends.local.into())
        {
            self.member_mut(self.myself).address.ip = Some(ends.local.into());
            self.note_change();
        }
        let address = Address { ip: header.address.ip.or(Some(ends.remote.into())), ..header.address };
        match self.knows(header.sender) {
            true if header.sender != self.myself => self.move_member(header.sender, address),
            false if is_meeting => self.start_handshake(address, Flags::empty()),
            _ => {}
        }
    }

    /// Returns whether the answer is from the node that was pinged.
    fn take_answer(&mut self, link: LinkId, header: &Header) -> bool {
        let (Some(pinged), sender) = (self.links.all[&link].member, header.sender) else { return false };
        let old = self.members[&pinged].address;
        if !self.knows(pinged) {
            let (is_new, address) = (
                !self.members.contains_key(&sender),
                Address { ip: header.address.ip.or(old.ip), ..header.address },
            );
            if is_new {
                info!("Node {sender} has joined the cluster");
                self.add_member(sender, header.flags & Flags::ROLE, address);
                self.links.assign(link, sender);
            } else if sender != self.myself {
                self.move_member(sender, address);
            }
            self.remove_member(pinged);
            if !is_new {
                return false;
            }
        } else if pinged != sender {
            info!("Another node has the address of {pinged}");
            self.move_member(pinged, Address::default());
            return false;
        }
        self.note_answer(sender);
        true
    }

    fn take_epochs(&mut self, header: &Header) {
        let (now_ms, is_later) = (self.now_ms(), header.current_epoch > self.current_epoch);
        self.current_epoch = self.current_epoch.max(header.current_epoch);
        let member = self.member_mut(header.sender);
        (member.heard_ms, member.offset) = (now_ms, header.offset);
        member.flags.set(Flags::NO_FAILOVER, header.flags.contains(Flags::NO_FAILOVER));
        // A replica gives its primary's epoch, which is not its own.
        let epoch = if header.primary.is_none() { member.epoch.max(header.epoch) } else { member.epoch };
        if std::mem::replace(&mut member.epoch, epoch) != epoch || is_later {
            self.note_change();
        }
    }

    fn take_role(&mut self, header: &Header) {
        let sender = header.sender;
        let Some(primary) = header.primary.filter(|&primary| primary != sender) else {
            return self.make_primary(sender);
        };
        let (member, primary) = (&self.members[&sender], Some(primary).filter(|&id| self.knows(id)));
        let is_heir = |id: &Id| member.is_voter() && self.head_of(&self.members[id]).shard == member.shard;
        if let Some(heir) = primary.filter(is_heir) {
            // A message from before the sender's own promotion may come late, on its other link.
            if header.epoch <= member.epoch || heir == self.myself {
                return;
            }
            // The news of a failover has come from the loser first.
            self.take_update(heir, header.epoch, &member.slots.shared_with(&header.slots));
        }
        self.make_replica(sender, primary);
        if let Some(primary) = primary.filter(|&id| self.me().primary == Some(sender) && id != self.myself) {
            self.follow(primary);
        }
    }
}
