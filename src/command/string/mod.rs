//! Strings.

mod condition;
mod counter;
mod increx;
mod lcs;
mod many;
mod options;
pub mod part;
pub mod plain;

use super::{Arity, Command, Group, Run};

pub const COMMANDS: &[&[Command]] =
    &[counter::COMMANDS, increx::COMMANDS, lcs::COMMANDS, many::COMMANDS, part::COMMANDS, plain::COMMANDS];

const fn command(name: &'static str, arity: Arity, run: Run) -> Command {
    Command::new(Group::String, name, arity, run)
}
