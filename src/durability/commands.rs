//! SAVE, BGSAVE, BGREWRITEAOF and LASTSAVE.

use std::io;

use super::{Dataset, Durability, Purpose};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Categories, Command, Flags, Group, Run};
use crate::resp::{CommandError, Reply};

pub type Handler = fn(Context, Args, Reply) -> Answer;

pub const COMMANDS: &[Command<Handler>] = &[
    Command::<Handler>::new(Group::Server, "save", Exactly(1), Run::Server(save))
        .docs("", "Writes a snapshot while every client waits.")
        .flags(&[WRITES_FILES, Flags::NO_MULTI]),
    Command::<Handler>::new(Group::Server, "bgsave", AtLeast(1), Run::Server(bgsave))
        .docs("[SCHEDULE]", "Writes a snapshot in the background.")
        .flags(&[WRITES_FILES]),
    Command::<Handler>::new(Group::Server, "bgrewriteaof", Exactly(1), Run::Server(bgrewriteaof))
        .docs("", "Shortens the append log in the background.")
        .flags(&[WRITES_FILES]),
    Command::<Handler>::new(Group::Server, "lastsave", Exactly(1), Run::Server(lastsave))
        .docs("", "Gives the Unix time of the last snapshot.")
        .flags(&[Flags::LOADING, Flags::STALE, Flags::FAST])
        .in_categories(&[Categories::ADMIN, Categories::DANGEROUS]),
];

const WRITES_FILES: Flags = Flags::ADMIN.union(Flags::NOSCRIPT).union(Flags::NO_ASYNC_LOADING);
const SAVING: CommandError = CommandError::Err("Background save already in progress");

pub struct Context<'a> {
    pub durability: &'a mut Durability,
    pub data: &'a Dataset<'a>,
    /// Inside MULTI nothing may start, as it would hold half of the transaction.
    pub in_multi: bool,
}

fn save(cx: Context, _: Args, reply: Reply) -> Answer {
    if cx.durability.running() == Some(Purpose::Save) {
        return Err(SAVING);
    }
    cx.durability.save(cx.data).map_err(cannot_save)?;
    Ok(reply.ok())
}

fn bgsave(cx: Context, mut args: Args, reply: Reply) -> Answer {
    let may_wait = args.eat("SCHEDULE");
    args.finish()?;
    match cx.durability.running() {
        Some(Purpose::Save) => Err(SAVING),
        None if !cx.in_multi => {
            cx.durability.start_job(Purpose::Save, cx.data).map_err(cannot_save)?;
            Ok(reply.status("Background saving started"))
        }
        Some(Purpose::Rewrite) if !cx.in_multi && !may_wait => Err(CommandError::Err(
            "Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE in order to \
             schedule a BGSAVE whenever possible.",
        )),
        _ => {
            cx.durability.schedule(Purpose::Save);
            Ok(reply.status("Background saving scheduled"))
        }
    }
}

fn cannot_save(error: io::Error) -> CommandError {
    CommandError::text(format_args!("ERR cannot save the snapshot: {error}"))
}

fn bgrewriteaof(cx: Context, _: Args, reply: Reply) -> Answer {
    const FAILED: &str =
        "Can't execute an AOF background rewriting. Please check the server logs for more information.";
    match cx.durability.running() {
        Some(Purpose::Rewrite) => {
            Err(CommandError::Err("Background append only file rewriting already in progress"))
        }
        None if !cx.in_multi => {
            cx.durability.start_job(Purpose::Rewrite, cx.data).map_err(|_| CommandError::Err(FAILED))?;
            Ok(reply.status("Background append only file rewriting started"))
        }
        _ => {
            cx.durability.schedule(Purpose::Rewrite);
            Ok(reply.status("Background append only file rewriting scheduled"))
        }
    }
}

fn lastsave(cx: Context, _: Args, reply: Reply) -> Answer {
    Ok(reply.integer(cx.durability.last_save.unix_ms / 1000))
}
