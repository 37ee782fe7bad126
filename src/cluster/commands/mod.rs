//! The subcommands of CLUSTER.

mod describe;
mod keys;
mod nodes;
mod slots;

use super::Cluster;
use super::member::{Id, Member};
use crate::command::{Answer, Args, Arity, Command, Flags, Group, Run};
use crate::keyspace::{Database, SLOTS, Slot};
use crate::resp::{CommandError, Reply};
use crate::text::parse_integer;

pub type Handler = fn(&mut Cluster, Context, Args, Reply) -> Answer;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub keys: &'a Database,
    /// Whether the client is to be told the ports for TLS.
    pub is_tls: bool,
}

pub const COMMANDS: &[&[Command<Handler>]] = &[
    &[Command::container(
        Group::Cluster,
        "cluster",
        "Shows and changes the cluster that the server is a node of.",
    )],
    describe::COMMANDS,
    keys::COMMANDS,
    nodes::COMMANDS,
    slots::COMMANDS,
];

const fn command(name: &'static str, arity: Arity, handler: Handler) -> Command<Handler> {
    Command::new(Group::Cluster, name, arity, Run::Server(handler)).flags(&[Flags::STALE])
}

const fn inquiry(name: &'static str, arity: Arity, handler: Handler) -> Command<Handler> {
    command(name, arity, handler).flags(&[Flags::LOADING])
}

const fn change(name: &'static str, arity: Arity, handler: Handler) -> Command<Handler> {
    command(name, arity, handler).flags(&[Flags::ADMIN, Flags::NO_ASYNC_LOADING])
}

fn refusal(text: std::fmt::Arguments) -> CommandError {
    CommandError::text(format_args!("ERR {text}"))
}

fn as_slot(number: i64) -> Option<Slot> {
    (0..SLOTS as i64).contains(&number).then_some(number as Slot)
}

fn slot(args: &mut Args) -> Result<Slot, CommandError> {
    args.parsed(|text| as_slot(parse_integer(text)?), CommandError::Err("Invalid or out of range slot"))
}

impl Cluster {
    /// The node that the next argument names. `complaint` comes before a name that is unknown.
    fn named(&self, args: &mut Args, complaint: &str) -> Result<&Member, CommandError> {
        let name = args.bytes()?;
        let member = Id::parse(name).and_then(|id| self.members.get(&id));
        member.ok_or_else(|| refusal(format_args!("{complaint} {}", CommandError::excerpt(name))))
    }
}
