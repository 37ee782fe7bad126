//! Counting, emptying and swapping databases.

use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Categories, Command, Flags, Group, Run};
use crate::config::Config;
use crate::keyspace::{ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Server, "dbsize", Exactly(1), Run::Read(dbsize))
        .docs("", "Counts the database's keys.")
        .flags(&[Flags::FAST])
        .in_categories(&[Categories::KEYSPACE]),
    Command::new(Group::Server, "swapdb", Exactly(3), Run::Write(swapdb))
        .docs("first:int second:int", "Exchanges the contents of two databases.")
        .flags(&[Flags::FAST])
        .in_categories(DANGEROUS),
    Command::new(Group::Server, "flushdb", AtLeast(1), Run::Write(flushdb))
        .docs("[ASYNC | SYNC]", "Deletes every key of the database.")
        .in_categories(DANGEROUS),
];

const DANGEROUS: &[Categories] = &[Categories::KEYSPACE, Categories::DANGEROUS];
const INDEXES: std::ops::RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;

pub fn database(args: &mut Args, config: &Config) -> Result<usize, CommandError> {
    let index = args.integer_between(*INDEXES.start(), *INDEXES.end())?;
    if index != 0 && args.name == "select" {
        outside_cluster(config, "SELECT is not allowed in cluster mode")?;
    }
    existing(index, config)
}

/// A cluster has one database, and chooses its own primaries.
pub fn outside_cluster(config: &Config, refusal: &'static str) -> Result<(), CommandError> {
    if config.cluster_enabled { Err(CommandError::Err(refusal)) } else { Ok(()) }
}

fn existing(index: i64, config: &Config) -> Result<usize, CommandError> {
    usize::try_from(index)
        .ok()
        .filter(|&db| db < config.databases)
        .ok_or(CommandError::Err("DB index is out of range"))
}

fn dbsize(cx: &mut ReadCtx, _: Args, reply: Reply) -> Answer {
    Ok(reply.count(cx.key_count()))
}

fn swapdb(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    outside_cluster(cx.config, "SWAPDB is not allowed in cluster mode")?;
    let first = args.integer_in(INDEXES, "invalid first DB index")?;
    let second = args.integer_in(INDEXES, "invalid second DB index")?;
    let (first, second) = (existing(first, cx.config)?, existing(second, cx.config)?);
    cx.swap(first, second);
    Ok(reply.ok())
}

fn flushdb(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    cx.flush(cx.db..cx.db + 1, is_async(args, cx.config)?);
    Ok(reply.ok())
}

/// Reads the mode of a flush.
pub fn is_async(mut args: Args, config: &Config) -> Result<bool, CommandError> {
    let is_async = !args.eat("SYNC") && (args.eat("ASYNC") || config.lazyfree_lazy_user_flush);
    args.finish().map(|()| is_async)
}
