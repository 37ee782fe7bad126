//! A value as bytes that any Redis-compatible server can take back.

use crate::command::Arity::{AtLeast, Exactly};
use crate::command::string::part::max_len;
use crate::command::{Access, Answer, Args, Categories, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Entry, Event, ReadCtx, WriteCtx};
use crate::persistence::rdb::Error;
use crate::persistence::rdb::payload::{self, Payload};
use crate::persistence::rdb::{dialect_of, restored_usage};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command] = &[
    Command::new(Group::Generic, "dump", Exactly(2), Run::Read(dump))
        .docs("key", "Gives a key's value in the form that RESTORE takes.")
        .keys(&[KeySpec::at(1, Access::READ)]),
    restoring("restore"),
    restoring("restore-asking").flags(&[Flags::ASKING]),
];

const fn restoring(name: &'static str) -> Command {
    Command::new(Group::Generic, name, AtLeast(4), Run::Write(restore))
        .docs(
            "key ttl:int payload [REPLACE] [ABSTTL] [IDLETIME seconds:int] [FREQ frequency:int]",
            "Makes a key from what DUMP gave.",
        )
        .flags(&[Flags::DENYOOM])
        .in_categories(&[Categories::KEYSPACE, Categories::DANGEROUS])
        .keys(&const { [KeySpec::at(1, Access::OVERWRITE)] })
}

fn dump(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, config) = (args.key()?, cx.config);
    let (bytes, patience) = (cx.peek(key).map_or(0, Entry::memory_bytes), cx.patience());
    cx.allowance().check(bytes)?;
    let value = cx.value(key);
    patience.check(bytes)?;
    Ok(reply.bulk_or_null(value.map(|value| payload::of_value(value, config)).as_deref()))
}

#[derive(Default)]
struct Options {
    replaces: bool,
    is_absolute: bool,
    idle_seconds: Option<i64>,
    frequency: Option<u8>,
}

impl Options {
    fn parse(mut args: Args) -> Result<Self, CommandError> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match &*word {
                b"REPLACE" => options.replaces = true,
                b"ABSTTL" => options.is_absolute = true,
                b"IDLETIME" if options.frequency.is_none() => {
                    options.idle_seconds =
                        Some(not_negative(&mut args, "Invalid IDLETIME value, must be >= 0")?);
                }
                b"FREQ" if options.idle_seconds.is_none() => {
                    let wrong = CommandError::Err("Invalid FREQ value, must be >= 0 and <= 255");
                    options.frequency = Some(args.integer()?.try_into().map_err(|_| wrong)?);
                }
                _ => return Err(CommandError::Syntax),
            }
        }
        Ok(options)
    }
}

fn not_negative(args: &mut Args, complaint: &'static str) -> Result<i64, CommandError> {
    Some(args.integer()?).filter(|&number| number >= 0).ok_or(CommandError::Err(complaint))
}

fn restore(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, mut fixed, _) = (args.key()?, args, args.take(2)?);
    let (options, now_ms, config) = (Options::parse(args)?, cx.now_ms(), cx.config);
    if !options.replaces && cx.peek(key).is_some() {
        return Err(CommandError::text("BUSYKEY Target key name already exists."));
    }
    let (ttl_ms, bytes) = (not_negative(&mut fixed, "Invalid TTL value, must be >= 0")?, fixed.bytes()?);
    let payload =
        Payload::verify(bytes).ok_or(CommandError::Err("DUMP payload version or checksum are wrong"))?;
    let value = payload.inflating_to(max_len(cx)).value(config).map_err(|error| match error {
        Error::OutOfMemory => CommandError::OutOfMemory,
        _ => CommandError::Err("Bad data format"),
    })?;
    cx.require(dialect_of(value.as_ref()))?;
    cx.relays(payload.dialect());
    let deadline_ms =
        (ttl_ms > 0).then(|| ttl_ms.saturating_add(if options.is_absolute { 0 } else { now_ms }));
    if deadline_ms.is_some_and(|deadline_ms| cx.is_past(deadline_ms)) {
        cx.store_expired(key);
        return Ok(reply.ok());
    }
    cx.log_as("RESTORE", |log| {
        // Other servers may refuse a payload that this one has taken, or trust a packed layout that is unsound.
        let rewritten = (!payload.is_portable()).then(|| payload::of_value(value.as_ref(), config));
        log.arg(key.bytes).integer(deadline_ms.unwrap_or(0)).arg(rewritten.as_deref().unwrap_or(bytes));
        log.args(args.rest()).args((deadline_ms.is_some() && !options.is_absolute).then_some("ABSTTL"));
    });
    cx.notify(key, Event::NEW);
    cx.install(key, value, deadline_ms.into(), Event::generic("restore"));
    cx.set_usage(key, restored_usage(options.idle_seconds, options.frequency, now_ms, config));
    Ok(reply.ok())
}
