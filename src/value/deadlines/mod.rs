//! Expiry of single members, for hashes, sets and sorted sets alike.
//!
//! `Deadlines` lie beside a collection and refer to members by name. So they survive any change of encoding, and a
//! collection that has none carries no trace of them. A hash has room for them among its fields instead.

mod hidden;
mod index;
mod schedule;
#[cfg(test)]
mod tests;

use std::ops::{Deref, DerefMut};
use std::{iter, mem};

pub use index::Deadlines;
pub(super) use schedule::{HeapPlace, Schedule};

use super::Collection;
use crate::config::Config;

/// Redis holds a member's deadline in 48 bits, which last until the year 10889.
pub(super) const LATEST_DEADLINE_MS: i64 = (1 << 48) - 1;

/// A member whose deadline has come.
pub struct Expired {
    pub name: Box<[u8]>,
    /// What the collection held for it: a field's value, a score's bytes, or nothing.
    payload: Box<[u8]>,
    deadline_ms: i64,
}

/// A collection whose members can expire.
pub trait MemberExpiry: Collection {
    /// Those that lie beside it, which a hash's do not. The other methods answer for every type.
    fn deadlines(&self) -> Option<&Deadlines>;

    /// Makes room for deadlines on first use.
    fn deadlines_mut(&mut self) -> &mut Deadlines;

    fn has_member(&self, name: &[u8]) -> bool;

    /// Removes a member and its deadline, and returns its `Expired::payload`.
    fn take_member(&mut self, name: &[u8]) -> Option<Box<[u8]>>;

    /// Comes before members are taken that may have to be restored.
    fn prepare_to_hide(&mut self) {}

    /// Adds again what `take_member` removed.
    fn restore_member(&mut self, name: &[u8], payload: &[u8], config: &Config);

    #[inline]
    fn deadline_ms(&self, name: &[u8]) -> Option<i64> {
        self.deadlines()?.get(name)
    }

    /// `name` must be a member. The deadline may have passed. One that no snapshot could hold is brought forward.
    fn set_deadline(&mut self, name: &[u8], deadline_ms: i64) {
        debug_assert!(self.has_member(name));
        let members = self.len();
        self.deadlines_mut().insert(name, deadline_ms.min(LATEST_DEADLINE_MS), members);
    }

    /// Returns whether `name` had a deadline.
    #[inline]
    fn clear_deadline(&mut self, name: &[u8]) -> bool {
        self.deadlines().is_some() && self.deadlines_mut().remove(name)
    }

    /// When its next member expires, in Unix milliseconds.
    #[inline]
    fn next_deadline_ms(&self) -> Option<i64> {
        self.deadlines()?.earliest().map(|(deadline_ms, _)| deadline_ms)
    }

    /// The member that `next_deadline_ms` belongs to.
    fn next_to_expire(&self) -> Option<&[u8]> {
        self.deadlines()?.earliest().map(|(_, name)| name)
    }

    /// How many deadlines are `now_ms` or earlier, counting no further than `most`.
    fn count_due(&self, now_ms: i64, most: usize) -> usize {
        self.deadlines().map_or(0, |deadlines| deadlines.count_due(now_ms, most))
    }

    /// Whether no member is left at `now_ms`.
    fn has_all_expired(&self, now_ms: i64) -> bool {
        self.deadlines().is_some_and(|deadlines| deadlines.are_all_due(now_ms, self.len()))
    }

    /// Removes at most `limit` members that are hidden, or whose deadline is `now_ms` or earlier.
    fn remove_expired(&mut self, now_ms: i64, limit: usize) -> Vec<Expired> {
        iter::from_fn(|| take_hidden(self, None).or_else(|| take_due(self, now_ms))).take(limit).collect()
    }

    /// Puts the members whose deadline is `now_ms` or earlier out of sight.
    fn hide_expired(&mut self, now_ms: i64) {
        self.prepare_to_hide();
        let members = iter::from_fn(|| take_due(self, now_ms)).collect();
        self.deadlines_mut().hide(members);
    }

    /// Brings back the hidden members among `names`, or without names all of them.
    fn unhide(&mut self, names: Option<&[&[u8]]>, config: &Config) {
        let members: Vec<Expired> = match names {
            Some(names) => names.iter().filter_map(|name| take_hidden(self, Some(name))).collect(),
            None => iter::from_fn(|| take_hidden(self, None)).collect(),
        };
        for member in members.into_iter().rev() {
            self.restore_member(&member.name, &member.payload, config);
            self.set_deadline(&member.name, member.deadline_ms);
        }
    }
}

fn take_due(collection: &mut (impl MemberExpiry + ?Sized), now_ms: i64) -> Option<Expired> {
    let deadline_ms = collection.next_deadline_ms().filter(|&at_ms| at_ms <= now_ms)?;
    let name = Box::from(collection.next_to_expire()?);
    let payload = collection.take_member(&name).expect("only a member has a deadline");
    Some(Expired { name, payload, deadline_ms })
}

fn take_hidden(collection: &mut (impl MemberExpiry + ?Sized), name: Option<&[u8]>) -> Option<Expired> {
    collection.deadlines()?;
    collection.deadlines_mut().take_hidden(name)
}

/// In the `impl MemberExpiry` of a type that wraps an `Expiring`, writes the two ways to its deadlines.
macro_rules! keeps_deadlines {
    () => {
        #[inline]
        fn deadlines(&self) -> Option<&$crate::value::deadlines::Deadlines> {
            self.0.deadlines()
        }

        fn deadlines_mut(&mut self) -> &mut $crate::value::deadlines::Deadlines {
            self.0.deadlines_mut()
        }
    };
}
pub(super) use keeps_deadlines;

/// A collection's members, boxed together with their deadlines once one is set. When `T` is an enum this
/// is no larger than `T`.
#[derive(Clone)]
pub enum Expiring<T> {
    Plain(T),
    Timed(Box<(T, Deadlines)>),
}

impl<T: Default> Default for Expiring<T> {
    fn default() -> Self {
        Self::Plain(T::default())
    }
}

impl<T: Default> Expiring<T> {
    #[inline]
    pub fn deadlines(&self) -> Option<&Deadlines> {
        match self {
            Self::Plain(_) => None,
            Self::Timed(timed) => Some(&timed.1),
        }
    }

    pub fn deadlines_mut(&mut self) -> &mut Deadlines {
        match self {
            Self::Timed(timed) => &mut timed.1,
            Self::Plain(members) => {
                *self = Self::Timed(Box::new((mem::take(members), Deadlines::default())));
                self.deadlines_mut()
            }
        }
    }

    /// The memory that is owned on top of the members' own.
    #[inline]
    pub fn deadline_bytes(&self) -> usize {
        self.deadlines().map_or(0, |deadlines| size_of::<(T, Deadlines)>() + deadlines.heap_bytes())
    }
}

impl<T> Deref for Expiring<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        match self {
            Self::Plain(members) => members,
            Self::Timed(timed) => &timed.0,
        }
    }
}

impl<T> DerefMut for Expiring<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        match self {
            Self::Plain(members) => members,
            Self::Timed(timed) => &mut timed.0,
        }
    }
}
