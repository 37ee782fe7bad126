//! Commands on keys of any type, and on whole databases.

mod bless;
mod databases;
pub mod deadline;
pub mod expire;
mod inspect;
mod manage;
mod payload;

pub use databases::{database, is_async, outside_cluster};
pub use manage::delete;

use super::Command;

pub const COMMANDS: &[&[Command]] = &[
    bless::COMMANDS,
    databases::COMMANDS,
    expire::COMMANDS,
    inspect::COMMANDS,
    manage::COMMANDS,
    payload::COMMANDS,
];
