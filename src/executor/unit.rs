//! The unit of work, in which every change of the data is made: a client's command, with all that it runs in
//! turn, or a slice of expiry or eviction.

use super::Executor;
use super::admission::Interruption;
use super::client::Origin;
use super::clients::ClientId;
use crate::keyspace::{Change, Event, KeyChange, Targets};

/// Lets wall time move on, runs `work`, seals the journal, delivers key events and serves waiters.
///
/// What a client's unit has done replays whole or not at all.
#[inline(always)]
pub(super) fn unit<H: AsMut<Executor> + ?Sized, T>(
    host: &mut H,
    author: Option<ClientId>,
    work: impl FnOnce(&mut H) -> T,
) -> T {
    host.as_mut().time.thaw();
    host.as_mut().note_observers();
    let outcome = work(host);
    let executor = host.as_mut();
    // Under a busy script, the journal's open records are the script's.
    if !matches!(executor.interruption(), Some(Interruption::Script(_))) {
        executor.seal(author);
        executor.deliver_key_events(author);
        executor.serve_waiters();
    }
    outcome
}

impl Executor {
    /// A unit of work that the server does of its own accord.
    pub(super) fn own_unit<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        unit(self, None, work)
    }

    /// Comes before anything that may change a key, so that no event is made that no one would hear.
    #[inline]
    pub(super) fn note_observers(&mut self) {
        let is_observed = !self.watchers.is_empty()
            || self.waiters.awaits_keys()
            || self.tracking.is_active()
            || self.long.has_claims();
        let effects = &mut self.keyspace.effects;
        (effects.is_observed, effects.published) = (is_observed, self.config.notify_keyspace_events);
    }

    /// Tells WATCH, long commands, waiters, client caches and subscribers of the changes since the last call.
    #[inline(always)]
    pub(super) fn deliver_key_events(&mut self, author: Option<ClientId>) {
        if !self.keyspace.effects.key_events.is_empty() {
            self.drain_key_events(author);
        }
    }

    #[inline(never)]
    fn drain_key_events(&mut self, author: Option<ClientId>) {
        let mut events = std::mem::take(&mut self.keyspace.effects.key_events);
        events.drain(..).for_each(|change| self.deliver_key_event(&change, author));
        self.keyspace.effects.key_events = events;
    }

    fn deliver_key_event(&mut self, change: &Change, author: Option<ClientId>) {
        match change {
            Change::Key(KeyChange { event: Event::KEY_READY, .. }) => self.waiters.notice(change),
            Change::Key(KeyChange { modifies: false, .. }) => {}
            _ => {
                self.was_flushed |= matches!(change, Change::Flushed(_));
                self.disturb_watchers(change);
                self.long.notice(change);
                self.waiters.notice(change);
                self.tracking.invalidate(change, author, &mut self.clients);
            }
        }
        if let Change::Key(change) = change {
            self.pubsub.notify(change, &mut self.clients);
        }
    }

    #[inline(always)]
    fn seal(&mut self, author: Option<ClientId>) {
        let journal = &mut self.keyspace.effects.journal;
        let written = journal.seal(author.is_some());
        let Some(id) = author else { return };
        if !written.is_empty() && self.clients[id].origin == Origin::User {
            let pending_bytes = journal.pending_bytes(Targets::REPLICAS) as u64;
            self.clients[id].write_offset = self.admission.conditions.stream_offset + pending_bytes;
            if written.contains(Targets::LOG) {
                self.clients.note_writer(id);
            }
        }
        if self.tracking.is_active() {
            self.tracking.finish_request(id, &mut self.clients);
        }
    }
}
