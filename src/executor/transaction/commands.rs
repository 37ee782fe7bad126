//! MULTI, EXEC and WATCH.

use super::Transaction;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Nested, Run};
use crate::executor::handler::{OnExecutor, OnHost};
use crate::executor::{Call, Executor, Host};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<OnExecutor>] = &[
    Command::<OnExecutor>::new(Group::Transactions, "multi", Exactly(1), Run::Server(multi))
        .docs("", "Starts queueing commands, to run them as one.")
        .flags(ALWAYS)
        .flags(&[Flags::UNQUEUED]),
    Command::<OnExecutor>::new(Group::Transactions, "discard", Exactly(1), Run::Server(discard))
        .docs("", "Drops the queued commands.")
        .flags(ALWAYS)
        .flags(&[Flags::UNQUEUED]),
    Command::<OnExecutor>::new(Group::Transactions, "watch", AtLeast(2), Run::Server(watch))
        .docs("key...", "Makes the next EXEC fail if any of the keys changes.")
        .flags(ALWAYS)
        .flags(&[Flags::UNQUEUED])
        .keys(&[KeySpec::from(1, Access::RO)]),
    Command::<OnExecutor>::new(Group::Transactions, "unwatch", Exactly(1), Run::Server(unwatch))
        .docs("", "Stops watching keys.")
        .flags(ALWAYS),
];

pub const EXEC: &[Command<OnHost>] =
    &[Command::<OnHost>::new(Group::Transactions, "exec", Exactly(1), Run::Server(exec))
        .docs("", "Runs the queued commands, unless a watched key has changed.")
        .flags(&[Flags::NOSCRIPT, Flags::LOADING, Flags::STALE, Flags::SKIP_SLOWLOG, Flags::UNQUEUED])
        .runs(Nested::Transaction)];

const ALWAYS: &[Flags] = &[Flags::NOSCRIPT, Flags::LOADING, Flags::STALE, Flags::FAST, Flags::ALLOW_BUSY];

fn multi(executor: &mut Executor, Call { id, .. }: Call, _: Args, reply: Reply) -> Answer {
    if executor.clients[id].transaction.is_some() {
        return Err(CommandError::Err("MULTI calls can not be nested"));
    }
    executor.clients[id].transaction = Some(Transaction::default());
    Ok(reply.ok())
}

fn exec(host: &mut dyn Host, Call { id, .. }: Call, _: Args, reply: Reply) -> Answer {
    let executor = host.as_mut();
    let transaction =
        executor.clients[id].transaction.take().ok_or(CommandError::Err("EXEC without MULTI"))?;
    let is_disturbed = executor.finish_watching(id);
    if transaction.is_doomed {
        return Err(CommandError::text("EXECABORT Transaction discarded because of previous errors."));
    }
    if is_disturbed {
        executor.clients[id].shows_data = true;
        return Ok(reply.null_array());
    }
    Ok(reply.with(|out| transaction.run(host, id, out)))
}

fn discard(executor: &mut Executor, Call { id, .. }: Call, _: Args, reply: Reply) -> Answer {
    executor.clients[id].transaction.take().ok_or(CommandError::Err("DISCARD without MULTI"))?;
    executor.unwatch(id);
    Ok(reply.ok())
}

fn watch(executor: &mut Executor, Call { id, .. }: Call, mut args: Args, reply: Reply) -> Answer {
    if executor.clients[id].transaction.is_some() {
        return Err(CommandError::Err("WATCH inside MULTI is not allowed"));
    }
    executor.clients[id].watched.check_room(args.rest())?;
    args.keys().into_iter().for_each(|key| executor.watch(id, key));
    Ok(reply.ok())
}

fn unwatch(executor: &mut Executor, Call { id, .. }: Call, _: Args, reply: Reply) -> Answer {
    executor.unwatch(id);
    Ok(reply.ok())
}
