//! MULTI, EXEC and WATCH.

use super::Arity::{AtLeast, Exactly};
use super::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::executor::{Session, Transaction};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[&[Command]] = &[&[
    Command::new(Group::Transactions, "multi", Exactly(1), Run::Server(multi))
        .docs("", "Starts queueing commands, to run them as one.")
        .flags(ALWAYS)
        .flags(&[Flags::UNQUEUED]),
    Command::new(Group::Transactions, "exec", Exactly(1), Run::Server(exec))
        .docs("", "Runs the queued commands, unless a watched key has changed.")
        .flags(&[Flags::NOSCRIPT, Flags::LOADING, Flags::STALE, Flags::SKIP_SLOWLOG, Flags::UNQUEUED])
        .flags_by(flags_of_exec),
    Command::new(Group::Transactions, "discard", Exactly(1), Run::Server(discard))
        .docs("", "Drops the queued commands.")
        .flags(ALWAYS)
        .flags(&[Flags::UNQUEUED]),
    Command::new(Group::Transactions, "watch", AtLeast(2), Run::Server(watch))
        .docs("key...", "Makes the next EXEC fail if any of the keys changes.")
        .flags(ALWAYS)
        .flags(&[Flags::UNQUEUED])
        .keys(&[KeySpec::from(1, Access::RO)]),
    Command::new(Group::Transactions, "unwatch", Exactly(1), Run::Server(unwatch))
        .docs("", "Stops watching keys.")
        .flags(ALWAYS),
]];

const ALWAYS: &[Flags] = &[Flags::NOSCRIPT, Flags::LOADING, Flags::STALE, Flags::FAST, Flags::ALLOW_BUSY];

fn multi(session: &mut Session, _: Args, reply: Reply) -> Answer {
    if session.client().transaction.is_some() {
        return Err(CommandError::Err("MULTI calls can not be nested"));
    }
    session.client_mut().transaction = Some(Transaction::default());
    Ok(reply.ok())
}

/// EXEC is refused for whatever one of its commands would be.
fn flags_of_exec(session: &Session, _: &[&[u8]]) -> Flags {
    let (any, all) = (Flags::WRITE | Flags::DENYOOM | Flags::MAY_REPLICATE, Flags::LOADING | Flags::STALE);
    let queued = session.client().transaction.iter().flat_map(Transaction::flags);
    queued.fold(all | Flags::UNQUEUED, |flags, next| (flags | (next & any)) - (all - next))
}

fn exec(session: &mut Session, _: Args, reply: Reply) -> Answer {
    let transaction =
        session.client_mut().transaction.take().ok_or(CommandError::Err("EXEC without MULTI"))?;
    let is_disturbed = session.executor.finish_watching(session.id);
    if transaction.is_doomed {
        return Err(CommandError::text("EXECABORT Transaction discarded because of previous errors."));
    }
    if is_disturbed {
        return Ok(reply.null_array());
    }
    Ok(reply.with(|out| session.executor.run_transaction(session.id, &transaction, out)))
}

fn discard(session: &mut Session, _: Args, reply: Reply) -> Answer {
    session.client_mut().transaction.take().ok_or(CommandError::Err("DISCARD without MULTI"))?;
    session.executor.unwatch(session.id);
    Ok(reply.ok())
}

fn watch(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    if session.client().transaction.is_some() {
        return Err(CommandError::Err("WATCH inside MULTI is not allowed"));
    }
    args.keys().into_iter().for_each(|key| session.executor.watch(session.id, key));
    Ok(reply.ok())
}

fn unwatch(session: &mut Session, _: Args, reply: Reply) -> Answer {
    session.executor.unwatch(session.id);
    Ok(reply.ok())
}
