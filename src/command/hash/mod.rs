//! Hashes. The commands that involve the expiry of fields are in `member_expiry`.

mod read;
mod write;

use super::Command;

pub const COMMANDS: &[&[Command]] = &[read::COMMANDS, write::COMMANDS];
