//! Putting data on disk, and moving single keys between servers.

mod migrate;
mod payload;
mod saving;

use super::Command;

pub const COMMANDS: &[&[Command]] = &[saving::COMMANDS, payload::COMMANDS, migrate::COMMANDS];
