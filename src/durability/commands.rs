//! SAVE, BGSAVE, BGREWRITEAOF and LASTSAVE.

use std::io;

use super::{Dataset, Durability, Purpose};
use crate::command::{Answer, Args};
use crate::resp::{CommandError, Reply};

const SAVING: CommandError = CommandError::Err("Background save already in progress");

pub struct Context<'a> {
    pub durability: &'a mut Durability,
    pub data: &'a Dataset<'a>,
    /// Inside MULTI nothing may start, as it would hold half of the transaction.
    pub in_multi: bool,
}

pub fn save(cx: Context, _: Args, reply: Reply) -> Answer {
    if cx.durability.running() == Some(Purpose::Save) {
        return Err(SAVING);
    }
    cx.durability.save(cx.data).map_err(cannot_save)?;
    Ok(reply.ok())
}

pub fn bgsave(cx: Context, mut args: Args, reply: Reply) -> Answer {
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

pub fn bgrewriteaof(cx: Context, _: Args, reply: Reply) -> Answer {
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

pub fn lastsave(durability: &Durability, reply: Reply) -> Answer {
    Ok(reply.integer(durability.last_save.unix_ms / 1000))
}
