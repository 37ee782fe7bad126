//! The commands: one table entry and one handler each, in a folder for each family.

mod acl;
mod admin;
mod args;
mod bitmap;
mod connection;
mod effect;
mod entry;
mod geo;
mod hash;
mod hyperloglog;
mod key_spec;
mod keys;
mod list;
mod member_expiry;
mod names;
mod persistence;
mod pubsub;
mod replication;
mod sampling;
mod scan;
mod scripting;
mod set;
pub mod sort;
mod sorted_set;
mod stream;
mod string;
pub mod syntax;
mod table;
mod transaction;

pub use args::{Args, Keyword};
pub use entry::{Answer, Arity, Categories, Command, Flags, Group, Run};
pub use key_spec::{Access, Begin, Find, KeySpec};
pub use names::Names;
pub use table::table;

/// Each family lists the commands of each of its files.
const FAMILIES: &[&[&[Command]]] = &[
    acl::COMMANDS,
    admin::COMMANDS,
    bitmap::COMMANDS,
    connection::COMMANDS,
    geo::COMMANDS,
    hash::COMMANDS,
    hyperloglog::COMMANDS,
    keys::COMMANDS,
    list::COMMANDS,
    member_expiry::COMMANDS,
    persistence::COMMANDS,
    pubsub::COMMANDS,
    replication::COMMANDS,
    scripting::COMMANDS,
    set::COMMANDS,
    sort::COMMANDS,
    sorted_set::COMMANDS,
    stream::COMMANDS,
    string::COMMANDS,
    transaction::COMMANDS,
];
