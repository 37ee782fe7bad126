//! Adding members and changing scores.

use bitflags::bitflags;

use super::remove::{REMOVED_BY_RANK, log_removal, remove_ranks};
use super::scores::{parse_score, record_zadd, write_score_or_null};
use super::settings::Requested;
use super::{LOOKAHEAD, command, require_plain_numbers};
use crate::collections::Hashed;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::keys::deadline::Unit;
use crate::command::member_expiry::{Change, Lifetime};
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Keyword, Run};
use crate::config::Config;
use crate::keyspace::{Dialect, Edit, Event, Key, Scope, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::text::parse_float;
use crate::value::sorted_set::{Direction, Score, ScoreKind, Settings, SortedSet, Update};
use crate::value::{Collection, PrefetchHint};

pub const COMMANDS: &[Command] = &[
    command("zadd", AtLeast(4), Run::Write(zadd))
        .docs(
            "key [NX | XX] [GT | LT] [CH] [INCR] [MAXLEN length:int [KEEP <HIGH | LOW>]] \
             [TIEBREAK <NAME | FIRSTHIGH | FIRSTLOW>] [SCORES <DOUBLE | INT64>] \
             [EX seconds:int | PX milliseconds:int | EXAT unix-seconds:time | PXAT unix-milliseconds:time] \
             <score:double member>...",
            "Adds members or sets their scores, and can give them an expiry and trim the set to a length.",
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
    #[derive(Clone, Copy)]
    struct Switches: u8 {
        const NX = 1;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
        const CH = 1 << 4;
        const INCR = 1 << 5;
    }
}

/// A score as it was given, and its member.
type Pair<'a> = (Score, Hashed<'a>);

#[derive(Clone, Copy)]
struct Options {
    switches: Switches,
    max_len: Option<usize>,
    /// The order in which members are kept, if not from the highest score down.
    keep: Option<Direction>,
    settings: Requested,
    lifetime: Option<Lifetime>,
}

#[derive(Default)]
struct Outcome {
    added: usize,
    rescored: usize,
    /// The last member's, unless a condition turned it down.
    score: Option<Score>,
}

impl Options {
    const NONE: Self = Self {
        switches: Switches::empty(),
        max_len: None,
        keep: None,
        settings: Requested::NOTHING,
        lifetime: None,
    };
    const INCREMENT: Self = Self { switches: Switches::INCR, ..Self::NONE };

    #[inline]
    fn parse(args: &mut Args) -> Result<Self, CommandError> {
        let mut options = Self::NONE;
        while let Some(word) = args.peek().filter(|word| word.first().is_some_and(u8::is_ascii_alphabetic)) {
            if !options.take(&Keyword::new(word), args)? {
                break;
            }
        }
        Ok(options)
    }

    /// Takes the option that starts with `word`, and returns true, if there is one.
    fn take(&mut self, word: &Keyword, args: &mut Args) -> Result<bool, CommandError> {
        if let Some(switch) = str::from_utf8(word).ok().and_then(Switches::from_name) {
            self.switches |= switch;
            args.bytes()?;
        } else if args.eat("MAXLEN") {
            self.max_len = Some(args.integer_in(0.., "MAXLEN can't be negative")? as usize);
        } else if args.eat("KEEP") {
            self.keep = Some(match args.keyword().as_deref() {
                Some(b"HIGH") => Direction::Descending,
                Some(b"LOW") => Direction::Ascending,
                _ => return Err(CommandError::Syntax),
            });
        } else if let Some(unit) = Unit::named(word) {
            args.bytes()?;
            if self.lifetime.replace(Lifetime::take(args, unit)?).is_some() {
                return Err(CommandError::Err("Only one of EX, PX, EXAT or PXAT arguments can be specified"));
            }
        } else {
            return self.settings.take(args);
        }
        Ok(true)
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
    fn hint(self, (score, name): Pair) -> PrefetchHint {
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

    /// The score that a member is to have, or `None` if a condition turns it down.
    #[inline(always)]
    fn decide(self, old: Option<Score>, given: Score) -> Result<Option<Score>, &'static str> {
        let Some(old) = old else { return Ok((!self.has(Switches::XX)).then_some(given)) };
        if self.has(Switches::NX) {
            return Ok(None);
        }
        let new = if self.has(Switches::INCR) { old.checked_add(given) } else { Some(given) };
        let new = new.ok_or(match old.kind() {
            ScoreKind::Double => "resulting score is not a number (NaN)",
            ScoreKind::Int64 => "increment or decrement would overflow",
        })?;
        let is_refused = (self.has(Switches::GT) && new <= old) || (self.has(Switches::LT) && new >= old);
        Ok((!is_refused).then_some(new))
    }
}

pub const NX_WITH_XX: CommandError =
    CommandError::Err("XX and NX options at the same time are not compatible");

#[inline(always)]
fn pair<'a>(args: &mut Args<'a>) -> Result<Pair<'a>, CommandError> {
    Ok((args.parsed(|text| parse_score(text, parse_float), CommandError::NotFloat)?, args.member()?))
}

fn zadd(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, options) = (args.key()?, Options::parse(&mut args)?);
    options.check(args.len())?;
    let outcome = add_rest(cx, key, &options, args)?;
    Ok(if options.has(Switches::INCR) {
        reply.with(|out| write_score_or_null(out, outcome.score))
    } else {
        reply.count(outcome.added + if options.has(Switches::CH) { outcome.rescored } else { 0 })
    })
}

fn zincrby(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let outcome = add_rest(cx, args.key()?, &Options::INCREMENT, args)?;
    Ok(reply.with(|out| write_score_or_null(out, outcome.score)))
}

