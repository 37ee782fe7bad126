//! Parts of a string, and the rules for ranges and growth that bitmaps share.

use std::ops::Range;

use super::command;
use crate::collections::size_class;
use crate::command::Arity::Exactly;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Event, Expiry, OnExpired, ReadCtx, WriteCtx};
use crate::memory::Allowance;
use crate::resp::{CommandError, Reply};
use crate::value::PrefetchHint;
use crate::value::sorted_set::Direction;

pub const COMMANDS: &[Command] = &[
    command("strlen", Exactly(2), Run::Read(strlen))
        .docs("key", "Returns a string's length in bytes.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::RO)])
        .lookahead(|_| Ok(byte_at(0))),
    GETRANGE,
    command("substr", Exactly(4), Run::Read(getrange))
        .docs(GETRANGE.syntax, "The old name of GETRANGE.")
        .keys(GETRANGE.keys)
        .lookahead(|args| args.count().map(byte_at)),
    command("setrange", Exactly(4), Run::Write(setrange))
        .docs("key offset:int value", "Overwrites part of a string, padding it with zeros if need be.")
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(1, Access::CHANGE)])
        .lookahead(|args| args.count().map(byte_at)),
    command("append", Exactly(3), Run::Write(append))
        .docs("key value", "Adds bytes to the end of a string.")
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::ADD)]),
];

const GETRANGE: Command = command("getrange", Exactly(4), Run::Read(getrange))
    .docs("key start:int end:int", "Returns the bytes from one offset to another, both included.")
    .flags(&[Flags::LIGHT])
    .keys(&[KeySpec::at(1, Access::READ)])
    .lookahead(|args| args.count().map(byte_at));

#[inline]
pub fn byte_at(offset: usize) -> PrefetchHint<'static> {
    PrefetchHint::Index(offset as i64, Direction::Ascending)
}

/// Both ends are included, count from the end if negative, and are each moved inside a string of `len`.
#[inline]
pub fn clamp(start: i64, end: i64, len: usize) -> Range<usize> {
    let resolve =
        |index: i64| if index < 0 { len.saturating_add_signed(index as isize) } else { index as usize };
    let end = (resolve(end) + 1).min(len);
    resolve(start).min(end)..end
}

/// The same, but two negative ends in the wrong order select nothing even if both lie before the start.
#[inline]
pub fn clamp_ordered(start: i64, end: i64, len: usize) -> Range<usize> {
    if end < start && start < 0 { 0..0 } else { clamp(start, end, len) }
}

/// How long a command may make a string.
#[inline]
pub fn max_len(cx: &ReadCtx) -> usize {
    // The log and a primary may have had a higher limit.
    const WHEN_REPLAYING: usize = u32::MAX as usize;
    cx.config.proto_max_bulk_len.max(if cx.on_expired == OnExpired::Keep { WHEN_REPLAYING } else { 0 })
}

/// Pads a string with zeros to at least `len`, and returns whether it grew.
#[inline]
pub fn grow(string: &mut Vec<u8>, len: usize, allowance: Allowance) -> Result<bool, CommandError> {
    let old_len = string.len();
    if len > 2 * string.capacity() {
        allowance.check(len)?;
        // Fresh zeros cost no memory until they are written.
        let old = std::mem::replace(string, vec![0; len]);
        string[..old_len].copy_from_slice(&old);
    } else if len > old_len {
        make_room(string, len, allowance)?;
        string.resize(len, 0);
    }
    Ok(len > old_len)
}

/// Leaves less spare room than `Vec` would, but enough that growing bit by bit stays linear.
fn make_room(string: &mut Vec<u8>, len: usize, allowance: Allowance) -> Result<(), CommandError> {
    if len > string.capacity() {
        allowance.check(len)?;
        // Up to the end of its size class, it grows without being copied.
        let held = size_class(string.capacity());
        string.reserve_exact(if len <= held { held } else { len + len / 4 } - string.len());
    }
    Ok(())
}

fn check_len(len: usize, max_len: usize) -> Result<usize, CommandError> {
    (len <= max_len)
        .then_some(len)
        .ok_or(CommandError::Err("string exceeds maximum allowed size (proto-max-bulk-len)"))
}

fn strlen(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.count(cx.get(args.key()?)?.map_or(0, <[u8]>::len)))
}

fn getrange(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, start, end) = (args.key()?, args.integer()?, args.integer()?);
    let string: &[u8] = cx.get(key)?.unwrap_or_default();
    Ok(reply.bulk(&string[clamp_ordered(start, end, string.len())]))
}

fn setrange(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, offset, bytes) = (args.key()?, args.integer()?, args.bytes()?);
    let offset = usize::try_from(offset).map_err(|_| CommandError::Err("offset is out of range"))?;
    let old_len = cx.current(key)?.map_or(0, <[u8]>::len);
    if bytes.is_empty() {
        return Ok(reply.count(old_len));
    }
    let (end, allowance) = (check_len(offset + bytes.len(), max_len(cx))?, cx.allowance());
    cx.upsert(key, |string: &mut Vec<u8>, _| {
        grow(string, end, allowance)?;
        string[offset..end].copy_from_slice(bytes);
        Ok(Edit::Changed(reply.count(string.len()), Event::string("setrange")))
    })
}

fn append(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    const APPENDED: Event = Event::string("append");
    let (key, bytes) = (args.key()?, args.bytes()?);
    let Some(old_len) = cx.current(key)?.map(<[u8]>::len) else {
        cx.set_string(key, bytes, Expiry::Never, APPENDED);
        return Ok(reply.count(bytes.len()));
    };
    let (len, allowance) = (check_len(old_len + bytes.len(), max_len(cx))?, cx.allowance());
    cx.upsert(key, |string: &mut Vec<u8>, _| {
        make_room(string, len, allowance)?;
        string.extend_from_slice(bytes);
        Ok(Edit::Changed(reply.count(len), APPENDED))
    })
}
