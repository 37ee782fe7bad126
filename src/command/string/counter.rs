//! Strings as numbers.

use super::command;
use super::plain::log_as_set;
use crate::command::Arity::Exactly;
use crate::command::{Access, Answer, Args, Arity, Command, Flags, KeySpec, Run};
use crate::keyspace::{Event, Expiry, Key, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::text::{LongDouble, parse_integer};

pub const COMMANDS: &[Command] = &[
    counter("incr", Exactly(2), |cx, mut args, reply| add(cx, args.key()?, 1, reply))
        .docs("key", "Adds one to an integer, which starts at zero."),
    counter("decr", Exactly(2), |cx, mut args, reply| add(cx, args.key()?, -1, reply))
        .docs("key", "Takes one from an integer, which starts at zero."),
    counter("incrby", Exactly(3), |cx, mut args, reply| add(cx, args.key()?, args.integer()?, reply))
        .docs("key increment:int", "Adds to an integer, which starts at zero."),
    counter("decrby", Exactly(3), decrby)
        .docs("key decrement:int", "Takes from an integer, which starts at zero."),
    counter("incrbyfloat", Exactly(3), incrbyfloat)
        .docs("key increment:double", "Adds to a decimal number, which starts at zero."),
];

pub const INCREMENTED: Event = Event::string("incrby");
pub const INCREMENTED_BY_FLOAT: Event = Event::string("incrbyfloat");

pub const fn counter(
    name: &'static str,
    arity: Arity,
    run: fn(&mut WriteCtx, Args, Reply) -> Answer,
) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::at(1, Access::READ_CHANGE)];
    command(name, arity, Run::Write(run)).flags(&[Flags::DENYOOM, Flags::FAST]).keys(KEYS)
}

#[inline]
pub fn current_integer(cx: &mut WriteCtx, key: Key) -> Result<i64, CommandError> {
    cx.current(key)?.map_or(Some(0), parse_integer).ok_or(CommandError::NotInteger)
}

pub fn current_float(cx: &mut WriteCtx, key: Key) -> Result<LongDouble, CommandError> {
    cx.current(key)?.map_or(Some(LongDouble::ZERO), LongDouble::parse).ok_or(CommandError::NotFloat)
}

fn add(cx: &mut WriteCtx, key: Key, increment: i64, reply: Reply) -> Answer {
    let sum = current_integer(cx, key)?.checked_add(increment);
    let sum = sum.ok_or(CommandError::Err("increment or decrement would overflow"))?;
    cx.revise_string(key, itoa::Buffer::new().format(sum).as_bytes(), INCREMENTED);
    Ok(reply.integer(sum))
}

fn decrby(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, decrement) = (args.key()?, args.integer()?);
    add(cx, key, decrement.checked_neg().ok_or(CommandError::Err("decrement would overflow"))?, reply)
}

fn incrbyfloat(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let sum = current_float(cx, key)?.checked_add(args.parsed(LongDouble::parse, CommandError::NotFloat)?);
    let sum = sum.ok_or(CommandError::Err("increment would produce NaN or Infinity"))?.to_string();
    cx.revise_string(key, sum.as_bytes(), INCREMENTED_BY_FLOAT);
    log_as_set(cx, key, sum.as_bytes(), Expiry::Keep);
    Ok(reply.bulk(sum.as_bytes()))
}
