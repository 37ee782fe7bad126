//! A set of strings: an intset while all are integers and few, then one packed allocation, then a table.

mod algebra;
mod form;
mod large;
mod naturals;
#[cfg(test)]
mod tests;

use rand::Rng;

pub use algebra::Combined;
pub(super) use algebra::{Keep, is_worth_pouring};
use form::{Form, most_small};
use large::{Large, for_each_window};

use super::deadlines::{Expiring, MemberExpiry, keeps_deadlines};
use super::{AsMember, Collection, Member, PrefetchHint};
use crate::collections::intset::IntSet;
use crate::config::Config;

/// A batch smaller than this gains nothing from prefetching.
const SMALLEST_BATCH: usize = 4;

#[derive(Clone, Default)]
pub struct Set(Expiring<Form>);

const _: () = assert!(size_of::<Set>() <= 24);

impl Set {
    /// An empty set in the form that `members` members will need, as far as their number tells.
    pub fn with_capacity(members: usize, config: &Config) -> Self {
        let mut set = Self::default();
        if members > most_small(config) {
            set.0.make_large(members);
        }
        set
    }

    /// Sheds the room that `with_capacity` made and the members did not take.
    pub fn fitted(mut self) -> Self {
        if let Form::Large(large) = &mut *self.0 {
            large.shrink_to_fit();
        }
        self
    }

    #[inline(always)]
    fn form(&self) -> &Form {
        &self.0
    }

    pub(super) fn is_packed(&self) -> bool {
        matches!(self.form(), Form::Packed(_))
    }

    /// The members, while the encoding is `intset`.
    #[inline]
    pub fn as_integers(&self) -> Option<&IntSet> {
        self.0.as_integers()
    }

    /// Fastest through `for_each`.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Member<'_>> {
        self.0.iter()
    }

    #[inline]
    pub fn contains(&self, name: impl AsMember) -> bool {
        self.0.contains(name)
    }

    /// Tells `answer` of each name in turn.
    pub fn contains_each(&self, names: &[&[u8]], mut answer: impl FnMut(bool)) {
        let Some(large) = self.0.as_large().filter(|_| names.len() >= SMALLEST_BATCH) else {
            return names.iter().for_each(|&name| answer(self.contains(name)));
        };
        for_each_window(names.iter().copied().map(Member::Text), |window| {
            large.prefetch(window);
            window.iter().for_each(|&probe| answer(large.contains(probe)));
            true
        });
    }

    /// Returns whether the member is new. One that is not keeps its deadline.
    #[inline]
    pub fn insert(&mut self, name: impl AsMember, config: &Config) -> bool {
        self.0.insert(name, config)
    }

    /// Returns how many were new.
    pub fn insert_all<'a>(
        &mut self,
        names: impl ExactSizeIterator<Item = &'a [u8]>,
        config: &Config,
    ) -> usize {
        let (before, was_small) = (self.len(), self.0.as_large().is_none());
        let mut names = names.peekable();
        if let Some(&first) = names.peek() {
            self.0.prepare_for(first.into(), names.len(), config);
        }
        match &mut *self.0 {
            Form::Large(large) if names.len() >= SMALLEST_BATCH => {
                large.edit_all(names.map(Member::Text), Large::insert);
                if was_small {
                    // The table was sized for the batch, which may have been all repeats.
                    large.shrink_to_fit();
                }
            }
            members => names.for_each(|name| _ = members.insert(name, config)),
        }
        self.len() - before
    }

    #[inline]
    pub fn remove(&mut self, name: impl AsMember) -> bool {
        if let Expiring::Timed(timed) = &mut self.0 {
            name.member().with_text(|name| timed.1.remove(name));
        }
        self.0.remove(name)
    }

    /// Returns how many were there.
    pub fn remove_all(&mut self, names: &[&[u8]]) -> usize {
        let (before, names) = (self.len(), names.iter().copied());
        match &mut self.0 {
            Expiring::Plain(Form::Large(large)) if names.len() >= SMALLEST_BATCH => {
                large.edit_all(names.map(Member::Text), Large::remove);
            }
            _ => names.for_each(|name| _ = self.remove(name)),
        }
        before - self.len()
    }

    /// An exactly uniform draw.
    #[inline]
    pub fn random(&self, rng: &mut impl Rng) -> Option<Member<'_>> {
        self.0.random(rng)
    }

    /// Removes an exactly uniform draw, and returns what `read` makes of it.
    #[inline]
    pub fn pop_random<T>(&mut self, rng: &mut impl Rng, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        if let Expiring::Plain(Form::Large(large)) = &mut self.0 {
            return large.pop_random(rng, |member| member.with_text(read));
        }
        let name = self.random(rng)?.to_text().into_owned();
        self.remove(&*name);
        Some(read(&name))
    }

    /// Visits about `count` members from `cursor` on, or all of a small set. Returns the next cursor.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, visit: impl FnMut(Member<'a>)) -> u64 {
        match self.form() {
            Form::Large(large) => large.scan(cursor, count, visit),
            small => {
                small.iter().for_each(visit);
                0
            }
        }
    }
}

impl Collection for Set {
    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    fn encoding(&self, config: &Config) -> &'static str {
        match self.form() {
            Form::Integers(_) => "intset",
            Form::Packed(pack) if !pack.is_marked() && pack.len() <= config.set_max_listpack_entries => {
                "listpack"
            }
            _ => "hashtable",
        }
    }

    fn heap_bytes(&self) -> usize {
        self.0.deadline_bytes()
            + match self.form() {
                Form::Integers(integers) => integers.heap_bytes(),
                Form::Packed(pack) => pack.heap_bytes(),
                Form::Large(large) => large.heap_bytes(),
            }
    }

    #[inline]
    fn prefetch(&self, hint: &mut PrefetchHint, step: usize) -> bool {
        match self.form() {
            Form::Integers(integers) => integers.prefetch(),
            Form::Packed(pack) => pack.prefetch(),
            Form::Large(large) => return large.prefetch_step(hint, step),
        }
        false
    }

    #[inline]
    fn is_sparse(&self) -> bool {
        self.0.as_large().is_some_and(Large::is_sparse)
    }

    fn compact(&mut self, budget: usize) -> bool {
        let Form::Large(large) = &mut *self.0 else { return false };
        large.compact(budget)
    }
}

impl MemberExpiry for Set {
    keeps_deadlines!();

    fn has_member(&self, name: &[u8]) -> bool {
        self.contains(name)
    }

    fn take_member(&mut self, name: &[u8]) -> Option<Box<[u8]>> {
        self.remove(name).then(Box::default)
    }

    fn restore_member(&mut self, name: &[u8], _payload: &[u8], config: &Config) {
        self.insert(name, config);
    }
}
