//! Failover. A replica takes its primary's slots with the votes of a majority, and each voter has one vote an
//! epoch. In a manual failover the primary first holds its writes until the replica has them all.

use std::collections::BTreeSet;

use rand::RngExt;
use tracing::{info, warn};

use super::Cluster;
use super::member::{Flags, Id, Member};
use super::message::{Body, Header};

const HANDOVER_MS: i64 = 5000;
/// Time for the news of the failure to spread. As much again is drawn by lot, so that replicas do not tie.
const CANDIDACY_DELAY_MS: i64 = 500;
const DELAY_A_RANK_MS: i64 = 1000;

pub(super) struct Election {
    /// When the votes are asked for, by a replica that no other is ahead of.
    start_ms: i64,
    rank: usize,
    /// Present once they have been asked for.
    epoch: Option<u64>,
    votes: BTreeSet<Id>,
}

/// A manual failover.
pub(super) struct Handover {
    deadline_ms: i64,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// On the primary, for this replica.
    HoldingWrites(Id),
    Asked,
    CatchingUp {
        offset: u64,
    },
    Ready,
}

impl Cluster {
    fn stage(&self) -> Option<Stage> {
        self.handover.as_ref().map(|handover| handover.stage)
    }

    pub(super) fn heir(&self) -> Option<Id> {
        if let Some(Stage::HoldingWrites(heir)) = self.stage() { Some(heir) } else { None }
    }

    pub(super) fn is_taking_over(&self) -> bool {
        self.stage() == Some(Stage::Ready)
    }

    /// If forced, it does not wait for the primary.
    pub(super) fn start_taking_over(&mut self, primary: Id, is_forced: bool) {
        let stage = if is_forced { Stage::Ready } else { Stage::Asked };
        (self.handover, self.election) =
            (Some(Handover { deadline_ms: self.now_ms() + HANDOVER_MS, stage }), None);
        if !is_forced {
            self.send(&[primary], Body::StartFailover);
        }
    }

    /// The writes are held for longer than the replica may try, so that it cannot win after they have resumed.
    pub(super) fn start_handing_over(&mut self, heir: Id) {
        let is_settled = !self.progress.is_busy && !self.migrations.holds_writes();
        if self.members[&heir].primary == Some(self.myself) && is_settled {
            info!("Holding writes for a manual failover to node {heir}");
            let deadline_ms = self.now_ms() + 2 * HANDOVER_MS;
            self.handover = Some(Handover { deadline_ms, stage: Stage::HoldingWrites(heir) });
            self.ping(heir);
        }
    }

    pub(super) fn note_paused(&mut self, header: &Header) {
        let is_final = header.is_paused && self.me().primary == Some(header.sender);
        if let Some(handover) = self.handover.as_mut().filter(|it| is_final && it.stage == Stage::Asked) {
            handover.stage = Stage::CatchingUp { offset: header.offset };
        }
    }

    pub(super) fn advance_handover(&mut self) {
        let (now_ms, offset) = (self.now_ms(), self.progress.offset);
        match &mut self.handover {
            Some(handover) if handover.deadline_ms < now_ms => {
                warn!("The manual failover has timed out");
                // One that is for a failed primary goes on, as its votes could not be had again for a while.
                self.election.take_if(|_| handover.stage == Stage::Ready);
                self.handover = None;
            }
            Some(handover) if handover.stage == (Stage::CatchingUp { offset }) => {
                handover.stage = Stage::Ready
            }
            _ => {}
        }
    }

    fn may_stand(&self) -> bool {
        let Some(primary) = self.my_primary() else { return false };
        let has_failed = primary.is(Flags::FAILED) && !self.config.cluster_replica_no_failover;
        (self.is_taking_over() || (has_failed && self.is_data_fresh())) && !primary.slots.is_empty()
    }

