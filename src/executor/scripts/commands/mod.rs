//! EVAL, FCALL, SCRIPT and FUNCTION.

mod call;
mod function;
mod script;

pub use call::COMMANDS as CALLS;

use super::Scripts;
use crate::command::{Args, Command};
use crate::executor::Lent;

type Handler = Lent<Scripts>;

pub const COMMANDS: &[&[Command<Handler>]] = &[script::COMMANDS, function::COMMANDS];

/// Whether the arguments are those of a FLUSH. Both modes free the interpreter at once.
fn is_flush_mode(mut args: Args) -> bool {
    _ = args.eat("SYNC") || args.eat("ASYNC");
    args.is_empty()
}
