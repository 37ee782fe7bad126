//! Strings as arrays of bits.

mod bits;
mod field;

use super::{Arity, Command, Group, Run};
use crate::keyspace::Event;
use crate::resp::CommandError;
use crate::text::parse_integer;

pub const COMMANDS: &[&[Command]] = &[bits::COMMANDS, field::COMMANDS];

const BITS_SET: Event = Event::string("setbit");

const fn command(name: &'static str, arity: Arity, run: Run) -> Command {
    Command::new(Group::Bitmap, name, arity, run)
}

/// Reads a count of `unit` bits, as an offset in a string of at most `max_len` bytes.
#[inline]
fn parse_offset(text: &[u8], unit: u32, max_len: usize) -> Result<usize, CommandError> {
    let offset = parse_integer(text).and_then(|count| usize::try_from(count.checked_mul(unit.into())?).ok());
    offset
        .filter(|offset| offset / 8 < max_len)
        .ok_or(CommandError::Err("bit offset is not an integer or out of range"))
}
