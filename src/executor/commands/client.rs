//! CLIENT: a connection's own name and modes, and holding up or releasing others.

use super::greeting::{client_label, client_name};
use crate::command::Arity::{self, AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Flags, Group, Run};
use crate::executor::client::ReplyMode;
use crate::executor::handler::{OnClients, OnExecutor};
use crate::executor::pause::Pause;
use crate::executor::{Call, Caller, Executor, Session};
use crate::resp::{CommandError, Reply};

pub const ON_CLIENTS: &[Command<OnClients>] = &[
    Command::container(Group::Connection, "client", "Shows and controls connections."),
    own::<OnClients>("client|id", Exactly(2), id).docs("", "Returns the connection's id."),
    own::<OnClients>("client|getname", Exactly(2), get_name).docs("", "Returns the connection's name."),
    own::<OnClients>("client|setname", Exactly(3), set_name).docs("name", "Names the connection."),
    own::<OnClients>("client|setinfo", Exactly(4), set_info)
        .docs("<LIB-NAME name | LIB-VER version>", "Says which library the connection comes from."),
    own::<OnClients>("client|capa", AtLeast(3), |_, _, reply| Ok(reply.ok()))
        .docs("capability...", "Says what the client can do, none of which changes Zest's answers."),
    own::<OnClients>("client|reply", Exactly(3), set_reply_mode)
        .docs("<ON | OFF | SKIP>", "Turns replies on or off, or skips the next."),
    own::<OnClients>("client|no-touch", Exactly(3), no_touch)
        .docs("<ON | OFF>", "Keeps the connection's commands from counting as use of a key."),
    Command::<OnClients>::admin(Group::Connection, "client|no-evict", Exactly(3), no_evict)
        .docs("<ON | OFF>", "Exempts the connection from maxmemory-clients."),
];

pub const ON_EXECUTOR: &[Command<OnExecutor>] = &[
    Command::<OnExecutor>::admin(Group::Connection, "client|pause", AtLeast(3), pause)
        .docs("milliseconds:int [WRITE | ALL]", "Holds up all commands, or all writes, for a time."),
    Command::<OnExecutor>::admin(Group::Connection, "client|unpause", Exactly(2), unpause)
        .docs("", "Ends a pause."),
    Command::<OnExecutor>::admin(Group::Connection, "client|unblock", AtLeast(3), unblock)
        .docs("id:int [TIMEOUT | ERROR]", "Ends another client's wait."),
    Command::<OnExecutor>::admin(Group::Server, "monitor", Exactly(1), monitor)
        .docs("", "Shows each command as it runs."),
];

/// A command about the connection that sends it.
pub const fn own<H: Copy>(name: &'static str, arity: Arity, handler: H) -> Command<H> {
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
        _ => return Err(CommandError::quoting("Unrecognized option", attribute.as_sent, "")),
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

fn pause(executor: &mut Executor, _: Call, mut args: Args, reply: Reply) -> Answer {
    args.at_most(2)?;
    let until_ms = args.timeout_in_ms()?.map_or(0, |timeout_ms| executor.time.deadline_ms(timeout_ms));
    let is_writes_only = match args.keyword().as_deref() {
        Some(b"WRITE") => true,
        Some(b"ALL") | None => false,
        _ => return Err(CommandError::Err("CLIENT PAUSE mode must be WRITE or ALL")),
    };
    executor.pause(Pause { until_ms, is_writes_only });
    Ok(reply.ok())
}

fn unpause(executor: &mut Executor, _: Call, _: Args, reply: Reply) -> Answer {
    executor.unpause();
    Ok(reply.ok())
}

fn unblock(executor: &mut Executor, _: Call, mut args: Args, reply: Reply) -> Answer {
    args.at_most(2)?;
    let serial = args.integer();
    let error = match args.keyword().as_deref() {
        Some(b"TIMEOUT") | None => None,
        Some(b"ERROR") => Some(CommandError::text("UNBLOCKED client unblocked via CLIENT UNBLOCK")),
        _ => return Err(CommandError::Err("CLIENT UNBLOCK reason should be TIMEOUT or ERROR")),
    };
    let target = executor.clients.find(serial? as u64);
    Ok(reply.flag(target.is_some_and(|id| executor.unblock(id, error.as_ref()))))
}

fn monitor(executor: &mut Executor, call: Call, _: Args, reply: Reply) -> Answer {
    if call.caller != Caller::Client {
        return Err(CommandError::Err("MONITOR isn't allowed for DENY BLOCKING client"));
    }
    executor.monitors.add(&mut executor.clients[call.id], call.id);
    Ok(reply.ok())
}
