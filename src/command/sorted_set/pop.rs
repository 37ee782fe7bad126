//! Taking members from an end of a set, or of a range of its scores, at once or when there are some.

use std::ops::Range;

use super::add::ADDED;
use super::remove::{log_removal, remove_ranks};
use super::scores::record_zadd;
use super::selection::take_score_range;
use super::{command, write_member, write_members, write_nested};
use crate::command::Arity::AtLeast;
use crate::command::entry::Lookahead;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Event, Key, Scope, Wait, WriteCtx};
use crate::resp::{CommandError, Replied, Reply, Writer};
use crate::value::deadlines::MemberExpiry;
use crate::value::sorted_set::Direction::{self, Ascending, Descending};
use crate::value::sorted_set::{Members, Score, ScoreRange, Settings, SortedSet};
use crate::value::{Collection, PrefetchHint, Type};

const ONE_KEY: &[KeySpec] = &[KeySpec::at(1, Access::READ_REMOVE)];
const KEYS_BEFORE_TIMEOUT: &[KeySpec] = &[KeySpec::range(1, -2, 1, Access::READ_REMOVE)];
const LOWEST: Lookahead = |_| Ok(PrefetchHint::Index(0, Ascending));
const HIGHEST: Lookahead = |_| Ok(PrefetchHint::Index(0, Descending));

pub const COMMANDS: &[Command] = &[
    command("zpopmin", AtLeast(2), Run::Write(|cx, args, reply| zpop(cx, args, reply, Ascending)))
        .docs("key [count:int]", "Takes the members with the lowest scores.")
        .flags(&[Flags::FAST])
        .keys(ONE_KEY)
        .lookahead(LOWEST),
    command("zpopmax", AtLeast(2), Run::Write(|cx, args, reply| zpop(cx, args, reply, Descending)))
        .docs("key [count:int]", "Takes the members with the highest scores.")
        .flags(&[Flags::FAST])
        .keys(ONE_KEY)
        .lookahead(HIGHEST),
    command("bzpopmin", AtLeast(3), Run::Write(|cx, args, reply| bzpop(cx, args, reply, Ascending)))
        .docs("key... timeout:double", "Takes the lowest member of the first set that has one, or waits for one.")
        .flags(&[Flags::BLOCKING, Flags::FAST])
        .keys(KEYS_BEFORE_TIMEOUT)
        .lookahead(LOWEST),
    command("bzpopmax", AtLeast(3), Run::Write(|cx, args, reply| bzpop(cx, args, reply, Descending)))
        .docs("key... timeout:double", "Takes the highest member of the first set that has one, or waits for one.")
        .flags(&[Flags::BLOCKING, Flags::FAST])
        .keys(KEYS_BEFORE_TIMEOUT)
        .lookahead(HIGHEST),
    command("zmpop", AtLeast(4), Run::Write(zmpop))
        .docs(
            "numkeys:int key... <MIN | MAX> [BYSCORE min:double max:double | DUE [LEASE ms:int]] [COUNT count:int]",
            "Takes members from the first set that has any, or any in a range of scores, or takes or leases any whose time has come.",
        )
        .keys(&[KeySpec::counted(1, Access::READ_REMOVE)]),
    command("bzmpop", AtLeast(5), Run::Write(bzmpop))
        .docs(
            "timeout:double numkeys:int key... <MIN | MAX> [BYSCORE min:double max:double | DUE [LEASE ms:int]] [COUNT count:int]",
            "Takes members as ZMPOP does, or waits until it can.",
        )
        .flags(&[Flags::BLOCKING])
        .keys(&[KeySpec::counted(2, Access::READ_REMOVE)]),
];

/// The last time that a double holds exactly.
const LATEST_LEASE_MS: i64 = 1 << 53;

type Popped<'r> = Result<Replied, Reply<'r>>;

/// Which members to take.
#[derive(Clone, Copy)]
pub struct Pop {
    pub direction: Direction,
    pub within: Option<ScoreRange>,
    /// One, if the request gives no count.
    pub count: Option<usize>,
    /// If there is one, the members stay, and get this time as their score.
    pub lease_end_ms: Option<i64>,
}

