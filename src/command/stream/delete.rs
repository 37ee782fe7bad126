//! Removing entries by id.

use super::visit::log_acknowledged;
use super::{GroupName, ids};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Dialect, Edit, Event, Key, Scope, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::stream::{Id, References, Stream};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Stream, "xdel", AtLeast(3), Run::Write(xdel))
        .docs("key id...", "Removes entries from a stream.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::REMOVE)]),
    Command::new(Group::Stream, "xdelex", AtLeast(5), Run::Write(xdelex))
        .docs(
            "key [KEEPREF | DELREF | ACKED] IDS numids:int id...",
            "Removes entries, with a choice about the groups that still want them.",
        )
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::REMOVE)]),
    Command::new(Group::Stream, "xackdel", AtLeast(6), Run::Write(xackdel))
        .docs(
            "key group [KEEPREF | DELREF | ACKED] IDS numids:int id...",
            "Acknowledges entries for a group, and removes them.",
        )
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CHANGE.union(Access::DELETE))]),
];

const DELETED: Event = Event::stream("xdel");

/// What XDELEX and XACKDEL answer for an id.
#[derive(Clone, Copy)]
enum Outcome {
    NotFound = -1,
    Deleted = 1,
    StillWanted = 2,
}

pub fn parse_references(capitals: &[u8]) -> Option<References> {
    match capitals {
        b"KEEPREF" => Some(References::Keep),
        b"DELREF" => Some(References::Delete),
        b"ACKED" => Some(References::Respect),
        _ => None,
    }
}

fn xdel(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let count = cx.update(args.key()?, |stream: &mut Stream, scope| {
        let count = ids::parse_all(args.rest())?.filter(|&id| stream.entries_mut().delete(id)).count();
        scope.counts_as(count);
        Ok(Edit::changed_if(count > 0, count, DELETED))
    })?;
    Ok(reply.count(count.unwrap_or(0)))
}

fn xdelex(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    delete_listed(cx, args.key()?, None, args, reply)
}

fn xackdel(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    delete_listed(cx, args.key()?, Some(args.bytes()?), args, reply)
}

/// With a `group`, only the entries that are pending in it are acknowledged and deleted.
fn delete_listed(cx: &mut WriteCtx, key: Key, group: Option<&[u8]>, args: Args, reply: Reply) -> Answer {
    let has_group = |stream: &Stream| group.is_none_or(|name| stream.group(name).is_some());
    let exists = if group.is_some() { cx.get(key) } else { cx.current(key) }?.is_some_and(has_group);
    let (references, texts) = read_options(args)?;
    cx.relays(Dialect::Redis);
    reply.try_with(|out| {
        out.array(texts.len());
        if !exists {
            texts.iter().for_each(|_| out.integer(Outcome::NotFound as i64));
            return Ok(());
        }
        let mut removal =
            Removal { key: key.bytes, group, references, concerned: Vec::new(), deleted: Vec::new() };
        let edit = |stream: &mut Stream, scope: &mut Scope| {
            ids::parse_all(texts)?.for_each(|id| out.integer(removal.remove(stream, id) as i64));
            Ok(removal.finish(stream, scope))
        };
        cx.update(key, edit).map(drop)
    })
}

fn read_options(mut args: Args<'_>) -> Result<(References, &[&[u8]]), CommandError> {
    let (mut references, mut texts) = (None, None);
    while let Some(word) = args.keyword() {
        if &*word == b"IDS" && !args.is_empty() {
            texts = Some(ids::take_counted(
                &mut args,
                "Number of IDs must be a positive integer",
                "The `numids` parameter must match the number of arguments",
            )?);
        } else if references.replace(parse_references(&word).ok_or(CommandError::Syntax)?).is_some() {
            return Err(CommandError::Syntax);
        }
    }
    Ok((references.unwrap_or_default(), texts.ok_or(CommandError::Err("IDS option is required"))?))
}

struct Removal<'a> {
    key: &'a [u8],
    group: Option<&'a [u8]>,
    references: References,
    /// The ids that were pending in the group, or without one all of them.
    concerned: Vec<Id>,
    deleted: Vec<Id>,
}

impl Removal<'_> {
    fn remove(&mut self, stream: &mut Stream, id: Id) -> Outcome {
        let group = self.group.and_then(|name| stream.group_mut(name));
        if group.is_some_and(|(group, _)| !group.acknowledge(id)) {
            return Outcome::NotFound;
        }
        self.concerned.push(id);
        if self.references == References::Respect && stream.is_wanted(id) {
            return Outcome::StillWanted;
        }
        let was_there = stream.entries_mut().delete(id);
        self.deleted.extend(was_there.then_some(id));
        if was_there || self.group.is_some() { Outcome::Deleted } else { Outcome::NotFound }
    }

    fn finish(self, stream: &mut Stream, scope: &mut Scope) -> Edit<()> {
        let Self { key, concerned, deleted, .. } = self;
        let mut has_acknowledged = false;
        let mut log = |name: &[u8], ids: &[Id]| {
            log_acknowledged(scope, GroupName { key, name }, ids);
            has_acknowledged |= !ids.is_empty();
        };
        if let Some(name) = self.group {
            log(name, &concerned);
        }
        if self.references == References::Delete {
            for (name, group) in stream.groups_mut() {
                log(name, &concerned.iter().copied().filter(|&id| group.acknowledge(id)).collect::<Vec<_>>());
            }
        }
        scope.counts_as(if self.group.is_some() { concerned.len() } else { deleted.len().max(1) });
        if deleted.is_empty() {
            return if has_acknowledged { Edit::Noted(()) } else { Edit::Unchanged(()) };
        }
        scope.log_as("XDEL", |record| _ = record.arg(key).args(deleted.iter().map(|id| id.text())));
        Edit::Changed((), DELETED)
    }
}
