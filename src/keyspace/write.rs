//! The one path by which a command changes a key.
//!
//! A `&mut` value exists only inside a closure, which has to say what it did. So no handler can forget the
//! log, WATCH, waiters, notifications or client caches, and no empty collection survives.

use std::ops::{Deref, DerefMut, Range};

use super::effects::{Change, Event};
use super::journal::Record;
use super::read::{ReadCtx, as_type};
use super::scope::{Edit, Scope};
use super::usage::Usage;
use super::{Database, Key, Keyspace};
use crate::collections::Handle;
use crate::resp::CommandError;
use crate::value::hash::forget_shared_names;
use crate::value::{Readable, Type, Typed, Value};

/// The deadline of a key that gets a new value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    Never,
    Keep,
    AtMs(i64),
}

impl From<Option<i64>> for Expiry {
    fn from(deadline_ms: Option<i64>) -> Self {
        deadline_ms.map_or(Self::Never, Self::AtMs)
    }
}

/// A command that changes a key is logged as it came, unless it calls `log_as`.
pub struct WriteCtx<'a>(pub ReadCtx<'a>);

impl<'a> Deref for WriteCtx<'a> {
    type Target = ReadCtx<'a>;

    #[inline]
    fn deref(&self) -> &ReadCtx<'a> {
        &self.0
    }
}