impl Pop {
    pub fn one(direction: Direction) -> Self {
        Self { direction, within: None, count: None, lease_end_ms: None }
    }

    #[inline]
    pub fn ranks(self, set: &SortedSet) -> Range<usize> {
        let candidates = self.within.map_or(0..set.len(), |range| set.ranks_by_score(range));
        self.direction.window(candidates, 0, self.count.unwrap_or(1))
    }

    /// Pops from the first of `keys` that has something to pop. If none has, `reply` comes back unused.
    fn take_from<'k, 'r>(
        self,
        cx: &mut WriteCtx,
        keys: impl IntoIterator<Item = Key<'k>>,
        mut reply: Reply<'r>,
        write: impl Fn(&mut Writer, &[u8], Members),
    ) -> Result<Popped<'r>, CommandError> {
        let event = Event::sorted_set(if self.direction == Ascending { "zpopmin" } else { "zpopmax" });
        for key in keys {
            let popped = cx.upsert(key, |set: &mut SortedSet, scope| {
                let ranks = self.ranks(set);
                if ranks.is_empty() {
                    return Ok(Edit::Unchanged(Err(reply)));
                }
                let replied =
                    reply.with(|out| write(out, key.bytes, set.range(ranks.clone(), self.direction)));
                if let Some(end_ms) = self.lease_end_ms {
                    lease(set, scope, key, ranks, end_ms);
                    return Ok(Edit::Changed(Ok(replied), ADDED));
                }
                self.log(scope, key, set, ranks.clone());
                remove_ranks(set, ranks, scope);
                Ok(Edit::Changed(Ok(replied), event))
            })?;
            match popped {
                Ok(replied) => return Ok(Ok(replied)),
                Err(unused) => reply = unused,
            }
        }
        Ok(Err(reply))
    }

    #[inline]
    fn log(self, scope: &mut Scope, key: Key, set: &SortedSet, ranks: Range<usize>) {
        let name = match (self.direction, set.deadlines()) {
            (Ascending, None) if ranks.start == 0 => "ZPOPMIN",
            (Descending, None) if ranks.end == set.len() => "ZPOPMAX",
            _ => return log_removal(scope, key, set, ranks),
        };
        scope.log_as(name, |record| {
            record.arg(key.bytes);
            if self.count.is_some() {
                record.integer(ranks.len());
            }
        });
    }
}

/// Gives the members at `ranks` a new score, lowest first.
fn lease(set: &mut SortedSet, scope: &mut Scope, key: Key, ranks: Range<usize>, end_ms: i64) {
    let score = Score::Int64(end_ms).rounded_to(set.settings().scores);
    let names: Vec<Box<[u8]>> = set.range(ranks, Ascending).map(|(name, _)| name.to_text().into()).collect();
    let members = names.iter().map(|name| (&**name, score));
    scope.log_as("ZADD", |record| record_zadd(record, key, Settings::default(), [], members));
    names.iter().for_each(|name| _ = set.insert(name, score, scope.config));
    scope.counts_as(names.len());
}

/// `MIN` or `MAX`, as the direction in which to take members.
pub fn end(args: &mut Args) -> Result<Direction, CommandError> {
    match args.keyword().as_deref() {
        Some(b"MIN") => Ok(Ascending),
        Some(b"MAX") => Ok(Descending),
        _ => Err(CommandError::Syntax),
    }
}

pub fn positive_count(args: &mut Args) -> Result<usize, CommandError> {
    Ok(args.integer_in(1.., "count should be greater than 0")? as usize)
}

fn zpop(cx: &mut WriteCtx, mut args: Args, reply: Reply, direction: Direction) -> Answer {
    let key = args.key()?;
    let count = match args.len() {
        0 => None,
        1 => Some(args.count()?),
        _ => return Err(CommandError::Syntax),
    };
    let popped =
        Pop { count, ..Pop::one(direction) }.take_from(cx, [key], reply, |out, _, members| match count {
            Some(_) => write_members(out, members, true),
            None => write_flat(out, None, members),
        })?;
    Ok(popped.unwrap_or_else(|reply| reply.with(|out| out.array(0))))
}

