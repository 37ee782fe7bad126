//! Commands on arrays.

use crate::command::Command;

pub const COMMANDS: &[&[Command]] = &[];
