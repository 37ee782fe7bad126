//! The three things that can happen to a member, and how each is logged: as a plain command with an
//! absolute time, on only the members that it touched.

use super::Vocabulary;
use crate::keyspace::{Dialect, Edit, Event, Key, Scope, WriteCtx};
use crate::resp::CommandError;
use crate::value::deadlines::MemberExpiry;
use crate::value::{Hash, Type};

/// The latest deadline that Redis takes in a command, in the year 4199.
pub const LATEST_REQUESTED_MS: i64 = (1 << 46) - 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    ExpireAtMs(i64),
    Persist,
    Remove,
}

impl Change {
    /// Changes each of `names` that `admits` accepts, and it accepts only members.
    pub fn apply<'a, C: Vocabulary>(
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
    fn apply_to(self, collection: &mut impl Vocabulary, name: &[u8]) -> bool {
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
    fn log<C: Vocabulary>(self, scope: &mut Scope, key: Key, names: &[&[u8]]) -> Event {
        if self == Self::Persist && C::TYPE == Type::Hash {
            // Redis skips HPERSIST of a field whose deadline has passed by the time that it gets the command.
            Self::ExpireAtMs(LATEST_REQUESTED_MS).log::<C>(scope, key, names);
        }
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

/// Comes before a command makes `change`, or any other edit, to the members `names`.
pub fn prepare<'a, C: Vocabulary>(
    cx: &mut WriteCtx,
    key: Key,
    names: impl IntoIterator<Item = &'a [u8]>,
    change: Option<Change>,
) -> Result<(), CommandError> {
    cx.confine_to(key, names);
    match change {
        // Only Valkey sends such a time, and Redis would refuse it.
        Some(Change::ExpireAtMs(deadline_ms)) if deadline_ms > LATEST_REQUESTED_MS => {
            cx.require(Dialect::Zest)
        }
        Some(Change::ExpireAtMs(_)) if C::DIALECT > Dialect::Common => cx.require(C::DIALECT),
        _ => Ok(()),
    }
}

/// Logs new values of fields. It names no deadline, as one from a file may be later than a command can set.
pub fn log_keeping_deadlines(hash: &Hash, scope: &mut Scope, key: Key, pairs: &[[&[u8]; 2]]) {
    if pairs.iter().all(|[name, _]| hash.deadline_ms(name).is_none()) {
        return scope.log_as("HSET", |record| _ = record.arg(key.bytes).args(pairs.as_flattened()));
    }
    scope.log_as("HSETEX", |record| {
        record.arg(key.bytes).args(["KEEPTTL", "FIELDS"]).integer(pairs.len()).args(pairs.as_flattened());
    });
}
