//! Hashes. The commands that involve the expiry of fields are in `member_expiry`.

mod read;
mod write;

use super::Command;
use crate::resp::Writer;
use crate::value::hash::FieldValue;

pub const COMMANDS: &[&[Command]] = &[read::COMMANDS, write::COMMANDS];

/// Null for a field that is absent.
#[inline(always)]
pub fn write_value(out: &mut Writer, value: Option<FieldValue>) {
    match value {
        Some(value) => super::set::write_name(out, value),
        None => out.null(),
    }
}
