//! Removes what has expired: when a command meets it, and in a background sweep of bounded steps that also
//! compacts.

use super::effects::Event;
use super::{Key, Keyspace, OnExpired, ReadCtx};
use crate::collections::Handle;
use crate::value::deadlines::{Deadlines, MemberExpiry};
use crate::value::{Type, Value};

/// How many members one step of the sweep removes or moves.
const STEP_MEMBERS: usize = 256;
/// How many expired members a command may meet. Removing more would hold other clients up.
const MOST_MET: usize = 1024;
/// The same for each of the many keys that a scan comes across.
const MOST_GLIMPSED: usize = 16;

/// Where the sweep has got to.
#[derive(Default)]
pub(super) struct Sweep {
    db: usize,
    page: usize,
    is_compacting: bool,
}

impl ReadCtx<'_> {
    /// Whether the command comes from the log or from a primary, and has to do what it did when it first ran.
    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.on_expired == OnExpired::Keep
    }

    /// Deals with a key that has expired, or with its members that have. Returns it if it is still to be seen.
    #[cold]
    pub(super) fn handle_expired(&mut self, handle: Handle, &key: &Key) -> Option<Handle> {
        let (db, now_ms, config) = (self.db, self.now_ms(), self.config);
        match (self.on_expired, self.entry(handle).is_expired(now_ms)) {
            (OnExpired::Ignore, _) => {}
            (OnExpired::Keep, _) if self.needs_no_hidden => {}
            (OnExpired::Keep, _) => self.rearrange(handle, |members| members.unhide(None, config)),
            (OnExpired::Hide, true) => return None,
            (OnExpired::Hide, false) => {
                self.rearrange(handle, |members| members.hide_expired(now_ms));
                self.entry(handle).value().collection().filter(|members| !members.is_empty())?;
            }
            (OnExpired::Remove, true) => {
                self.keyspace.expire_key(db, handle, key);
                return None;
            }
            (OnExpired::Remove, false) => {
                return self.keyspace.expire_members(db, handle, key, usize::MAX).then_some(handle);
            }
        }
        Some(handle)
    }

    /// Promises that the command concerns no member of `key` but `names`, and makes such a promise for each key that
    /// it goes on to use. A replica then brings back only those of its hidden members. Were it to bring back all,
    /// the next read would hide them again, and every write would cost their number.
    #[inline]
    pub fn confine_to<'n>(&mut self, key: Key, names: impl IntoIterator<Item = &'n [u8]>) {
        if self.is_replaying() && self.keyspace.has_due_members(self.db) {
            self.unhide_only(key, &mut names.into_iter());
        }
    }

    #[cold]
    fn unhide_only(&mut self, key: Key, names: &mut dyn Iterator<Item = &[u8]>) {
        if let Some(handle) = self.keyspace.databases[self.db].find(key) {
            let (names, config) = (Vec::from_iter(names), self.config);
            self.rearrange(handle, |members| members.unhide(Some(&names), config));
            self.needs_no_hidden = true;
        }
    }

    /// Whether a member of any of these keys has a TTL.
    pub fn has_member_ttls(&self, keys: &[Key]) -> bool {
        let database = &self.keyspace.databases[self.db];
        let has_ttls =
            |&key| database.get(key).and_then(|entry| entry.value().next_member_deadline_ms()).is_some();
        database.volatile_members_len() > 0 && keys.iter().any(has_ttls)
    }

    /// If `key` has more expired members than a command of so many `words` may meet, removes some and returns
    /// true. The command is then to wait while others have their turn.
    pub fn reduce_backlog(&mut self, key: Key, words: usize) -> bool {
        // Each wait costs a new parse of the request, so a long one gets a long step.
        let (db, most) = (self.db, MOST_MET + words);
        let Some(handle) = self.keyspace.databases[db].find(key) else { return false };
        let is_long = self.on_expired == OnExpired::Remove
            && self.has_backlog(handle, most)
            && !self.keyspace.databases[db].is_lent(handle);
        if is_long {
            self.keyspace.expire_members(db, handle, key, most);
        }
        is_long
    }

    /// Finds a key for a command that wants none of its members, and so leaves a backlog of them to the sweep.
    pub(super) fn glimpse(&mut self, key: Key) -> Option<Handle> {
        let handle = self.keyspace.databases[self.db].find(key)?;
        if self.has_backlog(handle, MOST_GLIMPSED) || self.keyspace.databases[self.db].is_lent(handle) {
            return self.is_visible(self.entry(handle)).then_some(handle);
        }
        self.find(key)
    }

    /// Whether a key that has not expired itself has at least `least` members that have.
    fn has_backlog(&self, handle: Handle, least: usize) -> bool {
        let (entry, now_ms) = (self.entry(handle), self.now_ms());
        let hidden = entry.value().deadlines().map_or(0, Deadlines::hidden_len);
        entry.value().expiring().is_some_and(|members| hidden + members.count_due(now_ms, least) >= least)
            && !entry.is_expired(now_ms)
    }

    /// Hides members or brings them back, which is no change that anyone hears of.
    fn rearrange(&mut self, handle: Handle, rearrange: impl FnOnce(&mut dyn MemberExpiry)) {
        let database = &mut self.keyspace.databases[self.db];
        let Some(value) = database.attached_mut(handle) else { return };
        let scheduled_ms = value.as_ref().next_member_deadline_ms();
        if let Some(members) = value.expiring_mut() {
            rearrange(members);
        }
        let next_ms = value.as_ref().next_member_deadline_ms();
        database.reschedule(handle, scheduled_ms, next_ms);
    }
}

