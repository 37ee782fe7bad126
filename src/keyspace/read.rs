//! A command's view of one database. It never shows a key or a member whose time has come.

use super::effects::Event;
use super::entry::Entry;
use super::wait::Wait;
use super::{Chance, Dialect, Key, Keyspace, OnExpired, Patience};
use crate::collections::Handle;
use crate::config::{Config, MaxmemoryPolicy};
use crate::memory::Allowance;
use crate::resp::{CommandError, Replied};
use crate::value::{Readable, Value, ValueRef};

pub struct ReadCtx<'a> {
    pub(super) keyspace: &'a mut Keyspace,
    pub config: &'a Config,
    pub db: usize,
    pub on_expired: OnExpired,
    /// Set by `confine_to`.
    pub(super) needs_no_hidden: bool,
    /// Whether using a key counts towards keeping it from eviction.
    pub touches: bool,
    /// Where prefetching saw the command's first key.
    pub likely_entry: Option<Handle>,
    /// False in a transaction or a script, and for the log and a primary.
    pub can_wait: bool,
    /// Its commands are refused nothing, not even memory.
    pub is_from_log: bool,
    /// What the command asked for with `wait_for`.
    pub wait: Option<Box<Wait>>,
}

impl<'a> ReadCtx<'a> {
    #[inline]
    pub fn new(keyspace: &'a mut Keyspace, config: &'a Config, db: usize, on_expired: OnExpired) -> Self {
        Self {
            keyspace,
            config,
            db,
            on_expired,
            needs_no_hidden: false,
            touches: true,
            likely_entry: None,
            can_wait: false,
            is_from_log: false,
            wait: None,
        }
    }

    #[inline]
    pub fn now_ms(&self) -> i64 {
        self.keyspace.now_ms()
    }

    /// Whether a deadline that a command is about to set has come already, so that it deletes instead.
    #[inline]
    pub fn is_past(&self, deadline_ms: i64) -> bool {
        deadline_ms <= self.now_ms() && self.on_expired == OnExpired::Remove
    }

    /// Comes before a change that a replica needs `dialect` to follow. A user is refused while one that lacks it
    /// is attached. What a primary has done cannot be refused, so such a replica is dropped instead.
    pub fn require(&mut self, dialect: Dialect) -> Result<(), CommandError> {
        if !self.is_replaying() && self.keyspace.effects.journal.target_dialect.is_some_and(|it| it < dialect)
        {
            return Err(CommandError::Err(
                "the key's slot is on its way to a node that may not support this",
            ));
        }
        if !self.is_replaying() && !self.keyspace.effects.journal.reaches(dialect) {
            return Err(CommandError::Err(match dialect {
                Dialect::Zest => {
                    "a replica is attached that does not support member expiry, TIEBREAK, SCORES or BLESS"
                }
                Dialect::Modules => "a replica is attached that may not support JSON and sketches",
                _ => "a replica is attached that supports only what Redis and Valkey share",
            }));
        }
        self.keyspace.effects.journal.needs(dialect);
        Ok(())
    }

    /// For a request that needs `dialect` though its effect does not: a primary's is passed on as it came.
    #[inline]
    pub fn relays(&mut self, dialect: Dialect) {
        if self.is_replaying() {
            self.keyspace.effects.journal.needs(dialect);
        }
    }

    /// How large a value the command may build.
    #[inline]
    pub fn allowance(&self) -> Allowance {
        match self.is_replaying() {
            false => Allowance::now(),
            true if self.is_from_log => Allowance::UNLIMITED,
            true => Allowance::for_primary(),
        }
    }

    #[inline(always)]
    pub fn patience(&self) -> Patience {
        Patience { most_bytes: self.config.long_command_threshold, can_wait: self.can_wait }
    }

    /// Fails if there is no room for a working copy of a key's value. Returns the size of that.
    pub fn check_copy(&mut self, key: Key) -> Result<usize, CommandError> {
        let bytes = self.peek(key).map_or(0, Entry::memory_bytes);
        self.allowance().check_derived(bytes).map(|()| bytes)
    }

    #[inline]
    pub fn rng(&self) -> Chance {
        self.keyspace.chance.clone()
    }

    /// Waits if the client can. `nothing` is the reply if it cannot, or when the time is up.
    pub fn wait_for(&mut self, wait: Wait, nothing: Replied) -> Replied {
        self.wait = self.can_wait.then(|| Box::new(wait));
        nothing
    }

    /// Reads a key of one type, such as `Set`, or `[u8]` for a string.
    #[inline(always)]
    pub fn get<V: Readable + ?Sized>(&mut self, key: Key) -> Result<Option<&V>, CommandError> {
        as_type(self.value(key))
    }

