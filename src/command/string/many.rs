//! Several strings at once.

use super::command;
use super::options::{Grammar, Options};
use super::plain::{SET, log_as_set};
use crate::command::Arity::AtLeast;
use crate::command::{Access, Answer, Args, Command, Find, Flags, KeySpec, Run};
use crate::keyspace::{Event, Expiry, Key, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    command("mget", AtLeast(2), Run::Read(mget))
        .docs("key...", "Returns the string at each key, or nil where there is none.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::from(1, Access::READ)]),
    command("mset", AtLeast(3), Run::Write(mset))
        .docs("<key value>...", "Stores several strings.")
        .flags(&[Flags::DENYOOM, Flags::LIGHT])
        .keys(&[KeySpec::range(1, -1, 2, Access::OVERWRITE)]),
    command("msetnx", AtLeast(3), Run::Write(msetnx))
        .docs("<key value>...", "Stores several strings, if none of their keys exists.")
        .flags(&[Flags::DENYOOM, Flags::LIGHT])
        .keys(&[KeySpec::range(1, -1, 2, Access::CREATE)]),
    command("msetex", AtLeast(4), Run::Write(msetex))
        .docs(
            "numkeys:int <key value>... [NX | XX] \
             [EX seconds:int | PX milliseconds:int | EXAT unix-seconds:time | PXAT unix-milliseconds:time | KEEPTTL]",
            "Stores several strings with one deadline, all or none.",
        )
        .flags(&[Flags::DENYOOM, Flags::LIGHT])
        .keys(&[KeySpec { find: Find::Counted { step: 2 }, ..KeySpec::counted(1, Access::OVERWRITE) }]),
];

fn mget(cx: &mut ReadCtx, args: Args, reply: Reply) -> Answer {
    Ok(reply.with(|out| {
        out.array(args.len());
        for key in args.prefetched_keys(cx) {
            out.bulk_or_null(cx.get(key).unwrap_or_default());
        }
    }))
}

struct Pairs<'a> {
    keys: Vec<Key<'a>>,
    words: &'a [&'a [u8]],
}

impl<'a> Pairs<'a> {
    fn take(cx: &ReadCtx, args: &mut Args<'a>, count: usize) -> Result<Self, CommandError> {
        let (words, mut keys) = (args.rest(), Vec::with_capacity(count));
        for _ in 0..count {
            keys.push(args.key()?);
            args.bytes()?;
        }
        cx.prefetch(&keys);
        Ok(Self { keys, words })
    }

    fn take_all(cx: &ReadCtx, mut args: Args<'a>) -> Result<Self, CommandError> {
        match args.len() {
            len if len % 2 == 0 => Self::take(cx, &mut args, len / 2),
            _ => Err(CommandError::Arity(args.name)),
        }
    }

    fn iter(&self) -> impl Iterator<Item = (Key<'a>, &'a [u8])> {
        self.keys.iter().zip(self.words.as_chunks().0).map(|(&key, &[_, value])| (key, value))
    }

    fn all_exist_or_none(&self, cx: &mut ReadCtx, must_exist: bool) -> bool {
        self.keys.iter().all(|&key| cx.peek(key).is_some() == must_exist)
    }

    fn set(&self, cx: &mut WriteCtx) {
        self.iter().for_each(|(key, value)| cx.set_string(key, value, Expiry::Never, SET));
    }
}

fn mset(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    Pairs::take_all(cx, args)?.set(cx);
    Ok(reply.ok())
}

fn msetnx(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    let pairs = Pairs::take_all(cx, args)?;
    let is_allowed = pairs.all_exist_or_none(cx, false);
    if is_allowed {
        pairs.set(cx);
    }
    Ok(reply.flag(is_allowed))
}

fn msetex(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let count = args.integer_in(1..=i32::MAX.into(), "invalid numkeys value")? as usize;
    if count > args.len() / 2 {
        return Err(CommandError::Err("wrong number of key-value pairs"));
    }
    let (pairs, options) = (Pairs::take(cx, &mut args, count)?, Options::parse(args, Grammar::SetMany)?);
    let expiry = options.expiry(args.name, cx.now_ms())?;
    let is_allowed = options.must_exist.is_none_or(|must_exist| pairs.all_exist_or_none(cx, must_exist));
    if is_allowed {
        for (key, value) in pairs.iter() {
            // Unlike SET, this announces the deadline before the value.
            let has_deadline = matches!(expiry, Expiry::AtMs(_));
            cx.set_string(key, value, expiry, if has_deadline { Event::EXPIRE } else { SET });
            if has_deadline {
                cx.notify(key, SET);
            }
            log_as_set(cx, key, value, expiry);
        }
    }
    Ok(reply.flag(is_allowed))
}
