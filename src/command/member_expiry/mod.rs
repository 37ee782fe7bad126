//! The expiry of single members. Each command is written once, for hashes, sets and sorted sets.

mod change;
mod combined;
mod parse;
mod plain;

pub use change::{Change, log_keeping_deadlines};
pub use parse::Lifetime;

use super::Command;
use crate::keyspace::{Dialect, Event};
use crate::value::deadlines::MemberExpiry;
use crate::value::{Hash, Readable, Set, SortedSet, Typed};

pub const COMMANDS: &[&[Command]] =
    &[plain::OF_HASHES, plain::OF_SETS, plain::OF_SORTED_SETS, combined::COMMANDS];

/// The words in which the three types differ.
pub trait Vocabulary: MemberExpiry + Typed + Default + Readable {
    /// The keyword that comes before a counted list of members.
    const LIST: &str;
    /// What errors call a member.
    const NOUN: &str;
    /// What a replica has to understand for a member to be given a TTL.
    const DIALECT: Dialect;
    /// For each change, the command that logs it and the event that announces it.
    const EXPIRE: (&str, Event);
    const PERSIST: (&str, Event);
    const REMOVE: (&str, Event);
}

impl Vocabulary for Hash {
    const LIST: &str = "FIELDS";
    const NOUN: &str = "field";
    const DIALECT: Dialect = Dialect::Common;
    const EXPIRE: (&str, Event) = ("HPEXPIREAT", Event::hash("hexpire"));
    const PERSIST: (&str, Event) = ("HPERSIST", Event::hash("hpersist"));
    const REMOVE: (&str, Event) = ("HDEL", Event::hash("hdel"));
}

impl Vocabulary for Set {
    const LIST: &str = "MEMBERS";
    const NOUN: &str = "member";
    const DIALECT: Dialect = Dialect::Zest;
    const EXPIRE: (&str, Event) = ("SPEXPIREAT", Event::set("sexpire"));
    const PERSIST: (&str, Event) = ("SPERSIST", Event::set("spersist"));
    const REMOVE: (&str, Event) = ("SREM", Event::set("srem"));
}

impl Vocabulary for SortedSet {
    const LIST: &str = "MEMBERS";
    const NOUN: &str = "member";
    const DIALECT: Dialect = Dialect::Zest;
    const EXPIRE: (&str, Event) = ("ZPEXPIREAT", Event::sorted_set("zexpire"));
    const PERSIST: (&str, Event) = ("ZPERSIST", Event::sorted_set("zpersist"));
    const REMOVE: (&str, Event) = ("ZREM", Event::sorted_set("zrem"));
}
