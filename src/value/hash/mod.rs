//! A map from field names to strings: one packed allocation while it is small, then a table.
//!
//! Either form keeps the deadlines of its fields itself, so that no name is stored twice.

mod fields;
mod names;
mod packed;
#[cfg(test)]
mod tests;

use std::convert::Infallible;

use rand::Rng;

use fields::Fields;
pub use fields::{FieldValue, Pair};
pub use names::forget_shared_names;

use super::deadlines::{Expiring, LATEST_DEADLINE_MS, MemberExpiry, keeps_deadlines};
use super::lookup::prefetch_table;
use super::{Collection, PrefetchHint};
use crate::collections::Name;
use crate::config::Config;

/// Its `Deadlines` hold only the fields that are hidden.
#[derive(Clone, Default)]
pub struct Hash(Expiring<Fields>);

const _: () = assert!(size_of::<Hash>() <= 32);

impl Hash {
    /// An empty hash in the form that `fields` fields will need, as far as their number tells.
    pub fn with_capacity(fields: usize, config: &Config) -> Self {
        let mut hash = Self::default();
        if fields > config.hash_max_listpack_entries {
            hash.0.make_large(fields);
        }
        hash
    }

    /// Runs `fill`, which sets `fields` fields, on a hash that has room for them.
    #[inline]
    pub fn batch<T>(&mut self, fields: usize, config: &Config, fill: impl FnOnce(&mut Self) -> T) -> T {
        let is_presized = fields > config.hash_max_listpack_entries && matches!(*self.0, Fields::Packed(_));
        if is_presized {
            self.0.make_large(fields);
        }
        let answer = fill(self);
        if is_presized {
            // The names may have been all repeats.
            self.compact(usize::MAX);
        }
        answer
    }

    /// Fastest through `for_each`.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Pair<'_>> {
        self.0.iter()
    }

    /// Every field with its deadline.
    pub fn iter_timed(&self) -> impl Iterator<Item = (Pair<'_>, Option<i64>)> {
        self.0.iter_timed()
    }

    #[inline]
    pub fn get<'a>(&self, name: impl Name<'a>) -> Option<FieldValue<'_>> {
        self.0.get(name)
    }

    /// Visits the value of each name, faster than `get` would.
    #[inline]
    pub fn get_each(&self, names: &[&[u8]], visit: impl FnMut(Option<FieldValue>)) {
        self.0.get_each(names, visit);
    }

    /// Sets a field, which loses its deadline. Returns whether it is new.
    #[inline]
    pub fn insert<'a>(&mut self, name: impl Name<'a>, value: &[u8], config: &Config) -> bool {
        self.clear_deadline(name.bytes());
        self.overwrite(name, value, config)
    }

    /// Like `insert`, but the field keeps its deadline.
    #[inline]
    pub fn overwrite<'a>(&mut self, name: impl Name<'a>, value: &[u8], config: &Config) -> bool {
        let before = self.len();
        let Ok(_) = self.update(name, config, |_| Ok::<_, Infallible>(value));
        self.len() > before
    }

    /// Sets a field to what `change` makes of its value, and keeps its deadline.
    #[inline]
    pub fn update<'a, V: AsRef<[u8]>, E>(
        &mut self,
        name: impl Name<'a>,
        config: &Config,
        change: impl FnOnce(Option<FieldValue>) -> Result<V, E>,
    ) -> Result<V, E> {
        self.0.update(name, config, change)
    }

    /// Removes a field, and returns what `read` makes of its value.
    #[inline]
    pub fn remove<'a, T>(&mut self, name: impl Name<'a>, read: impl FnOnce(FieldValue) -> T) -> Option<T> {
        self.0.remove(name, read)
    }

    /// An exactly uniform draw.
    #[inline]
    pub fn random(&self, rng: &mut impl Rng) -> Option<Pair<'_>> {
        self.0.random(rng)
    }

    /// Visits about `count` fields from `cursor` on, or all of a small hash. Returns the next cursor.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, visit: impl FnMut(Pair<'a>)) -> u64 {
        self.0.scan(cursor, count, visit)
    }
}

impl Collection for Hash {
    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    fn encoding(&self, _config: &Config) -> &'static str {
        match &*self.0 {
            Fields::Packed(pack) => pack.encoding(),
            Fields::Large(_) => "hashtable",
        }
    }

    fn heap_bytes(&self) -> usize {
        self.0.deadline_bytes()
            + match &*self.0 {
                Fields::Packed(pack) => pack.heap_bytes(),
                Fields::Large(table) => table.heap_bytes(),
            }
    }

    #[inline]
    fn prefetch(&self, hint: &mut PrefetchHint, step: usize) -> bool {
        match &*self.0 {
            Fields::Packed(pack) => pack.prefetch(),
            Fields::Large(table) => return prefetch_table(table, hint, step),
        }
        false
    }

    #[inline]
    fn is_sparse(&self) -> bool {
        matches!(&*self.0, Fields::Large(table) if table.is_sparse())
    }

    fn compact(&mut self, budget: usize) -> bool {
        let Fields::Large(table) = &mut *self.0 else { return false };
        table.compact(budget)
    }
}

impl MemberExpiry for Hash {
    keeps_deadlines!();

    fn has_member(&self, name: &[u8]) -> bool {
        self.get(name).is_some()
    }

    fn take_member(&mut self, name: &[u8]) -> Option<Box<[u8]>> {
        self.remove(name, |value| value.to_text().into())
    }

    fn restore_member(&mut self, name: &[u8], value: &[u8], config: &Config) {
        self.insert(name, value, config);
    }

    fn deadline_ms(&self, name: &[u8]) -> Option<i64> {
        self.next_deadline_ms().and_then(|_| self.0.deadline_ms(name))
    }

    fn set_deadline(&mut self, name: &[u8], deadline_ms: i64) {
        self.0.set_deadline(name, Some(deadline_ms.min(LATEST_DEADLINE_MS)));
    }

    #[inline]
    fn clear_deadline(&mut self, name: &[u8]) -> bool {
        self.next_deadline_ms().is_some() && self.0.set_deadline(name, None)
    }

    #[inline]
    fn next_deadline_ms(&self) -> Option<i64> {
        self.0.next_deadline_ms()
    }

    fn next_to_expire(&self) -> Option<&[u8]> {
        self.0.next_to_expire()
    }

    fn count_due(&self, now_ms: i64, most: usize) -> usize {
        self.0.count_due(now_ms, most)
    }

    fn has_all_expired(&self, now_ms: i64) -> bool {
        match &*self.0 {
            Fields::Packed(pack) => self.count_due(now_ms, pack.len()) == pack.len(),
            Fields::Large(table) => table.are_all_due(now_ms, table.len()),
        }
    }
}
