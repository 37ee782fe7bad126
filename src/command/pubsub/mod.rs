//! Subscribing, publishing, and asking who listens.

mod channels;
mod subscribe;

use super::{Arity, Command, Flags, Group, Run};

pub const COMMANDS: &[&[Command]] = &[channels::COMMANDS, subscribe::COMMANDS];

/// None of them depends on the data.
const fn command(name: &'static str, arity: Arity, run: Run) -> Command {
    Command::new(Group::PubSub, name, arity, run).flags(&[Flags::PUBSUB, Flags::LOADING, Flags::STALE])
}
