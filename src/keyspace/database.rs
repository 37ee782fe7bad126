//! One database: a table of entries, and the bookkeeping that finds those that need attention.
//!
//! Keys with a deadline cost no index. They lie in pages of their own, and each page has a lower bound on
//! its deadlines, so a sweep reads only the pages in which something may be due.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use rand::{Rng, RngExt};

use super::blessing::Blessed;
use super::entry::{Entry, Head, KeyLayout, LONGEST_EMBEDDED, can_embed};
use super::foreign::is_foreign;
use super::slot_index::SlotIndex;
use super::tally::Tally;
use super::usage::Usage;
use super::{Key, SLOTS, Slot, Slots, slot_of};

use crate::collections::{Handle, Table};
use crate::config::Config;
use crate::value::{Value, ValueRef};

const NEVER: i64 = i64::MAX;

#[derive(Default)]
pub struct Database {
    table: Table<KeyLayout>,
    /// For each page, a time before which none of its keys is due.
    earliest_ms: Vec<i64>,
    /// The keys that have a deadline.
    volatile: Tally,
    deadline_sum_ms: i128,
    /// The keys whose members expire, by the next member's deadline.
    pub(super) member_deadlines: BTreeSet<(i64, Handle)>,
    /// The keys whose values want compacting.
    pub(super) sparse: BTreeSet<Box<[u8]>>,
    pub(super) blessed: Blessed,
    /// A large argument of a request that is about to run.
    pub(super) expected: Weak<Value>,
    /// Only in a cluster.
    slots: Option<SlotIndex>,
}

impl Database {
    pub fn all_empty(config: &Config) -> Vec<Self> {
        std::iter::repeat_with(|| Self::empty(config.cluster_enabled)).take(config.databases).collect()
    }

    fn empty(has_slots: bool) -> Self {
        Self { slots: has_slots.then(SlotIndex::default), ..Self::default() }
    }

