//! Commands on JSON documents. A write calls `cx.require(Dialect::Modules)` first.

use crate::command::Command;

pub const COMMANDS: &[&[Command]] = &[];
