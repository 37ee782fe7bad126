//! FLUSHALL, which empties the snapshot too.

use super::Handler;
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Categories, Command, Flags, Group, Run, is_async};
use crate::durability::Durability;
use crate::executor::Call;
use crate::node::Node;
use crate::resp::Reply;

pub const COMMANDS: &[Command<Handler>] =
    &[Command::<Handler>::new(Group::Server, "flushall", AtLeast(1), Run::Server(flushall))
        .docs("[ASYNC | SYNC]", "Deletes every key of every database.")
        .flags(&[Flags::WRITE])
        .in_categories(&[Categories::KEYSPACE, Categories::DANGEROUS])];

fn flushall(node: &mut Node, call: Call, args: Args, reply: Reply) -> Answer {
    let (all, is_async) = (0..node.config.databases, is_async(args, &node.config)?);
    node.executor.writer(call).flush(all, is_async);
    node.with_data(Durability::after_flush_all);
    Ok(reply.ok())
}
