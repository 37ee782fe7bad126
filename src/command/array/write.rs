//! Setting and removing elements, by index or at the cursor.

use super::{BAD_INDEX, Stretch, first_index, next_index, parse_unsigned, write_unsigned};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Arity, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Dialect, Edit, Event, Key, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::Array;
use crate::value::array::Element;

pub const COMMANDS: &[Command] = &[
    changing("arset", AtLeast(4), Run::Write(set))
        .docs("key index:int value...", "Sets elements from an index on, and counts the gaps that they fill.")
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .lookahead(first_index),
    changing("armset", AtLeast(4), Run::Write(set_each))
        .docs("key <index:int value>...", "Sets elements, and counts the gaps that they fill.")
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .lookahead(first_index),
    changing("arinsert", AtLeast(3), Run::Write(insert))
        .docs("key value...", "Sets elements from the cursor on, and returns the last index.")
        .flags(&[Flags::DENYOOM, Flags::FAST]),
    changing("arring", AtLeast(4), Run::Write(ring))
        .docs("key size:int value...", "The same, with a cursor that wraps at a size.")
        .flags(&[Flags::DENYOOM, Flags::LIGHT]),
    changing("arseek", Exactly(3), Run::Write(seek))
        .docs("key index:int", "Moves the cursor.")
        .flags(&[Flags::FAST]),
    Command::new(Group::Array, "ardel", AtLeast(3), Run::Write(delete))
        .docs("key index:int...", "Removes elements, leaving gaps.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::REMOVE)])
        .lookahead(first_index),
    Command::new(Group::Array, "ardelrange", AtLeast(4), Run::Write(delete_ranges))
        .docs("key <start:int end:int>...", "Removes the elements of ranges, leaving gaps.")
        .keys(&[KeySpec::at(1, Access::REMOVE)]),
];

const fn changing(name: &'static str, arity: Arity, run: Run) -> Command {
    Command::new(Group::Array, name, arity, run).keys(const { &[KeySpec::at(1, Access::CHANGE)] })
}

/// Returns how many gaps were filled. The indexes fit.
#[inline]
fn set_from(array: &mut Array, start: u64, values: &[&[u8]]) -> usize {
    values.iter().zip(start..u64::MAX).filter(|&(value, index)| array.set(index, Element::of(value))).count()
}

fn set(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, start, values) = (args.key()?, next_index(&mut args)?, args.rest());
    start.checked_add(values.len() as u64).ok_or(CommandError::Err("array index overflow"))?;
    cx.require(Dialect::Redis)?;
    let filled =
        cx.upsert(key, |array, _| Ok(Edit::Changed(set_from(array, start, values), Event::array("arset"))))?;
    Ok(reply.count(filled))
}

/// Checks that what is left comes in groups of `width`, each of which starts with so many `indexes`.
#[inline]
fn check_groups(mut args: Args, width: usize, indexes: usize) -> Result<(), CommandError> {
    if !args.len().is_multiple_of(width) {
        return Err(CommandError::Arity(args.name));
    }
    while !args.is_empty() {
        (0..indexes).try_for_each(|_| next_index(&mut args).map(drop))?;
        args.take(width - indexes)?;
    }
    Ok(())
}

fn set_each(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    check_groups(args, 2, 1)?;
    cx.require(Dialect::Redis)?;
    let filled = cx.upsert(key, |array: &mut Array, _| {
        let mut filled = 0;
        while let (Ok(index), Ok(value)) = (next_index(&mut args), args.bytes()) {
            filled += usize::from(array.set(index, Element::of(value)));
        }
        Ok(Edit::Changed(filled, Event::array("armset")))
    })?;
    Ok(reply.count(filled))
}

fn insert(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, values) = (args.key()?, args.rest());
    cx.require(Dialect::Redis)?;
    let end = cx.upsert(key, |array: &mut Array, _| {
        let start = array.cursor();
        let end = start.checked_add(values.len() as u64).ok_or(CommandError::Err("insert index overflow"))?;
        set_from(array, start, values);
        array.seek(end);
        Ok(Edit::Changed(end, Event::array("arinsert")))
    })?;
    Ok(reply.with(|out| write_unsigned(out, end - 1)))
}

fn ring(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, size) = (args.key()?, args.integer_in(.., "invalid size")?);
    let size = u64::try_from(size)
        .ok()
        .filter(|&size| size > 0)
        .ok_or(CommandError::Err("size must be positive"))?;
    cx.require(Dialect::Redis)?;
    let last = cx.upsert(key, |array: &mut Array, scope| {
        if let Some(refitted) = array.refitted(size) {
            scope.discard(std::mem::replace(array, refitted));
        }
        let last = args.rest().iter().fold(0, |_, value| array.push_in_ring(size, Element::of(value)));
        Ok(Edit::Changed(last, Event::array("arring")))
    })?;
    Ok(reply.with(|out| write_unsigned(out, last)))
}

fn seek(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, cursor) = (args.key()?, args.parsed(parse_unsigned, BAD_INDEX)?);
    cx.require(Dialect::Redis)?;
    let sought = cx.update(key, |array: &mut Array, _| {
        array.seek(cursor);
        Ok(Edit::Changed((), Event::array("arseek")))
    })?;
    Ok(reply.flag(sought.is_some()))
}

fn delete(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    check_groups(args, 1, 1)?;
    remove(cx, key, "ardel", reply, || next_index(&mut args).map(|index| Stretch { from: index, to: index }))
}

fn delete_ranges(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    check_groups(args, 2, 2)?;
    remove(cx, key, "ardelrange", reply, || Stretch::parse(&mut args))
}

/// `next` fails only at the end of the arguments.
fn remove(
    cx: &mut WriteCtx,
    key: Key,
    event: &'static str,
    reply: Reply,
    mut next: impl FnMut() -> Result<Stretch, CommandError>,
) -> Answer {
    cx.require(Dialect::Redis)?;
    let removed = cx.update(key, |array: &mut Array, _| {
        let removed =
            std::iter::from_fn(|| next().ok()).map(|stretch| array.remove(stretch.ascending())).sum();
        Ok(Edit::changed_if(removed > 0, removed, Event::array(event)))
    })?;
    Ok(reply.count(removed.unwrap_or(0)))
}
