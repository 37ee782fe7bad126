//! Opening, testing and ending a conversation.

use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Flags, Group, Run, database};
use crate::executor::handler::{OnClients, OnExecutor};
use crate::executor::{Call, Closing, Executor, REDIS_VERSION, Session};
use crate::resp::{CommandError, Protocol, Reply};

pub const ON_CLIENTS: &[Command<OnClients>] = &[
    Command::<OnClients>::new(Group::Connection, "ping", AtLeast(1), Run::Server(ping))
        .docs("[message]", "Answers PONG, or the message.")
        .flags(&[Flags::FAST, Flags::WHILE_SUBSCRIBED]),
    Command::<OnClients>::new(Group::Connection, "echo", Exactly(2), Run::Server(echo))
        .docs("message", "Answers the message.")
        .flags(&[Flags::LOADING, Flags::STALE, Flags::FAST]),
    Command::<OnClients>::new(Group::Server, "time", Exactly(1), Run::Server(time))
        .docs("", "Returns the server's Unix time, in seconds and microseconds.")
        .flags(&[Flags::LOADING, Flags::STALE, Flags::FAST]),
    Command::<OnClients>::new(Group::Connection, "select", Exactly(2), Run::Server(select))
        .docs("index:int", "Chooses the connection's database.")
        .flags(&[Flags::LOADING, Flags::STALE, Flags::FAST]),
];

pub const ON_EXECUTOR: &[Command<OnExecutor>] = &[
    Command::<OnExecutor>::new(Group::Connection, "auth", AtLeast(2), Run::Server(auth))
        .docs("[username] password", "Logs in.")
        .flags(ALWAYS),
    Command::<OnExecutor>::new(Group::Connection, "hello", AtLeast(1), Run::Server(hello))
        .docs(
            "[protocol:int [AUTH username password] [SETNAME name]]",
            "Chooses RESP2 or RESP3, and describes the server.",
        )
        .flags(ALWAYS),
    Command::<OnExecutor>::new(Group::Connection, "quit", AtLeast(1), Run::Server(quit))
        .docs("", "Closes the connection once the replies are sent.")
        .flags(ALWAYS)
        .flags(&[Flags::UNQUEUED, Flags::WHILE_SUBSCRIBED]),
    Command::<OnExecutor>::new(Group::Connection, "reset", Exactly(1), Run::Server(reset))
        .docs("", "Makes the connection like a new one.")
        .flags(ALWAYS)
        .flags(&[Flags::UNQUEUED, Flags::WHILE_SUBSCRIBED]),
];

const ALWAYS: &[Flags] =
    &[Flags::NOSCRIPT, Flags::LOADING, Flags::STALE, Flags::FAST, Flags::NO_AUTH, Flags::ALLOW_BUSY];

fn ping(session: &mut Session, args: Args, reply: Reply) -> Answer {
    Ok(match (args.rest(), session.client().is_resp2_subscriber()) {
        ([_, _, ..], _) => return Err(CommandError::Arity(args.name)),
        (_, true) => reply.bulks([b"pong", args.peek().unwrap_or_default()]),
        ([message], false) => reply.bulk(message),
        ([], false) => reply.status("PONG"),
    })
}

fn echo(_: &mut Session, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.bulk(args.bytes()?))
}

fn time(session: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.with(|out| {
        out.array(2);
        out.bulk_integer(session.time.unix_us() / 1_000_000);
        out.bulk_integer(session.time.unix_us() % 1_000_000);
    }))
}

fn select(session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    session.client_mut().db = database(&mut args, session.config)?;
    Ok(reply.ok())
}

fn auth(executor: &mut Executor, call: Call, args: Args, reply: Reply) -> Answer {
    match args.rest() {
        [password] => executor.log_in(call, None, password)?,
        [user, password] => executor.log_in(call, Some(user), password)?,
        _ => return Err(CommandError::Syntax),
    }
    Ok(reply.ok())
}

fn hello(executor: &mut Executor, call: Call, mut args: Args, reply: Reply) -> Answer {
    let protocol =
        if args.is_empty() { executor.clients[call.id].output.protocol } else { protocol(&mut args)? };
    let (mut login, mut name) = (None, None);
    while let Some(word) = args.keyword() {
        match (&*word, args.len()) {
            (b"AUTH", 2..) => login = Some((args.bytes()?, args.bytes()?)),
            (b"SETNAME", 1..) => name = Some(client_name(args.bytes()?)?),
            _ => {
                let option = CommandError::excerpt(word.as_sent);
                return Err(CommandError::text(format_args!("ERR Syntax error in HELLO option '{option}'")));
            }
        }
    }
    if let Some((user, password)) = login {
        executor.log_in(call, Some(user), password)?;
    }
    if !executor.is_logged_in(call.id) {
        return Err(CommandError::text(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> \
             AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol \
             version at the same time",
        ));
    }
    let mode = if executor.config.cluster_enabled { "cluster" } else { "standalone" };
    let (serial, is_replica) = (call.id.serial, executor.admission.conditions.is_replica);
    let client = &mut executor.clients[call.id];
    client.output.protocol = protocol;
    if let Some(name) = name {
        client.name = name;
    }
    Ok(reply.with(|out| {
        out.protocol = protocol;
        out.map(7);
        ["server", "redis", "version", REDIS_VERSION, "proto"].into_iter().for_each(|word| out.text(word));
        out.integer(protocol as i64);
        out.text("id");
        out.integer(serial as i64);
        let role = if is_replica { "replica" } else { "master" };
        ["mode", mode, "role", role, "modules"].into_iter().for_each(|word| out.text(word));
        super::modules::write_modules(out);
    }))
}

fn protocol(args: &mut Args) -> Result<Protocol, CommandError> {
    match args.integer_in(.., "Protocol version is not an integer or out of range")? {
        2 => Ok(Protocol::Resp2),
        3 => Ok(Protocol::Resp3),
        _ => Err(CommandError::text("NOPROTO unsupported protocol version")),
    }
}

pub fn client_name(name: &[u8]) -> Result<Box<str>, CommandError> {
    client_label(name, "Client names")
}

/// What a client says of itself. It has to fit in one word of CLIENT LIST, and SLOWLOG and ACL LOG copy it
/// into every entry.
pub fn client_label(label: &[u8], what: &str) -> Result<Box<str>, CommandError> {
    const MAX_BYTES: usize = 64 << 10;
    if label.len() > MAX_BYTES {
        return Err(CommandError::text(format_args!("ERR {what} cannot be longer than {MAX_BYTES} bytes.")));
    }
    if !label.iter().all(u8::is_ascii_graphic) {
        return Err(CommandError::text(format_args!(
            "ERR {what} cannot contain spaces, newlines or special characters."
        )));
    }
    Ok(String::from_utf8_lossy(label).into())
}

fn quit(executor: &mut Executor, call: Call, _: Args, reply: Reply) -> Answer {
    executor.clients.close(call.id, Closing::AfterReply);
    Ok(reply.ok())
}

fn reset(executor: &mut Executor, call: Call, _: Args, reply: Reply) -> Answer {
    executor.reset(call.id)?;
    Ok(reply.with(|out| {
        out.protocol = Protocol::Resp2;
        out.status("RESET");
    }))
}
