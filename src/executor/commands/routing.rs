//! What a client of a cluster says about where its requests may run.

use crate::command::Arity::Exactly;
use crate::command::{Answer, Args, Categories, Command, Flags, Group, Run};
use crate::executor::handler::OnClients;
use crate::executor::{Client, Session};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<OnClients>] = &[
    command("asking", asking).docs("", "Lets the next command use a slot that this node is importing."),
    command("readonly", |session, _, reply| read_from_replica(session, reply, true))
        .docs("", "Lets the connection read from a replica of a cluster.")
        .flags(&[Flags::LOADING, Flags::STALE]),
    command("readwrite", |session, _, reply| read_from_replica(session, reply, false))
        .docs("", "Undoes READONLY.")
        .flags(&[Flags::LOADING, Flags::STALE]),
];

pub const NO_CLUSTER: CommandError = CommandError::Err("This instance has cluster support disabled");

const fn command(name: &'static str, handler: OnClients) -> Command<OnClients> {
    Command::new(Group::Cluster, name, Exactly(1), Run::Server(handler))
        .flags(&[Flags::FAST])
        .in_categories(&[Categories::CONNECTION])
}

fn client_of_cluster<'a>(session: &'a mut Session) -> Result<&'a mut Client, CommandError> {
    if session.config.cluster_enabled { Ok(session.client_mut()) } else { Err(NO_CLUSTER) }
}

fn asking(session: &mut Session, _: Args, reply: Reply) -> Answer {
    let client = client_of_cluster(session)?;
    client.routing.ask_next(client.total_commands);
    Ok(reply.ok())
}

fn read_from_replica(session: &mut Session, reply: Reply, is_allowed: bool) -> Answer {
    client_of_cluster(session)?.routing.reads_from_replica = is_allowed;
    Ok(reply.ok())
}
