//! Listing a group's pending entries, and acknowledging or releasing them.

use std::ops::RangeInclusive;

use super::{GroupName, ids, read_and_update, unrecognized_option};
use crate::command::Arity::AtLeast;
use crate::command::{self, Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Dialect, Edit, ReadCtx, WriteCtx};
use crate::resp::{Aggregate, CommandError, Reply, Writer};
use crate::value::stream::{Delivery, Group, Id, Stream};

pub const COMMANDS: &[Command] = &[
    Command::new(command::Group::Stream, "xack", AtLeast(4), Run::Write(xack))
        .docs("key group id...", "Takes entries off a group's pending list.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CHANGE)]),
    Command::new(command::Group::Stream, "xnack", AtLeast(7), Run::Write(xnack))
        .docs(
            "key group <SILENT | FAIL | FATAL> IDS numids:int id... [RETRYCOUNT count:int] [FORCE]",
            "Releases pending entries, so that any consumer can claim them at once.",
        )
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CHANGE)]),
    Command::new(command::Group::Stream, "xpending", AtLeast(3), Run::Read(xpending))
        .docs(
            "key group [[IDLE min-idle-time:int] start end count:int [consumer]]",
            "Sums up or lists the entries that a group has not acknowledged.",
        )
        .keys(&[KeySpec::at(1, Access::READ)]),
];

fn xack(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let count = read_and_update(cx, args.key()?, |stream, scope| {
        let Some((group, _)) = stream.group_mut(args.bytes()?) else { return Ok(Edit::Unchanged(0)) };
        let count = ids::parse_all(args.rest())?.filter(|&id| group.acknowledge(id)).count();
        scope.counts_as(count);
        Ok(if count > 0 { Edit::Noted(count) } else { Edit::Unchanged(0) })
    })?;
    Ok(reply.count(count.unwrap_or(0)))
}

/// What a release does to an entry's count of deliveries.
#[derive(Clone, Copy)]
enum Recount {
    Undo,
    Keep,
    Set(u64),
}

struct Release<'a> {
    ids: &'a [&'a [u8]],
    recount: Recount,
    is_forced: bool,
}

impl<'a> Release<'a> {
    fn read(mut args: Args<'a>) -> Result<Self, CommandError> {
        let recount = match args.keyword().as_deref() {
            Some(b"SILENT") => Recount::Undo,
            Some(b"FAIL") => Recount::Keep,
            Some(b"FATAL") => Recount::Set(Delivery::MAX_COUNT),
            _ => return Err(CommandError::Err("mode must be SILENT, FAIL, or FATAL")),
        };
        let mut release = Self { ids: &[], recount, is_forced: false };
        while let Some(word) = args.keyword() {
            match (&*word, args.len()) {
                (b"FORCE", _) => release.is_forced = true,
                (b"IDS", 1..) => {
                    let (not_positive, too_few) =
                        ("numids must be a positive integer", "number of IDs doesn't match numids");
                    release.ids = ids::take_counted(&mut args, not_positive, too_few)?;
                }
                (b"RETRYCOUNT", 1..) => match args.integer()?.try_into() {
                    Ok(count) => release.recount = Recount::Set(count),
                    Err(_) => return Err(CommandError::Err("Invalid RETRYCOUNT value, must be >= 0")),
                },
                _ => return Err(unrecognized_option("XNACK", word.as_sent)),
            }
        }
        if release.ids.is_empty() {
            return Err(CommandError::Err("syntax error, expected IDS keyword"));
        }
        Ok(release)
    }
}

fn xnack(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let name = GroupName { key: key.bytes, name: args.bytes()? };
    cx.require(Dialect::Redis)?;
    let released = cx.update(key, |stream: &mut Stream, scope| {
        let (group, entries) = stream.group_mut(name.name).ok_or_else(|| name.missing())?;
        let (release, mut released) = (Release::read(args)?, 0);
        for id in ids::parse_all(release.ids)? {
            let count = match group.delivery(id) {
                Some(delivery) => delivery.count,
                None if release.is_forced && entries.get(id).is_some() => 0,
                None => continue,
            };
            let count = match release.recount {
                Recount::Undo => count.saturating_sub(1),
                Recount::Keep => count,
                Recount::Set(count) => count,
            };
            group.release(id, count);
            released += 1;
        }
        if released == 0 {
            return Ok(Edit::Unchanged(0));
        }
        scope.counts_as(released);
        scope.wake_waiters();
        Ok(Edit::Noted(released))
    })?;
    Ok(reply.count(released.ok_or_else(|| name.missing())?))
}

struct Listing<'a> {
    min_idle_ms: i64,
    ids: RangeInclusive<Id>,
    count: usize,
    consumer: Option<&'a [u8]>,
}

impl<'a> Listing<'a> {
    fn read(mut args: Args<'a>) -> Result<Self, CommandError> {
        if !(3..=6).contains(&args.len()) {
            return Err(CommandError::Syntax);
        }
        let min_idle_ms = if args.eat("IDLE") { args.integer()? } else { 0 };
        let (start, end, count) = (args.bytes()?, args.bytes()?, args.integer()?.max(0) as usize);
        Ok(Self { min_idle_ms, ids: ids::parse_range(start, end)?, count, consumer: args.peek() })
    }

    fn write(
        &self,
        out: &mut Writer,
        group: &Group,
        pending: impl Iterator<Item = (Id, Delivery)>,
        now_ms: i64,
    ) {
        let in_range = pending.take_while(|(id, _)| id <= self.ids.end());
        let listed = in_range.filter(|(_, last)| last.is_stale(self.min_idle_ms, now_ms)).take(self.count);
        let write_row = |out: &mut Writer, (id, last): (Id, Delivery)| {
            out.array(4);
            out.bulk(&id.text());
            out.bulk(group.owner_name(&last).unwrap_or_default());
            out.integer(last.owner.map_or(-1, |_| last.idle_ms(now_ms)));
            out.integer(last.count as i64);
        };
        out.counted(Aggregate::Array, |out| listed.map(|row| write_row(out, row)).count());
    }
}

fn xpending(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, now_ms) = (args.key()?, cx.now_ms());
    let name = GroupName { key: key.bytes, name: args.bytes()? };
    let listing = (!args.is_empty()).then(|| Listing::read(args)).transpose()?;
    let group =
        cx.get::<Stream>(key)?.and_then(|stream| stream.group(name.name)).ok_or_else(|| name.missing())?;
    let Some(listing) = listing else { return Ok(reply.with(|out| write_summary(out, group))) };
    let start = *listing.ids.start();
    Ok(reply.with(|out| match listing.consumer.map(|name| group.find_consumer(name)) {
        None => listing.write(out, group, group.pending_from(start), now_ms),
        Some(Some(index)) => {
            listing.write(out, group, group.pending_of(group.consumer(index), start), now_ms)
        }
        Some(None) => out.array(0),
    }))
}

fn write_summary(out: &mut Writer, group: &Group) {
    out.array(4);
    out.count(group.pending_len());
    for end in [group.pending_from(Id::MIN).next(), group.pending_from(Id::MIN).next_back()] {
        out.bulk_or_null(end.map(|(id, _)| id.text()).as_deref());
    }
    if group.pending_len() == 0 {
        return out.null_array();
    }
    let mut owners = group.consumers();
    owners.retain(|(_, consumer)| consumer.pending_len() > 0);
    out.array(owners.len());
    for (name, consumer) in owners {
        out.array(2);
        out.bulk(name);
        out.bulk_integer(consumer.pending_len());
    }
}
