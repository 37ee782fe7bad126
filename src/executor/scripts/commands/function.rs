//! FUNCTION: the libraries of FCALL. They are data, so each change is logged and replicated as it came.

use super::{Handler, Scripts, is_flush_mode};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Flags, Group, Run};
use crate::executor::scripts::Busy;
use crate::executor::{self, Session};
use crate::persistence::rdb::payload::{self, Payload};
use crate::resp::{CommandError, Reply, Writer};
use crate::script::{Kind, Libraries, Library, OnClash, Origin};
use crate::text::Glob;

pub const COMMANDS: &[Command<Handler>] = &[
    Command::container(Group::Scripting, "function", "Manages libraries of functions."),
    Command::<Handler>::new(Group::Scripting, "function|load", AtLeast(3), Run::Server(load))
        .docs("[REPLACE] code", "Adds a library, and returns its name.")
        .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::NOSCRIPT]),
    Command::<Handler>::new(Group::Scripting, "function|delete", Exactly(3), Run::Server(delete))
        .docs("library", "Removes a library and its functions.")
        .flags(&[Flags::WRITE, Flags::NOSCRIPT]),
    Command::<Handler>::new(Group::Scripting, "function|flush", AtLeast(2), Run::Server(flush))
        .docs("[ASYNC | SYNC]", "Removes all libraries.")
        .flags(&[Flags::WRITE, Flags::NOSCRIPT]),
    Command::<Handler>::new(Group::Scripting, "function|dump", Exactly(2), Run::Server(dump))
        .docs("", "Returns all libraries as one payload.")
        .flags(&[Flags::NOSCRIPT]),
    Command::<Handler>::new(Group::Scripting, "function|restore", AtLeast(3), Run::Server(restore))
        .docs("payload [FLUSH | APPEND | REPLACE]", "Adds the libraries of a payload.")
        .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::NOSCRIPT]),
    Command::<Handler>::new(Group::Scripting, "function|list", AtLeast(2), Run::Server(list))
        .docs("[LIBRARYNAME pattern:pattern] [WITHCODE]", "Describes the libraries and their functions.")
        .flags(&[Flags::NOSCRIPT]),
    Command::<Handler>::new(Group::Scripting, "function|stats", Exactly(2), Run::Server(stats))
        .docs("", "Describes the running function, and counts the libraries.")
        .flags(&[Flags::NOSCRIPT, Flags::ALLOW_BUSY]),
    Command::<Handler>::new(Group::Scripting, "function|kill", Exactly(2), Run::Server(kill))
        .docs("", "Stops the running function, unless it has written.")
        .flags(&[Flags::NOSCRIPT, Flags::ALLOW_BUSY]),
];

const ENGINE: &str = "LUA";

/// Changes the libraries, and has the command logged if that succeeds.
fn change<T>(
    scripts: &mut Scripts,
    session: &mut Session,
    edit: impl FnOnce(&mut Libraries, Origin) -> Result<T, CommandError>,
) -> Result<T, CommandError> {
    let origin =
        if session.client().origin == executor::Origin::User { Origin::Client } else { Origin::Storage };
    let answer = edit(&mut scripts.libraries, origin)?;
    session.mark_changed();
    Ok(answer)
}

fn load(scripts: &mut Scripts, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let options = args.take(args.len() - 1)?;
    if let Some(option) = options.iter().find(|option| !option.eq_ignore_ascii_case(b"REPLACE")) {
        return Err(CommandError::text(format_args!(
            "ERR Unknown option given: {}",
            CommandError::excerpt(option)
        )));
    }
    let source = args.bytes()?;
    let name =
        change(scripts, session, |libraries, origin| libraries.load(source, !options.is_empty(), origin))?;
    Ok(reply.bulk(name.as_bytes()))
}

fn delete(scripts: &mut Scripts, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let name = args.bytes()?;
    change(scripts, session, |libraries, _| {
        libraries.delete(name).then_some(()).ok_or(CommandError::Err("Library not found"))
    })?;
    Ok(reply.ok())
}

