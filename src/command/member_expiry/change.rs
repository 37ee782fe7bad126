//! The three things that can happen to a member, and how each is logged: as a plain command with an
//! absolute time, on only the members that it touched.

use super::Dialect;
use crate::keyspace::{Edit, Event, Key, Scope};

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    ExpireAtMs(i64),
    Persist,
    Remove,
}

impl Change {
    /// Changes each of `names` that `admits` accepts, and it accepts only members.
    pub fn apply<'a, C: Dialect>(
        self,
        collection: &mut C,
        scope: &mut Scope,
        key: Key,
        names: impl IntoIterator<Item = &'a [u8]>,
        mut admits: impl FnMut(&C, &[u8]) -> bool,
    ) -> Edit<()> {
        let changed: Vec<&[u8]> = names
            .into_iter()
            .filter(|name| admits(collection, name) && self.apply_to(collection, name))
            .collect();
        if changed.is_empty() {
            return Edit::Unchanged(());
        }
        scope.name_members(&changed);
        Edit::Changed((), self.log::<C>(scope, key, &changed))
    }

    /// Returns whether that made a difference.
    fn apply_to(self, collection: &mut impl Dialect, name: &[u8]) -> bool {
        match self {
            Self::ExpireAtMs(deadline_ms) => {
                collection.set_deadline(name, deadline_ms);
                true
            }
            Self::Persist => collection.clear_deadline(name),
            Self::Remove => collection.take_member(name).is_some(),
        }
    }

    /// Returns the event that goes with it.
    fn log<C: Dialect>(self, scope: &mut Scope, key: Key, names: &[&[u8]]) -> Event {
        let (command, event) = match self {
            Self::ExpireAtMs(_) => C::EXPIRE,
            Self::Persist => C::PERSIST,
            Self::Remove => C::REMOVE,
        };
        scope.log_as(command, |record| {
            record.arg(key.bytes);
            if let Self::ExpireAtMs(deadline_ms) = self {
                record.integer(deadline_ms);
            }
            if self != Self::Remove {
                record.arg(C::LIST.as_bytes()).integer(names.len());
            }
            record.args(names);
        });
        event
    }
}

/// Follows a logged HSET, which on replay clears a deadline that the field has kept.
pub fn log_kept_deadline<C: Dialect>(collection: &C, scope: &mut Scope, key: Key, name: &[u8]) {
    if let Some(deadline_ms) = collection.deadline_ms(name) {
        Change::ExpireAtMs(deadline_ms).log::<C>(scope, key, &[name]);
    }
}
