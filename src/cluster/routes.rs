//! What the executor has to know of the cluster, to send each client to the right node.

use super::Cluster;
use crate::executor::Routes;
use crate::keyspace::{SLOTS, Slots};

impl Cluster {
    /// The routes, if they have changed.
    pub fn take_routes(&mut self) -> Option<Routes> {
        if !self.are_routes_stale {
            return None;
        }
        self.review_health();
        self.are_routes_stale = false;
        let ids: Vec<_> = self.members.keys().collect();
        let index = |id| ids.binary_search(&id).expect("the node is a member") as u32;
        let mut owners = vec![None; SLOTS];
        for (index, member) in (0..).zip(self.members.values()) {
            // Not even `cluster-allow-reads-when-down` lets a node answer for data that it has lost.
            if !(self.is_abdicating && member.id == self.myself) {
                member.slots.iter().for_each(|slot| owners[usize::from(slot)] = Some(index));
            }
        }
        let trimmed = self.migrations.trim.slots.clone().unwrap_or_default();
        Some(Routes {
            endpoints: self.members.values().map(|member| member.endpoint(&self.config)).collect(),
            owners,
            myself: index(&self.myself),
            head: index(&self.head_of(self.me()).id),
            migrating: self.migrating.iter().map(|(&slot, target)| (slot, index(target))).collect(),
            importing: self.importing.keys().copied().collect(),
            foreign: Slots::all().without(&self.served_slots().without(&trimmed)),
            trimmed,
            arriving: self.migrations.import.as_ref().map(|it| it.slots.clone()).unwrap_or_default(),
            leaving: self.migrations.export.as_ref().map(|it| (it.slots.clone(), it.dialect)),
            secret: self.secret.bytes().into(),
            is_up: self.health.is_up,
        })
    }
}
