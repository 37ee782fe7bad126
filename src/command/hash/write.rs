//! Setting, incrementing and removing fields.

use crate::command::Arity::{AtLeast, Exactly};
use crate::command::member_expiry::log_keeping_deadlines;
use crate::command::{Access, Answer, Args, Arity, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Edit, Event, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::text::LongDouble;
use crate::value::hash::FieldValue;
use crate::value::{Hash, PrefetchHint};

pub const COMMANDS: &[Command] = &[
    setter("hset", AtLeast(4), Run::Write(|cx, args, reply| Ok(reply.count(set_fields(cx, args)?))))
        .docs("key <field value>...", "Sets fields of a hash, and counts the new ones.")
        .keys(&[KeySpec::at(1, Access::CHANGE)]),
    setter("hmset", AtLeast(4), Run::Write(|cx, args, reply| set_fields(cx, args).map(|_| reply.ok())))
        .docs("key <field value>...", "Sets fields of a hash.")
        .keys(&[KeySpec::at(1, Access::CHANGE)]),
    setter("hsetnx", Exactly(4), Run::Write(hsetnx))
        .docs("key field value", "Sets a field unless the hash has it.")
        .keys(&[KeySpec::at(1, Access::ADD)]),
    setter("hincrby", Exactly(4), Run::Write(hincrby))
        .docs("key field increment:int", "Adds to the integer in a field.")
        .keys(&[KeySpec::at(1, Access::READ_CHANGE)]),
    setter("hincrbyfloat", Exactly(4), Run::Write(hincrbyfloat))
        .docs("key field increment:double", "Adds to the number in a field.")
        .keys(&[KeySpec::at(1, Access::READ_CHANGE)]),
    Command::new(Group::Hash, "hdel", AtLeast(3), Run::Write(hdel))
        .docs("key field...", "Takes fields out of a hash, and counts those that were there.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::REMOVE)])
        .lookahead(|args| args.member().map(PrefetchHint::Member)),
];

const fn setter(name: &'static str, arity: Arity, run: Run) -> Command {
    Command::new(Group::Hash, name, arity, run)
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .lookahead(|args| args.member().map(PrefetchHint::Member))
}

/// Returns how many are new.
#[inline]
fn set_fields(cx: &mut WriteCtx, mut args: Args) -> Result<usize, CommandError> {
    let key = args.key()?;
    let (pairs, []) = args.rest().as_chunks() else { return Err(CommandError::Arity(args.name)) };
    cx.confine_to(key, pairs.iter().map(|&[name, _]| name));
    // Only the first name has been hashed ahead, and a small hash needs no more.
    let (first_name, first_value) = (args.member()?, args.bytes()?);
    cx.upsert(key, |hash: &mut Hash, scope| {
        let added = hash.batch(pairs.len(), scope.config, |hash| {
            usize::from(hash.insert(first_name, first_value, scope.config))
                + pairs[1..].iter().filter(|[name, value]| hash.insert(name, value, scope.config)).count()
        });
        scope.name_members(pairs.iter().map(|[name, _]| name));
        Ok(Edit::Changed(added, Event::hash("hset")))
    })
}

fn hsetnx(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, name, value) = (args.key()?, args.member()?, args.bytes()?);
    cx.confine_to(key, [name.bytes]);
    cx.upsert(key, |hash: &mut Hash, scope| {
        let is_new = hash.update(name, scope.config, |old| old.map_or(Ok(value), |_| Err(()))).is_ok();
        scope.name_members(is_new.then_some(name.bytes));
        Ok(Edit::changed_if(is_new, reply.flag(is_new), Event::hash("hset")))
    })
}

fn hincrby(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, name, increment) = (args.key()?, args.member()?, args.integer()?);
    cx.confine_to(key, [name.bytes]);
    cx.upsert(key, |hash: &mut Hash, scope| {
        let (digits, mut sum) = (&mut itoa::Buffer::new(), 0);
        hash.update(name, scope.config, |old| {
            let old = old.map_or(Some(0), |old| old.as_integer()).ok_or("hash value is not an integer")?;
            sum = old.checked_add(increment).ok_or("increment or decrement would overflow")?;
            Ok(itoa::Buffer::format(digits, sum))
        })
        .map_err(CommandError::Err)?;
        scope.name_members([name.bytes]);
        Ok(Edit::Changed(reply.integer(sum), Event::hash("hincrby")))
    })
}

/// Logs its result, since another machine may round the sum otherwise.
fn hincrbyfloat(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, name) = (args.key()?, args.member()?);
    let increment = args.parsed(LongDouble::parse, CommandError::NotFloat)?;
    if !increment.is_finite() {
        return Err(CommandError::Err("value is NaN or Infinity"));
    }
    cx.confine_to(key, [name.bytes]);
    cx.upsert(key, |hash: &mut Hash, scope| {
        let add = |old: Option<FieldValue>| {
            let old = old
                .map_or(Some(LongDouble::ZERO), |old| old.with_text(LongDouble::parse))
                .ok_or("hash value is not a float")?;
            Ok(old.checked_add(increment).ok_or("increment would produce NaN or Infinity")?.to_string())
        };
        let sum = hash.update(name, scope.config, add).map_err(CommandError::Err)?;
        log_keeping_deadlines(hash, scope, key, &[[name.bytes, sum.as_bytes()]]);
        scope.name_members([name.bytes]);
        Ok(Edit::Changed(reply.bulk(sum.as_bytes()), Event::hash("hincrbyfloat")))
    })
}

fn hdel(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    cx.confine_to(key, args.rest().iter().copied());
    cx.upsert(key, |hash: &mut Hash, scope| {
        let removed =
            args.rest().iter().filter_map(|name| hash.remove(name, |_| scope.name_members([name]))).count();
        Ok(Edit::changed_if(removed > 0, reply.count(removed), Event::hash("hdel")))
    })
}
