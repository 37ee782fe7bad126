//! Finding keys, and asking about them.

use crate::command::Arity::{AtLeast, Exactly};
use crate::command::scan::{Scan, glob_unless_star};
use crate::command::{Access, Answer, Args, Categories, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Entry, ReadCtx};
use crate::resp::{Aggregate, CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Generic, "exists", AtLeast(2), Run::Read(exists))
        .docs("key...", "Counts how many of the keys exist.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::from(1, Access::RO)]),
    Command::new(Group::Generic, "touch", AtLeast(2), Run::Read(touch))
        .docs("key...", "Marks keys as just used, and counts those that exist.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::from(1, Access::RO)]),
    Command::new(Group::Generic, "type", Exactly(2), Run::Read(type_of))
        .docs("key", "Returns the type of a key's value.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::RO)]),
    Command::new(Group::Generic, "randomkey", Exactly(1), Run::Read(randomkey)).docs("", "Draws a key."),
    Command::new(Group::Generic, "keys", Exactly(2), Run::Read(keys))
        .docs("pattern:pattern", "Returns every key that matches a pattern.")
        .in_categories(&[Categories::KEYSPACE, Categories::DANGEROUS]),
    Command::new(Group::Generic, "scan", AtLeast(2), Run::Read(scan)).docs(
        "cursor:int [MATCH pattern:pattern] [COUNT count:int] [TYPE type]",
        "Returns the next page of keys.",
    ),
    Command::container(Group::Generic, "object", "Shows how a key is stored."),
    object("object|encoding", Run::Read(encoding)).docs("key", "Names the encoding of a key's value."),
    object("object|freq", Run::Read(frequency)).docs("key", "Returns a key's logarithmic count of uses."),
    object("object|idletime", Run::Read(idle_time)).docs("key", "Returns the seconds since a key was used."),
    object("object|refcount", Run::Read(references)).docs("key", "Returns 1, as no value is shared."),
];

const fn object(name: &'static str, run: Run) -> Command {
    Command::new(Group::Generic, name, Exactly(3), run)
        .flags(&[Flags::LIGHT])
        .keys(const { &[KeySpec::at(2, Access::RO)] })
}

fn exists(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    Ok(reply.count(args.prefetched_keys(cx).filter(|&key| cx.inspect(key).is_some()).count()))
}

fn touch(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    cx.touches = true;
    Ok(reply.count(args.prefetched_keys(cx).filter(|&key| cx.value(key).is_some()).count()))
}

fn type_of(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.status(cx.inspect(args.key()?).map_or("none", |entry| entry.value().kind().name())))
}

fn randomkey(cx: &mut ReadCtx, _: Args, reply: Reply) -> Answer {
    Ok(reply.bulk_or_null(cx.random_key().as_deref()))
}

fn keys(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let pattern = glob_unless_star(args.bytes()?)?;
    let keys = cx.entries().map(Entry::key).filter(|key| pattern.as_ref().is_none_or(|it| it.matches(key)));
    Ok(reply.with(|out| out.counted(Aggregate::Array, |out| keys.map(|key| out.bulk(key)).count())))
}

fn scan(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let mut scan = Scan::start(&mut args)?;
    scan.read_options(args)?;
    let has_type = |entry: Entry| {
        scan.type_name.is_none_or(|name| name.eq_ignore_ascii_case(entry.value().kind().name().as_bytes()))
    };
    Ok(scan.reply(reply, |page| {
        cx.scan(scan.cursor, scan.count, |entry| {
            if has_type(entry) {
                page.offer(entry.key());
            }
        })
    }))
}

fn encoding(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let config = cx.config;
    Ok(reply.bulk_or_null(cx.inspect(args.key()?).map(|entry| entry.encoding(config).as_bytes())))
}

fn frequency(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let Some(usage) = cx.inspect(args.key()?).map(Entry::usage) else { return Ok(reply.null()) };
    if !cx.config.maxmemory_policy.is_lfu() {
        return Err(not_tracked("An LFU maxmemory policy is not selected, access frequency"));
    }
    Ok(reply.integer(usage.frequency(cx.now_ms(), cx.config).into()))
}

fn idle_time(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let Some(usage) = cx.inspect(args.key()?).map(Entry::usage) else { return Ok(reply.null()) };
    if cx.config.maxmemory_policy.is_lfu() {
        return Err(not_tracked("An LFU maxmemory policy is selected, idle time"));
    }
    Ok(reply.integer(usage.idle_seconds(cx.now_ms())))
}

fn not_tracked(what: &str) -> CommandError {
    CommandError::text(format_args!(
        "ERR {what} not tracked. Please note that when switching between policies at runtime LRU and LFU \
         data will take some time to adjust."
    ))
}

fn references(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(if cx.inspect(args.key()?).is_some() { reply.integer(1) } else { reply.null() })
}
