//! Which nodes have failed, whether the cluster can serve, and spare replicas for primaries that have none.

use tracing::{info, warn};

use super::Cluster;
use super::member::{Flags, Id, Member};
use super::message::Body;
use crate::keyspace::SLOTS;

/// After a start, a primary waits this long to hear whether it has been replaced.
pub(super) const START_DELAY_TICKS: u64 = 20;
/// A failover may leave a primary without replicas for a moment.
const ORPHAN_DELAY_MS: i64 = 5000;

#[derive(Default)]
pub(super) struct Health {
    pub is_up: bool,
    /// When a majority was last out of reach.
    cut_off_ms: Option<i64>,
}

impl Member {
    /// For how long it has owed an answer and sent nothing else.
    pub(super) fn silence_ms(&self, now_ms: i64) -> i64 {
        self.ping_ms.map_or(0, |ping_ms| now_ms - ping_ms.max(self.heard_ms))
    }
}

impl Cluster {
    pub(super) fn suspect_the_silent(&mut self) {
        let (now_ms, timeout_ms) = (self.now_ms(), self.timeout_ms());
        for id in
            self.ids_where(|member| !member.is(Flags::FAILING) && member.silence_ms(now_ms) > timeout_ms)
        {
            self.member_mut(id).flags |= Flags::SUSPECTED;
            self.judge(id);
            // Its replicas need a majority's reports, which the next pings would bring only in half a timeout.
            if self.me().is_voter() {
                let (replicas, gossip) = (self.ids_where(|member| member.primary == Some(id)), self.gossip());
                self.send(&replicas, Body::Pong(gossip));
            }
        }
    }

    /// A suspect has failed once a majority of the voters say so.
    pub(super) fn judge(&mut self, id: Id) {
        let member = &self.members[&id];
        let reports = member.reports.len() + usize::from(self.me().is_voter());
        if member.is(Flags::SUSPECTED) && self.knows(id) && reports >= self.majority() {
            self.mark_failed(id);
            self.broadcast(Body::Fail(id));
        }
    }

    pub(super) fn mark_failed(&mut self, id: Id) {
        let now_ms = self.now_ms();
        let member = self.member_mut(id);
        if !member.is(Flags::FAILED) {
            warn!("Node {id} has failed");
            (member.flags, member.failed_ms) = ((member.flags - Flags::SUSPECTED) | Flags::FAILED, now_ms);
            self.note_change();
        }
    }

    pub(super) fn note_answer(&mut self, id: Id) {
        let (now_ms, timeout_ms) = (self.now_ms(), self.timeout_ms());
        let member = self.member_mut(id);
        (member.ping_ms, member.pong_ms) = (None, Some(now_ms));
        member.flags -= Flags::SUSPECTED;
        // A primary with slots stays failed for a while, so that an election under way can end.
        if member.is(Flags::FAILED) && (!member.is_voter() || now_ms - member.failed_ms > 2 * timeout_ms) {
            info!("Node {id} is back");
            member.flags -= Flags::FAILED;
            self.note_change();
        }
    }

    pub(super) fn count_slots(&self, holds: impl Fn(&Member) -> bool) -> usize {
        self.voters().filter(|voter| holds(voter)).map(|voter| voter.slots.len()).sum()
    }

    pub(super) fn review_health(&mut self) {
        let (now_ms, is_primary) = (self.now_ms(), !self.is_replica());
        if is_primary && !self.health.is_up && (self.ticks <= START_DELAY_TICKS || self.is_abdicating) {
            return;
        }
        let is_covered = self.count_slots(|voter| !voter.is(Flags::FAILED)) == SLOTS;
        let has_majority = self.voters().filter(|voter| !voter.is(Flags::FAILING)).count() >= self.majority();
        if !has_majority {
            self.health.cut_off_ms = Some(now_ms);
        }
        // Back from a minority, it may have been replaced without having heard of it.
        let delay_ms = self.timeout_ms().clamp(500, 5000);
        let is_rejoining = is_primary && self.health.cut_off_ms.is_some_and(|ms| now_ms - ms < delay_ms);
        let is_up =
            has_majority && !is_rejoining && (is_covered || !self.config.cluster_require_full_coverage);
        if std::mem::replace(&mut self.health.is_up, is_up) != is_up {
            info!("The cluster is {}", if is_up { "up" } else { "down" });
            self.are_routes_stale = true;
        }
    }

    /// Of the replicas of the best-provided primaries, that with the lowest id moves to a primary that has none.
    pub(super) fn adopt_orphan(&mut self) {
        let Some(primary) = self.me().primary else { return };
        let working = |id| self.replicas_of(id).filter(|replica| !replica.is(Flags::FAILING));
        let counts: Vec<_> = self.voters().map(|voter| (voter.id, working(voter.id).count())).collect();
        let most = counts.iter().map(|&(_, count)| count).max().unwrap_or(0);
        let spares = counts.iter().filter(|&&(_, count)| count == most).flat_map(|&(id, _)| working(id));
        let is_spare = spares.map(|replica| replica.id).min() == Some(self.myself)
            && most > self.config.cluster_migration_barrier.max(1);
        let (now_ms, mut orphan) = (self.now_ms(), None);
        for (id, count) in counts {
            let member = self.member_mut(id);
            let is_orphan = count == 0 && member.wants_replica && !member.is(Flags::FAILED) && id != primary;
            member.orphaned_ms = is_orphan.then(|| member.orphaned_ms.unwrap_or(now_ms));
            orphan = orphan.or(member.orphaned_ms.filter(|ms| now_ms - ms > ORPHAN_DELAY_MS).map(|_| id));
        }
        let may_move = is_spare && self.health.is_up && self.config.cluster_allow_replica_migration;
        if let Some(orphan) = orphan.filter(|_| may_move) {
            self.follow(orphan);
        }
    }
}