impl DerefMut for WriteCtx<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl WriteCtx<'_> {
    /// Reads a key that is about to be written, which is neither a hit nor a miss.
    #[inline]
    pub fn current<V: Readable + ?Sized>(&mut self, key: Key) -> Result<Option<&V>, CommandError> {
        as_type(self.peek(key).map(|entry| entry.value()))
    }

    /// Edits the value at `key`, starting from an empty one. On `Err`, `edit` has changed nothing.
    #[inline]
    pub fn upsert<V: Typed + Default, T>(
        &mut self,
        key: Key,
        edit: impl FnOnce(&mut V, &mut Scope) -> Result<Edit<T>, CommandError>,
    ) -> Result<T, CommandError> {
        match self.find(key) {
            Some(handle) => self.edit_entry(handle, key, edit),
            None => self.create(key, edit),
        }
    }

    /// Edits the value at `key`, if there is one.
    #[inline]
    pub fn update<V: Typed, T>(
        &mut self,
        key: Key,
        edit: impl FnOnce(&mut V, &mut Scope) -> Result<Edit<T>, CommandError>,
    ) -> Result<Option<T>, CommandError> {
        self.find(key).map(|handle| self.edit_entry(handle, key, edit)).transpose()
    }

    /// Replaces whatever is at `key`.
    #[inline]
    pub fn set_string(&mut self, key: Key, string: &[u8], expiry: Expiry, event: Event) {
        self.overwrite(key, Type::String, expiry, event, |database, old, deadline_ms, usage| {
            database.put_string(old, key, string, deadline_ms, usage)
        });
    }

    /// Gives a string its next value, as INCR does: the key keeps its deadline and is not overwritten.
    #[inline]
    pub fn revise_string(&mut self, key: Key, string: &[u8], event: Event) {
        let Some(old) = self.find(key) else { return self.set_string(key, string, Expiry::Never, event) };
        let (db, entry) = (self.db, self.touch(old));
        let (deadline_ms, usage) = (entry.deadline_ms(), entry.usage());
        self.keyspace.databases[db].put_string(Some(old), key, string, deadline_ms, usage);
        self.keyspace.effects.record(db, key.bytes, event);
    }

    /// Replaces whatever is at `key`. An empty collection deletes it.
    pub fn store(&mut self, key: Key, value: impl Into<Value>, expiry: Expiry, event: Event) {
        let value = value.into();
        if value.as_ref().is_spent() {
            self.remove(key, Event::DEL);
            return;
        }
        self.overwrite(key, value.as_ref().kind(), expiry, event, |database, old, deadline_ms, usage| {
            database.put_value(old, key, value, deadline_ms, usage)
        });
    }

    /// Like `store`, for a value that comes from another key or a dump. The caller announces it as `NEW`,
    /// whatever was there, and what it replaces is told last, as in Redis.
    pub fn install(&mut self, key: Key, value: Value, expiry: Expiry, event: Event) {
        let (old, kind) = (self.find(key), value.as_ref().kind());
        let old_kind = self.put(old, expiry, |database, deadline_ms, usage| {
            database.put_value(old, key, value, deadline_ms, usage)
        });
        self.0.keyspace.effects.record(self.0.db, key.bytes, event);
        self.notify_replaced(key, old_kind, kind);
    }

    /// Returns whether the key was there.
    #[inline]
    pub fn remove(&mut self, key: Key, event: Event) -> bool {
        let (Some(handle), db) = (self.find(key), self.db) else { return false };
        self.keyspace.drop_entry(db, handle, key);
        self.keyspace.effects.record(db, key.bytes, event);
        true
    }

    /// Stands for storing a value whose deadline has passed, which counts as a key that has expired.
    #[cold]
    pub fn store_expired(&mut self, key: Key) {
        self.keyspace.counters.expired_keys += 1;
        if self.remove(key, Event::DEL) {
            self.log_as("DEL", |record| _ = record.arg(key.bytes));
        }
    }

    /// Removes a key, and returns its value and deadline.
    pub fn take(&mut self, key: Key, event: Event) -> Option<(Value, Option<i64>)> {
        let (handle, db) = (self.find(key)?, self.db);
        let taken = self.keyspace.databases[db].take_value(handle, key);
        self.keyspace.effects.record(db, key.bytes, event);
        Some(taken)
    }

    /// Returns whether the key was there.
    pub fn set_deadline(&mut self, key: Key, deadline_ms: Option<i64>, event: Event) -> bool {
        let (Some(handle), db) = (self.find(key), self.db) else { return false };
        self.touch(handle);
        self.keyspace.databases[db].set_deadline(handle, key, deadline_ms);
        self.keyspace.effects.record(db, key.bytes, event);
        true
    }

    /// For a key that the command has stored. Looking it up anew could expire members of it before it is logged.
    pub fn set_usage(&mut self, key: Key, usage: Usage) {
        let database = &mut self.0.keyspace.databases[self.0.db];
        if let Some(handle) = database.find(key) {
            database.revise_usage(handle, |_| Some(usage));
        }
    }

    /// Publishes a further event of a change that is recorded already.
    #[inline]
    pub fn notify(&mut self, key: Key, event: Event) {
        self.0.keyspace.effects.tell(self.0.db, key.bytes, event, false);
    }

    /// Logs this in place of the running command, which would not replay the same. There may be several.
    #[inline]
    pub fn log_as(&mut self, name: &'static str, arguments: impl FnOnce(&mut Record)) {
        self.0.keyspace.effects.log_as(self.0.db, name, arguments);
    }

    /// Works on another database for a moment.
    pub fn in_database<T>(&mut self, db: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let own = std::mem::replace(&mut self.db, db);
        let answer = work(self);
        self.db = own;
        answer
    }

    pub fn flush(&mut self, dbs: Range<usize>, in_background: bool) {
        let Keyspace { databases, effects, .. } = self.0.keyspace;
        for old in databases[dbs.clone()].iter_mut().map(Database::take) {
            effects.changes_made += old.len() as u64;
            if in_background && !old.is_empty() {
                effects.reclaimer.discard_all(old.len(), old);
            }
        }
        forget_shared_names();
        effects.mark_changed();
        effects.announce(Change::Flushed(dbs));
    }

    pub fn swap(&mut self, first: usize, second: usize) {
        self.keyspace.databases.swap(first, second);
        self.keyspace.effects.mark_changed();
        self.keyspace.effects.announce(Change::Swapped(first, second));
    }

    #[inline]
    fn split<'s>(&'s mut self, key: Key<'s>, is_new: bool) -> (&'s mut Database, Scope<'s>) {
        let ReadCtx { keyspace, config, db, .. } = &mut self.0;
        let Keyspace { databases, effects, time, .. } = keyspace;
        (&mut databases[*db], Scope::new(config, time, effects, *db, key.bytes, is_new))
    }

    fn create<V: Typed + Default, T>(
        &mut self,
        key: Key,
        edit: impl FnOnce(&mut V, &mut Scope) -> Result<Edit<T>, CommandError>,
    ) -> Result<T, CommandError> {
        let ((database, mut scope), mut value) = (self.split(key, true), V::default());
        let edited = edit(&mut value, &mut scope)?;
        let (answer, value) = (scope.close(edited), value.into());
        if scope.is_changed && value.as_ref().is_spent() {
            scope.notify(Event::DEL);
        } else if scope.is_changed {
            database.put_attached(
                None,
                key,
                value,
                None,
                Usage::fresh(scope.time.recent_unix_ms(), scope.config),
            );
        }
        Ok(answer)
    }

    #[inline]
    fn edit_entry<V: Typed, T>(
        &mut self,
        handle: Handle,
        key: Key,
        edit: impl FnOnce(&mut V, &mut Scope) -> Result<Edit<T>, CommandError>,
    ) -> Result<T, CommandError> {
        self.touch_for_edit(handle);
        let (database, mut scope) = self.split(key, false);
        let handle = if V::TYPE == Type::String { database.unembed(handle, key) } else { handle };
        let value = database.attached_mut(handle).ok_or(CommandError::WrongType)?;
        let scheduled_ms = value.as_ref().next_member_deadline_ms();
        let edited = edit(V::of_mut(value).ok_or(CommandError::WrongType)?, &mut scope)?;
        let answer = scope.close(edited);
        if scope.is_changed {
            self.0.keyspace.after_edit(self.0.db, handle, key, scheduled_ms);
        }
        Ok(answer)
    }

    /// One copy serves every handler.
    #[inline(never)]
    fn touch_for_edit(&mut self, handle: Handle) {
        self.touch(handle);
    }

    #[inline]
    fn overwrite(
        &mut self,
        key: Key,
        kind: Type,
        expiry: Expiry,
        event: Event,
        put: impl FnOnce(&mut Database, Option<Handle>, Option<i64>, Usage) -> Option<Value>,
    ) {
        let old = self.find(key);
        match self.put(old, expiry, |database, deadline_ms, usage| put(database, old, deadline_ms, usage)) {
            None => self.notify(key, Event::NEW),
            old_kind => self.notify_replaced(key, old_kind, kind),
        }
        self.0.keyspace.effects.record(self.0.db, key.bytes, event);
    }

    /// Returns the type of the value that was at `old`.
    #[inline]
    pub(super) fn put(
        &mut self,
        old: Option<Handle>,
        expiry: Expiry,
        put: impl FnOnce(&mut Database, Option<i64>, Usage) -> Option<Value>,
    ) -> Option<Type> {
        let (db, now_ms, config) = (self.db, self.keyspace.time.recent_unix_ms(), self.config);
        let entry = old.map(|handle| self.touch(handle));
        let old_kind = entry.map(|entry| entry.value().kind());
        let usage = entry.map_or_else(|| Usage::fresh(now_ms, config), |entry| entry.usage());
        let deadline_ms = match expiry {
            Expiry::Never => None,
            Expiry::Keep => entry.and_then(|entry| entry.deadline_ms()),
            Expiry::AtMs(deadline_ms) => Some(deadline_ms),
        };
        if let Some(displaced) = put(&mut self.keyspace.databases[db], deadline_ms, usage) {
            self.keyspace.effects.reclaimer.discard(displaced);
        }
        old_kind
    }

    #[inline]
    fn notify_replaced(&mut self, key: Key, old_kind: Option<Type>, kind: Type) {
        if old_kind.is_some() {
            self.notify(key, Event::OVERWRITTEN);
        }
        if old_kind.is_some_and(|old_kind| old_kind != kind) {
            self.notify(key, Event::TYPE_CHANGED);
        }
    }
}

impl Keyspace {
    /// Tidies up after a value has changed in place, and returns whether its key is still there.
    pub(super) fn after_edit(
        &mut self,
        db: usize,
        handle: Handle,
        key: Key,
        scheduled_ms: Option<i64>,
    ) -> bool {
        let database = &mut self.databases[db];
        let value = database.entry(handle).value();
        let Some(collection) = value.collection() else { return true };
        let (is_spent, is_sparse, next_ms) =
            (value.is_spent(), collection.is_sparse(), value.next_member_deadline_ms());
        database.reschedule(handle, scheduled_ms, next_ms);
        if is_spent {
            self.drop_entry(db, handle, key);
            self.effects.tell(db, key.bytes, Event::DEL, false);
        } else if is_sparse && !database.sparse.contains(key.bytes) {
            database.sparse.insert(key.bytes.into());
        }
        !is_spent
    }

    #[inline]
    pub(super) fn drop_entry(&mut self, db: usize, handle: Handle, key: Key) {
        if let Some(value) = self.databases[db].remove(handle, key) {
            self.effects.reclaimer.discard(value);
        }
    }
}
