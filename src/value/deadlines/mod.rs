//! Expiry of single members, for hashes, sets and sorted sets alike.
//!
//! Deadlines lie beside a collection and refer to members by name. So they survive any change of
//! encoding, and a collection that has none carries no trace of them.

mod index;
mod schedule;
#[cfg(test)]
mod tests;

use std::mem;
use std::ops::{Deref, DerefMut};

pub use index::Deadlines;

use super::{Collection, Expired};
use crate::config::Config;

/// A collection whose members can expire.
pub trait MemberExpiry: Collection {
    fn deadlines(&self) -> Option<&Deadlines>;

    /// Makes room for deadlines on first use.
    fn deadlines_mut(&mut self) -> &mut Deadlines;

    fn has_member(&self, name: &[u8]) -> bool;

    /// Removes a member and its deadline, and returns its `Expired::payload`.
    fn take_member(&mut self, name: &[u8]) -> Option<Box<[u8]>>;

    /// Adds again what `take_member` removed.
    fn restore_member(&mut self, name: &[u8], payload: &[u8], config: &Config);

    #[inline]
    fn deadline_ms(&self, name: &[u8]) -> Option<i64> {
        self.deadlines()?.get(name)
    }

    /// `name` must be a member. The deadline may have passed.
    fn set_deadline(&mut self, name: &[u8], deadline_ms: i64) {
        debug_assert!(self.has_member(name));
        self.deadlines_mut().insert(name, deadline_ms);
    }

    /// Returns whether `name` had a deadline.
    #[inline]
    fn clear_deadline(&mut self, name: &[u8]) -> bool {
        self.deadlines().is_some() && self.deadlines_mut().remove(name)
    }

    /// Removes the member with the earliest deadline, if that is `now_ms` or before.
    fn take_next_expired(&mut self, now_ms: i64) -> Option<Expired> {
        let (deadline_ms, name) = self.deadlines()?.earliest().filter(|&(at_ms, _)| at_ms <= now_ms)?;
        let name = Box::from(name);
        let payload = self.take_member(&name).expect("only a member has a deadline");
        Some(Expired { name, payload, deadline_ms })
    }
}

/// Inside the `impl Collection` of a `MemberExpiry` type, writes the methods that concern expiry.
macro_rules! expire_through_deadlines {
    () => {
        #[inline]
        fn next_deadline_ms(&self) -> Option<i64> {
            self.deadlines()?.earliest().map(|(deadline_ms, _)| deadline_ms)
        }

        fn remove_expired(&mut self, now_ms: i64, limit: usize) -> Vec<$crate::value::Expired> {
            std::iter::from_fn(|| self.take_next_expired(now_ms)).take(limit).collect()
        }

        fn put_back(&mut self, members: Vec<$crate::value::Expired>, config: &$crate::config::Config) {
            for member in members {
                self.restore_member(&member.name, &member.payload, config);
                self.set_deadline(&member.name, member.deadline_ms);
            }
        }
    };
}
pub(super) use expire_through_deadlines;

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
