//! Commands on lists.

mod edit;
mod pop;
mod push;
mod read;
mod transfer;
mod transfer_many;

use std::ops::Range;

use super::{Args, Arity, Command, Group, Run};
use crate::keyspace::Event;
use crate::resp::{CommandError, Writer};
use crate::value::list::{Element, End};

pub const COMMANDS: &[&[Command]] = &[
    edit::COMMANDS,
    pop::COMMANDS,
    push::COMMANDS,
    read::COMMANDS,
    transfer::COMMANDS,
    transfer_many::COMMANDS,
];

const fn command(name: &'static str, arity: Arity, run: Run) -> Command {
    Command::new(Group::List, name, arity, run)
}

fn pushed(end: End) -> Event {
    Event::list(if end == End::Front { "lpush" } else { "rpush" })
}

fn popped(end: End) -> Event {
    Event::list(if end == End::Front { "lpop" } else { "rpop" })
}

#[inline]
fn write_element(out: &mut Writer, element: Element) {
    element.with_bytes(|bytes| out.bulk(bytes));
}

fn left_or_right(args: &mut Args) -> Result<End, CommandError> {
    match args.keyword().as_deref() {
        Some(b"LEFT") => Ok(End::Front),
        Some(b"RIGHT") => Ok(End::Back),
        _ => Err(CommandError::Syntax),
    }
}

/// A number of matches, which are counted from the back if it is negative.
fn directed_count(args: &mut Args) -> Result<(End, usize), CommandError> {
    let count = args.integer_between(-i64::MAX, i64::MAX)?;
    Ok((if count < 0 { End::Back } else { End::Front }, count.unsigned_abs() as usize))
}

fn unlimited_if_zero(limit: usize) -> usize {
    if limit == 0 { usize::MAX } else { limit }
}

/// A negative index counts from the back.
fn from_front(index: i64, len: usize) -> i64 {
    if index < 0 { index + len as i64 } else { index }
}

fn existing_index(index: i64, len: usize) -> Option<usize> {
    usize::try_from(from_front(index, len)).ok().filter(|&index| index < len)
}

/// The indexes that exist from `first` to `last`, both included.
fn existing_range(first: i64, last: i64, len: usize) -> Range<usize> {
    let clamp = |index: i64| index.clamp(0, len as i64) as usize;
    let start = clamp(from_front(first, len));
    start..clamp(from_front(last, len).saturating_add(1)).max(start)
}
