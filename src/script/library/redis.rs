//! `redis`: the server, as a script sees it.

use bumpalo::Bump;

use super::registration::register_function;
use crate::keyspace::Targets;
use crate::resp::{Protocol, Writer};
use crate::script::reply::ReplyReader;
use crate::script::sha::sha1_hex;
use crate::script::vm::{Error, Native, Outcome, Stack, Table, Value, refusal};
use crate::text::FloatBuffer;

/// The version of Redis whose scripting interface this is.
const VERSION: (&str, i32) = ("8.8.0", 0x08_08_00);
const LOG_LEVELS: [&str; 4] = ["LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"];
const TARGETS: [(&str, Targets); 5] = [
    ("REPL_NONE", Targets::empty()),
    ("REPL_AOF", Targets::LOG),
    ("REPL_REPLICA", Targets::REPLICAS),
    ("REPL_SLAVE", Targets::REPLICAS),
    ("REPL_ALL", Targets::all()),
];
/// A command counts for this many steps, so that a loop of slow ones is noticed soon.
const COMMAND_STEPS: usize = 1 << 11;

const FUNCTIONS: &[(&str, Native)] = &[
    ("call", |stack| call(stack, true)),
    ("pcall", |stack| call(stack, false)),
    ("error_reply", error_reply),
    ("status_reply", status_reply),
    ("sha1hex", sha1hex),
    ("setresp", setresp),
    ("set_repl", set_repl),
    ("acl_check_cmd", acl_check_cmd),
];

/// What old scripts call. Effects are always replicated, and there is never a debugger to stop in.
pub const EVAL_FUNCTIONS: &[(&str, Native)] = &[
    ("replicate_commands", |stack| stack.give(true)),
    ("breakpoint", |stack| stack.give(false)),
    ("debug", |stack| stack.give_nothing()),
];

pub fn for_running<'s>(stack: &mut Stack<'s>) -> Table<'s> {
    let api = common(stack);
    stack.define(api, FUNCTIONS);
    TARGETS.iter().for_each(|(name, targets)| stack.set(api, name, i32::from(targets.bits())));
    api
}

/// The interface that a library's own code sees, as opposed to its functions.
pub fn for_loading<'s>(stack: &mut Stack<'s>) -> Table<'s> {
    let api = common(stack);
    stack.define(api, &[("register_function", register_function)]);
    api
}

fn common<'s>(stack: &mut Stack<'s>) -> Table<'s> {
    let api = stack.table(0, 0);
    stack.define(api, &[("log", log)]);
    (0..).zip(LOG_LEVELS).for_each(|(level, name)| stack.set(api, name, level));
    stack.set(api, "SERVER_NAME", "zest");
    stack.set(api, "REDIS_VERSION", VERSION.0);
    stack.set(api, "REDIS_VERSION_NUM", VERSION.1);
    api
}

fn give_error(stack: &mut Stack, error: Error) -> Outcome {
    let table = stack.error_value(error);
    stack.give(table)
}

#[inline]
fn call(stack: &mut Stack, raises: bool) -> Outcome {
    stack.charge(COMMAND_STEPS)?;
    let outcome = stack.with_host(|stack, host, run| {
        run.arena.reset();
        let argv = command_line(stack, &run.arena)?;
        run.replies.rewind(Writer::default().mark());
        host.call(argv, &mut run.replies);
        let mut reader = ReplyReader::new(&run.replies);
        Ok((reader.is_error(), reader.value(stack)?))
    });
    match outcome {
        Ok((true, error)) if raises => Err(stack.throw(error)),
        Ok((_, reply)) => stack.give(reply),
        Err(error) if raises => Err(error),
        Err(error) => give_error(stack, error),
    }
}

/// The arguments as a command's. Strings are borrowed from Lua, not copied.
#[inline]
fn command_line<'a>(stack: &Stack<'a>, arena: &'a Bump) -> Result<&'a [&'a [u8]], Error> {
    if stack.arg_count() == 0 {
        return Err(refusal("Please specify at least one argument for this redis lib call"));
    }
    let argv = arena.alloc_slice_try_fill_with(stack.arg_count() as usize, |index| {
        match stack.arg(index as i32 + 1) {
            Value::String(bytes, _) => Ok(bytes),
            // Adding zero turns a negative zero into zero.
            Value::Number(number) => Ok(&*arena.alloc_slice_copy(FloatBuffer::new().format(number + 0.0))),
            _ => Err(refusal("Lua redis lib command arguments must be strings or integers")),
        }
    })?;
    Ok(argv)
}

