//! Removes what has expired: when a command meets it, and in a background sweep of bounded steps that also
//! compacts.

use super::effects::Event;
use super::{Key, Keyspace, OnExpired};
use crate::collections::Handle;
use crate::config::Config;
use crate::value::{Expired, Type, Value};

/// How many members one step of the sweep removes or moves.
const STEP_MEMBERS: usize = 256;

/// Members that a replica keeps out of sight for the length of one command.
pub(super) struct Hidden {
    db: usize,
    handle: Handle,
    members: Vec<Expired>,
}

/// Where the sweep has got to.
#[derive(Default)]
pub(super) struct Sweep {
    db: usize,
    page: usize,
    is_compacting: bool,
}

impl Keyspace {
    /// Deals with a key that has expired, or with up to `limit` of its members. Returns it if it is still
    /// to be seen.
    #[cold]
    pub(super) fn settle(
        &mut self,
        db: usize,
        handle: Handle,
        &key: &Key,
        on_expired: OnExpired,
        limit: usize,
    ) -> Option<Handle> {
        let is_key_expired = self.databases[db].entry(handle).is_expired(self.now_ms);
        let is_visible = match (on_expired, is_key_expired) {
            (OnExpired::Keep, _) => true,
            (OnExpired::Hide, true) => false,
            (OnExpired::Hide, false) => self.hide_members(db, handle),
            (OnExpired::Remove, false) => self.expire_members(db, handle, key, limit),
            (OnExpired::Remove, true) => {
                self.expire_key(db, handle, key);
                false
            }
        };
        is_visible.then_some(handle)
    }

    /// Ends a command: what was hidden from it comes back.
    #[inline(always)]
    pub fn unhide(&mut self, config: &Config) {
        if !self.hidden.is_empty() {
            self.put_hidden_back(config);
        }
    }

    #[cold]
    fn put_hidden_back(&mut self, config: &Config) {
        while let Some(Hidden { db, handle, members }) = self.hidden.pop() {
            if let Some(collection) = self.databases[db].attached_mut(handle).and_then(Value::expiring_mut) {
                collection.put_back(members, config);
            }
        }
    }

    /// Takes one short step of a sweep over all databases. Returns false when the sweep is complete.
    pub fn sweep_step(&mut self, may_expire: bool) -> bool {
        let db = self.sweep.db;
        let has_worked = (may_expire && (self.expire_next_page(db) || self.expire_next_members(db)))
            || (!self.is_forked && self.compact_next(db));
        if !has_worked {
            self.sweep = Sweep { db: (db + 1) % self.databases.len(), ..Sweep::default() };
        }
        has_worked || self.sweep.db != 0
    }

    fn expire_key(&mut self, db: usize, handle: Handle, key: Key) {
        self.drop_entry(db, handle, key);
        self.counters.expired_keys += 1;
        self.effects.record_own(db, key.bytes, Event::EXPIRED, "DEL", &[]);
    }

    fn expire_members(&mut self, db: usize, handle: Handle, key: Key, limit: usize) -> bool {
        let Some(value) = self.databases[db].attached_mut(handle) else { return true };
        let (command, event) = match value.as_ref().kind() {
            Type::Set => ("SREM", Event::set("sexpired")),
            Type::SortedSet => ("ZREM", Event::sorted_set("zexpired")),
            _ => ("HDEL", Event::hash("hexpired")),
        };
        let Some(collection) = value.expiring_mut() else { return true };
        let scheduled_ms = collection.next_deadline_ms();
        let expired = collection.remove_expired(self.now_ms, limit);
        let names: Vec<&[u8]> = expired.iter().map(|member| &*member.name).collect();
        self.counters.expired_members += names.len() as u64;
        self.effects.record_own(db, key.bytes, event, command, &names);
        self.after_edit(db, handle, key, scheduled_ms)
    }

    fn hide_members(&mut self, db: usize, handle: Handle) -> bool {
        let Some(collection) = self.databases[db].attached_mut(handle).and_then(Value::expiring_mut) else {
            return true;
        };
        let members = collection.remove_expired(self.now_ms, usize::MAX);
        self.hidden.push(Hidden { db, handle, members });
        !collection.is_empty()
    }

    fn expire_next_page(&mut self, db: usize) -> bool {
        const STEP_PAGES: usize = 1024;
        let database = &mut self.databases[db];
        let (mut expired, mut names) = (Vec::new(), Vec::new());
        let mut pages = (self.sweep.page..database.pages()).take(STEP_PAGES).peekable();
        let has_pages = pages.peek().is_some();
        for page in pages {
            self.sweep.page = page + 1;
            let was_read = database.sweep_page(page, self.now_ms, |handle, key| {
                expired.push((handle, key.hash, names.len()..names.len() + key.bytes.len()));
                names.extend_from_slice(key.bytes);
            });
            if was_read {
                break;
            }
        }
        for (handle, hash, name) in expired {
            self.expire_key(db, handle, Key { hash, bytes: &names[name] });
            self.effects.journal.seal();
        }
        has_pages
    }

    fn expire_next_members(&mut self, db: usize) -> bool {
        let database = &self.databases[db];
        let due = database.member_deadlines.first().filter(|(deadline_ms, _)| *deadline_ms <= self.now_ms);
        let Some(name) = due.map(|(_, name)| name.clone()) else { return false };
        let key = Key::new(&name);
        database
            .find(key)
            .map(|handle| self.settle(db, handle, &key, OnExpired::Remove, STEP_MEMBERS))
            .is_some()
    }

    fn compact_next(&mut self, db: usize) -> bool {
        let database = &mut self.databases[db];
        if let Some(name) = database.sparse.pop_first() {
            let value = database.find(Key::new(&name)).and_then(|handle| database.attached_mut(handle));
            if value
                .and_then(Value::collection_mut)
                .is_some_and(|collection| collection.compact(STEP_MEMBERS))
            {
                database.sparse.insert(name);
            }
            return true;
        }
        self.sweep.is_compacting =
            (self.sweep.is_compacting || database.is_sparse()) && database.compact(STEP_MEMBERS);
        self.sweep.is_compacting
    }
}
