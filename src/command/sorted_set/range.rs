//! Reading, counting and copying a run of members.

use std::ops::Range;

use super::rank::{take_ties, write_ranked};
use super::selection::{By, Limit, Selection};
use super::{command, require_plain_numbers, write_members};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::effect::{self, Logged};
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Event, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::sorted_set::Direction::{self, Ascending, Descending};
use crate::value::sorted_set::{SortedSet, Ties};
use crate::value::{Collection, PrefetchHint};

const READS: &[KeySpec] = &[KeySpec::at(1, Access::READ)];

/// The entry of a command that is ZRANGE with some of its options fixed.
macro_rules! range_command {
    ($name:literal, $by:expr, $direction:expr) => {
        command($name, AtLeast(4), Run::Read(|cx, args, reply| read(cx, args, reply, $by, $direction)))
            .flags(&[Flags::LIGHT])
            .keys(READS)
            .lookahead(|args| Ok(Query::parse(args, $by, $direction)?.hint()))
    };
}

pub const COMMANDS: &[Command] = &[
    range_command!("zrange", None, None).docs(
        "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset:int count:int] [WITHSCORES] \
         [WITHRANKS [TIES <SHARED | DENSE>]]",
        "Returns the members in a range of indexes, scores or names.",
    ),
    range_command!("zrevrange", Some(By::Index), Some(Descending)).docs(
        "key start:int stop:int [WITHSCORES]",
        "Returns a range of indexes, counted from the highest score.",
    ),
    range_command!("zrangebyscore", Some(By::Score), Some(Ascending)).docs(
        "key min:double max:double [WITHSCORES] [LIMIT offset:int count:int]",
        "Returns the members between two scores, lowest first.",
    ),
    range_command!("zrevrangebyscore", Some(By::Score), Some(Descending)).docs(
        "key max:double min:double [WITHSCORES] [LIMIT offset:int count:int]",
        "Returns the members between two scores, highest first.",
    ),
    range_command!("zrangebylex", Some(By::Name), Some(Ascending))
        .docs("key min max [LIMIT offset:int count:int]", "Returns the members between two names, in order."),
    range_command!("zrevrangebylex", Some(By::Name), Some(Descending)).docs(
        "key max min [LIMIT offset:int count:int]",
        "Returns the members between two names, last first.",
    ),
    command("zrangestore", AtLeast(5), Run::Write(zrangestore))
        .docs(
            "dst:key src:key min max [BYSCORE | BYLEX] [REV] [LIMIT offset:int count:int]",
            "Copies a range of members to a key of their own.",
        )
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(1, Access::OVERWRITE), KeySpec::at(2, Access::READ)]),
    command("zcount", Exactly(4), Run::Read(|cx, args, reply| count(cx, args, reply, By::Score)))
        .docs("key min:double max:double", "Counts the members between two scores.")
        .flags(&[Flags::FAST])
        .keys(READS)
        .lookahead(|args| Ok(Selection::take(args, By::Score)?.hint(Ascending))),
    command("zlexcount", Exactly(4), Run::Read(|cx, args, reply| count(cx, args, reply, By::Name)))
        .docs("key min max", "Counts the members between two names.")
        .flags(&[Flags::FAST])
        .keys(READS),
];

struct Query<'a> {
    selection: Selection<'a>,
    direction: Direction,
    limit: Limit,
    with_scores: bool,
    with_ranks: bool,
    ties: Option<Ties>,
}

