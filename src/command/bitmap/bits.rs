//! Single bits, ranges of bits, and operations between whole strings.

use std::ops::Range;

use super::{BITS_SET, command, parse_offset};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::keys::delete;
use crate::command::string::part::{byte_at, clamp, clamp_ordered, grow, max_len};
use crate::command::string::plain::{SET, log_as_set};
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Dialect, Edit, Expiry, ReadCtx, WriteCtx};
use crate::resp::{Aggregate, CommandError, Reply};
use crate::value::bitmap::{self, Operation};
use crate::value::{PrefetchHint, Readable};

pub const COMMANDS: &[Command] = &[
    command("getbit", Exactly(3), Run::Read(getbit))
        .docs("key offset:int", "Returns one bit of a string.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ)])
        .lookahead(byte_of_bit),
    command("setbit", Exactly(4), Run::Write(setbit))
        .docs("key offset:int value:int", "Sets or clears one bit, and returns what it was.")
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(1, Access::READ_CHANGE)])
        .lookahead(byte_of_bit),
    command("bitcount", AtLeast(2), Run::Read(bitcount))
        .docs("key [start:int end:int [BYTE | BIT]]", "Counts the bits that are set.")
        .keys(&[KeySpec::at(1, Access::READ)]),
    command("bitpos", AtLeast(3), Run::Read(bitpos))
        .docs("key bit:int [start:int [end:int [BYTE | BIT]]]", "Finds the first bit that is set, or clear.")
        .keys(&[KeySpec::at(1, Access::READ)]),
    command("bitrangeintarray", AtLeast(4), Run::Read(offsets))
        .docs(
            "key start:int end:int [BYTE | BIT] [LIMIT count:int] [ZEROS]",
            "Returns the offsets of the bits that are set, or clear.",
        )
        .keys(&[KeySpec::at(1, Access::READ)]),
    command("bitop", AtLeast(4), Run::Write(bitop))
        .docs(
            "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destination:key key...",
            "Combines strings bit by bit, and stores the result.",
        )
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(2, Access::OVERWRITE), KeySpec::from(3, Access::READ)]),
    command("bitroarop", AtLeast(4), Run::Write(bitop))
        .docs(
            "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destination:key key...",
            "Is BITOP, as a primary with Roaring bitmaps sends it.",
        )
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(2, Access::OVERWRITE), KeySpec::from(3, Access::READ)]),
    command("bitconvert", Exactly(2), Run::Write(bitconvert))
        .docs(
            "key",
            "Creates an empty string if the key is missing. A primary with Roaring bitmaps sends it.",
        )
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(1, Access::READ_CHANGE)]),
];

fn byte_of_bit<'a>(args: &mut Args<'a>) -> Result<PrefetchHint<'a>, CommandError> {
    Ok(byte_at(args.count()? / 8))
}

fn getbit(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, offset) = (args.key()?, parse_offset(args.bytes()?, 1, max_len(cx))?);
    Ok(reply.flag(bitmap::get(cx.get(key)?.unwrap_or_default(), offset)))
}

fn setbit(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, offset) = (args.key()?, parse_offset(args.bytes()?, 1, max_len(cx))?);
    let bit = args.integer_in(0..=1, "bit is not an integer or out of range")? == 1;
    let allowance = cx.allowance();
    cx.upsert(key, |string: &mut Vec<u8>, _| {
        let grew = grow(string, offset / 8 + 1, allowance)?;
        let old = bitmap::replace(string, offset, bit);
        Ok(Edit::changed_if(grew || old != bit, reply.flag(old), BITS_SET))
    })
}

/// Reads the last argument, BYTE or BIT, as a number of bits.
fn parse_unit(mut args: Args) -> Result<usize, CommandError> {
    match args.keyword().as_deref() {
        None | Some(b"BYTE") => Ok(8),
        Some(b"BIT") => Ok(1),
        Some(_) => Err(CommandError::Syntax),
    }
}

fn in_bits(range: Range<usize>, unit: usize) -> Range<usize> {
    range.start * unit..range.end * unit
}

fn bitcount(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let (start, end, unit) = match args.len() {
        0 => (0, -1, 8),
        2 | 3 => (args.integer()?, args.integer()?, parse_unit(args)?),
        _ => return Err(CommandError::Syntax),
    };
    let string: &[u8] = cx.get(key)?.unwrap_or_default();
    Ok(reply.count(bitmap::count(string, in_bits(clamp_ordered(start, end, 8 * string.len() / unit), unit))))
}

