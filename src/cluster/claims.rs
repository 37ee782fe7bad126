//! Who has which slot, and who follows whom. The claim with the higher epoch holds, and no two primaries keep
//! the same epoch.

use tracing::{info, warn};

use super::links::LinkId;
use super::member::{Flags, Id, Member};
use super::message::{Body, Header};
use super::{Cluster, LAST_EPOCH};
use crate::keyspace::{Database, Slot, Slots};

impl Cluster {
    pub(super) fn owner_of(&self, slot: Slot) -> Option<&Member> {
        self.members.values().find(|member| member.slots.contains(slot))
    }

    /// Takes slots from whoever has them, and gives them to `owner`, if any.
    pub(super) fn assign(&mut self, slots: &Slots, owner: Option<Id>) {
        let are_replicas_usual = self.members.values().any(|member| member.primary.is_some());
        for member in self.members.values_mut() {
            member.disclaimed = member.disclaimed.without(slots);
            if Some(member.id) == owner {
                member.wants_replica |= are_replicas_usual && member.slots.is_empty();
                member.slots.add(slots);
            } else {
                member.slots = member.slots.without(slots);
            }
        }
        self.note_change();
    }

    /// The nodes that claim any of `slots` with a later epoch.
    pub(super) fn later_claimants(&self, slots: &Slots, epoch: u64) -> Vec<Id> {
        self.ids_where(|member| member.epoch > epoch && !member.claims_among(slots).is_empty())
    }

    pub(super) fn take_claim(&mut self, link: LinkId, header: &Header) {
        let sender = &self.members[&header.sender];
        let is_primary = header.primary.is_none();
        if self.head_of(sender).slots != header.slots || !sender.disclaimed.is_empty() {
            if is_primary && header.epoch >= sender.epoch {
                self.settle_claim(header.sender, header.epoch, &header.slots);
            }
            for owner in self.later_claimants(&header.slots, header.epoch) {
                let Member { epoch, slots, .. } = &self.members[&owner];
                self.send_on(&[link], Body::Update { owner, epoch: *epoch, slots: slots.clone() });
            }
        }
        // Of two primaries with one epoch, that with the lower id moves on.
        if is_primary && !self.is_replica() && header.epoch == self.me().epoch && self.myself < header.sender
        {
            self.take_new_epoch();
        }
    }

    pub(super) fn take_update(&mut self, owner: Id, epoch: u64, slots: &Slots) {
        if self.knows(owner) && owner != self.myself && self.members[&owner].epoch < epoch {
            self.make_primary(owner);
            self.member_mut(owner).epoch = epoch;
            self.note_change();
            self.settle_claim(owner, epoch, slots);
        }
    }

    fn settle_claim(&mut self, claimant: Id, epoch: u64, claimed: &Slots) {
        let member = self.member_mut(claimant);
        member.disclaimed = member.slots.without(claimed);
        // A slot that is being imported is the operator's to assign.
        let mut won = claimed.without(&member.slots).without(&self.importing.keys().copied().collect());
        for rival in self.members.values().filter(|rival| rival.epoch >= epoch) {
            won = won.without(&rival.claims_among(claimed));
        }
        if won.is_empty() {
            return;
        }
        let head = self.head_of(self.me());
        let (lost, is_failover) = (head.slots.shared_with(&won), self.members[&claimant].shard == head.shard);
        let is_all_lost = !lost.is_empty() && lost == head.slots;
        self.assign(&won, Some(claimant));
        if is_all_lost && (is_failover || self.config.cluster_allow_replica_migration) {
            self.follow(claimant);
        } else {
            self.trim(&lost);
        }
    }

    pub(super) fn next_epoch(&mut self) -> u64 {
        self.current_epoch = (self.highest_epoch() + 1).min(LAST_EPOCH);
        self.note_change();
        self.current_epoch
    }

    pub(super) fn take_new_epoch(&mut self) {
        self.member_mut(self.myself).epoch = self.next_epoch();
    }

    /// Makes this node's claims the latest, without asking anyone. Returns false if they are already.
    pub(super) fn bump_epoch(&mut self) -> bool {
        let is_behind = self.me().epoch == 0 || self.me().epoch != self.highest_epoch();
        if is_behind {
            self.take_new_epoch();
        }
        is_behind
    }

    pub(super) fn highest_epoch(&self) -> u64 {
        self.members.values().map(|member| member.epoch).fold(self.current_epoch, u64::max)
    }

    pub(super) fn make_primary(&mut self, id: Id) {
        if !self.members[&id].is(Flags::PRIMARY) {
            let shard = self.head_of(&self.members[&id]).shard;
            let member = self.member_mut(id);
            member.flags = (member.flags - Flags::ROLE) | Flags::PRIMARY;
            (member.shard, member.wants_replica) = (shard, member.primary.take().is_some());
            self.note_change();
        }
    }

    pub(super) fn make_replica(&mut self, id: Id, primary: Option<Id>) {
        let member = self.member_mut(id);
        if member.is(Flags::REPLICA) && member.primary == primary {
            return;
        }
        member.flags = (member.flags - Flags::ROLE) | Flags::REPLICA;
        (member.slots, member.disclaimed) = Default::default();
        let former = std::mem::replace(&mut member.primary, primary);
        for id in former.into_iter().chain(primary) {
            self.member_mut(id).wants_replica = self.replicas_of(id).count() > 0;
        }
        self.note_change();
    }

    /// Makes this node a replica.
    pub(super) fn follow(&mut self, primary: Id) {
        info!("Now a replica of node {primary}");
        // After a failover its data is still the shard's, and may be needed before it has reached the new primary.
        let shard = self.members[&primary].shard;
        if self.head_of(self.me()).shard != shard {
            self.progress.in_touch_ms = None;
        }
        self.make_replica(self.myself, Some(primary));
        self.member_mut(self.myself).shard = shard;
        (self.migrating, self.importing, self.election, self.handover) = Default::default();
        self.migrations.trim.cancel();
        self.announce();
    }

    /// Deals with loaded keys as Redis does: a primary takes their slot if it is free, and trims them if it is another's.
    pub fn account_for(&mut self, keys: &Database) {
        if self.is_replica() {
            return;
        }
        let strays = keys.slots_in_use().without(&self.served_slots());
        let free = self.free_among(&strays);
        self.assign(&free, Some(self.myself));
        if free != strays {
            warn!("Removing the keys of slots that other nodes have: {}", strays.without(&free));
            self.trim(&strays.without(&free));
        }
    }

    /// Those of its shard, and those that come key by key.
    pub(super) fn served_slots(&self) -> Slots {
        let mut slots: Slots = self.importing.keys().copied().collect();
        slots.add(&self.head_of(self.me()).slots);
        slots
    }

    pub(super) fn free_among(&self, slots: &Slots) -> Slots {
        self.members.values().fold(slots.clone(), |free, member| free.without(&member.slots))
    }
}