fn acl_check_cmd(stack: &mut Stack) -> Outcome {
    let permitted = stack.with_host(|stack, host, run| {
        run.arena.reset();
        host.permits(command_line(stack, &run.arena)?).map_err(|error| Error::Reply(error.to_string()))
    })?;
    stack.give(permitted)
}

/// Gives a table whose one field holds what `convert` makes of the one argument.
fn give_wrapped(stack: &mut Stack, field: &str, convert: fn(&[u8]) -> Vec<u8>) -> Outcome {
    let (1, Value::String(text, _)) = (stack.arg_count(), stack.arg(1)) else {
        return give_error(stack, refusal("wrong number or type of arguments"));
    };
    let table = stack.table(0, 1);
    stack.set(table, field, convert(text).as_slice());
    stack.give(table)
}

fn status_reply(stack: &mut Stack) -> Outcome {
    give_wrapped(stack, "ok", <[u8]>::to_vec)
}

/// The first word is the error's code, unless it is the only one.
fn error_reply(stack: &mut Stack) -> Outcome {
    give_wrapped(stack, "err", |text| {
        let text = text.strip_prefix(b"-").unwrap_or(text);
        let (code, mut message) =
            memchr::memchr(b' ', text).map_or((&b"ERR"[..], text), |at| (&text[..at], &text[at + 1..]));
        while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = message {
            message = rest;
        }
        [code, b" ", message].concat()
    })
}

fn sha1hex(stack: &mut Stack) -> Outcome {
    if stack.arg_count() != 1 {
        return Err(refusal("wrong number of arguments"));
    }
    let text = stack.bytes_of(stack.arg(1)).unwrap_or_default();
    stack.charge(text.len())?;
    stack.give(sha1_hex(text).as_slice())
}

fn only_integer(stack: &Stack, function: &str) -> Result<i64, Error> {
    match stack.arg_count() {
        1 => Ok(stack.integer_arg(1).unwrap_or(0)),
        _ => Err(refusal(&format!("redis.{function}() requires one argument."))),
    }
}

fn setresp(stack: &mut Stack) -> Outcome {
    let protocol = match only_integer(stack, "setresp")? {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => return Err(refusal("RESP version must be 2 or 3.")),
    };
    stack.with_run(|run| run.replies.protocol = protocol);
    stack.give_nothing()
}

fn set_repl(stack: &mut Stack) -> Outcome {
    let targets = u8::try_from(only_integer(stack, "set_repl")?).ok().and_then(Targets::from_bits);
    let targets = targets.ok_or_else(|| {
        refusal("Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
    })?;
    stack.with_host(|_, host, _| host.send_effects_to(targets));
    stack.give_nothing()
}

fn log(stack: &mut Stack) -> Outcome {
    if stack.arg_count() < 2 {
        return Err(refusal("redis.log() requires two arguments or more."));
    }
    let level = stack.integer_arg(1).map_err(|_| refusal("First argument must be a number (log level)."))?;
    let mut line = String::new();
    for position in 2..=stack.arg_count() {
        stack.scope(|stack| {
            let word = stack.bytes_of(stack.arg(position)).unwrap_or_default();
            // A script must not be able to forge a line of the log.
            line.extend(String::from_utf8_lossy(word).chars().map(|c| if c.is_control() { ' ' } else { c }));
            line.push(' ');
            stack.afford(line.len()).and_then(|()| stack.charge(word.len()))
        })?;
    }
    let line = line.trim_end();
    match level {
        0 => tracing::trace!("{line}"),
        1 => tracing::debug!("{line}"),
        2 => tracing::info!("{line}"),
        3 => tracing::warn!("{line}"),
        _ => return Err(refusal("Invalid log level.")),
    }
    stack.give_nothing()
}
