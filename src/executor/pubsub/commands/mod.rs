//! Subscribing, publishing, and asking who listens.

mod channels;
mod subscribe;

use super::PubSub;
use crate::command::{Arity, Command, Flags, Group, Run};
use crate::executor::Lent;

type Handler = Lent<PubSub>;

pub const COMMANDS: &[&[Command<Handler>]] = &[channels::COMMANDS, subscribe::COMMANDS];

/// None of them depends on the data.
const fn command(name: &'static str, arity: Arity, handler: Handler) -> Command<Handler> {
    Command::new(Group::PubSub, name, arity, Run::Server(handler)).flags(&[
        Flags::PUBSUB,
        Flags::LOADING,
        Flags::STALE,
    ])
}
