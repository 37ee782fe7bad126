//! INCREX: a counter with bounds and a deadline, which is a rate limiter in one command.

use super::counter::{INCREMENTED, INCREMENTED_BY_FLOAT, counter, current_float, current_integer};
use super::options::Lifetime;
use super::plain::{has_deadline, log_as_set};
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Command};
use crate::keyspace::{Event, Expiry, Key, WriteCtx};
use crate::resp::{CommandError, Reply, Writer};
use crate::text::{LongDouble, parse_integer};

pub const COMMANDS: &[Command] = &[counter("increx", AtLeast(2), increx).docs(
    "key [BYFLOAT increment:double | BYINT increment:int] [SATURATE] [LBOUND lowest] [UBOUND highest] \
     [EX seconds:int | PX milliseconds:int | EXAT unix-seconds:time | PXAT unix-milliseconds:time | PERSIST] [ENX]",
    "Adds to a number within bounds, sets its deadline, and returns the number and how far it moved.",
)];

/// What differs between BYINT and BYFLOAT.
trait Number: Copy + PartialOrd {
    const ZERO: Self;
    const EVENT: Event;
    const NOT_ONE: &str;
    const MOVED_TOO_FAR: &str;

    fn limits() -> (Self, Self);
    fn parse(text: &[u8]) -> Option<Self>;
    fn current(cx: &mut WriteCtx, key: Key) -> Result<Self, CommandError>;
    fn plus(self, other: Self) -> Option<Self>;
    fn minus(self, other: Self) -> Option<Self>;
    fn with_text(self, visit: impl FnOnce(&[u8]));
    fn write(self, out: &mut Writer);

    fn parse_as(role: &str, text: &[u8]) -> Result<Self, CommandError> {
        Self::parse(text).ok_or_else(|| CommandError::text(format_args!("ERR {role} is {}", Self::NOT_ONE)))
    }
}

impl Number for i64 {
    const ZERO: Self = 0;
    const EVENT: Event = INCREMENTED;
    const NOT_ONE: &str = "not an integer or out of range";
    const MOVED_TOO_FAR: &str = "applied increment would overflow";

    fn limits() -> (Self, Self) {
        (Self::MIN, Self::MAX)
    }

    fn parse(text: &[u8]) -> Option<Self> {
        parse_integer(text)
    }

    fn current(cx: &mut WriteCtx, key: Key) -> Result<Self, CommandError> {
        current_integer(cx, key)
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.checked_sub(other)
    }

    fn with_text(self, visit: impl FnOnce(&[u8])) {
        visit(itoa::Buffer::new().format(self).as_bytes());
    }

    fn write(self, out: &mut Writer) {
        out.integer(self);
    }
}

impl Number for LongDouble {
    const ZERO: Self = Self::ZERO;
    const EVENT: Event = INCREMENTED_BY_FLOAT;
    const NOT_ONE: &str = "not a valid float";
    const MOVED_TOO_FAR: &str = "applied increment would be Infinity";

    fn limits() -> (Self, Self) {
        (-Self::largest(), Self::largest())
    }

    fn parse(text: &[u8]) -> Option<Self> {
        Self::parse(text)
    }

    fn current(cx: &mut WriteCtx, key: Key) -> Result<Self, CommandError> {
        Some(current_float(cx, key)?)
            .filter(|value| value.is_finite())
            .ok_or(CommandError::Err("value cannot be Infinity"))
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.checked_add(-other)
    }

    fn with_text(self, visit: impl FnOnce(&[u8])) {
        visit(self.to_string().as_bytes());
    }

    fn write(self, out: &mut Writer) {
        self.with_text(|digits| out.decimal(digits));
    }
}

enum Increment {
    Integer(i64),
    Float(LongDouble),
}

#[derive(Default)]
struct Options<'a> {
    increment: Option<Increment>,
    lowest: Option<&'a [u8]>,
    highest: Option<&'a [u8]>,
    saturates: bool,
    lifetime: Option<Lifetime<'a>>,
    /// ENX: a deadline that the key has already stays.
    spares_deadline: bool,
}

