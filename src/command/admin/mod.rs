//! Commands for operators: settings, clients, and seeing inside the server.

mod absent;
mod client;
mod client_list;
mod config;
mod debug;
mod footprint;
mod info;
mod latency;
mod memory;
mod slowlog;
mod tracking;

use super::{Answer, Args, Arity, Command, Flags, Group, Run};
use crate::executor::Session;
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[&[Command]] = &[
    absent::COMMANDS,
    client::COMMANDS,
    client_list::COMMANDS,
    config::COMMANDS,
    debug::COMMANDS,
    info::COMMANDS,
    latency::COMMANDS,
    memory::COMMANDS,
    slowlog::COMMANDS,
    tracking::COMMANDS,
];

type Handler = fn(&mut Session, Args, Reply) -> Answer;

/// A command that is only for operators, and that works whatever state the data is in.
const fn admin(group: Group, name: &'static str, arity: Arity, handler: Handler) -> Command {
    Command::new(group, name, arity, Run::Server(handler)).flags(&[
        Flags::ADMIN,
        Flags::NOSCRIPT,
        Flags::LOADING,
        Flags::STALE,
    ])
}

/// An error that quotes a word of the request between two pieces of text.
fn quoting(before: &str, word: &[u8], after: &str) -> CommandError {
    CommandError::text(format_args!("ERR {before} '{}'{after}", CommandError::excerpt(word)))
}

/// For a subcommand whose last arguments are optional.
pub(super) fn at_most(count: usize, args: Args) -> Result<(), CommandError> {
    if args.len() > count { Err(args.bad_subcommand()) } else { Ok(()) }
}