    /// Leaves an empty database of the same kind.
    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::empty(self.slots.is_some()))
    }

    pub fn count_in_slot(&self, slot: Slot) -> usize {
        self.slots.as_ref().map_or(0, |slots| slots.count(slot))
    }

    pub fn count_in(&self, slots: &Slots) -> usize {
        match &self.slots {
            Some(index) => slots.iter().map(|slot| index.count(slot)).sum(),
            None => self.handles_in(slots).count(),
        }
    }

    pub fn slots_in_use(&self) -> Slots {
        (0..SLOTS as Slot).filter(|&slot| self.count_in_slot(slot) > 0).collect()
    }

    /// A few keys of `slots`, or none, and others at the next call. Outside a cluster, all at once.
    pub(super) fn next_in_slots(&self, slots: &Slots, cursor: &mut usize) -> Vec<Handle> {
        self.slots
            .as_ref()
            .map_or_else(|| self.handles_in(slots).collect(), |it| it.next_handles(slots, cursor))
    }

    fn handles_in(&self, slots: &Slots) -> impl Iterator<Item = Handle> {
        self.table.slab().handles().filter(|&handle| slots.contains(slot_of(self.entry(handle).key())))
    }

    /// Expired or not.
    pub fn keys_in_slot(&self, slot: Slot) -> impl Iterator<Item = &[u8]> {
        self.slots.iter().flat_map(move |slots| slots.handles(slot)).map(|handle| self.entry(handle).key())
    }

    /// Sizes an empty database for the keys that a snapshot announces.
    pub fn reserve(&mut self, keys: usize) {
        if self.is_empty() {
            *self = Self { table: Table::with_capacity(keys), ..Self::empty(self.slots.is_some()) };
        }
    }

    /// Adds a key from a snapshot. Returns false, and adds nothing, if the key is there.
    pub fn load(&mut self, key: Key, value: Value, deadline_ms: Option<i64>, usage: Usage) -> bool {
        let is_new = self.find(key).is_none();
        if is_new {
            self.put_value(None, key, value, deadline_ms, usage);
        }
        is_new
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// How many keys have a deadline.
    pub fn volatile_len(&self) -> usize {
        self.volatile.total()
    }

    /// How many keys have members with a deadline.
    pub fn volatile_members_len(&self) -> usize {
        self.member_deadlines.len()
    }

    pub fn mean_deadline_ms(&self) -> Option<i64> {
        self.deadline_sum_ms.checked_div(self.volatile_len() as i128).map(|mean| mean as i64)
    }

    pub fn hole_bytes(&self) -> usize {
        self.table.slab().hole_bytes()
    }

    /// Every entry, expired or not.
    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.table.slab().handles().map(|handle| self.entry(handle))
    }

    /// A key's entry, expired or not.
    pub fn get(&self, key: Key) -> Option<Entry<'_>> {
        self.find(key).map(|handle| self.entry(handle))
    }

    /// Overlaps the cache misses of keys that are about to be used.
    pub fn prefetch(&self, keys: &[Key]) {
        const MOST_KEYS: usize = 256;
        let keys = &keys[..keys.len().min(MOST_KEYS)];
        if keys.len() > 2 {
            keys.iter().for_each(|key| self.prefetch_bucket(key.hash));
            keys.iter()
                .filter_map(|key| self.guess(key.hash))
                .for_each(|handle| _ = self.prefetch_entry(handle));
        }
    }

    /// The first step of a lookup that does not wait for memory.
    #[inline(always)]
    pub fn prefetch_bucket(&self, hash: u64) {
        self.table.prefetch_bucket(hash);
    }

    /// The second step: the entry that the lookup will most likely find.
    #[inline(always)]
    pub fn guess(&self, hash: u64) -> Option<Handle> {
        self.table.guess(hash)
    }

    /// The third step. Returns whether the value may lie further on.
    #[inline(always)]
    pub fn prefetch_entry(&self, handle: Handle) -> bool {
        self.table.slab().prefetch(handle);
        self.table.slab().may_have_attached(handle)
    }

    #[inline(always)]
    pub fn attached(&self, handle: Handle) -> Option<&Value> {
        self.table.slab().attached(handle)
    }

    pub(super) fn find(&self, key: Key) -> Option<Handle> {
        self.table.find(key)
    }

    /// Tries a guess first, which may be stale or from another database.
    #[inline(always)]
    pub(super) fn find_guided(&self, key: Key, guess: Option<Handle>) -> Option<Handle> {
        match guess {
            Some(handle) if self.table.holds(handle, key.bytes) => guess,
            _ => self.find(key),
        }
    }

    #[inline(always)]
    pub(super) fn entry(&self, handle: Handle) -> Entry<'_> {
        Entry { record: self.table.get(handle), attached: self.attached(handle) }
    }

    #[inline]
    pub(super) fn attached_mut(&mut self, handle: Handle) -> Option<&mut Value> {
        self.table.attached_mut(handle).map(Value::unshare)
    }

    /// A key's value, for another thread to read. A short string is copied.
    pub(super) fn share(&mut self, handle: Handle) -> Arc<Value> {
        let shared = self.table.attached_mut(handle).map(Value::share);
        shared.unwrap_or_else(|| self.entry(handle).value().to_value().into())
    }

    /// Whether `share` would give the same now.
    pub(super) fn still_has(&self, handle: Handle, shared: &Arc<Value>) -> bool {
        match (self.attached(handle), self.entry(handle).value(), &**shared) {
            (Some(Value::Shared(own)), ..) => Arc::ptr_eq(own, shared),
            (None, ValueRef::String(embedded), Value::String(copy)) => embedded == copy,
            _ => false,
        }
    }

    pub(super) fn stop_sharing(&mut self, key: Key) {
        if let Some(handle) = self.find(key).filter(|&handle| !self.is_lent(handle)) {
            self.attached_mut(handle);
        }
    }

    /// Upkeep leaves such a value for later, since a change would copy it.
    pub(super) fn is_lent(&self, handle: Handle) -> bool {
        self.attached(handle).is_some_and(Value::is_lent)
    }

    /// Gives a short string an allocation of its own, in which it can change.
    #[inline]
    pub(super) fn unembed(&mut self, handle: Handle, key: Key) -> Handle {
        let entry = self.entry(handle);
        if entry.attached.is_some() {
            return handle;
        }
        self.put_attached(Some(handle), key, entry.value().to_value(), entry.deadline_ms(), entry.usage()).0
    }

    /// Stores the usage that `revise` gives, if it gives one.
    #[inline(always)]
    pub(super) fn revise_usage(
        &mut self,
        handle: Handle,
        revise: impl FnOnce(Usage) -> Option<Usage>,
    ) -> Entry<'_> {
        let (record, attached) = self.table.edit(
            handle,
            #[inline(always)]
            |bytes| {
                if let Some(usage) = revise(Usage::read(bytes)) {
                    usage.write(bytes);
                }
            },
        );
        Entry { record, attached }
    }

    pub(super) fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(Entry)) -> u64 {
        self.table.scan(cursor, count, |handle| visit(self.entry(handle)))
    }

    pub(super) fn random(&self, rng: &mut impl Rng) -> Option<Entry<'_>> {
        self.table.random(rng).map(|handle| self.entry(handle))
    }

    /// An exactly uniform draw among the keys with a deadline.
    pub(super) fn random_volatile(&self, rng: &mut impl Rng) -> Option<Entry<'_>> {
        let total = Some(self.volatile_len()).filter(|&total| total > 0)?;
        let (page, nth) = self.volatile.locate(rng.random_range(0..total));
        self.table.slab().nth_in(page, nth).map(|handle| self.entry(handle))
    }

    /// Stores a string at a key whose entry, if it has one, is `old`. Returns a displaced attached value.
    #[inline]
    pub(super) fn put_string(
        &mut self,
        old: Option<Handle>,
        key: Key,
        string: &[u8],
        deadline_ms: Option<i64>,
        usage: Usage,
    ) -> Option<Value> {
        if !can_embed(key.bytes, string) {
            return self.put_attached(old, key, self.value_of(string), deadline_ms, usage).1;
        }
        let displaced = old.and_then(|handle| self.detach(handle));
        self.write(old, key, Some(string), deadline_ms, usage);
        displaced
    }

    fn value_of(&self, string: &[u8]) -> Value {
        let is_same =
            |value: &Arc<Value>| matches!(&**value, Value::String(own) if std::ptr::eq(&own[..], string));
        self.expected.upgrade().filter(is_same).map_or_else(|| Value::String(string.to_vec()), Value::Shared)
    }

    pub(super) fn put_value(
        &mut self,
        old: Option<Handle>,
        key: Key,
        value: Value,
        deadline_ms: Option<i64>,
        usage: Usage,
    ) -> Option<Value> {
        match &value {
            Value::String(string) if can_embed(key.bytes, string) => {
                self.put_string(old, key, string, deadline_ms, usage)
            }
            _ => self.put_attached(old, key, value, deadline_ms, usage).1,
        }
    }

    pub(super) fn put_attached(
        &mut self,
        old: Option<Handle>,
        key: Key,
        value: Value,
        deadline_ms: Option<i64>,
        usage: Usage,
    ) -> (Handle, Option<Value>) {
        let displaced = old.and_then(|handle| self.detach(handle));
        let handle = self.write(old, key, None, deadline_ms, usage);
        self.reschedule(handle, None, value.as_ref().next_member_deadline_ms());
        self.table.attach(handle, value);
        (handle, displaced)
    }

    pub(super) fn set_deadline(&mut self, handle: Handle, key: Key, deadline_ms: Option<i64>) {
        let (entry, mut copy) = (self.entry(handle), [0; LONGEST_EMBEDDED]);
        let embedded = match (entry.attached, entry.value()) {
            (None, ValueRef::String(string)) => {
                copy[..string.len()].copy_from_slice(string);
                Some(&copy[..string.len()])
            }
            _ => None,
        };
        let scheduled_ms = entry.value().next_member_deadline_ms();
        let moved = self.write(Some(handle), key, embedded, deadline_ms, entry.usage());
        self.reschedule(handle, scheduled_ms, None);
        self.reschedule(moved, None, scheduled_ms);
    }

    /// Returns the attached value.
    #[inline]
    pub(super) fn remove(&mut self, handle: Handle, key: Key) -> Option<Value> {
        let attached = self.detach(handle);
        self.forget_deadline(handle);
        self.table.remove(handle, key.hash);
        self.blessed.remove(key.bytes);
        note_slot(&mut self.slots, key.bytes, Some(handle), None);
        attached
    }

    /// Removes a key, and returns its value and deadline.
    pub(super) fn take_value(&mut self, handle: Handle, key: Key) -> (Value, Option<i64>) {
        let entry = self.entry(handle);
        let (embedded, deadline_ms) =
            (entry.attached.is_none().then(|| entry.value().to_value()), entry.deadline_ms());
        (self.remove(handle, key).or(embedded).expect("a value is attached or embedded"), deadline_ms)
    }

    /// Follows a change in when the next member of a key expires.
    #[inline]
    pub(super) fn reschedule(&mut self, handle: Handle, from_ms: Option<i64>, to_ms: Option<i64>) {
        if from_ms != to_ms {
            if let Some(from_ms) = from_ms {
                self.member_deadlines.remove(&(from_ms, handle));
            }
            self.member_deadlines.extend(to_ms.map(|to_ms| (to_ms, handle)));
        }
    }

    pub(super) fn pages(&self) -> usize {
        self.earliest_ms.len()
    }

    /// Visits a page's expired keys, which the caller has to remove. Returns whether it had to be read.
    pub(super) fn sweep_page(
        &mut self,
        page: usize,
        now_ms: i64,
        foreign_slots: Option<&Slots>,
        mut expired: impl FnMut(Handle, Key),
    ) -> bool {
        if self.earliest_ms[page] >= now_ms {
            return false;
        }
        let mut earliest_ms = NEVER;
        for handle in self.table.slab().handles_in(page) {
            let entry = self.entry(handle);
            if entry.is_expired(now_ms) && !is_foreign(foreign_slots, entry) {
                let key = Key::new(entry.key());
                self.table.prefetch_bucket(key.hash);
                expired(handle, key);
            } else if let Some(deadline_ms) = entry.deadline_ms() {
                earliest_ms = earliest_ms.min(deadline_ms.min(NEVER - 1));
            }
        }
        self.earliest_ms[page] = earliest_ms;
        true
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.table.is_sparse()
    }

    pub(super) fn compact(&mut self, budget: usize) -> bool {
        self.table.compact(budget, |slab, from, to| {
            let moved = Entry { record: slab.get(to), attached: slab.attached(to) };
            note_slot(&mut self.slots, moved.key(), Some(from), Some(to));
            if let Some(deadline_ms) = moved.deadline_ms() {
                self.volatile.add(from.page(), -1);
                self.volatile.add(to.page(), 1);
                note_deadline(&mut self.earliest_ms, to, deadline_ms);
            }
            if let Some(scheduled_ms) = moved.value().next_member_deadline_ms() {
                self.member_deadlines.remove(&(scheduled_ms, from));
                self.member_deadlines.insert((scheduled_ms, to));
            }
        })
    }

    #[inline]
    fn write(
        &mut self,
        old: Option<Handle>,
        key: Key,
        embedded: Option<&[u8]>,
        deadline_ms: Option<i64>,
        usage: Usage,
    ) -> Handle {
        let head = Head::new(key.bytes, embedded.is_some(), deadline_ms, usage);
        let parts = [head.bytes(), key.bytes, embedded.unwrap_or_default()];
        let handle = match old {
            Some(old) => {
                self.forget_deadline(old);
                self.table.replace(old, key.hash, head.kind, &parts)
            }
            None => self.table.insert(key.hash, head.kind, &parts),
        };
        if let Some(deadline_ms) = deadline_ms {
            self.volatile.add(handle.page(), 1);
            self.deadline_sum_ms += i128::from(deadline_ms);
            note_deadline(&mut self.earliest_ms, handle, deadline_ms);
        }
        note_slot(&mut self.slots, key.bytes, old, Some(handle));
        handle
    }

    #[inline]
    fn detach(&mut self, handle: Handle) -> Option<Value> {
        let value = self.table.detach(handle)?;
        self.reschedule(handle, value.as_ref().next_member_deadline_ms(), None);
        Some(value)
    }

    #[inline]
    fn forget_deadline(&mut self, handle: Handle) {
        if let Some(deadline_ms) = self.entry(handle).deadline_ms() {
            self.volatile.add(handle.page(), -1);
            self.deadline_sum_ms -= i128::from(deadline_ms);
        }
    }
}

#[inline(always)]
fn note_slot(slots: &mut Option<SlotIndex>, key: &[u8], from: Option<Handle>, to: Option<Handle>) {
    if let Some(slots) = slots
        && from != to
    {
        slots.note(key, from, to);
    }
}

#[inline]
fn note_deadline(earliest_ms: &mut Vec<i64>, handle: Handle, deadline_ms: i64) {
    earliest_ms.resize(earliest_ms.len().max(handle.page() + 1), NEVER);
    earliest_ms[handle.page()] = earliest_ms[handle.page()].min(deadline_ms.min(NEVER - 1));
}
