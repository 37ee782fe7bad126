//! What the commands on Bloom and cuckoo filters share.
//!
//! A new filter takes defaults from the settings, and one grows only while there is memory. Neither need be the
//! same on a replica, so the log gets a RESERVE that spells everything out, and none of the items that were refused.

use super::{create, ensure, write_each};
use crate::command::{Answer, Args};
use crate::keyspace::{Key, ReadCtx, Record, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::sketch::{Refusal, Room};
use crate::value::{Readable, Typed};

pub const NOT_FOUND: &str = "ERR not found";
pub const MAX_CAPACITY: i64 = 1 << 30;
pub const MAX_EXPANSION: i64 = 32_768;

pub trait Filter: Typed + Readable {
    type Options: Copy;
    const RESERVE: &str;

    fn make(options: Self::Options, room: &mut Room) -> Result<Self, Refusal>;

    /// As the arguments of `RESERVE` after the key.
    fn spell_out(options: Self::Options, record: &mut Record);

    fn holds(&self, item: &[u8]) -> bool;
}

pub fn reserve<F: Filter>(cx: &mut WriteCtx, key: Key, options: F::Options) -> Result<(), CommandError> {
    ensure(reserve_if_absent::<F>(cx, key, Some(options))?, "ERR item exists")
}

/// Returns whether it has made a filter, which without `options` it may not.
#[inline]
pub fn reserve_if_absent<F: Filter>(
    cx: &mut WriteCtx,
    key: Key,
    options: Option<F::Options>,
) -> Result<bool, CommandError> {
    let is_absent = cx.current::<F>(key)?.is_none();
    let Some(options) = options.filter(|_| is_absent) else { return Ok(false) };
    create(cx, key, |room| F::make(options, room))?;
    cx.log_as(F::RESERVE, |record| F::spell_out(options, record.arg(key.bytes)));
    Ok(true)
}

/// Takes the options before `ITEMS`, and returns the items. `option` is given each other keyword.
pub fn items_after_options<'a>(
    mut args: Args<'a>,
    mut option: impl FnMut(&[u8], &mut Args) -> Result<(), CommandError>,
) -> Result<&'a [&'a [u8]], CommandError> {
    while let Some(word) = args.keyword().filter(|word| **word != *b"ITEMS") {
        option(&word, &mut args)?;
    }
    if args.is_empty() { Err(CommandError::Arity(args.name)) } else { Ok(args.rest()) }
}

pub fn unknown_option() -> CommandError {
    CommandError::text("Unknown argument received")
}

/// A key of another type holds no items, and is no error.
#[inline]
pub fn lenient<'a, F: Filter>(cx: &'a mut ReadCtx, key: Key) -> Option<&'a F> {
    cx.value(key).and_then(F::of)
}

pub fn exists<F: Filter>(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (filter, item) = (lenient::<F>(cx, args.key()?), args.bytes()?);
    Ok(reply.with(|out| out.boolean(filter.is_some_and(|filter| filter.holds(item)))))
}

pub fn each_exists<F: Filter>(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let filter = lenient::<F>(cx, args.key()?);
    let holds = |item| filter.is_some_and(|filter| filter.holds(item));
    Ok(reply.with(|out| write_each(out, args.rest(), |out, item| out.boolean(holds(item)))))
}

/// The reply of SCANDUMP.
pub fn reply_chunk(reply: Reply, cursor: usize, chunk: Option<&[u8]>) -> Answer {
    Ok(reply.with(|out| {
        out.array(2);
        out.count(cursor);
        out.bulk_or_null(chunk);
    }))
}
