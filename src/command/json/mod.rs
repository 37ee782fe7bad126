//! Commands on JSON documents.
//!
//! A JSONPath gets an array with an answer for each value that it selects, which is null if the value is of the wrong
//! kind. A legacy path gets one answer, or an error.

mod array;
mod edit;
mod format;
mod get;
mod inspect;
mod limits;
mod remove;
mod scalar;
mod set;

use super::{Access, Args, Arity, Command, Group, KeySpec, Run};
use crate::keyspace::{Key, ReadCtx};
use crate::resp::CommandError;
use crate::value::Json;
use crate::value::json::{Error, Path};

pub const COMMANDS: &[&[Command]] =
    &[array::COMMANDS, get::COMMANDS, inspect::COMMANDS, remove::COMMANDS, scalar::COMMANDS, set::COMMANDS];

const NO_KEY: CommandError =
    CommandError::Err("could not perform this operation on a key that doesn't exist");
const NO_PATH: CommandError = CommandError::Err("Path does not exist");
const NO_ARRAY: CommandError = CommandError::Err("Path does not exist or not an array");

/// Its key comes first. A write shows what it has changed, so it takes permission to read too.
const fn command(name: &'static str, arity: Arity, run: Run) -> Command {
    const READ: &[KeySpec] = &[KeySpec::at(1, Access::READ)];
    const WRITTEN: &[KeySpec] = &[KeySpec::at(1, Access::READ_CHANGE)];
    Command::new(Group::Json, name, arity, run).keys(if matches!(run, Run::Write(_)) {
        WRITTEN
    } else {
        READ
    })
}

impl From<Error> for CommandError {
    #[cold]
    fn from(error: Error) -> Self {
        Self::text(error)
    }
}

/// These commands have their own words for a key of another type.
#[cold]
fn reworded(error: CommandError) -> CommandError {
    if error == CommandError::WrongType {
        CommandError::text("Existing key has wrong Redis type")
    } else {
        error
    }
}

#[inline]
fn document<'c>(cx: &'c mut ReadCtx, key: Key) -> Result<Option<&'c Json>, CommandError> {
    cx.get(key).map_err(reworded)
}

/// The legacy path of the root, if no argument is left.
#[inline]
fn path<'a>(args: &mut Args<'a>) -> Result<Path<'a>, Error> {
    Path::parse(args.bytes().unwrap_or(b"."))
}

fn index(args: &mut Args) -> Result<i64, CommandError> {
    args.integer().map_err(|_| CommandError::text("Couldn't parse as integer"))
}

fn finish(args: &Args) -> Result<(), CommandError> {
    if args.is_empty() { Ok(()) } else { Err(CommandError::Arity(args.name)) }
}
