//! Reading, writing and deleting whole strings.

use super::command;
use super::condition::{Test, digest};
use super::options::{Grammar, Lifetime, Options};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::keys::deadline::Unit;
use crate::command::keys::delete;
use crate::command::keys::expire::expire_at;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Keyword, Run};
use crate::keyspace::{Dialect, Event, Expiry, Key, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    command("get", Exactly(2), Run::Read(get))
        .docs("key", "Returns the string at a key.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ)]),
    command("digest", Exactly(2), Run::Read(get_digest))
        .docs("key", "Returns a string's 64-bit XXH3 hash, in hexadecimal.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ)]),
    command("set", AtLeast(3), Run::Write(set))
        .docs(
            "key value [NX | XX | IFEQ value | IFNE value | IFDEQ digest | IFDNE digest] [GET] \
             [EX seconds:int | PX milliseconds:int | EXAT unix-seconds:time | PXAT unix-milliseconds:time | KEEPTTL]",
            "Stores a string at a key, whatever it held.",
        )
        .flags(&[Flags::DENYOOM, Flags::LIGHT])
        .keys(&[KeySpec::at(1, Access::READ_CHANGE.union(Access::VARIABLE_FLAGS))])
        .keys_by(keys_of_set),
    command("setnx", Exactly(3), Run::Write(setnx))
        .docs("key value", "Stores a string at a key that does not exist yet.")
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CREATE)]),
    command("setex", Exactly(4), Run::Write(|cx, args, reply| setex(cx, args, reply, Unit::Seconds)))
        .docs("key seconds:int value", "Stores a string for so many seconds.")
        .flags(&[Flags::DENYOOM, Flags::LIGHT])
        .keys(&[KeySpec::at(1, Access::OVERWRITE)]),
    command("psetex", Exactly(4), Run::Write(|cx, args, reply| setex(cx, args, reply, Unit::Milliseconds)))
        .docs("key milliseconds:int value", "Stores a string for so many milliseconds.")
        .flags(&[Flags::DENYOOM, Flags::LIGHT])
        .keys(&[KeySpec::at(1, Access::OVERWRITE)]),
    command("getset", Exactly(3), Run::Write(getset))
        .docs("key value", "Stores a string and returns the one before.")
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_CHANGE)]),
    command("getex", AtLeast(2), Run::Write(getex))
        .docs(
            "key [EX seconds:int | PX milliseconds:int | EXAT unix-seconds:time | PXAT unix-milliseconds:time | PERSIST]",
            "Returns a string, and can set or clear its deadline.",
        )
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_CHANGE)]),
    command("getdel", Exactly(2), Run::Write(getdel))
        .docs("key", "Returns a string and deletes its key.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_REMOVE)]),
    command("delex", AtLeast(2), Run::Write(delex))
        .docs("key [IFEQ value | IFNE value | IFDEQ digest | IFDNE digest]", "Deletes a key if its string passes a test.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::REMOVE.union(Access::VARIABLE_FLAGS))])
        .keys_by(|argv| vec![(1, if argv.len() > 2 { Access::REMOVE } else { Access::RM | Access::DELETE })]),
    command("delifeq", Exactly(3), Run::Write(delifeq))
        .docs("key value", "Deletes a key if it holds this string.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_REMOVE)]),
];

pub const SET: Event = Event::string("set");

fn get(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.bulk_or_null(cx.get::<[u8]>(args.key()?)?))
}

fn get_digest(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let digits = cx.get(args.key()?)?.map(digest);
    Ok(reply.bulk_or_null(digits.as_ref().map(|digits| &digits[..])))
}

fn set(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, value) = (args.key()?, args.bytes()?);
    if args.is_empty() {
        cx.set_string(key, value, Expiry::Never, SET);
        return Ok(reply.ok());
    }
    let options = Options::parse(args, Grammar::Set)?;
    let expiry = options.expiry(args.name, cx.now_ms())?;
    reply.try_with(|out| {
        if options.returns_old {
            out.bulk_or_null(cx.get(key)?);
        }
        let is_allowed = allows(cx, key, &options)?;
        if is_allowed {
            store(cx, key, value, expiry);
        }
        match (options.returns_old, is_allowed) {
            (true, _) => {}
            (false, true) => out.status("OK"),
            (false, false) => out.null(),
        }
        Ok(())
    })
}