fn bitpos(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, bit) = (args.key()?, args.integer()?);
    let bit = bool::try_from(bit).map_err(|_| CommandError::Err("The bit argument must be 1 or 0."))?;
    let (start, end, unit) = match args.len() {
        0 => (0, None, 8),
        1 => (args.integer()?, None, 8),
        2 | 3 => {
            // Redis reports a bad unit before a bad end.
            let (start, end, unit) = (args.integer()?, args.integer(), parse_unit(args)?);
            (start, Some(end?), unit)
        }
        _ => return Err(CommandError::Syntax),
    };
    let Some(string) = cx.get::<[u8]>(key)? else { return Ok(reply.integer(-i64::from(bit))) };
    let bits = in_bits(clamp(start, end.unwrap_or(-1), 8 * string.len() / unit), unit);
    // With no end given, the search for a clear bit runs on into the zeros past the string.
    let past_end = (!bit && end.is_none() && !bits.is_empty()).then_some(bits.end);
    Ok(reply.integer(bitmap::position(string, bits, bit).or(past_end).map_or(-1, |offset| offset as i64)))
}

fn offsets(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    const MOST_OFFSETS: usize = 4_000_000;
    let (key, start, end) = (args.key()?, args.integer()?, args.integer()?);
    let (mut unit, mut limit, mut bit) = (8, usize::MAX, true);
    while let Some(word) = args.keyword() {
        match &*word {
            b"BYTE" => unit = 8,
            b"BIT" => unit = 1,
            b"LIMIT" => limit = args.integer_in(0.., "LIMIT can't be negative")? as usize,
            b"ZEROS" => bit = false,
            _ => return Err(CommandError::Syntax),
        }
    }
    let string: &[u8] = cx.get(key)?.unwrap_or_default();
    let mut bits = in_bits(clamp_ordered(start, end, 8 * string.len() / unit), unit);
    let mut len = 0;
    let replied = reply.with(|out| {
        out.counted(Aggregate::Array, |out| {
            while len <= MOST_OFFSETS
                && limit > 0
                && let Some(offset) = bitmap::position(string, bits.clone(), bit)
            {
                out.count(offset);
                (bits.start, len) = (offset + 1, len + 1);
                // A page ends on a whole unit, so that the next can start after it.
                if len == limit {
                    bits.end = bits.start.next_multiple_of(unit);
                }
            }
            len
        })
    });
    if len > MOST_OFFSETS {
        Err(CommandError::Err("more than 4000000 offsets: use LIMIT"))
    } else {
        Ok(replied)
    }
}

fn bitop(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (operation, destination, allowance) = (parse_operation(&mut args)?, args.key()?, cx.allowance());
    // Neither Valkey nor Redis before 8.2 has the others.
    let is_classic = matches!(operation, Operation::And | Operation::Or | Operation::Xor | Operation::Not);
    let is_common = is_classic && args.name == "bitop";
    if !is_common {
        cx.relays(if args.name == "bitop" { Dialect::Redis } else { Dialect::Zest });
    }
    let values = cx.values(&args.keys()).into_iter();
    let strings = values.map(|value| value.map_or(Some(&[][..]), <[u8]>::of).ok_or(CommandError::WrongType));
    let mut others = strings.collect::<Result<Vec<_>, _>>()?;
    others.iter().try_for_each(|string| allowance.check(string.len()))?;
    let result = operation.apply(others.swap_remove(0), others);
    let replied = reply.count(result.len());
    if result.is_empty() {
        delete(cx, destination);
        return Ok(replied);
    }
    if !is_common {
        cx.log_as("SET", |record| _ = record.arg(destination.bytes).arg(&result));
    }
    cx.store(destination, result, Expiry::Never, SET);
    Ok(replied)
}

fn bitconvert(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    cx.relays(Dialect::Zest);
    if cx.current::<[u8]>(key)?.is_none() {
        cx.set_string(key, b"", Expiry::Never, SET);
        log_as_set(cx, key, b"", Expiry::Never);
    }
    Ok(reply.ok())
}

fn parse_operation(args: &mut Args) -> Result<Operation, CommandError> {
    let (name, sources) = (args.keyword().ok_or(CommandError::Syntax)?, args.len() - 1);
    match &*name {
        b"NOT" if sources > 1 => Err(CommandError::Err("BITOP NOT must be called with a single source key.")),
        b"DIFF" | b"DIFF1" | b"ANDOR" if sources < 2 => Err(CommandError::text(format_args!(
            "ERR BITOP {} must be called with at least two source keys.",
            CommandError::excerpt(&name)
        ))),
        b"AND" => Ok(Operation::And),
        b"OR" => Ok(Operation::Or),
        b"XOR" => Ok(Operation::Xor),
        b"NOT" => Ok(Operation::Not),
        b"DIFF" => Ok(Operation::Diff),
        b"DIFF1" => Ok(Operation::Diff1),
        b"ANDOR" => Ok(Operation::AndOr),
        b"ONE" => Ok(Operation::One),
        _ => Err(CommandError::Syntax),
    }
}
