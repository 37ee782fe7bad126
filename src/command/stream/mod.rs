//! The stream commands.
//!
//! The log gets each command's effect, in commands that Redis 7.2 and Valkey know wherever those can say
//! it: ids as they were generated, trims as exact ones, and deliveries as XCLAIM and XGROUP SETID.
//! The rest require a replica that knows the stream commands of Redis 8.

mod add;
mod claim;
mod delete;
mod groups;
mod ids;
mod info;
mod pending;
mod range;
mod read;
mod settings;
mod trim;
mod visit;

use super::Command;
use crate::keyspace::{Edit, Key, Scope, WriteCtx};
use crate::resp::CommandError;
use crate::value::stream::{Retention, Stream};

pub const COMMANDS: &[&[Command]] = &[
    add::COMMANDS,
    claim::COMMANDS,
    delete::COMMANDS,
    groups::COMMANDS,
    info::COMMANDS,
    pending::COMMANDS,
    range::COMMANDS,
    read::COMMANDS,
    settings::COMMANDS,
    trim::COMMANDS,
];

/// A stream keeps the settings under which it was created.
fn configure_if_new(stream: &mut Stream, scope: &Scope) {
    if scope.is_new() {
        stream.idempotency_mut().set_retention(Retention::of(scope.config));
    }
}

/// Edits a stream for a command that Redis counts as a read of it: a hit, or a miss with its event.
fn read_and_update<T>(
    cx: &mut WriteCtx,
    key: Key,
    edit: impl FnOnce(&mut Stream, &mut Scope) -> Result<Edit<T>, CommandError>,
) -> Result<Option<T>, CommandError> {
    cx.inspect(key);
    cx.update(key, edit)
}

/// A consumer group, as a request names it.
#[derive(Clone, Copy)]
struct GroupName<'a> {
    key: &'a [u8],
    name: &'a [u8],
}

impl GroupName<'_> {
    fn missing(self) -> CommandError {
        self.missing_in("")
    }

    fn missing_in(self, context: &str) -> CommandError {
        let [key, name] = [self.key, self.name].map(CommandError::excerpt);
        CommandError::text(format_args!("NOGROUP No such key '{key}' or consumer group '{name}'{context}"))
    }

    /// The wording of XGROUP and XINFO, which have found the key.
    fn missing_from_stream(self) -> CommandError {
        let [key, name] = [self.key, self.name].map(CommandError::excerpt);
        CommandError::text(format_args!("NOGROUP No such consumer group '{name}' for key name '{key}'"))
    }
}

fn unrecognized_option(command: &str, option: &[u8]) -> CommandError {
    CommandError::text(format_args!("ERR Unrecognized {command} option '{}'", CommandError::excerpt(option)))
}
