//! XINFO.

use super::GroupName;
use super::range::{write_entries, write_entry};
use super::read::count_or_all;
use crate::command::Arity::{self, AtLeast, Exactly};
use crate::command::{self, Access, Answer, Args, Command, KeySpec, Run};
use crate::keyspace::ReadCtx;
use crate::resp::{CommandError, Reply, Writer};
use crate::value::stream::{Consumer, Delivery, Entries, Group, Id, Stream};

pub const COMMANDS: &[Command] = &[
    Command::container(
        command::Group::Stream,
        "xinfo",
        "Describes a stream, its groups and their consumers.",
    ),
    xinfo("xinfo|stream", AtLeast(3), Run::Read(stream))
        .docs("key [FULL [COUNT count:int]]", "Describes a stream."),
    xinfo("xinfo|groups", Exactly(3), Run::Read(groups)).docs("key", "Describes each group of a stream."),
    xinfo("xinfo|consumers", Exactly(4), Run::Read(consumers))
        .docs("key group", "Describes each consumer of a group."),
];

/// How many entries, and how much of each pending list, FULL shows unless told.
const DEFAULT_COUNT: usize = 10;

const fn xinfo(name: &'static str, arity: Arity, run: Run) -> Command {
    Command::new(command::Group::Stream, name, arity, run).keys(const { &[KeySpec::at(2, Access::READ)] })
}

/// Starts a pair of a map, and gives the writer back for its value.
fn field<'a>(out: &'a mut Writer, name: &str) -> &'a mut Writer {
    out.text(name);
    out
}

fn stream(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let now_ms = cx.now_ms();
    let stream = cx.get::<Stream>(args.key()?)?.ok_or(CommandError::NoSuchKey)?;
    let full_count = match args.len() {
        0 => None,
        1 if args.eat("FULL") => Some(DEFAULT_COUNT),
        3 if args.eat("FULL") && args.eat("COUNT") => match args.integer()? {
            ..0 => Some(DEFAULT_COUNT),
            count => Some(count_or_all(count)),
        },
        _ => return Err(args.bad_subcommand()),
    };
    let entries = stream.entries();
    Ok(reply.with(|out| {
        out.map(if full_count.is_some() { 15 } else { 16 });
        write_counters(out, stream, now_ms);
        if let Some(count) = full_count {
            write_entries(field(out, "entries"), entries.iter().take(count));
            field(out, "groups").array(stream.groups().len());
            return stream.groups().for_each(|(name, group)| write_group(out, name, group, entries, count));
        }
        field(out, "groups").count(stream.groups().len());
        for (name, entry) in
            [("first-entry", entries.iter().next()), ("last-entry", entries.iter().next_back())]
        {
            match entry {
                Some(entry) => write_entry(field(out, name), entry),
                None => field(out, name).null(),
            }
        }
    }))
}

fn write_counters(out: &mut Writer, stream: &Stream, now_ms: i64) {
    let (entries, idempotency) = (stream.entries(), stream.idempotency());
    field(out, "length").count(entries.len());
    // There is no radix tree, but clients require both fields. Each of its keys is a block.
    field(out, "radix-tree-keys").count(entries.block_count());
    field(out, "radix-tree-nodes").count(entries.block_count());
    field(out, "last-generated-id").bulk(&entries.last_id().text());
    field(out, "max-deleted-entry-id").bulk(&entries.max_deleted_id.text());
    field(out, "entries-added").integer(entries.added as i64);
    field(out, "recorded-first-entry-id").bulk(&entries.first_id().text());
    field(out, "idmp-duration").integer(idempotency.retention().duration_s as i64);
    field(out, "idmp-maxsize").count(idempotency.retention().max_tokens);
    field(out, "pids-tracked").count(idempotency.producers(now_ms).count());
    field(out, "iids-tracked").count(idempotency.producers(now_ms).map(|(_, tokens)| tokens.len()).sum());
    field(out, "iids-added").integer(idempotency.added as i64);
    field(out, "iids-duplicates").integer(idempotency.duplicates as i64);
}

fn write_progress(out: &mut Writer, group: &Group, entries: &Entries) {
    field(out, "last-delivered-id").bulk(&group.last_delivered_id.text());
    for (name, count) in
        [("entries-read", group.entries_read.map(|read| read as i64)), ("lag", group.lag(entries))]
    {
        match count {
            Some(count) => field(out, name).integer(count),
            None => field(out, name).null(),
        }
    }
}

fn write_group(out: &mut Writer, name: &[u8], group: &Group, entries: &Entries, count: usize) {
    out.map(8);
    field(out, "name").bulk(name);
    write_progress(out, group, entries);
    field(out, "pel-count").count(group.pending_len());
    field(out, "nacked-count").count(group.released_len());
    field(out, "pending").array(group.pending_len().min(count));
    for (id, last) in group.pending_from(Id::MIN).take(count) {
        write_delivery(out, id, Some(group.owner_name(&last).unwrap_or_default()), last);
    }
    field(out, "consumers").array(group.consumer_count());
    for (name, consumer) in group.consumers() {
        write_consumer(out, name, consumer, group, count);
    }
}

fn write_consumer(out: &mut Writer, name: &[u8], consumer: &Consumer, group: &Group, count: usize) {
    out.map(5);
    field(out, "name").bulk(name);
    field(out, "seen-time").integer(consumer.seen_ms);
    field(out, "active-time").integer(consumer.active_ms.unwrap_or(-1));
    field(out, "pel-count").count(consumer.pending_len());
    field(out, "pending").array(consumer.pending_len().min(count));
    group
        .pending_of(consumer, Id::MIN)
        .take(count)
        .for_each(|(id, last)| write_delivery(out, id, None, last));
}

fn write_delivery(out: &mut Writer, id: Id, owner: Option<&[u8]>, delivery: Delivery) {
    out.array(3 + usize::from(owner.is_some()));
    out.bulk(&id.text());
    if let Some(owner) = owner {
        out.bulk(owner);
    }
    out.integer(delivery.time_ms);
    out.integer(delivery.count as i64);
}

fn groups(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let stream = cx.get::<Stream>(args.key()?)?.ok_or(CommandError::NoSuchKey)?;
    Ok(reply.with(|out| {
        out.array(stream.groups().len());
        for (name, group) in stream.groups() {
            out.map(6);
            field(out, "name").bulk(name);
            field(out, "consumers").count(group.consumer_count());
            field(out, "pending").count(group.pending_len());
            write_progress(out, group, stream.entries());
        }
    }))
}

fn consumers(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, now_ms) = (args.key()?, cx.now_ms());
    let name = GroupName { key: key.bytes, name: args.bytes()? };
    let stream = cx.get::<Stream>(key)?.ok_or(CommandError::NoSuchKey)?;
    let group = stream.group(name.name).ok_or_else(|| name.missing_from_stream())?;
    let since = |then_ms: i64| now_ms.saturating_sub(then_ms).max(0);
    Ok(reply.with(|out| {
        out.array(group.consumer_count());
        for (name, consumer) in group.consumers() {
            out.map(4);
            field(out, "name").bulk(name);
            field(out, "pending").count(consumer.pending_len());
            field(out, "idle").integer(since(consumer.seen_ms));
            field(out, "inactive").integer(consumer.active_ms.map_or(-1, since));
        }
    }))
}
