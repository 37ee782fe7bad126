//! XGROUP: making and removing consumer groups and their consumers.

use super::visit::{CONSUMER_CREATED, log_position};
use super::{GroupName, configure_if_new, ids};
use crate::command::Arity::{self, AtLeast, Exactly};
use crate::command::{self, Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Event, Key, Scope, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::stream::{Entries, Group, Stream};

pub const COMMANDS: &[Command] = &[
    Command::container(command::Group::Stream, "xgroup", "Manages a stream's consumer groups."),
    xgroup("xgroup|create", AtLeast(5), Run::Write(create))
        .docs(
            "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read:int]",
            "Adds a group that reads on from an id.",
        )
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(2, Access::ADD)]),
    xgroup("xgroup|setid", AtLeast(5), Run::Write(set_id))
        .docs("key group <id | $> [ENTRIESREAD entries-read:int]", "Makes a group read on from another id.")
        .keys(&[KeySpec::at(2, Access::CHANGE)]),
    xgroup("xgroup|destroy", Exactly(4), Run::Write(destroy))
        .docs("key group", "Removes a group, with its consumers and its pending list.")
        .keys(&[KeySpec::at(2, Access::REMOVE)]),
    xgroup("xgroup|createconsumer", Exactly(5), Run::Write(create_consumer))
        .docs("key group consumer", "Adds a consumer to a group.")
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(2, Access::ADD)]),
    xgroup("xgroup|delconsumer", Exactly(5), Run::Write(delete_consumer))
        .docs("key group consumer", "Removes a consumer, and counts the pending entries that go with it.")
        .keys(&[KeySpec::at(2, Access::REMOVE)]),
];

const NO_KEY: CommandError = CommandError::Err(
    "The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM \
     option to create an empty stream automatically.",
);

const fn xgroup(name: &'static str, arity: Arity, run: Run) -> Command {
    Command::new(command::Group::Stream, name, arity, run)
}

#[derive(Default)]
struct Options {
    makes_stream: bool,
    entries_read: Option<u64>,
}

impl Options {
    fn read(mut args: Args) -> Result<Self, CommandError> {
        let is_create = args.name == "xgroup|create";
        let (mut options, len) = (Self::default(), args.len());
        while let Some(word) = args.keyword() {
            match (&*word, args.len()) {
                (b"MKSTREAM", _) if is_create => options.makes_stream = true,
                (b"ENTRIESREAD", 1..) => match args.integer()? {
                    ..-1 => return Err(CommandError::Err("value for ENTRIESREAD must be positive or -1")),
                    read => options.entries_read = read.try_into().ok(),
                },
                _ => return Err(args.bad_subcommand()),
            }
        }
        if len > 2 + usize::from(is_create) { Err(args.bad_subcommand()) } else { Ok(options) }
    }

    fn entries_read(&self, entries: &Entries) -> Option<u64> {
        self.entries_read.map(|read| read.min(entries.added))
    }
}

/// A change to a group has an event, but breaks no WATCH.
fn noted<T>(answer: T, scope: &mut Scope, event: Event) -> Edit<T> {
    scope.notify(event);
    Edit::Noted(answer)
}

fn create(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let (name, id) = (GroupName { key: key.bytes, name: args.bytes()? }, args.bytes()?);
    let options = Options::read(args)?;
    cx.upsert(key, |stream: &mut Stream, scope| {
        let is_new = scope.is_new();
        if is_new && !options.makes_stream {
            return Err(NO_KEY);
        }
        let id = if id == b"$" { stream.entries().last_id() } else { ids::parse(id)? };
        let group = Group::new(id, options.entries_read(stream.entries()));
        if !stream.add_group(name.name, group.clone()) {
            return Err(CommandError::text("BUSYGROUP Consumer Group name already exists"));
        }
        configure_if_new(stream, scope);
        scope.log_as("XGROUP", |record| {
            log_position(record.arg(b"CREATE"), name, &group);
            record.args(is_new.then_some("MKSTREAM"));
        });
        let event = Event::stream("xgroup-create");
        Ok(if is_new { Edit::Changed((), event) } else { noted((), scope, event) })
    })?;
    Ok(reply.ok())
}

fn update_group<T>(
    cx: &mut WriteCtx,
    key: Key,
    name: &[u8],
    edit: impl FnOnce(&mut Group, &Entries, &mut Scope) -> Result<Edit<T>, CommandError>,
) -> Result<T, CommandError> {
    let name = GroupName { key: key.bytes, name };
    let answer = cx.update(key, |stream: &mut Stream, scope| {
        let (group, entries) = stream.group_mut(name.name).ok_or_else(|| name.missing_from_stream())?;
        edit(group, entries, scope)
    })?;
    answer.ok_or(NO_KEY)
}

fn set_id(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, name, id) = (args.key()?, args.bytes()?, args.bytes()?);
    let options = Options::read(args)?;
    update_group(cx, key, name, |group, entries, scope| {
        group.last_delivered_id = if id == b"$" { entries.last_id() } else { ids::parse_or_extreme(id, 0)? };
        group.entries_read = options.entries_read(entries);
        let name = GroupName { key: key.bytes, name };
        scope.log_as("XGROUP", |record| log_position(record.arg(b"SETID"), name, group));
        Ok(noted(reply.ok(), scope, Event::stream("xgroup-setid")))
    })
}

fn destroy(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let existed = cx.update(args.key()?, |stream: &mut Stream, scope| {
        if !stream.remove_group(args.bytes()?) {
            return Ok(Edit::Unchanged(false));
        }
        scope.wake_waiters();
        Ok(noted(true, scope, Event::stream("xgroup-destroy")))
    })?;
    Ok(reply.flag(existed.ok_or(NO_KEY)?))
}

fn create_consumer(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, name, consumer) = (args.key()?, args.bytes()?, args.bytes()?);
    update_group(cx, key, name, |group, _, scope| {
        if group.find_consumer(consumer).is_some() {
            return Ok(Edit::Unchanged(reply.flag(false)));
        }
        group.see_consumer(consumer, scope.now_ms());
        Ok(noted(reply.flag(true), scope, CONSUMER_CREATED))
    })
}

fn delete_consumer(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, name, consumer) = (args.key()?, args.bytes()?, args.bytes()?);
    update_group(cx, key, name, |group, _, scope| {
        Ok(match group.remove_consumer(consumer) {
            Some(pending) => noted(reply.count(pending), scope, Event::stream("xgroup-delconsumer")),
            None => Edit::Unchanged(reply.count(0)),
        })
    })
}
