//! Unions, intersections and differences: returned, counted or stored.

use super::scores::parse_score;
use super::selection::Limit;
use super::{command, require_plain_numbers, write_members};
use crate::command::Arity::AtLeast;
use crate::command::effect::{self, Logged};
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Dialect, Event, Key, Patience, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::text::parse_float;
use crate::value::sorted_set::algebra::{self, Aggregate, Operand, Presence};
use crate::value::sorted_set::{Builder, Direction, Inexact, Score, ScoreKind};
use crate::value::{Collection, ValueRef};
use Operation::{Difference, Intersection, Union};

const WEIGHTED_READ: &str = "numkeys:int key... [WEIGHTS weight:double...] [AGGREGATE <SUM | MIN | MAX | COUNT>] \
    [REV] [LIMIT offset:int count:int] [WITHSCORES]";
const WEIGHTED_STORE: &str =
    "destination:key numkeys:int key... [WEIGHTS weight:double...] [AGGREGATE <SUM | MIN | MAX | COUNT>]";

pub const COMMANDS: &[Command] = &[
    reader("zunion", Run::Read(|cx, args, reply| read(cx, args, reply, Union)))
        .docs(WEIGHTED_READ, "Returns the members that are in any of the sets, or one page of them."),
    reader("zinter", Run::Read(|cx, args, reply| read(cx, args, reply, Intersection)))
        .docs(WEIGHTED_READ, "Returns the members that are in all of the sets, or one page of them."),
    reader("zdiff", Run::Read(|cx, args, reply| read(cx, args, reply, Difference))).docs(
        "numkeys:int key... [REV] [LIMIT offset:int count:int] [WITHSCORES]",
        "Returns the members that only the first set has, or one page of them.",
    ),
    storer("zunionstore", Run::Write(|cx, args, reply| store(cx, args, reply, Union)))
        .docs(WEIGHTED_STORE, "Stores the members that are in any of the sets."),
    storer("zinterstore", Run::Write(|cx, args, reply| store(cx, args, reply, Intersection)))
        .docs(WEIGHTED_STORE, "Stores the members that are in all of the sets."),
    storer("zdiffstore", Run::Write(|cx, args, reply| store(cx, args, reply, Difference)))
        .docs("destination:key numkeys:int key...", "Stores the members that only the first set has."),
    reader("zintercard", Run::Read(zintercard)).docs(
        "numkeys:int key... [LIMIT limit:int]",
        "Counts the members that are in all of the sets, up to a limit.",
    ),
];

const fn reader(name: &'static str, run: Run) -> Command {
    command(name, AtLeast(3), run).keys(const { &[KeySpec::counted(1, Access::READ)] })
}

