//! Adding members and changing scores.

use bitflags::bitflags;

use super::remove::{REMOVED_BY_RANK, log_removal, remove_ranks};
use super::{LOOKAHEAD, command, require_plain_numbers, write_score};
use crate::collections::Hashed;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Keyword, Run};
use crate::config::Config;
use crate::keyspace::{Edit, Event, Key, Scope, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::sorted_set::{Direction, Score, SortedSet, Update};
use crate::value::{Collection, PrefetchHint};

pub const COMMANDS: &[Command] = &[
    command("zadd", AtLeast(4), Run::Write(zadd))
        .docs(
            "key [NX | XX] [GT | LT] [CH] [INCR] [MAXLEN length:int [KEEP <HIGH | LOW>]] <score:double member>...",
            "Adds members or sets their scores, and can then trim the set to a length.",
        )
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::CHANGE)])
        .lookahead(|args| Options::parse(args)?.next_hint(args)),
    command("zincrby", Exactly(4), Run::Write(zincrby))
        .docs("key increment:double member", "Adds to a member's score, which starts from 0.")
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::READ_CHANGE)])
        .lookahead(|args| Options::INCREMENT.next_hint(args)),
];

pub const ADDED: Event = Event::sorted_set("zadd");
const INCREMENTED: Event = Event::sorted_set("zincr");

bitflags! {
    /// Named as their keywords.
    #[derive(Clone, Copy, Default)]
    struct Switches: u8 {
        const NX = 1;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
        const CH = 1 << 4;
        const INCR = 1 << 5;
    }
}

#[derive(Clone, Copy, Default)]
struct Options {
    switches: Switches,
    max_len: Option<usize>,
    /// The order in which members are kept, if not from the highest score down.
    keep: Option<Direction>,
}

#[derive(Default)]
struct Outcome {
    added: usize,
    rescored: usize,
    /// The last member's, unless a condition turned it down.
    score: Option<f64>,
}

impl Options {
    const INCREMENT: Self = Self { switches: Switches::INCR, max_len: None, keep: None };

    #[inline]
    fn parse(args: &mut Args) -> Result<Self, CommandError> {
        let mut options = Self::default();
        while let Some(word) = args.peek().filter(|word| word.first().is_some_and(u8::is_ascii_alphabetic)) {
            if args.eat("MAXLEN") {
                options.max_len = Some(args.integer_in(0.., "MAXLEN can't be negative")? as usize);
            } else if args.eat("KEEP") {
                options.keep = Some(match args.keyword().as_deref() {
                    Some(b"HIGH") => Direction::Descending,
                    Some(b"LOW") => Direction::Ascending,
                    _ => return Err(CommandError::Syntax),
                });
            } else if let Some(switch) =
                str::from_utf8(&Keyword::new(word)).ok().and_then(Switches::from_name)
            {
                options.switches |= switch;
                args.bytes()?;
            } else {
                break;
            }
        }
        Ok(options)
    }

    #[inline]
    fn has(self, switches: Switches) -> bool {
        self.switches.contains(switches)
    }

    /// `words` is the number of scores and members.
    #[inline]
    fn check(self, words: usize) -> Result<(), CommandError> {
        let exclusive = self.switches & (Switches::NX | Switches::GT | Switches::LT);
        if words == 0 || words % 2 == 1 || (self.keep.is_some() && self.max_len.is_none()) {
            Err(CommandError::Syntax)
        } else if self.has(Switches::NX | Switches::XX) {
            Err(NX_WITH_XX)
        } else if exclusive.bits().count_ones() > 1 {
            Err(CommandError::Err("GT, LT, and/or NX options at the same time are not compatible"))
        } else if self.has(Switches::INCR) && words > 2 {
            Err(CommandError::Err("INCR option supports a single increment-element pair"))
        } else {
            Ok(())
        }
    }

    #[inline]
    fn hint(self, (score, name): (f64, Hashed)) -> PrefetchHint {
        if self.has(Switches::INCR) {
            PrefetchHint::Increment(name, score)
        } else {
            PrefetchHint::Rescore(name, score)
        }
    }

