//! EVAL, FCALL, SCRIPT and FUNCTION.

mod call;
mod function;
mod script;

use super::{Args, Command};

pub const COMMANDS: &[&[Command]] = &[call::COMMANDS, script::COMMANDS, function::COMMANDS];

/// Whether the arguments are those of a FLUSH. Both modes free the interpreter at once.
fn is_flush_mode(mut args: Args) -> bool {
    _ = args.eat("SYNC") || args.eat("ASYNC");
    args.is_empty()
}
