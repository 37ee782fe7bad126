//! Setting a stream's own state: its counters, and its memory of idempotent producers.

use std::ops::RangeInclusive;

use super::ids;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Dialect, Edit, Event, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::stream::{Id, Retention, Stream};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Stream, "xsetid", AtLeast(3), Run::Write(xsetid))
        .docs(
            "key last-id [ENTRIESADDED entries-added:int] [MAXDELETEDID max-deleted-id]",
            "Sets a stream's last id and its counters.",
        )
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CHANGE)]),
    Command::new(Group::Stream, "xcfgset", AtLeast(2), Run::Write(xcfgset))
        .docs(
            "key [IDMP-DURATION seconds:int] [IDMP-MAXSIZE count:int]",
            "Sets how much a stream remembers of each idempotent producer.",
        )
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CHANGE)]),
    Command::new(Group::Stream, "xidmprecord", Exactly(5), Run::Write(xidmprecord))
        .docs("key pid iid id", "Remembers an entry as a producer's idempotent message.")
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CHANGE)]),
];

fn xsetid(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let too_small =
        |than| CommandError::text(format_args!("ERR The ID specified in XSETID is smaller than {than}"));
    let (key, last_id) = (args.key()?, ids::parse(args.bytes()?)?);
    let (mut added, mut max_deleted_id) = (None, Id::MIN);
    while let Some(word) = args.keyword() {
        match &*word {
            b"ENTRIESADDED" => match u64::try_from(args.integer()?) {
                Ok(count) => added = Some(count),
                Err(_) => return Err(CommandError::Err("entries_added must be positive")),
            },
            b"MAXDELETEDID" => match ids::parse(args.bytes()?)? {
                id if id <= last_id => max_deleted_id = id,
                _ => return Err(too_small("the provided max_deleted_entry_id")),
            },
            _ => return Err(CommandError::Syntax),
        }
    }
    let replied = cx.update(key, |stream: &mut Stream, scope| {
        let entries = stream.entries_mut();
        if last_id < entries.max_deleted_id {
            return Err(too_small("current max_deleted_entry_id"));
        }
        let is_past_entries = entries.iter().next_back().is_none_or(|last| last.id <= last_id);
        if is_past_entries && added.is_some_and(|added| added < entries.len() as u64) {
            return Err(CommandError::Err(
                "The entries_added specified in XSETID is smaller than the target stream length",
            ));
        }
        if !entries.set_last_id(last_id) {
            return Err(too_small("the target stream top item"));
        }
        entries.added = added.unwrap_or(entries.added);
        if max_deleted_id != Id::MIN {
            entries.max_deleted_id = max_deleted_id;
        }
        scope.notify(Event::stream("xsetid"));
        Ok(Edit::Noted(reply.ok()))
    })?;
    replied.ok_or(CommandError::NoSuchKey)
}

fn xcfgset(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    cx.require(Dialect::Redis)?;
    let replied = cx.update(args.key()?, |stream: &mut Stream, _| {
        let (mut duration_s, mut max_tokens) = (None, None);
        while let Some(word) = args.keyword() {
            match (&*word, args.len()) {
                (b"IDMP-DURATION", 1..) => {
                    read_once(&mut duration_s, &mut args, &word, Retention::DURATIONS_S, "seconds")?
                }
                (b"IDMP-MAXSIZE", 1..) => {
                    read_once(&mut max_tokens, &mut args, &word, Retention::MAX_TOKENS, "entries")?
                }
                _ => return Err(CommandError::Syntax),
            }
        }
        duration_s.or(max_tokens).ok_or(CommandError::Err("At least one parameter must be specified"))?;
        let old = stream.idempotency().retention();
        let is_changed = stream.idempotency_mut().set_retention(Retention {
            duration_s: duration_s.unwrap_or(old.duration_s),
            max_tokens: max_tokens.map_or(old.max_tokens, |count| count as usize),
        });
        Ok(if is_changed { Edit::Noted(reply.ok()) } else { Edit::Unchanged(reply.ok()) })
    })?;
    replied.ok_or(CommandError::NoSuchKey)
}

fn read_once(
    value: &mut Option<u64>,
    args: &mut Args,
    name: &[u8],
    allowed: RangeInclusive<u64>,
    unit: &str,
) -> Result<(), CommandError> {
    let (name, least, most) = (name.escape_ascii(), allowed.start(), allowed.end());
    if value.is_some() {
        return Err(CommandError::text(format_args!("ERR {name} specified multiple times")));
    }
    *value = args.integer()?.try_into().ok().filter(|number| allowed.contains(number));
    let complain =
        || CommandError::text(format_args!("ERR {name} must be between {least} and {most} {unit}"));
    value.map(drop).ok_or_else(complain)
}

fn xidmprecord(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, producer, token, id) = (args.key()?, args.bytes()?, args.bytes()?, ids::parse(args.bytes()?)?);
    if producer.is_empty() {
        return Err(CommandError::Err("producer ID must be non-empty"));
    }
    if token.is_empty() {
        return Err(CommandError::Err("idempotent ID must be non-empty"));
    }
    cx.require(Dialect::Redis)?;
    // In a replay, the token may outlive its entry, or an earlier use of it may have yet to expire.
    let is_replayed = cx.is_replaying();
    let replied = cx.update(key, |stream: &mut Stream, scope| {
        if stream.entries().get(id).is_none() && !is_replayed {
            return Err(CommandError::Err("No such message in stream"));
        }
        match stream.idempotency_mut().find(producer, token, scope.now_ms()) {
            Some(known) if known == id => Ok(Edit::Unchanged(reply.ok())),
            Some(_) if !is_replayed => {
                Err(CommandError::Err("IID already exists for this producer with a different stream ID"))
            }
            _ => {
                stream.idempotency_mut().record(producer, token, id);
                Ok(Edit::Noted(reply.ok()))
            }
        }
    })?;
    replied.ok_or(CommandError::NoSuchKey)
}
