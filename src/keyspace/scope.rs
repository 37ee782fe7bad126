//! How an edit of a value says what it did.

use super::effects::{Change, Effects, Event, KeyChange};
use super::journal::Record;
use crate::config::Config;
use crate::time::Time;
use crate::value::Value;

/// What an edit answers, and what it did.
pub enum Edit<T> {
    Unchanged(T),
    Changed(T, Event),
    /// Logged, but not a change to what readers see, such as a consumer group's progress.
    Noted(T),
}

impl<T> Edit<T> {
    #[inline]
    pub fn changed_if(is_changed: bool, answer: T, event: Event) -> Self {
        if is_changed { Self::Changed(answer, event) } else { Self::Unchanged(answer) }
    }
}

/// What an edit may use besides the value.
pub struct Scope<'a> {
    pub config: &'a Config,
    pub(super) time: &'a Time,
    effects: &'a mut Effects,
    db: usize,
    key: &'a [u8],
    is_new: bool,
    pub(super) is_changed: bool,
    weight: u64,
}

impl<'a> Scope<'a> {
    #[inline]
    pub(super) fn new(
        config: &'a Config,
        time: &'a Time,
        effects: &'a mut Effects,
        db: usize,
        key: &'a [u8],
        is_new: bool,
    ) -> Self {
        Self { config, time, effects, db, key, is_new, is_changed: false, weight: 1 }
    }

    #[inline]
    pub fn now_ms(&self) -> i64 {
        self.time.unix_ms()
    }

    /// Whether the key did not exist before this edit.
    #[inline]
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Logs this in place of the running command, which would not replay the same. There may be several.
    #[inline]
    pub fn log_as(&mut self, name: &'static str, arguments: impl FnOnce(&mut Record)) {
        self.effects.log_as(self.db, name, arguments);
    }

    /// Records a change that comes before the one that the edit returns.
    #[inline]
    pub fn record(&mut self, event: Event) {
        self.begin_change();
        self.effects.record(self.db, self.key, event);
    }

    /// Publishes an event that modifies nothing that readers see.
    pub fn notify(&mut self, event: Event) {
        self.effects.tell(self.db, self.key, event, false);
    }

    /// Counts this edit as so many changes for the `save` rules, where it would be one.
    #[inline]
    pub fn counts_as(&mut self, changes: usize) {
        self.weight = changes as u64;
    }

    /// Has the key's waiters run again, though nothing that readers see has changed.
    pub fn wake_waiters(&mut self) {
        let (db, key) = (self.db, self.key.into());
        self.effects.announce(Change::Key(KeyChange {
            db,
            key,
            event: Event::KEY_READY,
            modifies: false,
            members: Vec::new(),
        }));
    }

    /// Names the members that the next event concerns.
    #[inline]
    pub fn name_members(&mut self, members: impl IntoIterator<Item: AsRef<[u8]>>) {
        self.effects.name_members(members);
    }

    /// Frees a value, in the background if it is large.
    pub fn discard(&mut self, value: impl Into<Value>) {
        self.effects.reclaimer.discard(value.into());
    }

    #[inline]
    fn begin_change(&mut self) {
        if !std::mem::replace(&mut self.is_changed, true) && self.is_new {
            let members = std::mem::take(&mut self.effects.members);
            self.notify(Event::NEW);
            self.effects.members = members;
        }
    }

    #[inline]
    pub(super) fn close<T>(&mut self, edit: Edit<T>) -> T {
        let answer = match edit {
            Edit::Unchanged(answer) => return answer,
            Edit::Changed(answer, event) => {
                self.record(event);
                answer
            }
            Edit::Noted(answer) => {
                self.begin_change();
                self.effects.mark_changed();
                answer
            }
        };
        self.effects.changes_made = self.effects.changes_made - 1 + self.weight;
        answer
    }
}