    /// Reads a key of any type. Like `get`, it counts as a hit or a miss, and as a use of the key.
    #[inline(never)]
    pub fn value(&mut self, key: Key) -> Option<ValueRef<'_>> {
        let found = self.find_live(key);
        self.count(key, found).map(|handle| self.read(handle).value())
    }

    /// Reads several keys at once.
    pub fn values(&mut self, keys: &[Key]) -> Vec<Option<ValueRef<'_>>> {
        self.prefetch(keys);
        // Expiring one key moves no other.
        let mut read = |&key| {
            let found = self.find(key);
            self.count(key, found).inspect(|&handle| _ = self.read(handle))
        };
        let handles: Vec<_> = keys.iter().map(&mut read).collect();
        handles.into_iter().map(|handle| Some(self.entry(handle?).value())).collect()
    }

    /// Counts as a hit or a miss, but not as a use.
    #[inline]
    pub fn inspect(&mut self, key: Key) -> Option<Entry<'_>> {
        let found = self.find(key);
        let handle = self.count(key, found)?;
        Some(self.entry(handle))
    }

    /// Counts as nothing.
    #[inline]
    pub fn peek(&mut self, key: Key) -> Option<Entry<'_>> {
        let handle = self.find(key)?;
        Some(self.entry(handle))
    }

    /// Refreshes a cache that a string keeps in its own bytes. Clients can see those, so it is logged.
    pub fn refresh_cache(&mut self, key: Key, refresh: impl FnOnce(&mut [u8])) {
        if self.on_expired != OnExpired::Hide
            && let Some(handle) = self.find(key)
            && let handle = self.keyspace.databases[self.db].unembed(handle, key)
            && let Some(Value::String(bytes)) = self.keyspace.databases[self.db].attached_mut(handle)
        {
            refresh(bytes);
            self.keyspace.effects.record(self.db, key.bytes, Event::UNNAMED);
        }
    }

    /// Overlaps the cache misses of keys that are about to be used.
    pub fn prefetch(&self, keys: &[Key]) {
        self.keyspace.databases[self.db].prefetch(keys);
    }

    /// Includes expired keys that are yet to be removed.
    pub fn key_count(&self) -> usize {
        self.keyspace.key_count(self.db)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.keyspace.databases[self.db]
            .iter()
            .filter(|&entry| self.is_visible(entry) && !self.keyspace.is_foreign(entry))
    }

    /// One step of a cursor scan, as `Table::scan`.
    pub fn scan(&mut self, cursor: u64, count: usize, mut visit: impl FnMut(Entry)) -> u64 {
        let mut doubtful: Vec<Box<[u8]>> = Vec::new();
        let time = &*self.keyspace.time;
        let next = self.keyspace.databases[self.db].scan(cursor, count, |entry| match entry.is_due(time) {
            _ if self.keyspace.is_foreign(entry) => {}
            true => doubtful.push(entry.key().into()),
            false => visit(entry),
        });
        for key in doubtful {
            if let Some(handle) = self.glimpse(Key::new(&key)) {
                visit(self.entry(handle));
            }
        }
        next
    }

    /// Where expired keys cannot be removed and are all that it draws, it gives one of those, as Redis does.
    pub fn random_key(&mut self) -> Option<Box<[u8]>> {
        const DRAWS: usize = 100;
        for draw in 1..=DRAWS {
            let entry = self.keyspace.databases[self.db].random(&mut self.keyspace.rng)?;
            if self.keyspace.is_foreign(entry) {
                continue;
            }
            let key: Box<[u8]> = entry.key().into();
            if self.glimpse(Key::new(&key)).is_some() || (draw == DRAWS && self.on_expired == OnExpired::Hide)
            {
                return Some(key);
            }
        }
        self.entries().next().map(|entry| entry.key().into())
    }

    pub(super) fn is_visible(&self, entry: Entry) -> bool {
        let now_ms = self.now_ms();
        let has_no_members = || entry.value().expiring().is_some_and(|all| all.has_all_expired(now_ms));
        self.on_expired == OnExpired::Keep
            || !entry.is_due(&self.keyspace.time)
            || !(entry.is_expired(now_ms) || has_no_members())
    }

    #[inline(always)]
    pub(super) fn entry(&self, handle: Handle) -> Entry<'_> {
        self.keyspace.databases[self.db].entry(handle)
    }

    /// Every handler looks keys up, so one copy of this serves them all and stays in the cache.
    #[inline(never)]
    pub(super) fn find(&mut self, key: Key) -> Option<Handle> {
        self.find_live(key)
    }

    #[inline(always)]
    fn find_live(&mut self, key: Key) -> Option<Handle> {
        let handle = self.keyspace.databases[self.db].find_guided(key, self.likely_entry)?;
        if self.entry(handle).is_due(&self.keyspace.time) {
            return self.handle_expired(handle, &key);
        }
        Some(handle)
    }

    #[inline(always)]
    fn count(&mut self, key: Key, found: Option<Handle>) -> Option<Handle> {
        if found.is_some() {
            self.keyspace.counters.hits += 1;
        } else {
            self.keyspace.counters.misses += 1;
            self.keyspace.effects.tell(self.db, key.bytes, Event::KEY_MISS, false);
        }
        found
    }

    /// Counts a read as a use, unless eviction goes by writes alone.
    #[inline(always)]
    fn read(&mut self, handle: Handle) -> Entry<'_> {
        let policy = self.config.maxmemory_policy;
        self.use_if(!matches!(policy, MaxmemoryPolicy::AllkeysLrm | MaxmemoryPolicy::VolatileLrm), handle)
    }

    #[inline(always)]
    pub(super) fn touch(&mut self, handle: Handle) -> Entry<'_> {
        self.use_if(true, handle)
    }

    #[inline(always)]
    fn use_if(&mut self, counts: bool, handle: Handle) -> Entry<'_> {
        let (Keyspace { databases, time, rng, is_forked, .. }, config) = (&mut *self.keyspace, self.config);
        let counts = counts && self.touches && !*is_forked;
        databases[self.db].revise_usage(
            handle,
            #[inline(always)]
            |usage| if counts { Some(usage.used(time.recent_unix_ms(), config, rng)) } else { None },
        )
    }
}

#[inline(always)]
pub(super) fn as_type<V: Readable + ?Sized>(value: Option<ValueRef<'_>>) -> Result<Option<&V>, CommandError> {
    value.map(|value| V::of(value).ok_or(CommandError::WrongType)).transpose()
}
