//! Changing the inside of a list.

use super::{command, directed_count, existing_index, existing_range, unlimited_if_zero};
use crate::command::Arity::Exactly;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Event, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::list::{Element, End};
use crate::value::{Collection, List};

pub const COMMANDS: &[Command] = &[
    command("lset", Exactly(4), Run::Write(lset))
        .docs("key index:int element", "Replaces the element at an index.")
        .flags(&[Flags::DENYOOM, Flags::LIGHT])
        .keys(&[KeySpec::at(1, Access::CHANGE)]),
    command("linsert", Exactly(5), Run::Write(linsert))
        .docs("key <BEFORE | AFTER> pivot element", "Puts an element beside the first that equals the pivot.")
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(1, Access::ADD)]),
    command("lrem", Exactly(4), Run::Write(lrem))
        .docs("key count:int element", "Removes copies of an element: the first, the last or all.")
        .keys(&[KeySpec::at(1, Access::REMOVE)]),
    command("ltrim", Exactly(4), Run::Write(ltrim))
        .docs("key start:int stop:int", "Keeps only the elements between two indexes, both included.")
        .keys(&[KeySpec::at(1, Access::REMOVE)]),
];

fn lset(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let replied = cx.update(args.key()?, |list: &mut List, scope| {
        let index = existing_index(args.integer()?, list.len());
        let index = index.ok_or(CommandError::Err("index out of range"))?;
        list.set(index, Element::new(args.bytes()?), scope.config);
        Ok(Edit::Changed(reply.ok(), Event::list("lset")))
    })?;
    replied.ok_or(CommandError::NoSuchKey)
}

fn linsert(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let offset = match args.keyword().as_deref() {
        Some(b"BEFORE") => 0,
        Some(b"AFTER") => 1,
        _ => return Err(CommandError::Syntax),
    };
    let (pivot, element) = (Element::new(args.bytes()?), Element::new(args.bytes()?));
    let len = cx.update(key, |list: &mut List, scope| {
        let Some(index) = list.positions(pivot, End::Front, usize::MAX).next() else {
            return Ok(Edit::Unchanged(-1));
        };
        list.insert(index + offset, element, scope.config);
        Ok(Edit::Changed(list.len() as i64, Event::list("linsert")))
    })?;
    Ok(reply.integer(len.unwrap_or(0)))
}

fn lrem(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, (end, count), element) = (args.key()?, directed_count(&mut args)?, args.bytes()?);
    let removed = cx.update(key, |list: &mut List, scope| {
        let removed = list.remove(Element::new(element), end, unlimited_if_zero(count), scope.config);
        scope.counts_as(removed);
        Ok(Edit::changed_if(removed > 0, removed, Event::list("lrem")))
    })?;
    Ok(reply.count(removed.unwrap_or(0)))
}

fn ltrim(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, first, last) = (args.key()?, args.integer()?, args.integer()?);
    cx.update(key, |list: &mut List, scope| {
        let kept = existing_range(first, last, list.len());
        scope.counts_as(list.len() - kept.len());
        list.trim(kept, scope.config);
        // As in Redis, this is an event even if nothing went.
        Ok(Edit::Changed((), Event::list("ltrim")))
    })?;
    Ok(reply.ok())
}
