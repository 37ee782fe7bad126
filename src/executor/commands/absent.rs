//! What clients ask about cluster mode and art, answered as a Redis without them does.

use crate::command::Arity::{self, AtLeast, Exactly};
use crate::command::{Answer, Args, Categories, Command, Flags, Group, Run};
use crate::executor::handler::OnClients;
use crate::executor::{REDIS_VERSION, Session};
use crate::keyspace::ReadCtx;
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<OnClients>] = &[
    Command::container(Group::Cluster, "cluster", NO_CLUSTER),
    cluster("cluster|info", Exactly(2)),
    cluster("cluster|keyslot", Exactly(3)),
    cluster("cluster|myid", Exactly(2)),
    cluster("cluster|nodes", Exactly(2)),
    Command::<OnClients>::new(Group::Cluster, "cluster|reset", AtLeast(2), Run::Server(no_cluster))
        .docs("", NO_CLUSTER)
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::STALE]),
    cluster("cluster|shards", Exactly(2)),
    cluster("cluster|slots", Exactly(2)),
    cluster_connection("asking"),
    cluster_connection("readonly").flags(&[Flags::LOADING, Flags::STALE]),
    cluster_connection("readwrite").flags(&[Flags::LOADING, Flags::STALE]),
    Command::<OnClients>::new(Group::Server, "lolwut", AtLeast(1), Run::Read(lolwut))
        .docs("[VERSION version:int]", "Names the server's version.")
        .flags(&[Flags::FAST]),
];

const NO_CLUSTER: &str = "Fails, as Zest has no cluster mode.";

const fn cluster(name: &'static str, arity: Arity) -> Command<OnClients> {
    Command::<OnClients>::new(Group::Cluster, name, arity, Run::Server(no_cluster))
        .docs("", NO_CLUSTER)
        .flags(&[Flags::LOADING, Flags::STALE])
}

const fn cluster_connection(name: &'static str) -> Command<OnClients> {
    Command::<OnClients>::new(Group::Cluster, name, Exactly(1), Run::Server(no_cluster))
        .docs("", NO_CLUSTER)
        .flags(&[Flags::FAST])
        .in_categories(&[Categories::CONNECTION])
}

fn no_cluster(_: &mut Session, _: Args, _: Reply) -> Answer {
    Err(CommandError::Err("This instance has cluster support disabled"))
}

fn lolwut(_: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    if args.len() >= 2 && args.eat("VERSION") {
        args.integer()?;
    }
    Ok(reply
        .verbatim(format!("Zest {}, as Redis ver. {REDIS_VERSION}\n", env!("CARGO_PKG_VERSION")).as_bytes()))
}
