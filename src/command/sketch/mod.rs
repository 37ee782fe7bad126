//! Commands on sketches. Their replies and errors are those of Redis's Bloom module, quirks included.

mod bloom;
mod count_min;
mod cuckoo;
mod filter;
mod t_digest;
mod top_k;

use std::ops::RangeBounds;

use crate::command::{Access, Answer, Args, Arity, Command, Flags, Group, KeySpec, Run};
use crate::config::MaxmemoryPolicy;
use crate::keyspace::{Dialect, Edit, Event, Expiry, Key, ReadCtx, Scope, WriteCtx};
use crate::memory;
use crate::resp::{CommandError, Reply, Writer};
use crate::text::{parse_float, parse_integer};
use crate::value::sketch::{Refusal, Room};
use crate::value::{PrefetchHint, Typed, Value};

pub const COMMANDS: &[&[Command]] =
    &[bloom::COMMANDS, count_min::COMMANDS, cuckoo::COMMANDS, t_digest::COMMANDS, top_k::COMMANDS];

const fn reading(
    group: Group,
    name: &'static str,
    arity: Arity,
    handler: fn(&mut ReadCtx, Args, Reply) -> Answer,
) -> Command {
    Command::new(group, name, arity, Run::Read(handler))
        .flags(&[Flags::FAST])
        .keys(const { &[KeySpec::at(1, Access::READ)] })
}

const fn writing(
    group: Group,
    name: &'static str,
    arity: Arity,
    handler: fn(&mut WriteCtx, Args, Reply) -> Answer,
) -> Command {
    Command::new(group, name, arity, Run::Write(handler))
        .flags(&[Flags::DENYOOM])
        .keys(const { &[KeySpec::at(1, Access::READ_CHANGE)] })
}

const MERGED_KEYS: &[KeySpec] = &[KeySpec::at(1, Access::READ_CHANGE), KeySpec::counted(2, Access::READ)];

fn first_item<'a>(args: &mut Args<'a>) -> Result<PrefetchHint<'a>, CommandError> {
    args.bytes().map(PrefetchHint::Item)
}

impl From<Refusal> for CommandError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Full => Self::Err("non scaling filter is full"),
            Refusal::TooLarge => Self::Err("a sketch's table may not be larger than 4 GiB"),
            Refusal::OutOfMemory => Self::OutOfMemory,
            Refusal::Damaged => Self::Err("received bad data"),
        }
    }
}

/// A few bytes of a request can ask for a huge table, so `maxmemory` is held against it beforehand.
#[inline]
fn room(cx: &ReadCtx) -> Room {
    if cx.is_replaying() {
        return Room(cx.allowance().derived_bytes());
    }
    let limit = memory::effective_maxmemory(cx.config.maxmemory);
    let kept =
        if cx.config.maxmemory_policy == MaxmemoryPolicy::NoEviction { memory::used_bytes() } else { 0 };
    Room(limit.saturating_sub(kept).min(memory::most_buffer_bytes()).max(memory::SMALL_BYTES).min(limit))
}

/// Puts what `make` gives at a key that is free.
fn create<S: Into<Value>>(
    cx: &mut WriteCtx,
    key: Key,
    make: impl FnOnce(&mut Room) -> Result<S, Refusal>,
) -> Result<(), CommandError> {
    cx.require(Dialect::Modules)?;
    let sketch = make(&mut room(cx))?;
    cx.store(key, sketch, Expiry::Never, Event::UNNAMED);
    Ok(())
}

/// Edits the sketch at `key`, or fails with the text `missing`. `edit` returns whether it has changed anything.
#[inline]
fn change<S: Typed>(
    cx: &mut WriteCtx,
    key: Key,
    missing: &'static str,
    edit: impl FnOnce(&mut S, &mut Scope) -> Result<bool, CommandError>,
) -> Result<(), CommandError> {
    cx.require(Dialect::Modules)?;
    let edited =
        cx.update(key, |sketch, scope| Ok(Edit::changed_if(edit(sketch, scope)?, (), Event::UNNAMED)));
    found(edited?, missing)
}

/// `complaint` is the whole error, since many of these have no code.
#[inline]
fn found<T>(value: Option<T>, complaint: &'static str) -> Result<T, CommandError> {
    value.ok_or_else(|| CommandError::text(complaint))
}

fn ensure(condition: bool, complaint: &'static str) -> Result<(), CommandError> {
    found(condition.then_some(()), complaint)
}

#[inline]
fn next_integer(
    args: &mut Args,
    range: impl RangeBounds<i64>,
    complaint: &'static str,
) -> Result<i64, CommandError> {
    found(args.bytes().ok().and_then(parse_integer).filter(|number| range.contains(number)), complaint)
}

fn next_float(args: &mut Args, complaint: &'static str) -> Result<f64, CommandError> {
    found(args.bytes().ok().and_then(parse_float), complaint)
}

/// Above 0 and below 1.
fn next_fraction(args: &mut Args, complaint: &'static str) -> Result<f64, CommandError> {
    found(Some(next_float(args, complaint)?).filter(|&number| number > 0.0 && number < 1.0), complaint)
}

/// An array with an answer for each of `items`.
#[inline]
fn write_each<T>(out: &mut Writer, items: &[T], mut write: impl FnMut(&mut Writer, &T)) {
    out.array(items.len());
    items.iter().for_each(|item| write(out, item));
}

fn write_figures(out: &mut Writer, figures: &[(&str, u64)]) {
    for &(name, figure) in figures {
        out.status(name);
        out.integer(figure.try_into().unwrap_or(i64::MAX));
    }
}

fn reply_figures(reply: Reply, figures: &[(&str, u64)]) -> Answer {
    Ok(reply.with(|out| {
        out.map(figures.len());
        write_figures(out, figures);
    }))
}