impl Keyspace {
    /// Whether any key of a database has a member whose time has come.
    #[inline]
    pub fn has_due_members(&self, db: usize) -> bool {
        self.databases[db]
            .member_deadlines
            .first()
            .is_some_and(|&(deadline_ms, _)| deadline_ms <= self.now_ms())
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

    /// Removes up to `limit` of them, and returns whether the key is still there.
    fn expire_members(&mut self, db: usize, handle: Handle, key: Key, limit: usize) -> bool {
        let now_ms = self.now_ms();
        let Some(value) = self.databases[db].attached_mut(handle) else { return true };
        let (command, event) = match value.as_ref().kind() {
            Type::Set => ("SREM", Event::set("sexpired")),
            Type::SortedSet => ("ZREM", Event::sorted_set("zexpired")),
            _ => ("HDEL", Event::hash("hexpired")),
        };
        let scheduled_ms = value.as_ref().next_member_deadline_ms();
        let Some(collection) = value.expiring_mut() else { return true };
        let expired = collection.remove_expired(now_ms, limit);
        let mut names: Vec<&[u8]> = expired.iter().map(|member| &*member.name).collect();
        if self.effects.wants_members() {
            // Subscribers see one order, whatever the encoding.
            names.sort_unstable_by_key(|&name| (name.len(), name));
        }
        self.counters.expired_members += names.len() as u64;
        self.effects.record_own(db, key.bytes, event, command, &names);
        self.after_edit(db, handle, key, scheduled_ms)
    }

    fn expire_next_page(&mut self, db: usize) -> bool {
        const STEP_PAGES: usize = 1024;
        let (now_ms, database) = (self.now_ms(), &mut self.databases[db]);
        let (mut expired, mut names) = (Vec::new(), Vec::new());
        let mut pages = (self.sweep.page..database.pages()).take(STEP_PAGES).peekable();
        let has_pages = pages.peek().is_some();
        for page in pages {
            self.sweep.page = page + 1;
            let was_read = database.sweep_page(page, now_ms, self.foreign_slots.as_ref(), |handle, key| {
                expired.push((handle, key.hash, names.len()..names.len() + key.bytes.len()));
                names.extend_from_slice(key.bytes);
            });
            if was_read {
                break;
            }
        }
        for (handle, hash, name) in expired {
            self.expire_key(db, handle, Key { hash, bytes: &names[name] });
        }
        has_pages
    }

    fn expire_next_members(&mut self, db: usize) -> bool {
        let database = &self.databases[db];
        let mut due =
            database.member_deadlines.iter().take_while(|(deadline_ms, _)| *deadline_ms <= self.now_ms());
        let may_expire = |handle| !database.is_lent(handle) && !self.is_foreign(database.entry(handle));
        let Some(&(_, handle)) = due.find(|&&(_, handle)| may_expire(handle)) else { return false };
        let name = database.entry(handle).key().to_vec();
        let key = Key::new(&name);
        if database.entry(handle).is_expired(self.now_ms()) {
            self.expire_key(db, handle, key);
        } else {
            self.expire_members(db, handle, key, STEP_MEMBERS);
        }
        true
    }

    fn compact_next(&mut self, db: usize) -> bool {
        let database = &mut self.databases[db];
        let is_lent =
            |name: &[u8]| database.find(Key::new(name)).is_some_and(|handle| database.is_lent(handle));
        if let Some(name) = database.sparse.iter().find(|name| !is_lent(name)).cloned() {
            database.sparse.remove(&name);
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