fn allows(cx: &mut WriteCtx, key: Key, options: &Options) -> Result<bool, CommandError> {
    if options.must_exist.is_some_and(|must_exist| must_exist != cx.peek(key).is_some()) {
        return Ok(false);
    }
    let Some((test, operand)) = options.test else { return Ok(true) };
    cx.relays(test.dialect());
    cx.current(key)?.map_or(Ok(!test.wants_match), |current| test.passes(current, operand))
}

fn keys_of_set(argv: &[&[u8]]) -> Vec<(usize, Access)> {
    let mut access = Access::OVERWRITE;
    for word in argv.iter().skip(3).map(|word| Keyword::new(word)) {
        if &*word == b"GET" {
            return vec![(1, Access::READ_CHANGE)];
        } else if Test::named(&word).is_some() {
            access = Access::CHANGE;
        }
    }
    vec![(1, access)]
}

/// Stores a string, or deletes its key if the deadline has passed, and logs which.
#[inline]
fn store(cx: &mut WriteCtx, key: Key, value: &[u8], expiry: Expiry) {
    if matches!(expiry, Expiry::AtMs(deadline_ms) if cx.is_past(deadline_ms)) {
        return cx.store_expired(key);
    }
    cx.set_string(key, value, expiry, SET);
    if let Expiry::AtMs(_) = expiry {
        cx.notify(key, Event::EXPIRE);
    }
    log_as_set(cx, key, value, expiry);
}

/// Logs a SET that any Redis replays the same, at any time.
#[inline]
pub fn log_as_set(cx: &mut WriteCtx, key: Key, value: &[u8], expiry: Expiry) {
    cx.log_as("SET", |record| {
        record.arg(key.bytes).arg(value);
        match expiry {
            Expiry::Never => record,
            Expiry::Keep => record.arg(b"KEEPTTL"),
            Expiry::AtMs(deadline_ms) => record.arg(b"PXAT").integer(deadline_ms),
        };
    });
}

fn setnx(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, value) = (args.key()?, args.bytes()?);
    let is_new = cx.peek(key).is_none();
    if is_new {
        cx.set_string(key, value, Expiry::Never, SET);
    }
    Ok(reply.flag(is_new))
}

fn setex(cx: &mut WriteCtx, mut args: Args, reply: Reply, unit: Unit) -> Answer {
    let (key, amount, value) = (args.key()?, args.bytes()?, args.bytes()?);
    let expiry = Lifetime::For(unit, amount).expiry(args.name, cx.now_ms())?;
    store(cx, key, value, expiry);
    Ok(reply.ok())
}

fn getset(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, value) = (args.key()?, args.bytes()?);
    let replied = reply.bulk_or_null(cx.get(key)?);
    store(cx, key, value, Expiry::Never);
    Ok(replied)
}

fn getex(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let lifetime = Options::parse(args, Grammar::Get)?.lifetime.unwrap_or(Lifetime::Keep);
    let Some(string) = cx.get(key)? else { return Ok(reply.null()) };
    let replied = reply.bulk(string);
    match lifetime.expiry(args.name, cx.now_ms())? {
        Expiry::AtMs(deadline_ms) => expire_at(cx, key, deadline_ms),
        Expiry::Never if has_deadline(cx, key) => {
            cx.set_deadline(key, None, Event::PERSIST);
            cx.log_as("PERSIST", |record| _ = record.arg(key.bytes));
        }
        Expiry::Never | Expiry::Keep => {}
    }
    Ok(replied)
}

pub fn has_deadline(cx: &mut ReadCtx, key: Key) -> bool {
    cx.peek(key).is_some_and(|entry| entry.deadline_ms().is_some())
}

fn getdel(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let replied = reply.bulk_or_null(cx.get(key)?);
    delete(cx, key);
    Ok(replied)
}

fn delex(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    const NOT_A_STRING: &str = "Key should be of string type if conditions are specified";
    const NOT_A_TEST: &str = "Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE";
    let key = args.key()?;
    let is_doomed = match args.rest() {
        [] => true,
        [word, operand] => match cx.get(key).map_err(|_| CommandError::Err(NOT_A_STRING))? {
            Some(current) => Test::named(&Keyword::new(word))
                .ok_or(CommandError::Err(NOT_A_TEST))?
                .passes(current, operand)?,
            None => false,
        },
        _ => return Err(CommandError::Arity(args.name)),
    };
    Ok(reply.flag(is_doomed && delete(cx, key)))
}

fn delifeq(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, expected) = (args.key()?, args.bytes()?);
    cx.relays(Dialect::Zest);
    Ok(reply.flag(cx.get(key)? == Some(expected) && delete(cx, key)))
}
