//! Saves, rewrites and shutdowns.

use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Categories, Command, Flags, Group, Run};
use crate::config::ShutdownFlags;
use crate::durability::commands;
use crate::executor::storage::SHUTDOWN_FAILED;
use crate::executor::{Interruption, Session};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Server, "save", Exactly(1), Run::Server(save))
        .docs("", "Writes a snapshot while every client waits.")
        .flags(&[WRITES_FILES, Flags::NO_MULTI]),
    Command::new(Group::Server, "bgsave", AtLeast(1), Run::Server(bgsave))
        .docs("[SCHEDULE]", "Writes a snapshot in the background.")
        .flags(&[WRITES_FILES]),
    Command::new(Group::Server, "bgrewriteaof", Exactly(1), Run::Server(bgrewriteaof))
        .docs("", "Shortens the append log in the background.")
        .flags(&[WRITES_FILES]),
    Command::new(Group::Server, "lastsave", Exactly(1), Run::Server(lastsave))
        .docs("", "Gives the Unix time of the last snapshot.")
        .flags(&[Flags::LOADING, Flags::STALE, Flags::FAST])
        .in_categories(&[Categories::ADMIN, Categories::DANGEROUS]),
    Command::new(Group::Server, "shutdown", AtLeast(1), Run::Server(shutdown))
        .docs("[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stores the data and ends the server.")
        .flags(&[
            Flags::ADMIN,
            Flags::NOSCRIPT,
            Flags::LOADING,
            Flags::STALE,
            Flags::NO_MULTI,
            Flags::ALLOW_BUSY,
        ]),
];

const WRITES_FILES: Flags = Flags::ADMIN.union(Flags::NOSCRIPT).union(Flags::NO_ASYNC_LOADING);

fn save(session: &mut Session, args: Args, reply: Reply) -> Answer {
    session.drive_durability(commands::save, args, reply)
}

fn bgsave(session: &mut Session, args: Args, reply: Reply) -> Answer {
    session.drive_durability(commands::bgsave, args, reply)
}

fn bgrewriteaof(session: &mut Session, args: Args, reply: Reply) -> Answer {
    session.drive_durability(commands::bgrewriteaof, args, reply)
}

fn lastsave(session: &mut Session, _: Args, reply: Reply) -> Answer {
    commands::lastsave(&session.durability, reply)
}

fn shutdown(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let (mut flags, mut aborts) = (ShutdownFlags::empty(), false);
    while let Some(word) = args.keyword() {
        match &*word {
            b"NOSAVE" => flags |= ShutdownFlags::NOSAVE,
            b"SAVE" => flags |= ShutdownFlags::SAVE,
            b"NOW" => flags |= ShutdownFlags::NOW,
            b"FORCE" => flags |= ShutdownFlags::FORCE,
            b"ABORT" => aborts = true,
            _ => return Err(CommandError::Syntax),
        }
    }
    if flags.contains(ShutdownFlags::SAVE | ShutdownFlags::NOSAVE) || (aborts && !flags.is_empty()) {
        return Err(CommandError::Syntax);
    }
    if aborts {
        return session
            .abort_shutdown()
            .then(|| reply.ok())
            .ok_or(CommandError::Err("No shutdown in progress."));
    }
    if let Some(Interruption::Script(busy)) =
        session.interruption.filter(|_| !flags.contains(ShutdownFlags::NOSAVE))
    {
        return Err(CommandError::text(busy));
    }
    let caller = Some(session.id);
    session.shut_down(flags, caller).then(|| reply.with(|_| {})).ok_or(SHUTDOWN_FAILED)
}
