//! What follows from a change: a record in the journal, and an event for whoever observes keys.

use std::ops::Range;
use std::sync::mpsc::Sender;

use super::journal::{Journal, Record, Targets};
use super::reclaim::{Garbage, Reclaimer};
use crate::config::{Config, EventClasses};

/// What happened to a key, as keyspace notifications name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub class: EventClasses,
    pub name: &'static str,
}

impl Event {
    pub const DEL: Self = Self::generic("del");
    pub const EXPIRE: Self = Self::generic("expire");
    pub const PERSIST: Self = Self::generic("persist");
    pub const EXPIRED: Self = Self::new(EventClasses::EXPIRED, "expired");
    pub const EVICTED: Self = Self::new(EventClasses::EVICTED, "evicted");
    pub const NEW: Self = Self::new(EventClasses::NEW, "new");
    pub const OVERWRITTEN: Self = Self::new(EventClasses::OVERWRITTEN, "overwritten");
    pub const TYPE_CHANGED: Self = Self::new(EventClasses::TYPE_CHANGED, "type_changed");
    pub const KEY_MISS: Self = Self::new(EventClasses::KEY_MISS, "keymiss");
    /// A change that has no notification.
    pub const UNNAMED: Self = Self::new(EventClasses::empty(), "");

    /// Nothing that readers see has changed, but the key's waiters should run again.
    pub const KEY_READY: Self = Self::new(EventClasses::empty(), "ready");

    pub const fn new(class: EventClasses, name: &'static str) -> Self {
        Self { class, name }
    }

    pub const fn generic(name: &'static str) -> Self {
        Self::new(EventClasses::GENERIC, name)
    }

    pub const fn string(name: &'static str) -> Self {
        Self::new(EventClasses::STRING, name)
    }

    pub const fn list(name: &'static str) -> Self {
        Self::new(EventClasses::LIST, name)
    }

    pub const fn set(name: &'static str) -> Self {
        Self::new(EventClasses::SET, name)
    }

    pub const fn sorted_set(name: &'static str) -> Self {
        Self::new(EventClasses::SORTED_SET, name)
    }

    pub const fn hash(name: &'static str) -> Self {
        Self::new(EventClasses::HASH, name)
    }

    pub const fn stream(name: &'static str) -> Self {
        Self::new(EventClasses::STREAM, name)
    }

    pub const fn array(name: &'static str) -> Self {
        Self::new(EventClasses::ARRAY, name)
    }

    pub const fn json(name: &'static str) -> Self {
        Self::new(EventClasses::MODULE, name)
    }
}

pub enum Change {
    Key(KeyChange),
    Flushed(Range<usize>),
    Swapped(usize, usize),
}

pub struct KeyChange {
    pub db: usize,
    pub key: Box<[u8]>,
    pub event: Event,
    /// False for an event that only notifies: it breaks no WATCH and spoils no client's cache.
    pub modifies: bool,
    /// The members that it concerns, if notifications ask for them.
    pub members: Vec<Box<[u8]>>,
}

#[derive(Default)]
pub struct Effects {
    pub journal: Journal,
    pub reclaimer: Reclaimer,
    /// How many changes there have ever been.
    pub changes_made: u64,
    /// Where a script has asked that its commands not go. What expires meanwhile still does.
    pub muted: Targets,
    /// Whether anyone watches, awaits or caches a key.
    pub is_observed: bool,
    /// The classes of events that are published.
    pub published: EventClasses,
    /// What the executor has yet to deliver.
    pub key_events: Vec<Change>,
    /// For the next event.
    pub(super) members: Vec<Box<[u8]>>,
    command_changed: bool,
    command_logged: bool,
}

impl Effects {
    pub(super) fn new(config: &Config, reclaimer: Option<Sender<Garbage>>) -> Self {
        Self {
            journal: Journal::new(&config.rename_command),
            reclaimer: Reclaimer::new(reclaimer),
            ..Self::default()
        }
    }

    /// The running command has changed a key.
    #[inline]
    pub(super) fn record(&mut self, db: usize, key: &[u8], event: Event) {
        self.mark_changed();
        self.tell(db, key, event, true);
    }

    /// The server has changed a key of its own accord, as `command` on the key and `members` would.
    pub(super) fn record_own(
        &mut self,
        db: usize,
        key: &[u8],
        event: Event,
        command: &str,
        members: &[&[u8]],
    ) {
        match members {
            [] => self.journal.write(Targets::all(), db, command, &[key]),
            _ => self.journal.write(Targets::all(), db, command, &[&[key], members].concat()),
        }
        self.changes_made += 1;
        self.name_members(members);
        self.tell(db, key, event, true);
    }

    #[inline]
    pub(super) fn tell(&mut self, db: usize, key: &[u8], event: Event, modifies: bool) {
        if (modifies && self.is_observed) || self.published.intersects(event.class) {
            let members = std::mem::take(&mut self.members);
            self.key_events.push(Change::Key(KeyChange { db, key: key.into(), event, modifies, members }));
        } else {
            self.members.clear();
        }
    }

    #[inline]
    pub(super) fn name_members(&mut self, members: impl IntoIterator<Item: AsRef<[u8]>>) {
        if self.wants_members() {
            self.members.extend(members.into_iter().map(|member| member.as_ref().into()));
        }
    }

    pub(super) fn announce(&mut self, change: Change) {
        self.key_events.push(change);
    }

    /// Has the running command logged as it came, unless it logs something else.
    #[inline]
    pub fn mark_changed(&mut self) {
        self.command_changed = true;
        self.changes_made += 1;
    }

    /// Logs a command in place of the running one. There may be several.
    #[inline]
    pub fn log_as(&mut self, db: usize, name: &'static str, arguments: impl FnOnce(&mut Record)) {
        self.command_logged = true;
        self.journal.stage(!self.muted, db, name, arguments);
    }

    /// Passes a command that changes no data on to replicas, in its place among the writes.
    pub fn replicate(&mut self, db: usize, name: &str, arguments: &[&[u8]]) {
        self.journal.write(Targets::REPLICAS - self.muted, db, name, arguments);
    }

    /// Takes over what the running command has done in another keyspace.
    pub(super) fn adopt(&mut self, other: Self) {
        self.journal.adopt(other.journal);
        self.changes_made += other.changes_made;
        self.key_events.extend(other.key_events);
        (self.command_changed, self.command_logged) = (other.command_changed, other.command_logged);
    }

    #[inline(always)]
    pub fn finish_command(&mut self, db: usize, name: &str, arguments: &[&[u8]]) {
        if self.command_logged {
            self.journal.unstage();
        } else if self.command_changed {
            self.journal.write(!self.muted, db, name, arguments);
        }
        (self.command_changed, self.command_logged) = (false, false);
        if !self.members.is_empty() {
            self.members = Vec::new();
        }
    }

    #[inline]
    pub(super) fn wants_members(&self) -> bool {
        let by_member = EventClasses::SUBKEYSPACE
            | EventClasses::SUBKEYEVENT
            | EventClasses::SUBKEYSPACE_ITEM
            | EventClasses::SUBKEYSPACE_EVENT;
        self.published.intersects(by_member)
    }
}
