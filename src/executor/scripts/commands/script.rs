//! SCRIPT: the cache of EVAL.

use super::{Handler, Scripts, is_flush_mode};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Flags, Group, Run};
use crate::executor::Session;
use crate::resp::{CommandError, Reply};
use crate::script::Kind;

pub const COMMANDS: &[Command<Handler>] = &[
    Command::container(Group::Scripting, "script", "Manages the cache of scripts."),
    Command::<Handler>::new(Group::Scripting, "script|load", Exactly(3), Run::Server(load))
        .docs("script", "Caches a script for good, and returns its SHA-1.")
        .flags(&[Flags::NOSCRIPT, Flags::STALE]),
    Command::<Handler>::new(Group::Scripting, "script|exists", AtLeast(3), Run::Server(exists))
        .docs("sha1...", "Tells which of the scripts are cached.")
        .flags(&[Flags::NOSCRIPT]),
    Command::<Handler>::new(Group::Scripting, "script|show", Exactly(3), Run::Server(show))
        .docs("sha1", "Returns a cached script's source.")
        .flags(&[Flags::NOSCRIPT]),
    Command::<Handler>::new(Group::Scripting, "script|flush", AtLeast(2), Run::Server(flush))
        .docs("[ASYNC | SYNC]", "Empties the cache.")
        .flags(&[Flags::NOSCRIPT]),
    Command::<Handler>::new(Group::Scripting, "script|kill", Exactly(2), Run::Server(kill))
        .docs("", "Stops the running script, unless it has written.")
        .flags(&[Flags::NOSCRIPT, Flags::ALLOW_BUSY]),
    Command::<Handler>::new(Group::Scripting, "script|debug", Exactly(3), Run::Server(debug))
        .docs("NO", "Confirms that scripts run without a debugger.")
        .flags(&[Flags::NOSCRIPT]),
];

fn load(scripts: &mut Scripts, _: &mut Session, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.bulk(&scripts.cache.load(args.bytes()?)?))
}

fn exists(scripts: &mut Scripts, _: &mut Session, args: Args, reply: Reply) -> Answer {
    Ok(reply.with(|out| {
        out.array(args.len());
        args.rest().iter().for_each(|sha| out.integer(scripts.cache.contains(sha).into()));
    }))
}

fn show(scripts: &mut Scripts, _: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let source = scripts.cache.source(args.bytes()?);
    Ok(reply.bulk(source.ok_or_else(|| CommandError::text("NOSCRIPT No matching script."))?))
}

fn flush(scripts: &mut Scripts, _: &mut Session, args: Args, reply: Reply) -> Answer {
    if !is_flush_mode(args) {
        return Err(CommandError::Err("SCRIPT FLUSH only support SYNC|ASYNC option"));
    }
    scripts.cache.flush();
    Ok(reply.ok())
}

fn kill(scripts: &mut Scripts, _: &mut Session, _: Args, reply: Reply) -> Answer {
    scripts.kill(Kind::Eval).map(|()| reply.ok())
}

fn debug(_: &mut Scripts, _: &mut Session, args: Args, reply: Reply) -> Answer {
    match &*args.rest()[0].to_ascii_uppercase() {
        b"NO" => Ok(reply.ok()),
        b"YES" | b"SYNC" => Err(CommandError::Err("Zest has no Lua debugger")),
        _ => Err(CommandError::Err("Use SCRIPT DEBUG YES/SYNC/NO")),
    }
}