const fn storer(name: &'static str, run: Run) -> Command {
    command(name, AtLeast(4), run)
        .flags(&[Flags::DENYOOM])
        .keys(const { &[KeySpec::at(1, Access::OVERWRITE), KeySpec::counted(2, Access::READ)] })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

/// A set, a sorted set, or nothing.
pub fn operand(value: Option<ValueRef<'_>>) -> Result<Operand<'_>, CommandError> {
    match value {
        None => Ok(Operand::default()),
        Some(ValueRef::SortedSet(set)) => Ok(set.into()),
        Some(ValueRef::Set(set)) => Ok(set.into()),
        Some(_) => Err(CommandError::WrongType),
    }
}

struct Combination<'a> {
    operation: Operation,
    operands: Vec<Operand<'a>>,
    aggregate: Aggregate,
    /// Whether any operand has INT64 scores.
    is_exact: bool,
    /// About the size of the whole result, and whether there is memory for that.
    bytes: usize,
    fits: Result<(), CommandError>,
    patience: Patience,
    has_member_ttls: bool,
}

impl<'a> Combination<'a> {
    /// As in Redis, the keys are looked up before any option is read.
    fn new(cx: &'a mut ReadCtx, args: &mut Args, operation: Operation) -> Result<Self, CommandError> {
        let count @ 1.. = args.integer()? else {
            return Err(CommandError::text(format_args!(
                "ERR at least 1 input key is needed for '{}' command",
                args.name
            )));
        };
        let keys: Vec<Key> = args.take(count as usize)?.iter().map(|key| Key::new(key)).collect();
        let has_member_ttls = cx.has_member_ttls(&keys);
        let (allowance, patience, values) = (cx.allowance(), cx.patience(), cx.values(&keys));
        let sizes =
            values.iter().map(|value| value.and_then(ValueRef::collection).map_or(0, Collection::heap_bytes));
        let bytes = match operation {
            Union => sizes.sum(),
            Intersection => sizes.min().unwrap_or(0),
            Difference => sizes.take(1).sum(),
        };
        let fits = allowance.check_derived(bytes);
        let operands = values.into_iter().map(operand).collect::<Result<Vec<_>, _>>()?;
        let is_exact = operands.iter().any(|operand| operand.score_kind() == ScoreKind::Int64);
        Ok(Self {
            operation,
            operands,
            aggregate: Aggregate::Sum,
            is_exact,
            bytes,
            fits,
            patience,
            has_member_ttls,
        })
    }

    /// Takes WEIGHTS or AGGREGATE, and fails on anything else.
    fn take_option(&mut self, args: &mut Args) -> Result<(), CommandError> {
        match args.keyword().as_deref().filter(|_| self.operation != Difference) {
            Some(b"WEIGHTS") if args.len() >= self.operands.len() => {
                for operand in &mut self.operands {
                    *operand = operand.weighted(match self.is_exact {
                        true => Score::Int64(args.integer()?),
                        false => {
                            let unreadable = CommandError::Err("weight value is not a float");
                            args.parsed(|text| parse_score(text, parse_float), unreadable)?
                        }
                    });
                }
            }
            Some(b"AGGREGATE") => {
                self.aggregate = match args.keyword().as_deref() {
                    Some(b"SUM") => Aggregate::Sum,
                    Some(b"MIN") => Aggregate::Min,
                    Some(b"MAX") => Aggregate::Max,
                    Some(b"COUNT") => Aggregate::Count,
                    _ => return Err(CommandError::Syntax),
                };
            }
            _ => return Err(CommandError::Syntax),
        }
        Ok(())
    }

    /// At least the first `wanted` members in `direction`.
    fn compute_first(mut self, wanted: usize, direction: Direction) -> Result<Builder, CommandError> {
        let presence = match self.operation {
            Union if !self.is_exact => Presence::Any,
            Intersection if !self.is_exact => Presence::All,
            // An exact result fails for any member that does not fit, on the page or not.
            _ => return self.compute(),
        };
        self.patience.check_until(self.bytes, wanted)?;
        algebra::leaders(&mut self.operands, self.aggregate, presence, direction, wanted)
            .map_or_else(|| self.compute(), Ok)
    }

    fn compute(mut self) -> Result<Builder, CommandError> {
        self.fits?;
        self.patience.check(self.bytes)?;
        let (operands, aggregate) = (&mut self.operands, self.aggregate);
        let result = match (self.operation, self.is_exact) {
            (Union, false) => Ok(algebra::union(operands, aggregate)),
            (Union, true) => algebra::exact(operands, aggregate, Presence::Any),
            (Intersection, false) => Ok(algebra::intersection(operands, aggregate)),
            (Intersection, true) => algebra::exact(operands, aggregate, Presence::All),
            (Difference, _) => Ok(algebra::difference(operands)),
        };
        result.map_err(|Inexact| CommandError::Err("a score is not an integer, or the result would overflow"))
    }
}

fn read(cx: &mut ReadCtx, mut args: Args, reply: Reply, operation: Operation) -> Answer {
    let mut combination = Combination::new(cx, &mut args, operation)?;
    let (mut direction, mut limit, mut with_scores) = (Direction::Ascending, Limit::NONE, false);
    while !args.is_empty() {
        if args.eat("WITHSCORES") {
            with_scores = true;
        } else if args.eat("REV") {
            direction = Direction::Descending;
        } else if args.eat("LIMIT") {
            limit = Limit::take(&mut args)?;
        } else {
            combination.take_option(&mut args)?;
        }
    }
    let members = combination.compute_first(limit.offset().saturating_add(limit.count()), direction)?;
    let page = members.page(direction, limit.offset(), limit.count());
    Ok(reply.with(|out| write_members(out, page.into_iter(), with_scores)))
}

fn store(cx: &mut WriteCtx, mut args: Args, reply: Reply, operation: Operation) -> Answer {
    let (destination, config) = (args.key()?, cx.config);
    let mut combination = Combination::new(cx, &mut args, operation)?;
    let options = args.rest();
    while !args.is_empty() {
        combination.take_option(&mut args)?;
    }
    // Valkey has no AGGREGATE COUNT.
    let counts = options.iter().any(|word| word.eq_ignore_ascii_case(b"COUNT"));
    let logged = Logged::result_if(counts || combination.has_member_ttls);
    let set = combination.compute()?.finish_valid(config);
    require_plain_numbers(cx, options)?;
    if counts {
        cx.relays(Dialect::Redis);
    }
    let len = set.len();
    effect::store(cx, destination, set, Event::sorted_set(args.name), logged);
    Ok(reply.count(len))
}

fn zintercard(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let Combination { mut operands, bytes, patience, .. } = Combination::new(cx, &mut args, Intersection)?;
    let mut limit = 0;
    while args.eat("LIMIT") {
        limit = args.integer_in(0.., "LIMIT can't be negative")? as usize;
    }
    args.finish()?;
    let enough = if limit == 0 { usize::MAX } else { limit };
    patience.check_until(bytes, enough)?;
    Ok(reply.count(algebra::intersection_len(&mut operands, enough)))
}
