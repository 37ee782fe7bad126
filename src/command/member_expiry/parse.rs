//! The counted list of members, such as `FIELDS 2 a b`, and the options around it.

use super::Vocabulary;
use super::change::{Change, LATEST_REQUESTED_MS};
use crate::command::keys::deadline::{Condition, Unit};
use crate::command::{Args, Keyword};
use crate::keyspace::{Dialect, ReadCtx};
use crate::resp::CommandError;
use crate::text::parse_integer;
use crate::value::PrefetchHint;

pub type List<'a> = &'a [&'a [u8]];

macro_rules! error {
    ($($text:tt)*) => {
        CommandError::text(format_args!("ERR {}", format_args!($($text)*)))
    };
}

/// The time that a request gives its members, before the clock is read.
#[derive(Clone, Copy)]
pub struct Lifetime {
    unit: Unit,
    amount: i64,
}

impl Lifetime {
    pub fn take(args: &mut Args, unit: Unit) -> Result<Self, CommandError> {
        match args.integer()? {
            amount @ 0.. => Ok(Self { unit, amount }),
            _ => Err(CommandError::Err("invalid expire time, must be >= 0")),
        }
    }

    pub fn deadline_ms(self, command: &'static str, cx: &ReadCtx) -> Result<i64, CommandError> {
        // Valkey has no limit, and what it has done must replay.
        let is_allowed = |&at_ms: &i64| at_ms <= LATEST_REQUESTED_MS || cx.is_replaying();
        self.unit
            .deadline_ms(self.amount, cx.now_ms())
            .filter(is_allowed)
            .ok_or(CommandError::ExpireTime(command))
    }

    pub fn change(self, command: &'static str, cx: &ReadCtx) -> Result<Change, CommandError> {
        Ok(expire_at(self.deadline_ms(command, cx)?, cx))
    }
}

/// A deadline that has passed removes the member at once.
pub fn expire_at(deadline_ms: i64, cx: &ReadCtx) -> Change {
    if cx.is_past(deadline_ms) { Change::Remove } else { Change::ExpireAtMs(deadline_ms) }
}

/// Valkey takes no option after the list.
pub fn relay_order(cx: &mut ReadCtx, args: Args, list: List) {
    if list.as_ptr_range().end != args.argv().as_ptr_range().end {
        cx.relays(Dialect::Redis);
    }
}

/// The lookahead of every command with a list.
pub fn first_listed<'a, C: Vocabulary>(args: &mut Args<'a>) -> Result<PrefetchHint<'a>, CommandError> {
    while !args.eat(C::LIST) {
        args.bytes()?;
    }
    args.bytes()?;
    args.member().map(PrefetchHint::Member)
}

/// A list that is all that follows the key.
pub fn lone_list<'a, C: Vocabulary>(mut args: Args<'a>) -> Result<List<'a>, CommandError> {
    if !args.eat(C::LIST) {
        return Err(error!("Mandatory argument {} is missing or not at the right position", C::LIST));
    }
    match parse_integer(args.bytes()?) {
        None | Some(..=0) => Err(error!("Number of {}s must be a positive integer", C::NOUN)),
        Some(count) if count as usize == args.len() => Ok(args.rest()),
        Some(_) => Err(error!("The `num{}s` parameter must match the number of arguments", C::NOUN)),
    }
}

/// A list and NX, XX, GT or LT, in either order.
pub fn conditional_list<'a, C: Vocabulary>(
    args: Args<'a>,
) -> Result<(List<'a>, Option<Condition>), CommandError> {
    let (mut condition, mut conflicts) = (None, false);
    let list_len = |args: &mut Args| {
        let (list, noun) = (C::LIST, C::NOUN);
        if args.len() < 2 {
            return Err(error!("{list} requires at least num{noun}s and one {noun} argument"));
        }
        count(args)
            .ok_or_else(|| error!("Parameter `num{}{}s` should be greater than 0", &list[..1], &noun[1..]))
    };
    let list = list_among_options::<C>(args, list_len, |word, _| {
        let Some(named) = Condition::named(word) else { return Ok(false) };
        conflicts |= condition.replace(named).is_some_and(|earlier| earlier != named);
        Ok(true)
    })?;
    if conflicts {
        return Err(CommandError::Err("Multiple condition flags specified"));
    }
    Ok((list, condition))
}

