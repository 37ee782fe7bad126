//! Passes each change of a key on to those who observe it.

use super::Executor;
use super::clients::ClientId;
use crate::keyspace::{Change, Event, KeyChange};

impl Executor {
    /// Comes before anything that may change a key, so that no news is made that no one would hear.
    #[inline]
    pub(super) fn note_observers(&mut self) {
        let is_observed =
            !self.watchers.is_empty() || !self.waiters.keys.is_empty() || self.tracking.is_active();
        let effects = &mut self.keyspace.effects;
        (effects.is_observed, effects.published) = (is_observed, self.config.notify_keyspace_events);
    }

    /// Tells WATCH, waiters, client caches and subscribers of the changes since the last call.
    #[inline]
    pub fn spread_news(&mut self, author: Option<ClientId>) {
        if !self.keyspace.effects.news.is_empty() {
            let mut news = std::mem::take(&mut self.keyspace.effects.news);
            news.drain(..).for_each(|change| self.spread(&change, author));
            self.keyspace.effects.news = news;
        }
    }

    fn spread(&mut self, change: &Change, author: Option<ClientId>) {
        match change {
            Change::Key(KeyChange { event: Event::STIRRED, .. }) => self.waiters.notice(change),
            Change::Key(KeyChange { modifies: false, .. }) => {}
            _ => {
                self.disturb_watchers(change);
                self.waiters.notice(change);
                self.invalidate(change, author);
            }
        }
        if let Change::Key(change) = change {
            self.notify(change);
        }
    }
}