/// Adds the pairs that are all that is left of `args`.
#[inline(always)]
fn add_rest(cx: &mut WriteCtx, key: Key, options: &Options, mut args: Args) -> Result<Outcome, CommandError> {
    require_plain_numbers(cx, args.rest().as_chunks().0.iter().map(|[score, _]| score))?;
    let pairs = args.len() / 2;
    let mut next = |cx: &mut WriteCtx| pair(&mut args).map_err(|_| unreadable_score(cx, key, options));
    match pairs {
        1 => next(cx).and_then(|pair| add(cx, key, options, &[pair])),
        _ => (0..pairs)
            .map(|_| next(cx))
            .collect::<Result<Vec<_>, _>>()
            .and_then(|all| add(cx, key, options, &all)),
    }
}

/// As in Redis, this comes before any complaint about the key's type.
#[cold]
fn unreadable_score(cx: &mut WriteCtx, key: Key, options: &Options) -> CommandError {
    let present = cx.current(key).ok().flatten().map(SortedSet::settings);
    match options.settings.over(present.unwrap_or_default()).scores {
        ScoreKind::Double => CommandError::NotFloat,
        ScoreKind::Int64 => CommandError::NotInteger,
    }
}

fn add(cx: &mut WriteCtx, key: Key, options: &Options, pairs: &[Pair]) -> Result<Outcome, CommandError> {
    let expiry = options.lifetime.map(|lifetime| lifetime.change("zadd", cx)).transpose()?;
    let new_settings = options.settings.over(Settings::default());
    if expiry.is_some() || !(new_settings.is_default() || options.has(Switches::XX)) {
        cx.require(Dialect::Zest)?;
    }
    if options.max_len.is_none() {
        cx.confine_to(key, pairs.iter().map(|(_, name)| name.bytes));
    }
    cx.upsert(key, |set: &mut SortedSet, scope| {
        if scope.is_new() {
            *set = SortedSet::new(new_settings);
        }
        let mut passed = Vec::new();
        let outcome = apply(set, options, pairs, scope.config, |name| passed.extend(expiry.and(Some(name))))?;
        let changes = outcome.added + outcome.rescored;
        let event = if options.has(Switches::INCR) { INCREMENTED } else { ADDED };
        let has_sequel = expiry.is_some() || options.max_len.is_some();
        if changes > 0 && (has_sequel || options.settings != Requested::NOTHING) {
            log_scores(scope, key, set.settings(), options.switches, pairs);
        }
        scope.counts_as(changes);
        if !has_sequel {
            return Ok(Edit::changed_if(changes > 0, outcome, event));
        } else if changes > 0 {
            scope.record(event);
        }
        Ok(Edit::changed_if(
            expire_and_trim(set, scope, key, options, expiry, passed),
            outcome,
            REMOVED_BY_RANK,
        ))
    })
}

/// Tells `pass` of each member that no condition turns down. Once the scores are known to suit the set, only an
/// increment can fail, and there is only one. So a failure has changed nothing.
#[inline]
fn apply<'a>(
    set: &mut SortedSet,
    options: &Options,
    pairs: &[Pair<'a>],
    config: &Config,
    mut pass: impl FnMut(&'a [u8]),
) -> Result<Outcome, CommandError> {
    let (settings, mut outcome) = (set.settings(), Outcome::default());
    if options.settings.over(settings) != settings {
        return Err(CommandError::Err("the sorted set has another TIEBREAK or SCORES, see ZCONFIG"));
    } else if settings.scores == ScoreKind::Int64
        && pairs.iter().any(|(score, _)| score.kind() != settings.scores)
    {
        return Err(CommandError::NotInteger);
    }
    set.reserve(pairs.len(), config);
    for batch in pairs.chunks(LOOKAHEAD) {
        set.prefetch_all(batch.iter().map(|&pair| options.hint(pair)));
        for &(given, name) in batch {
            let mut decided = Ok(None);
            let update = set.update(
                name,
                config,
                #[inline(always)]
                |old| {
                    decided = options.decide(old, given.rounded_to(settings.scores));
                    decided.ok()?
                },
            );
            outcome.score = decided.map_err(CommandError::Err)?.inspect(|_| pass(name.bytes));
            outcome.added += usize::from(matches!(update, Update::Added(_)));
            outcome.rescored += usize::from(matches!(update, Update::Rescored(_)));
        }
    }
    Ok(outcome)
}

/// Returns whether the trim has removed anything.
fn expire_and_trim(
    set: &mut SortedSet,
    scope: &mut Scope,
    key: Key,
    options: &Options,
    expiry: Option<Change>,
    passed: Vec<&[u8]>,
) -> bool {
    if let Some(Edit::Changed((), event)) = expiry.map(|it| it.apply(set, scope, key, passed, |_, _| true)) {
        scope.record(event);
    }
    let kept_first = options.keep.unwrap_or(Direction::Descending);
    let excess = kept_first.window(0..set.len(), options.max_len.unwrap_or(usize::MAX), usize::MAX);
    log_removal(scope, key, set, excess.clone());
    remove_ranks(set, excess, scope) > 0
}

/// Logs the first part of a request that has options which Redis lacks.
fn log_scores(scope: &mut Scope, key: Key, settings: Settings, switches: Switches, pairs: &[Pair]) {
    let members = pairs.iter().map(|(score, name)| (name.bytes, score.rounded_to(settings.scores)));
    let switches = switches.iter_names().map(|(keyword, _)| keyword);
    scope.log_as("ZADD", |record| record_zadd(record, key, settings, switches, members));
}