    #[inline]
    fn next_hint<'a>(self, args: &mut Args<'a>) -> Result<PrefetchHint<'a>, CommandError> {
        Ok(self.hint(pair(args)?))
    }

    /// The score that a member is to have, which may be NaN, or `None` if a condition turns it down.
    #[inline]
    fn decide(self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else { return (!self.has(Switches::XX)).then_some(given) };
        let new = if self.has(Switches::INCR) { old + given } else { given };
        let is_refused = self.has(Switches::NX)
            || (self.has(Switches::GT) && new <= old)
            || (self.has(Switches::LT) && new >= old);
        (!is_refused).then_some(new)
    }
}

pub const NX_WITH_XX: CommandError =
    CommandError::Err("XX and NX options at the same time are not compatible");

#[inline]
fn pair<'a>(args: &mut Args<'a>) -> Result<(f64, Hashed<'a>), CommandError> {
    Ok((args.float()?, args.member()?))
}

fn zadd(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, options) = (args.key()?, Options::parse(&mut args)?);
    options.check(args.len())?;
    require_plain_numbers(cx, args.rest().as_chunks().0.iter().map(|[score, _]| score))?;
    let outcome = match args.len() / 2 {
        1 => add(cx, key, options, &[pair(&mut args)?])?,
        pairs => add(cx, key, options, &(0..pairs).map(|_| pair(&mut args)).collect::<Result<Vec<_>, _>>()?)?,
    };
    Ok(if options.has(Switches::INCR) {
        reply.with(|out| write_score(out, outcome.score))
    } else {
        reply.count(outcome.added + if options.has(Switches::CH) { outcome.rescored } else { 0 })
    })
}

fn zincrby(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    require_plain_numbers(cx, args.rest().first())?;
    let outcome = add(cx, key, Options::INCREMENT, &[pair(&mut args)?])?;
    Ok(reply.with(|out| write_score(out, outcome.score)))
}

fn add(
    cx: &mut WriteCtx,
    key: Key,
    options: Options,
    pairs: &[(f64, Hashed)],
) -> Result<Outcome, CommandError> {
    if options.max_len.is_none() {
        cx.confine_to(key, pairs.iter().map(|(_, name)| name.bytes));
    }
    cx.upsert(key, |set: &mut SortedSet, scope| {
        let outcome = apply(set, options, pairs, scope.config)?;
        let is_changed = outcome.added + outcome.rescored > 0;
        scope.counts_as(outcome.added + outcome.rescored);
        let event = if options.has(Switches::INCR) { INCREMENTED } else { ADDED };
        let Some(max_len) = options.max_len else { return Ok(Edit::changed_if(is_changed, outcome, event)) };
        if is_changed {
            scope.record(event);
            log_uncapped(scope, key, options, pairs);
        }
        let excess = options.keep.unwrap_or(Direction::Descending).window(0..set.len(), max_len, usize::MAX);
        log_removal(scope, key, set, excess.clone());
        Ok(Edit::changed_if(remove_ranks(set, excess, scope) > 0, outcome, REMOVED_BY_RANK))
    })
}

/// Only an increment can fail, and there is only one, so a failure has changed nothing.
#[inline]
fn apply(
    set: &mut SortedSet,
    options: Options,
    pairs: &[(f64, Hashed)],
    config: &Config,
) -> Result<Outcome, CommandError> {
    let mut outcome = Outcome::default();
    set.reserve(pairs.len(), config);
    for batch in pairs.chunks(LOOKAHEAD) {
        set.prefetch_all(batch.iter().map(|&pair| options.hint(pair)));
        for &(given, name) in batch {
            let update = set.update(name, config, |old| {
                outcome.score = options.decide(old, given);
                Score::new(outcome.score?).ok()
            });
            outcome.added += usize::from(matches!(update, Update::Added(_)));
            outcome.rescored += usize::from(matches!(update, Update::Rescored(_)));
        }
    }
    if outcome.score.is_some_and(f64::is_nan) {
        return Err(CommandError::Err("resulting score is not a number (NaN)"));
    }
    Ok(outcome)
}

fn log_uncapped(scope: &mut Scope, key: Key, options: Options, pairs: &[(f64, Hashed)]) {
    scope.log_as("ZADD", |record| {
        record.arg(key.bytes).args(options.switches.iter_names().map(|(keyword, _)| keyword));
        pairs.iter().for_each(|(score, name)| _ = record.double(*score).arg(name.bytes));
    });
}