/// What sets HGETEX, HSETEX and SADDEX apart.
pub struct Grammar {
    /// Arguments for each member of the list.
    pub width: usize,
    /// The keyword that may stand in place of an expiry.
    pub alternative: &'static str,
    /// The keywords that require all of the members to exist, and none of them.
    pub requirements: Option<[&'static str; 2]>,
}

#[derive(Default)]
pub struct Options<'a> {
    pub list: List<'a>,
    pub expiry: Option<Change>,
    pub has_alternative: bool,
    pub must_exist: Option<bool>,
}

impl Grammar {
    pub fn parse<'a, C: Vocabulary>(
        &self,
        args: Args<'a>,
        cx: &mut ReadCtx,
    ) -> Result<Options<'a>, CommandError> {
        let mut options = Options::default();
        let list_len = |args: &mut Args| match args.is_empty() {
            true => Err(CommandError::Arity(args.name)),
            false => Ok(self.width * count(args).ok_or_else(|| error!("invalid number of {}s", C::NOUN))?),
        };
        let list = list_among_options::<C>(args, list_len, |word, args| {
            Ok(self.read_expiry(&mut options, word, args, cx)?
                || self.read_requirement(&mut options, word)?)
        })?;
        relay_order(cx, args, list);
        Ok(Options { list, ..options })
    }

    fn read_expiry(
        &self,
        options: &mut Options,
        word: &Keyword,
        args: &mut Args,
        cx: &ReadCtx,
    ) -> Result<bool, CommandError> {
        let unit = Unit::named(word);
        if unit.is_none() && **word != *self.alternative.as_bytes() {
            return Ok(false);
        }
        if options.expiry.is_some() || options.has_alternative {
            return Err(error!(
                "Only one of EX, PX, EXAT, PXAT or {} arguments can be specified",
                self.alternative
            ));
        }
        match unit {
            Some(_) if args.is_empty() => return Err(CommandError::Err("missing expire time")),
            Some(unit) => options.expiry = Some(Lifetime::take(args, unit)?.change(args.name, cx)?),
            None => options.has_alternative = true,
        }
        Ok(true)
    }

    fn read_requirement(&self, options: &mut Options, word: &[u8]) -> Result<bool, CommandError> {
        let is_named = |keywords: &[&str; 2]| keywords.iter().any(|keyword| keyword.as_bytes() == word);
        let Some([all, none]) = self.requirements.filter(is_named) else { return Ok(false) };
        match options.must_exist.replace(word == all.as_bytes()) {
            Some(_) => Err(error!("Only one of {all} or {none} arguments can be specified")),
            None => Ok(true),
        }
    }
}

fn count(args: &mut Args) -> Option<usize> {
    let count = parse_integer(args.bytes().ok()?).filter(|count| (1..=i32::MAX.into()).contains(count))?;
    Some(count as usize)
}

/// `list_len` reads the list's count, and `read_option` returns whether it knows a word.
fn list_among_options<'a, C: Vocabulary>(
    mut args: Args<'a>,
    list_len: impl Fn(&mut Args) -> Result<usize, CommandError>,
    mut read_option: impl FnMut(&Keyword, &mut Args) -> Result<bool, CommandError>,
) -> Result<List<'a>, CommandError> {
    let mut list = None;
    while let Some(word) = args.keyword() {
        if *word != *C::LIST.as_bytes() {
            if !read_option(&word, &mut args)? {
                return Err(error!("unknown argument: {}", CommandError::excerpt(word.as_sent)));
            }
        } else if list.is_some() {
            return Err(error!("{} keyword specified multiple times", C::LIST));
        } else {
            let len = list_len(&mut args)?;
            list = Some(args.take(len).or(Err(CommandError::Err("wrong number of arguments")))?);
        }
    }
    list.ok_or_else(|| error!("missing {} argument", C::LIST))
}
