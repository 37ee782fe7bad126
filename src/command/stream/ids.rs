//! Entry ids in requests.

use std::ops::RangeInclusive;

use memchr::memchr;

use crate::command::Args;
use crate::resp::CommandError;
use crate::value::stream::Id;

pub const INVALID_ID: CommandError =
    CommandError::Err("Invalid stream ID specified as stream command argument");

const MAX_TEXT_LEN: usize = 127;

/// Looser than other integers in Redis: leading spaces, a plus sign and leading zeros are all taken.
pub fn parse_part(text: &[u8]) -> Option<u64> {
    str::from_utf8(text.trim_ascii_start()).ok()?.parse().ok()
}

fn parse_with(text: &[u8], missing_sequence: u64) -> Result<Id, CommandError> {
    let (ms, sequence) = match memchr(b'-', text) {
        _ if text.len() > MAX_TEXT_LEN => return Err(INVALID_ID),
        Some(dash) => (&text[..dash], parse_part(&text[dash + 1..])),
        None => (text, Some(missing_sequence)),
    };
    parse_part(ms).zip(sequence).map(|(ms, sequence)| Id::new(ms, sequence)).ok_or(INVALID_ID)
}

/// `<ms>-<sequence>`, or `<ms>` for the first id of that millisecond.
pub fn parse(text: &[u8]) -> Result<Id, CommandError> {
    parse_with(text, 0)
}

/// The same, or `-` or `+`.
pub fn parse_or_extreme(text: &[u8], missing_sequence: u64) -> Result<Id, CommandError> {
    match text {
        b"-" => Ok(Id::MIN),
        b"+" => Ok(Id::MAX),
        _ => parse_with(text, missing_sequence),
    }
}

/// The first id of a range. A `(` leaves out the id that follows it.
pub fn parse_start(text: &[u8]) -> Result<Id, CommandError> {
    match text.strip_prefix(b"(") {
        Some(open) => parse(open)?.successor().ok_or(CommandError::Err("invalid start ID for the interval")),
        None => parse_or_extreme(text, 0),
    }
}

pub fn parse_range(start: &[u8], end: &[u8]) -> Result<RangeInclusive<Id>, CommandError> {
    let start = parse_start(start)?;
    let end = match end.strip_prefix(b"(") {
        Some(open) => parse_with(open, u64::MAX)?.predecessor(),
        None => Some(parse_or_extreme(end, u64::MAX)?),
    };
    Ok(start..=end.ok_or(CommandError::Err("invalid end ID for the interval"))?)
}

/// Checks every id before it yields the first, so that a command does all of its work or none.
pub fn parse_all(texts: &[&[u8]]) -> Result<impl Iterator<Item = Id>, CommandError> {
    texts.iter().try_for_each(|text| parse(text).map(drop))?;
    Ok(texts.iter().flat_map(|text| parse(text)))
}

/// Takes a count and that many ids, still as text. Each command has its own words for the two faults.
pub fn take_counted<'a>(
    args: &mut Args<'a>,
    not_positive: &'static str,
    too_few: &'static str,
) -> Result<&'a [&'a [u8]], CommandError> {
    let count = args.integer_in(1.., not_positive)?;
    args.take(count as usize).map_err(|_| CommandError::Err(too_few))
}
