//! What an entry of the command table is, and the commands on keys, in a folder for each family.
//!
//! A server command lies beside the part that it drives.

pub mod absent;
mod args;
mod array;
mod bitmap;
pub mod effect;
mod entry;
mod geo;
mod hash;
mod hyperloglog;
pub mod introspection;
mod json;
mod key_spec;
mod keys;
mod list;
mod member_expiry;
mod names;
mod report;
mod sampling;
mod scan;
mod set;
mod sketch;
mod slots;
mod sort;
mod sorted_set;
mod stream;
mod string;
pub mod syntax;
mod table;

pub use args::{Args, Keyword};
pub use entry::{Answer, Arity, Categories, Command, Flags, Group, Nested, Run, handled_by};
pub use key_spec::{Access, Begin, Find, KeySpec};
pub use keys::{database, is_async, outside_cluster};
pub use names::Names;
pub use report::{Report, human};
pub use scan::glob_unless_star;
pub use table::Table;

/// Each family lists the commands of each of its files.
const FAMILIES: &[&[&[Command]]] = &[
    array::COMMANDS,
    bitmap::COMMANDS,
    geo::COMMANDS,
    hash::COMMANDS,
    hyperloglog::COMMANDS,
    json::COMMANDS,
    keys::COMMANDS,
    list::COMMANDS,
    member_expiry::COMMANDS,
    set::COMMANDS,
    sketch::COMMANDS,
    sort::COMMANDS,
    sorted_set::COMMANDS,
    stream::COMMANDS,
    string::COMMANDS,
];
