//! Reading entries by id, and how an entry looks in a reply.

use super::ids;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::ReadCtx;
use crate::resp::{Aggregate, Reply, Writer};
use crate::value::stream::{Stream, StreamEntry};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Stream, "xlen", Exactly(2), Run::Read(xlen))
        .docs("key", "Counts a stream's entries.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::RO)]),
    Command::new(Group::Stream, "xrange", AtLeast(4), Run::Read(xrange::<false>))
        .docs("key start end [COUNT count:int]", "Returns the entries between two ids, oldest first.")
        .flags(&[Flags::LIGHT])
        .keys(&[KeySpec::at(1, Access::READ)]),
    Command::new(Group::Stream, "xrevrange", AtLeast(4), Run::Read(xrange::<true>))
        .docs("key end start [COUNT count:int]", "Returns the entries between two ids, newest first.")
        .flags(&[Flags::LIGHT])
        .keys(&[KeySpec::at(1, Access::READ)]),
];

fn xlen(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.count(cx.get::<Stream>(args.key()?)?.map_or(0, |stream| stream.entries().len())))
}

fn xrange<const REVERSED: bool>(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, from, to) = (args.key()?, args.bytes()?, args.bytes()?);
    let range = if REVERSED { ids::parse_range(to, from) } else { ids::parse_range(from, to) }?;
    let mut count = usize::MAX;
    while args.eat("COUNT") {
        count = args.integer()?.max(0) as usize;
    }
    args.finish()?;
    let (patience, entries) = (cx.patience(), cx.get::<Stream>(key)?.map(Stream::entries));
    if let Some(entries) = entries {
        patience.check_elements(count.min(entries.len()), || entries.bytes_in(&range, count))?;
    }
    Ok(reply.with(|out| match entries {
        None => out.array(0),
        Some(_) if count == 0 => out.null_array(),
        Some(entries) if REVERSED => write_entries(out, entries.range_reversed(range).take(count)),
        Some(entries) => write_entries(out, entries.range(range).take(count)),
    }))
}

pub fn write_entries<'a>(out: &mut Writer, entries: impl Iterator<Item = StreamEntry<'a>>) {
    out.counted(Aggregate::Array, |out| entries.map(|entry| write_entry(out, entry)).count());
}

pub fn write_entry(out: &mut Writer, entry: StreamEntry) {
    out.array(2);
    write_id_and_fields(out, entry);
}

pub fn write_id_and_fields(out: &mut Writer, entry: StreamEntry) {
    out.bulk(&entry.id.text());
    let fields = entry.fields();
    out.array(2 * fields.len());
    for (name, value) in fields {
        name.with_bytes(|name| out.bulk(name));
        value.with_bytes(|value| out.bulk(value));
    }
}