fn bzpop(cx: &mut WriteCtx, mut args: Args, reply: Reply, direction: Direction) -> Answer {
    let mut last = args;
    let keys = last.take(args.len() - 1)?;
    let timeout_ms = last.timeout_in_seconds()?;
    let hashed = keys.iter().map_while(|_| args.key().ok());
    let popped = Pop::one(direction)
        .take_from(cx, hashed, reply, |out, key, members| write_flat(out, Some(key), members))?;
    Ok(popped.unwrap_or_else(|reply| {
        cx.wait_for(Wait::new(keys, Type::SortedSet, timeout_ms), reply.null_array())
    }))
}

#[inline]
fn write_flat(out: &mut Writer, key: Option<&[u8]>, members: Members) {
    out.array(usize::from(key.is_some()) + 2 * members.len());
    key.inspect(|key| out.bulk(key));
    members.for_each(|member| write_member(out, member));
}

/// The arguments that ZMPOP and BZMPOP share.
struct MultiPop<'a> {
    keys: &'a [&'a [u8]],
    pop: Pop,
    /// Whether scores are times, of which only those that have come are taken.
    is_timed: bool,
}

impl<'a> MultiPop<'a> {
    fn parse(mut args: Args<'a>, now_ms: i64) -> Result<Self, CommandError> {
        let key_count = args.integer_in(1.., "numkeys should be greater than 0")?;
        let (keys, direction) = (args.take(key_count as usize)?, end(&mut args)?);
        let (mut count, mut within, mut is_timed, mut lease_end_ms) = (None, None, false, None);
        while let Some(word) = args.keyword() {
            match &*word {
                b"COUNT" if count.is_none() => count = Some(positive_count(&mut args)?),
                b"BYSCORE" if within.is_none() => within = Some(take_score_range(&mut args)?),
                b"DUE" if within.is_none() && direction == Ascending => {
                    (within, is_timed) = (Some(ScoreRange::up_to(Score::Int64(now_ms))), true);
                }
                b"LEASE" if lease_end_ms.is_none() => {
                    let lease_ms = args.integer()?;
                    if !(1..=LATEST_LEASE_MS - now_ms).contains(&lease_ms) {
                        return Err(CommandError::Err(
                            "LEASE must be at least 1 ms, and end by the time 2^53",
                        ));
                    }
                    lease_end_ms = Some(now_ms + lease_ms);
                }
                _ => return Err(CommandError::Syntax),
            }
        }
        if lease_end_ms.is_some() && !is_timed {
            return Err(CommandError::Syntax);
        }
        let pop = Pop { direction, within, count: count.or(Some(1)), lease_end_ms };
        Ok(Self { keys, pop, is_timed })
    }

    fn run<'r>(&self, cx: &mut WriteCtx, reply: Reply<'r>) -> Result<Popped<'r>, CommandError> {
        self.pop.take_from(cx, self.keys.iter().map(|key| Key::new(key)), reply, |out, key, members| {
            out.array(2);
            out.bulk(key);
            write_nested(out, members);
        })
    }

    /// When the earliest member will be due, if scores are times.
    fn next_due_ms(&self, cx: &mut WriteCtx) -> Option<i64> {
        let earliest = |key: &&[u8]| Some(cx.current::<SortedSet>(Key::new(key)).ok()??.at(0).1.ceil());
        self.is_timed.then(|| self.keys.iter().filter_map(earliest).min())?
    }
}

fn zmpop(cx: &mut WriteCtx, args: Args, reply: Reply) -> Answer {
    Ok(MultiPop::parse(args, cx.now_ms())?.run(cx, reply)?.unwrap_or_else(Reply::null_array))
}

fn bzmpop(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    // Redis complains of the timeout last.
    let timeout_ms = args.timeout_in_seconds();
    let (request, timeout_ms) = (MultiPop::parse(args, cx.now_ms())?, timeout_ms?);
    Ok(request.run(cx, reply)?.unwrap_or_else(|reply| {
        let wait = Wait {
            retry_at_ms: request.next_due_ms(cx),
            takes_what_is_due: request.is_timed,
            ..Wait::new(request.keys, Type::SortedSet, timeout_ms)
        };
        cx.wait_for(wait, reply.null_array())
    }))
}
