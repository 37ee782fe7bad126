//! Commands on sketches.

use crate::command::Command;

pub const COMMANDS: &[&[Command]] = &[];