impl<'a> Query<'a> {
    /// An option may set `by` or `direction` only if the command leaves it open.
    #[inline(always)]
    fn parse(
        args: &mut Args<'a>,
        mut by: Option<By>,
        mut direction: Option<Direction>,
    ) -> Result<Self, CommandError> {
        let (from, to) = (args.bytes()?, args.bytes()?);
        let (mut limit, mut with_scores, mut with_ranks, mut ties) = (Limit::NONE, false, false, None);
        while !args.is_empty() {
            if args.eat("WITHSCORES") {
                with_scores = true;
                if args.name == "zrangestore" {
                    return Err(CommandError::Syntax);
                }
            } else if args.eat("LIMIT") {
                limit = Limit::take(args)?;
            } else if direction.is_none() && args.eat("REV") {
                direction = Some(Descending);
            } else if by.is_none() && args.eat("BYSCORE") {
                by = Some(By::Score);
            } else if by.is_none() && args.eat("BYLEX") {
                by = Some(By::Name);
            } else if args.name == "zrange" && args.eat("WITHRANKS") {
                with_ranks = true;
            } else if ties.is_none() && args.eat("TIES") {
                ties = Some(take_ties(args)?);
            } else {
                return Err(CommandError::Syntax);
            }
        }
        let (by, direction) = (by.unwrap_or(By::Index), direction.unwrap_or(Ascending));
        let limit = match by {
            _ if ties.is_some() && !with_ranks => return Err(CommandError::Syntax),
            By::Index if !limit.is_ignorable() => return Err(LIMIT_OF_INDEXES),
            By::Name if with_scores => return Err(SCORES_OF_NAMES),
            By::Name if with_ranks => return Err(RANKS_OF_NAMES),
            By::Index => Limit::NONE,
            By::Score | By::Name => limit,
        };
        let selection = Selection::parse_from_to(by, from, to, direction)?;
        Ok(Self { selection, direction, limit, with_scores, with_ranks, ties })
    }

    #[inline]
    fn ranks(&self, set: &SortedSet) -> Result<Range<usize>, CommandError> {
        let selected = self.selection.ranks(set, self.direction)?;
        Ok(self.direction.window(selected, self.limit.offset(), self.limit.count()))
    }

    #[inline]
    fn hint(&self) -> PrefetchHint<'a> {
        self.selection.hint(self.direction)
    }
}

const LIMIT_OF_INDEXES: CommandError =
    CommandError::Err("syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX");
const SCORES_OF_NAMES: CommandError =
    CommandError::Err("syntax error, WITHSCORES not supported in combination with BYLEX");
const RANKS_OF_NAMES: CommandError =
    CommandError::Err("syntax error, WITHRANKS not supported in combination with BYLEX");

fn read(
    cx: &mut ReadCtx,
    mut args: Args,
    reply: Reply,
    by: Option<By>,
    direction: Option<Direction>,
) -> Answer {
    let (key, query) = (args.key()?, Query::parse(&mut args, by, direction)?);
    let patience = cx.patience();
    let Some(set) = cx.get::<SortedSet>(key)? else { return Ok(reply.with(|out| out.array(0))) };
    let ranks = query.ranks(set)?;
    patience.check_part(set, ranks.len())?;
    Ok(reply.with(|out| match query.with_ranks {
        true => write_ranked(out, set, ranks, query.ties, query.direction),
        false => write_members(out, set.range(ranks, query.direction), query.with_scores),
    }))
}

fn zrangestore(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (destination, source, bounds) = (args.key()?, args.key()?, &args.rest()[..2]);
    let query = Query::parse(&mut args, None, None)?;
    if let Selection::Scores(_) = query.selection {
        require_plain_numbers(cx, bounds)?;
    }
    let (config, allowance, patience) = (cx.config, cx.allowance(), cx.patience());
    let set = cx.get::<SortedSet>(source)?;
    let selected = set.map(|set| query.ranks(set).map(|ranks| (set, ranks))).transpose()?;
    if let Some((set, ranks)) = &selected {
        allowance.check_derived(set.bytes_an_element() * ranks.len())?;
        patience.check_part(*set, ranks.len())?;
    }
    let copy = selected.map(|(set, ranks)| set.slice(ranks, config)).unwrap_or_default();
    // Among unequal scores, what lies between two names depends on the layout, which a replay may not share.
    let is_ambiguous = matches!(query.selection, Selection::Names(..))
        && set.is_some_and(|set| !set.is_empty() && set.at(0).1 != set.at(set.len() - 1).1);
    let logged = Logged::result_if(is_ambiguous || cx.has_member_ttls(&[source]));
    let len = copy.len();
    effect::store(cx, destination, copy, Event::sorted_set("zrangestore"), logged);
    Ok(reply.count(len))
}

fn count(cx: &mut ReadCtx, mut args: Args, reply: Reply, by: By) -> Answer {
    let (key, selection) = (args.key()?, Selection::take(&mut args, by)?);
    let ranks = cx.get::<SortedSet>(key)?.map_or(Ok(0..0), |set| selection.ranks(set, Ascending))?;
    Ok(reply.count(ranks.len()))
}