fn flush(scripts: &mut Scripts, session: &mut Session, args: Args, reply: Reply) -> Answer {
    args.at_most(1)?;
    if !is_flush_mode(args) {
        return Err(CommandError::Err("FUNCTION FLUSH only supports SYNC|ASYNC option"));
    }
    change(scripts, session, |libraries, _| {
        libraries.flush();
        Ok(())
    })?;
    Ok(reply.ok())
}

fn dump(scripts: &mut Scripts, session: &mut Session, _: Args, reply: Reply) -> Answer {
    Ok(reply.bulk(&payload::of_libraries(scripts.libraries.sources(), session.config)))
}

fn restore(scripts: &mut Scripts, session: &mut Session, mut args: Args, reply: Reply) -> Answer {
    args.at_most(2)?;
    let payload = args.bytes()?;
    let on_clash = match args.keyword().as_deref() {
        None | Some(b"APPEND") => OnClash::Refuse,
        Some(b"REPLACE") => OnClash::Replace,
        Some(b"FLUSH") => OnClash::Flush,
        _ => {
            return Err(CommandError::Err(
                "Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
            ));
        }
    };
    let payload =
        Payload::verify(payload).ok_or(CommandError::Err("DUMP payload version or checksum are wrong"))?;
    let sources =
        payload.libraries(session.config).map_err(|_| CommandError::Err("given type is not a function"))?;
    change(scripts, session, |libraries, origin| libraries.restore(sources, on_clash, origin))?;
    Ok(reply.ok())
}

fn list(scripts: &mut Scripts, _: &mut Session, mut args: Args, reply: Reply) -> Answer {
    let (mut with_code, mut pattern) = (false, None);
    while let Some(word) = args.keyword() {
        match &*word {
            b"WITHCODE" if !with_code => with_code = true,
            b"LIBRARYNAME" if pattern.is_none() => {
                let text =
                    args.bytes().map_err(|_| CommandError::Err("library name argument was not given"))?;
                pattern = Some(Glob::ignoring_case(text)?);
            }
            _ => {
                return Err(CommandError::text(format_args!(
                    "ERR Unknown argument {}",
                    CommandError::excerpt(word.as_sent)
                )));
            }
        }
    }
    let is_wanted =
        |library: &&Library| pattern.as_ref().is_none_or(|pattern| pattern.matches(library.name.as_bytes()));
    let libraries: Vec<&Library> = scripts.libraries.iter().filter(is_wanted).collect();
    Ok(reply.with(|out| {
        out.array(libraries.len());
        libraries.iter().for_each(|library| write_library(library, with_code, out));
    }))
}

fn write_library(library: &Library, with_code: bool, out: &mut Writer) {
    out.map(3 + usize::from(with_code));
    ["library_name", &library.name, "engine", ENGINE, "functions"]
        .into_iter()
        .for_each(|word| out.text(word));
    out.array(library.functions.len());
    for function in library.functions.values() {
        let flags = function.flags.unwrap_or_default();
        out.map(3);
        ["name", &function.name, "description"].into_iter().for_each(|word| out.text(word));
        out.bulk_or_null(function.description.as_deref());
        out.text("flags");
        out.set(flags.names().count());
        flags.names().for_each(|name| out.status(name));
    }
    if with_code {
        out.text("library_code");
        out.bulk(&library.source);
    }
}

fn stats(scripts: &mut Scripts, _: &mut Session, _: Args, reply: Reply) -> Answer {
    if let Some(busy @ Busy { kind: Kind::Eval, .. }) = &scripts.busy {
        return Err(CommandError::text(busy.reply()));
    }
    Ok(reply.with(|out| {
        out.map(2);
        out.text("running_script");
        match &scripts.busy {
            None => out.null(),
            Some(busy) => {
                out.map(3);
                ["name", &busy.name, "command"].into_iter().for_each(|word| out.text(word));
                out.bulks(&busy.argv);
                out.text("duration_ms");
                out.integer(busy.elapsed_ms as i64);
            }
        }
        out.text("engines");
        out.map(1);
        out.text(ENGINE);
        out.map(2);
        out.text("libraries_count");
        out.count(scripts.libraries.iter().len());
        out.text("functions_count");
        out.count(scripts.libraries.function_count());
    }))
}

fn kill(scripts: &mut Scripts, _: &mut Session, _: Args, reply: Reply) -> Answer {
    scripts.kill(Kind::Function).map(|()| reply.ok())
}
