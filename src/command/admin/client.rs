//! CLIENT: a connection's own name and modes, and holding up or releasing others.

use super::{Handler, admin, at_most, quoting};
use crate::command::Arity::{self, AtLeast, Exactly};
use crate::command::connection::{client_label, client_name};
use crate::command::{Answer, Args, Command, Flags, Group, Run};
use crate::executor::{Caller, Pause, ReplyMode, Session};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    Command::container(Group::Connection, "client", "Shows and controls connections."),
    own("client|id", Exactly(2), id).docs("", "Returns the connection's id."),
    own("client|getname", Exactly(2), get_name).docs("", "Returns the connection's name."),
    own("client|setname", Exactly(3), set_name).docs("name", "Names the connection."),
    own("client|setinfo", Exactly(4), set_info)
        .docs("<LIB-NAME name | LIB-VER version>", "Says which library the connection comes from."),
    own("client|reply", Exactly(3), set_reply_mode)
        .docs("<ON | OFF | SKIP>", "Turns replies on or off, or skips the next."),
    own("client|no-touch", Exactly(3), no_touch)
        .docs("<ON | OFF>", "Keeps the connection's commands from counting as use of a key."),
    admin(Group::Connection, "client|no-evict", Exactly(3), no_evict)
        .docs("<ON | OFF>", "Exempts the connection from maxmemory-clients."),
    admin(Group::Connection, "client|pause", AtLeast(3), pause)
        .docs("milliseconds:int [WRITE | ALL]", "Holds up all commands, or all writes, for a time."),
    admin(Group::Connection, "client|unpause", Exactly(2), unpause).docs("", "Ends a pause."),
    admin(Group::Connection, "client|unblock", AtLeast(3), unblock)
        .docs("id:int [TIMEOUT | ERROR]", "Ends another client's wait."),
    admin(Group::Server, "monitor", Exactly(1), monitor).docs("", "Shows each command as it runs."),
];

/// A command about the connection that sends it.
pub const fn own(name: &'static str, arity: Arity, handler: Handler) -> Command {
    Command::new(Group::Connection, name, arity, Run::Server(handler)).flags(&[
        Flags::NOSCRIPT,
        Flags::LOADING,
        Flags::STALE,
    ])
}

fn id(session: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.integer(session.id.serial as i64))
}

fn get_name(session: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.bulk_or_null(Some(session.client().name.as_bytes()).filter(|name| !name.is_empty())))
}

fn set_name(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    session.client_mut().name = client_name(args.bytes()?)?;
    Ok(reply.ok())
}

fn set_info(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let (attribute, client) = (args.keyword().ok_or(CommandError::Syntax)?, session.client_mut());
    let field = match &*attribute {
        b"LIB-NAME" => &mut client.lib_name,
        b"LIB-VER" => &mut client.lib_version,
        _ => return Err(quoting("Unrecognized option", attribute.as_sent, "")),
    };
    *field = client_label(args.bytes()?, &CommandError::excerpt(attribute.as_sent))?;
    Ok(reply.ok())
}

fn set_reply_mode(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let mode = &mut session.client_mut().reply_mode;
    *mode = match args.keyword().as_deref() {
        Some(b"ON") => ReplyMode::On,
        Some(b"SKIP") if *mode != ReplyMode::Off => ReplyMode::SkipNext,
        Some(b"SKIP" | b"OFF") => ReplyMode::Off,
        _ => return Err(CommandError::Syntax),
    };
    Ok(reply.ok())
}

fn no_touch(session: &mut Session, args: Args, reply: Reply) -> Answer {
    session.client_mut().no_touch = on_or_off(args)?;
    Ok(reply.ok())
}

fn no_evict(session: &mut Session, args: Args, reply: Reply) -> Answer {
    session.client_mut().no_evict = on_or_off(args)?;
    Ok(reply.ok())
}

fn on_or_off(mut args: Args) -> Result<bool, CommandError> {
    match args.keyword().as_deref() {
        Some(b"ON") => Ok(true),
        Some(b"OFF") => Ok(false),
        _ => Err(CommandError::Syntax),
    }
}

fn pause(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    at_most(2, args)?;
    let until_ms = args.timeout_in_ms()?.map_or(0, |timeout_ms| session.time.deadline_ms(timeout_ms));
    let is_writes_only = match args.keyword().as_deref() {
        Some(b"WRITE") => true,
        Some(b"ALL") | None => false,
        _ => return Err(CommandError::Err("CLIENT PAUSE mode must be WRITE or ALL")),
    };
    session.pause_clients(Pause { until_ms, is_writes_only });
    Ok(reply.ok())
}

fn unpause(session: &mut Session, _: Args, reply: Reply) -> Answer {
    session.unpause_clients();
    Ok(reply.ok())
}

fn unblock(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    at_most(2, args)?;
    let serial = args.integer();
    let error = match args.keyword().as_deref() {
        Some(b"TIMEOUT") | None => None,
        Some(b"ERROR") => Some(CommandError::text("UNBLOCKED client unblocked via CLIENT UNBLOCK")),
        _ => return Err(CommandError::Err("CLIENT UNBLOCK reason should be TIMEOUT or ERROR")),
    };
    let target = session.clients.find(serial? as u64);
    Ok(reply.flag(target.is_some_and(|id| session.unblock(id, error.as_ref()))))
}

fn monitor(session: &mut Session, _: Args, reply: Reply) -> Answer {
    if session.caller != Caller::Client {
        return Err(CommandError::Err("MONITOR isn't allowed for DENY BLOCKING client"));
    }
    session.executor.start_monitoring(session.id);
    Ok(reply.ok())
}
