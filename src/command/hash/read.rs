//! Reading a hash.

use super::write_value;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::sampling::random_members;
use crate::command::scan::Scan;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::ReadCtx;
use crate::resp::{Aggregate, CommandError, Reply, Writer};
use crate::value::hash::{FieldValue, Pair};
use crate::value::{Collection, Hash, PrefetchHint};

pub const COMMANDS: &[Command] = &[
    of_field("hget", Run::Read(hget)).docs("key field", "Returns the value of a field.").keys(READ),
    of_field("hexists", Run::Read(hexists))
        .docs("key field", "Tells whether a hash has a field.")
        .keys(MEASURED),
    of_field("hstrlen", Run::Read(hstrlen))
        .docs("key field", "Counts the bytes in a field's value.")
        .keys(MEASURED),
    Command::new(Group::Hash, "hmget", AtLeast(3), Run::Read(hmget))
        .docs("key field...", "Returns the value of each field.")
        .flags(&[Flags::FAST])
        .keys(READ)
        .lookahead(|args| args.member().map(PrefetchHint::Member)),
    Command::new(Group::Hash, "hlen", Exactly(2), Run::Read(hlen))
        .docs("key", "Counts the fields of a hash.")
        .flags(&[Flags::FAST])
        .keys(MEASURED),
    Command::new(Group::Hash, "hgetall", Exactly(2), Run::Read(hgetall))
        .docs("key", "Lists the fields of a hash with their values.")
        .flags(&[Flags::LIGHT])
        .keys(READ),
    Command::new(Group::Hash, "hkeys", Exactly(2), Run::Read(hkeys))
        .docs("key", "Lists the names of a hash's fields.")
        .flags(&[Flags::LIGHT])
        .keys(READ),
    Command::new(Group::Hash, "hvals", Exactly(2), Run::Read(hvals))
        .docs("key", "Lists the values of a hash's fields.")
        .flags(&[Flags::LIGHT])
        .keys(READ),
    Command::new(Group::Hash, "hrandfield", AtLeast(2), Run::Read(random_members::<Hash>))
        .docs("key [count:int [WITHVALUES]]", "Draws fields at random. A negative count allows repeats.")
        .keys(READ),
    Command::new(Group::Hash, "hscan", AtLeast(3), Run::Read(hscan))
        .docs(
            "key cursor:int [MATCH pattern:pattern] [COUNT count:int] [NOVALUES]",
            "Lists a hash a page at a time.",
        )
        .keys(READ),
];

const READ: &[KeySpec] = &[KeySpec::at(1, Access::READ)];
const MEASURED: &[KeySpec] = &[KeySpec::at(1, Access::RO)];

const fn of_field(name: &'static str, run: Run) -> Command {
    Command::new(Group::Hash, name, Exactly(3), run)
        .flags(&[Flags::FAST])
        .lookahead(|args| args.member().map(PrefetchHint::Member))
}

#[inline]
fn value_of_field<'a>(cx: &'a mut ReadCtx, mut args: Args) -> Result<Option<FieldValue<'a>>, CommandError> {
    let (key, name) = (args.key()?, args.member()?);
    Ok(cx.get::<Hash>(key)?.and_then(|hash| hash.get(name)))
}

fn hget(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    let value = value_of_field(cx, args)?;
    Ok(reply.with(|out| write_value(out, value)))
}

fn hexists(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    Ok(reply.flag(value_of_field(cx, args)?.is_some()))
}

fn hstrlen(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    Ok(reply.count(value_of_field(cx, args)?.map_or(0, |value| value.with_text(<[u8]>::len))))
}

fn hmget(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let hash = cx.get::<Hash>(args.key()?)?;
    Ok(reply.with(|out| {
        out.array(args.len());
        hash.unwrap_or(&Hash::default()).get_each(args.rest(), |value| write_value(out, value));
    }))
}

fn hlen(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.count(cx.get::<Hash>(args.key()?)?.map_or(0, Hash::len)))
}

fn hgetall(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    list(cx, args, reply, Aggregate::Map, |out, (name, value)| {
        out.bulk(name);
        write_value(out, Some(value));
    })
}

fn hkeys(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    list(cx, args, reply, Aggregate::Array, |out, (name, _)| out.bulk(name))
}

fn hvals(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    list(cx, args, reply, Aggregate::Array, |out, (_, value)| write_value(out, Some(value)))
}

fn list(
    cx: &mut ReadCtx,
    mut args: Args,
    reply: Reply,
    kind: Aggregate,
    write: impl Fn(&mut Writer, Pair),
) -> Answer {
    let patience = cx.patience();
    let Some(hash) = cx.get::<Hash>(args.key()?)? else { return Ok(reply.with(|out| out.start(kind, 0))) };
    patience.check_part(hash, hash.len())?;
    Ok(reply.with(|out| {
        out.start(kind, hash.len());
        hash.iter().for_each(|pair| write(out, pair));
    }))
}

fn hscan(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, mut scan) = (args.key()?, Scan::start(&mut args)?);
    let Some(hash) = cx.get::<Hash>(key)? else { return Ok(scan.reply(reply, |_| 0)) };
    scan.read_options(args)?;
    Ok(scan.reply(reply, |page| {
        hash.scan(scan.cursor, scan.count, |(name, value)| {
            if page.offer(name) && !scan.omits_values {
                value.with_text(|value| page.push(value));
            }
        })
    }))
}
