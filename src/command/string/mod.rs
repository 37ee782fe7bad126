//! Strings.

mod plain;

use super::Command;

pub const COMMANDS: &[&[Command]] = &[plain::COMMANDS];
