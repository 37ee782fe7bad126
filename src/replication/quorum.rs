//! `min-replicas-to-ack`: no client hears of a write until so many replicas have confirmed it.

use super::Replication;
use crate::executor::Clients;

#[derive(Default)]
pub(super) struct Quorum {
    /// How far replicas have to get to have every write, unless enough of them are there already.
    unconfirmed: Option<u64>,
    /// The count of changes when it was last noted, and whether those that follow need confirming.
    changes: u64,
    is_in_force: bool,
    /// A load's changes are not writes.
    has_started: bool,
}

impl Replication {
    /// Takes the count of all changes so far, and the bytes that the stream is yet to get for them. It comes after
    /// each commit, and after whatever may have changed the server's role or settings.
    #[inline]
    pub fn note_changes(&mut self, changes: u64, pending_bytes: usize) {
        let is_in_force = self.wanted_acks() > 0 && self.quorum.has_started;
        let was_in_force = std::mem::replace(&mut self.quorum.is_in_force, is_in_force);
        if std::mem::replace(&mut self.quorum.changes, changes) != changes && was_in_force {
            self.quorum.unconfirmed = Some(self.stream.offset + pending_bytes as u64);
            self.acks.should_ask = true;
        }
    }

    /// Lets go of the output that may leave. Returns the offset that new output has to wait for, if any.
    #[inline]
    pub fn review_quorum(&mut self, clients: &mut Clients) -> Option<u64> {
        let unconfirmed = self.quorum.unconfirmed?;
        // Asking is what moves the stream on from 0.
        self.acks.should_ask |= self.stream.offset == 0;
        let confirmed = self.confirmed_offset();
        let oldest_ms = match self.config.min_replicas_max_lag {
            0 => i64::MIN,
            seconds => self.time.monotonic_ms() - 1000 * seconds as i64,
        };
        clients.release_held(confirmed, oldest_ms);
        self.quorum.unconfirmed.take_if(|_| Some(unconfirmed) <= confirmed);
        self.quorum.unconfirmed
    }

    /// What a primary has loaded may end in writes that no replica got. Offset 0 would not do, as that is also what a
    /// replica confirms whose log has nothing.
    pub(super) fn doubt_loaded_data(&mut self, has_data: bool) {
        self.quorum.has_started = true;
        self.quorum.unconfirmed = (has_data && self.wanted_acks() > 0).then_some(self.stream.offset.max(1));
    }

    /// The data is now another primary's, so what was unconfirmed may be gone.
    pub(super) fn abandon_unconfirmed(&mut self, clients: &mut Clients) {
        self.quorum.unconfirmed = None;
        clients.release_held(None, i64::MAX);
    }

    /// Whether a write now could not be confirmed.
    #[inline]
    pub fn lacks_quorum(&self) -> bool {
        let (wanted, max_lag) = (self.wanted_acks(), self.config.min_replicas_max_lag);
        let is_recent = |heard_ms| max_lag == 0 || self.time.seconds_since(heard_ms) <= max_lag;
        wanted > 0
            && self.online_replicas().filter(|it| it.acknowledges && is_recent(it.heard_ms)).count() < wanted
    }

    #[inline]
    fn wanted_acks(&self) -> usize {
        if self.is_replica() { 0 } else { self.config.min_replicas_to_ack }
    }

    /// The offset that enough replicas have to reach to have every write, unless they have.
    #[inline]
    pub fn unconfirmed_offset(&self) -> Option<u64> {
        self.quorum.unconfirmed
    }

    /// The furthest offset that enough replicas have reached.
    pub fn confirmed_offset(&self) -> Option<u64> {
        let wanted = self.config.min_replicas_to_ack;
        let offsets = || self.online_replicas().filter_map(|replica| replica.acked_offset);
        let is_confirmed = |&offset: &u64| offsets().filter(|&other| other >= offset).count() >= wanted;
        offsets().chain([u64::MAX]).filter(is_confirmed).max()
    }
}
