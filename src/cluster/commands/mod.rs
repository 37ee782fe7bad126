//! The subcommands of CLUSTER.

mod debug;
mod describe;
mod keys;
mod migration;
mod nodes;
mod slots;

use super::Cluster;
use super::member::{Id, Member};
use crate::command::{Answer, Args, Arity, Command, Flags, Group, Run};
use crate::executor::{ClientId, Cost};
use crate::keyspace::Database;
use crate::resp::{CommandError, Reply, Writer};

pub type Handler = fn(&mut Cluster, Context, Args, Reply) -> Answer;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub keys: &'a Database,
    /// By slot, or empty if they are not counted.
    pub costs: &'a [Cost],
    /// Whether the client is to be told the ports for TLS.
    pub is_tls: bool,
    pub client: ClientId,
    pub sender: Sender,
}

#[derive(Clone, Copy)]
pub enum Sender {
    User,
    /// It has logged in with the cluster's secret.
    Node,
    Primary,
}

pub const COMMANDS: &[&[Command<Handler>]] = &[
    &[Command::container(
        Group::Cluster,
        "cluster",
        "Shows and changes the cluster that the server is a node of.",
    )],
    describe::COMMANDS,
    keys::COMMANDS,
    migration::COMMANDS,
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

fn refusal(text: impl std::fmt::Display) -> CommandError {
    CommandError::text(format_args!("ERR {text}"))
}

enum Field {
    Text(String),
    Number(i64),
}

fn text(text: impl ToString) -> Field {
    Field::Text(text.to_string())
}

/// Writes the fields that are present.
fn write_map<const N: usize>(out: &mut Writer, fields: [(&str, Option<Field>); N]) {
    out.map(fields.iter().filter(|(_, field)| field.is_some()).count());
    for (name, field) in fields.into_iter().filter_map(|(name, field)| Some((name, field?))) {
        out.text(name);
        match field {
            Field::Text(text) => out.text(&text),
            Field::Number(number) => out.integer(number),
        }
    }
}

impl Cluster {
    /// The node that the next argument names. `complaint` comes before a name that is unknown.
    fn named(&self, args: &mut Args, complaint: &str) -> Result<&Member, CommandError> {
        let name = args.bytes()?;
        let member = Id::parse(name).and_then(|id| self.members.get(&id));
        member.ok_or_else(|| refusal(format_args!("{complaint} {}", CommandError::excerpt(name))))
    }
}
