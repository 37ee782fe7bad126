//! Setting, reading and clearing a key's deadline.

use super::deadline::Condition::{self, Gt, Lt, Nx};
use super::deadline::Unit::{self, Milliseconds, Seconds, UnixMilliseconds, UnixSeconds};
use super::delete;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Event, Key, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    setter("expire", Run::Write(|cx, args, reply| expire(cx, args, reply, Seconds)))
        .docs("key seconds:int [NX | XX | GT | LT]", "Makes a key expire in so many seconds."),
    setter("pexpire", Run::Write(|cx, args, reply| expire(cx, args, reply, Milliseconds)))
        .docs("key milliseconds:int [NX | XX | GT | LT]", "Makes a key expire in so many milliseconds."),
    setter("expireat", Run::Write(|cx, args, reply| expire(cx, args, reply, UnixSeconds)))
        .docs("key unix-seconds:time [NX | XX | GT | LT]", "Makes a key expire at a Unix time in seconds."),
    setter("pexpireat", Run::Write(|cx, args, reply| expire(cx, args, reply, UnixMilliseconds))).docs(
        "key unix-milliseconds:time [NX | XX | GT | LT]",
        "Makes a key expire at a Unix time in milliseconds.",
    ),
    getter("ttl", Run::Read(|cx, args, reply| ttl(cx, args, reply, Seconds)))
        .docs("key", "Returns the seconds that a key has left."),
    getter("pttl", Run::Read(|cx, args, reply| ttl(cx, args, reply, Milliseconds)))
        .docs("key", "Returns the milliseconds that a key has left."),
    getter("expiretime", Run::Read(|cx, args, reply| ttl(cx, args, reply, UnixSeconds)))
        .docs("key", "Returns when a key expires, in Unix seconds."),
    getter("pexpiretime", Run::Read(|cx, args, reply| ttl(cx, args, reply, UnixMilliseconds)))
        .docs("key", "Returns when a key expires, in Unix milliseconds."),
    Command::new(Group::Generic, "persist", Exactly(2), Run::Write(persist))
        .docs("key", "Stops a key from expiring.")
        .flags(&[Flags::FAST])
        .keys(CHANGED),
];

const CHANGED: &[KeySpec] = &[KeySpec::at(1, Access::CHANGE)];
const READ: &[KeySpec] = &[KeySpec::at(1, Access::READ)];

const fn setter(name: &'static str, run: Run) -> Command {
    Command::new(Group::Generic, name, AtLeast(3), run).flags(&[Flags::FAST]).keys(CHANGED)
}

const fn getter(name: &'static str, run: Run) -> Command {
    Command::new(Group::Generic, name, Exactly(2), run).flags(&[Flags::FAST]).keys(READ)
}

fn expire(cx: &mut WriteCtx, mut args: Args, reply: Reply, unit: Unit) -> Answer {
    let key = args.key()?;
    let amount = args.integer();
    let conditions = conditions(&mut args)?;
    let deadline_ms = unit.deadline_ms(amount?, cx.now_ms()).ok_or(CommandError::ExpireTime(args.name))?;
    cx.confine_to(key, []);
    let is_allowed = cx.peek(key).is_some_and(|entry| {
        conditions.iter().all(|condition| condition.allows(entry.deadline_ms(), deadline_ms))
    });
    if is_allowed {
        expire_at(cx, key, deadline_ms);
    }
    Ok(reply.flag(is_allowed))
}

/// Gives an existing key a deadline, or deletes it if that has passed, and logs which.
pub fn expire_at(cx: &mut WriteCtx, key: Key, deadline_ms: i64) {
    if cx.is_past(deadline_ms) {
        delete(cx, key);
    } else {
        cx.set_deadline(key, Some(deadline_ms), Event::EXPIRE);
        cx.log_as("PEXPIREAT", |record| _ = record.arg(key.bytes).integer(deadline_ms));
    }
}

fn conditions(args: &mut Args) -> Result<Vec<Condition>, CommandError> {
    let mut all = Vec::new();
    while let Some(word) = args.keyword() {
        let unsupported = || format!("ERR Unsupported option {}", CommandError::excerpt(word.as_sent));
        all.push(Condition::named(&word).ok_or_else(|| CommandError::text(unsupported()))?);
    }
    if all.contains(&Nx) && all.iter().any(|&condition| condition != Nx) {
        return Err(CommandError::Err("NX and XX, GT or LT options at the same time are not compatible"));
    }
    if all.contains(&Gt) && all.contains(&Lt) {
        return Err(CommandError::Err("GT and LT options at the same time are not compatible"));
    }
    Ok(all)
}

fn ttl(cx: &mut ReadCtx, mut args: Args, reply: Reply, unit: Unit) -> Answer {
    let (origin_ms, scale) = (unit.origin_ms(cx.now_ms()), unit.scale());
    Ok(reply.integer(match cx.inspect(args.key()?).map(|entry| entry.deadline_ms()) {
        None => -2,
        Some(None) => -1,
        Some(Some(deadline_ms)) => {
            let left_ms = deadline_ms.saturating_sub(origin_ms).max(0);
            left_ms / scale + i64::from(2 * (left_ms % scale) >= scale)
        }
    }))
}

fn persist(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    cx.confine_to(key, []);
    let has_deadline = cx.peek(key).is_some_and(|entry| entry.deadline_ms().is_some());
    Ok(reply.flag(has_deadline && cx.set_deadline(key, None, Event::PERSIST)))
}