impl<'a> Options<'a> {
    /// No option may be repeated.
    fn parse(mut args: Args<'a>) -> Result<Self, CommandError> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match &*word {
                b"BYINT" if options.increment.is_none() => {
                    options.increment = Some(Increment::Integer(i64::parse_as("Increment", args.bytes()?)?));
                }
                b"BYFLOAT" if options.increment.is_none() => {
                    let increment = LongDouble::parse_as("Increment", args.bytes()?)?;
                    if !increment.is_finite() {
                        return Err(CommandError::Err("BYFLOAT increment cannot be Infinity"));
                    }
                    options.increment = Some(Increment::Float(increment));
                }
                b"LBOUND" if options.lowest.is_none() => options.lowest = Some(args.bytes()?),
                b"UBOUND" if options.highest.is_none() => options.highest = Some(args.bytes()?),
                b"SATURATE" if !options.saturates => options.saturates = true,
                b"ENX" if !options.spares_deadline => options.spares_deadline = true,
                _ if options.lifetime.is_none() => {
                    options.lifetime = Some(Lifetime::parse(&word, &mut args)?)
                }
                _ => return Err(CommandError::Syntax),
            }
            if let (Some(Lifetime::Keep), _) | (Some(Lifetime::Persist), true) =
                (options.lifetime, options.spares_deadline)
            {
                return Err(CommandError::Syntax);
            }
        }
        Ok(options)
    }

    fn bounds<N: Number>(&self) -> Result<(N, N), CommandError> {
        let lowest = self.lowest.map_or(Ok(N::limits().0), |text| N::parse_as("LBOUND", text))?;
        let highest = self.highest.map_or(Ok(N::limits().1), |text| N::parse_as("UBOUND", text))?;
        (lowest <= highest)
            .then_some((lowest, highest))
            .ok_or(CommandError::Err("LBOUND can't be greater than UBOUND"))
    }

    fn expiry(&self, cx: &mut WriteCtx, key: Key) -> Result<Expiry, CommandError> {
        if self.spares_deadline && self.lifetime.is_none() {
            return Err(CommandError::Err("ENX flag requires an expiration"));
        }
        let expiry = self.lifetime.unwrap_or(Lifetime::Keep).expiry("increx", cx.now_ms())?;
        Ok(if self.spares_deadline && has_deadline(cx, key) { Expiry::Keep } else { expiry })
    }
}

fn increx(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, options) = (args.key()?, Options::parse(args)?);
    match options.increment {
        None => add(cx, key, 1, &options, reply),
        Some(Increment::Integer(increment)) => add(cx, key, increment, &options, reply),
        Some(Increment::Float(increment)) => add(cx, key, increment, &options, reply),
    }
}

fn add<N: Number>(cx: &mut WriteCtx, key: Key, increment: N, options: &Options, reply: Reply) -> Answer {
    let ((lowest, highest), expiry) = (options.bounds()?, options.expiry(cx, key)?);
    let old = N::current(cx, key)?;
    let new = match old.plus(increment) {
        Some(sum) if (lowest..=highest).contains(&sum) => Some(sum),
        _ if !options.saturates => None,
        Some(sum) => Some(if sum < lowest { lowest } else { highest }),
        None => Some(if increment < N::ZERO { lowest } else { highest }),
    };
    let moved = new.unwrap_or(old).minus(old).ok_or(CommandError::Err(N::MOVED_TOO_FAR))?;
    if let Some(new) = new {
        new.with_text(|text| revise(cx, key, text, expiry, N::EVENT));
    }
    Ok(reply.with(|out| {
        out.array(2);
        new.unwrap_or(old).write(out);
        moved.write(out);
    }))
}

fn revise(cx: &mut WriteCtx, key: Key, text: &[u8], expiry: Expiry, event: Event) {
    if matches!(expiry, Expiry::AtMs(deadline_ms) if cx.is_past(deadline_ms)) {
        return cx.store_expired(key);
    }
    cx.revise_string(key, text, event);
    match expiry {
        Expiry::AtMs(deadline_ms) => _ = cx.set_deadline(key, Some(deadline_ms), Event::EXPIRE),
        Expiry::Never if has_deadline(cx, key) => _ = cx.set_deadline(key, None, Event::PERSIST),
        Expiry::Never | Expiry::Keep => {}
    }
    log_as_set(cx, key, text, expiry);
}
