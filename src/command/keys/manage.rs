//! Deleting, renaming, copying and moving keys.

use super::databases::database;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::outside_cluster;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Entry, Event, Key, WriteCtx};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Generic, "del", AtLeast(2), Run::Write(del))
        .docs("key...", "Deletes keys. Large values are freed in the background.")
        .flags(&[Flags::LIGHT])
        .keys(DELETED),
    Command::new(Group::Generic, "unlink", AtLeast(2), Run::Write(del))
        .docs("key...", "The same as DEL.")
        .flags(&[Flags::FAST])
        .keys(DELETED),
    Command::new(Group::Generic, "rename", Exactly(3), Run::Write(rename))
        .docs("key newkey", "Renames a key, replacing any of the new name.")
        .flags(&[Flags::LIGHT])
        .keys(&[KeySpec::at(1, Access::READ_REMOVE), KeySpec::at(2, Access::OVERWRITE)]),
    Command::new(Group::Generic, "renamenx", Exactly(3), Run::Write(renamenx))
        .docs("key newkey", "Renames a key, unless the new name is taken.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_REMOVE), KeySpec::at(2, Access::CREATE)]),
    Command::new(Group::Generic, "copy", AtLeast(3), Run::Write(copy))
        .docs("source destination [DB index:int] [REPLACE]", "Copies a key's value and deadline.")
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(1, Access::READ), KeySpec::at(2, Access::OVERWRITE)]),
    Command::new(Group::Generic, "move", Exactly(3), Run::Write(move_key))
        .docs("key index:int", "Moves a key to another database, unless that has one of its name.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_CHANGE)]),
];

const DELETED: &[KeySpec] = &[KeySpec::from(1, Access::RM.union(Access::DELETE))];
const SAME_KEY: CommandError = CommandError::Err("source and destination objects are the same");

fn del(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    Ok(reply.count(args.prefetched_keys(cx).filter(|&key| cx.remove(key, Event::DEL)).count()))
}

/// Deletes a key for a command that is logged as a DEL, and returns whether it was there.
pub fn delete(cx: &mut WriteCtx, key: Key) -> bool {
    let existed = cx.remove(key, Event::DEL);
    if existed {
        cx.log_as("DEL", |record| _ = record.arg(key.bytes));
    }
    existed
}

fn rename(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (from, to) = (args.key()?, args.key()?);
    cx.confine_to(from, []);
    cx.peek(from).ok_or(CommandError::NoSuchKey)?;
    if from != to {
        carry(cx, from, cx.db, to, RENAMED);
    }
    Ok(reply.ok())
}

fn renamenx(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (from, to) = (args.key()?, args.key()?);
    cx.confine_to(from, []);
    cx.peek(from).ok_or(CommandError::NoSuchKey)?;
    Ok(reply.flag(cx.peek(to).is_none() && carry(cx, from, cx.db, to, RENAMED)))
}

fn move_key(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    outside_cluster(cx.config, "MOVE is not allowed in cluster mode")?;
    let (key, db) = (args.key()?, database(&mut args, cx.config)?);
    if db == cx.db {
        return Err(SAME_KEY);
    }
    cx.confine_to(key, []);
    let is_free = cx.in_database(db, |cx| cx.peek(key).is_none());
    Ok(reply.flag(is_free && carry(cx, key, db, key, MOVED)))
}

const RENAMED: [Event; 2] = [Event::generic("rename_from"), Event::generic("rename_to")];
const MOVED: [Event; 2] = [Event::generic("move_from"), Event::generic("move_to")];

/// Returns whether there was a key to carry.
fn carry(cx: &mut WriteCtx, from: Key, db: usize, to: Key, [left, arrived]: [Event; 2]) -> bool {
    if cx.peek(from).is_some() {
        cx.in_database(db, |cx| cx.notify(to, Event::NEW));
    }
    let is_blessed = cx.is_blessed(from);
    let Some((value, deadline_ms)) = cx.take(from, left) else { return false };
    cx.in_database(db, |cx| {
        cx.install(to, value, deadline_ms.into(), arrived);
        cx.set_blessed(to, is_blessed);
    });
    true
}

fn copy(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (from, to) = (args.key()?, args.key()?);
    let (mut db, mut replaces) = (cx.db, false);
    while let Some(word) = args.keyword() {
        match &*word {
            b"DB" => db = database(&mut args, cx.config)?,
            b"REPLACE" => replaces = true,
            _ => return Err(CommandError::Syntax),
        }
    }
    if (db, to) == (cx.db, from) {
        return Err(SAME_KEY);
    }
    let is_free = replaces || cx.in_database(db, |cx| cx.peek(to).is_none());
    let (bytes, patience) = (cx.check_copy(from)?, cx.patience());
    let Some(value) = cx.value(from).filter(|_| is_free) else { return Ok(reply.flag(false)) };
    patience.check(bytes).or(Err(CommandError::TooLong { target_db: Some(db) }))?;
    let value = value.to_value();
    let (deadline_ms, is_blessed) = (cx.peek(from).and_then(Entry::deadline_ms), cx.is_blessed(from));
    cx.in_database(db, |cx| {
        cx.notify(to, Event::NEW);
        cx.install(to, value, deadline_ms.into(), Event::generic("copy_to"));
        cx.set_blessed(to, is_blessed);
    });
    Ok(reply.flag(true))
}
