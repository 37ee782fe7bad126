//! DEBUG: the few subcommands that mean the same in Zest, for tests of applications and of failover.

use std::time::Duration;

use tracing::warn;

use super::admin;
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Command, Group};
use crate::executor::{Caller, Executor, Session};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[admin(Group::Server, "debug", AtLeast(2), debug)
    .docs("subcommand [argument]...", "Aids for testing. Needs enable-debug-command.")];

const NOT_ALLOWED: &str = "DEBUG command not allowed. If the enable-debug-command option is set to \"local\", you can \
    run it from a local connection, otherwise you need to set this option in the configuration file, and then \
    restart the server.";

const HELP: &[&str] = &[
    "DEBUG <subcommand> [<arg> ...]. The subcommands are:",
    "LOADAOF",
    "    Replaces the data with what the append log holds.",
    "LOG message",
    "    Writes a line to the server's log.",
    "OBJECT key",
    "    Shows how a key is stored.",
    "RELOAD [NOSAVE]",
    "    Saves a snapshot, unless told not to, and replaces the data with what it holds.",
    "SET-ACTIVE-EXPIRE <0 | 1>",
    "    Stops or resumes the removal of expired keys that no command meets.",
    "SLEEP seconds",
    "    Holds the whole server up.",
];

fn debug(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    if !session.config.enable_debug_command.allows(session.client().peer.is_local) {
        return Err(CommandError::Err(NOT_ALLOWED));
    }
    match (args.keyword().as_deref().unwrap_or_default(), args.len()) {
        (b"HELP", 0) => {
            return Ok(reply.with(|out| {
                out.array(HELP.len());
                HELP.iter().for_each(|line| out.status(line));
            }));
        }
        (b"OBJECT", 1) => return object(session, args, reply),
        (b"LOG", 1) => warn!("DEBUG LOG: {}", args.bytes()?.escape_ascii()),
        (b"LOADAOF", 0) if !session.config.appendonly => return Err(CommandError::Err("appendonly is off")),
        (b"LOADAOF", 0) => reload(session, Executor::reload_log)?,
        (b"RELOAD", 0) => reload(session, |executor| executor.reload_snapshot(true))?,
        (b"RELOAD", 1) if args.eat("NOSAVE") => reload(session, |executor| executor.reload_snapshot(false))?,
        (b"SET-ACTIVE-EXPIRE", 1) => session.expires_actively = args.integer()? != 0,
        (b"SLEEP", 1) => std::thread::sleep(Duration::try_from_secs_f64(args.float()?).unwrap_or_default()),
        _ => return Err(args.bad_subcommand()),
    }
    Ok(reply.ok())
}

/// A load serves other clients as it goes, so it may not start within another load or a transaction.
fn reload(session: &mut Session, load: fn(&mut Executor) -> Result<(), String>) -> Result<(), CommandError> {
    if session.interruption.is_some() || session.caller != Caller::Client {
        return Err(CommandError::Err("the data cannot be reloaded during a load or in a transaction"));
    }
    load(session).map_err(|cause| CommandError::text(format_args!("ERR {cause}")))
}

fn object(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let entry =
        session.keyspace.databases()[session.client().db].get(args.key()?).ok_or(CommandError::NoSuchKey)?;
    let (encoding, idle_seconds) =
        (entry.encoding(&session.config), entry.usage().idle_seconds(session.now_ms()));
    let last_use = session.now_ms() / 1000 - idle_seconds;
    Ok(reply.status(&format!(
        "Value refcount:1 encoding:{encoding} lru:{last_use} lru_seconds_idle:{idle_seconds}"
    )))
}