    fn is_data_fresh(&self) -> bool {
        let factor = self.config.cluster_replica_validity_factor;
        let ping_period_ms = 1000 * self.config.repl_ping_replica_period as i64;
        let oldest_ms = self.timeout_ms().saturating_mul(factor + 1).saturating_add(ping_period_ms);
        factor == 0 || self.progress.in_touch_ms.is_some_and(|ms| self.now_ms() - ms <= oldest_ms)
    }

    /// How many of the primary's other replicas have more of its data.
    fn rank(&self) -> usize {
        let is_ahead = |it: &&Member| it.offset > self.progress.offset && !it.is(Flags::NO_FAILOVER);
        self.replicas_of(self.head_of(self.me()).id).filter(is_ahead).count()
    }

    pub(super) fn advance_election(&mut self) {
        if !self.may_stand() {
            return;
        }
        let (now_ms, voting_ms, is_manual) =
            (self.now_ms(), (2 * self.timeout_ms()).max(2000), self.handover.is_some());
        let rank = if is_manual { 0 } else { self.rank() };
        let current = self.election.take().filter(|it| now_ms <= it.asking_ms() + 2 * voting_ms);
        let mut election = current.unwrap_or_else(|| {
            // The other replicas need this one's offset for their rank.
            self.announce();
            let delay_ms =
                if is_manual { 0 } else { self.rng.random_range(CANDIDACY_DELAY_MS..2 * CANDIDACY_DELAY_MS) };
            Election { start_ms: now_ms + delay_ms, rank, epoch: None, votes: BTreeSet::new() }
        });
        match election.epoch {
            None if now_ms < election.asking_ms() => election.rank = election.rank.max(rank),
            None => {
                election.epoch = Some(self.next_epoch());
                info!("Asking for votes in epoch {}", self.current_epoch);
                self.broadcast(Body::VoteRequest);
            }
            Some(epoch)
                if election.votes.len() >= self.majority() && now_ms <= election.asking_ms() + voting_ms =>
            {
                self.member_mut(self.myself).epoch = epoch;
                return self.replace_primary();
            }
            Some(_) => {}
        }
        self.election = Some(election);
    }

    pub(super) fn replace_primary(&mut self) {
        info!("Taking over as a primary, in epoch {}", self.me().epoch);
        let slots = self.head_of(self.me()).slots.clone();
        self.make_primary(self.myself);
        self.assign(&slots, Some(self.myself));
        self.trim_inherited();
        (self.election, self.handover) = (None, None);
        self.review_health();
        self.announce();
    }

    pub(super) fn consider_vote(&mut self, request: &Header) {
        let Some(primary) = self.primary_of(&self.members[&request.sender]) else { return };
        let now_ms = self.now_ms();
        let has_failed = primary.is(Flags::FAILED) || (primary.id == self.myself && self.is_abdicating);
        let is_due = has_failed && primary.voted_ms.is_none_or(|ms| now_ms - ms >= 2 * self.timeout_ms());
        if self.me().is_voter()
            && request.current_epoch == self.current_epoch
            && self.last_vote_epoch < self.current_epoch
            && (is_due || request.is_forced)
            && self.later_claimants(&request.slots, request.epoch).is_empty()
        {
            info!("Voting for node {} in epoch {}", request.sender, self.current_epoch);
            self.member_mut(primary.id).voted_ms = Some(now_ms);
            self.last_vote_epoch = self.current_epoch;
            self.note_change();
            self.send(&[request.sender], Body::Vote);
        }
    }

    pub(super) fn count_vote(&mut self, vote: &Header) {
        if let Some(Election { epoch: Some(epoch), votes, .. }) = &mut self.election
            && vote.current_epoch >= *epoch
            && self.members[&vote.sender].is_voter()
        {
            votes.insert(vote.sender);
        }
    }
}

impl Election {
    fn asking_ms(&self) -> i64 {
        self.start_ms + self.rank as i64 * DELAY_A_RANK_MS
    }
}
