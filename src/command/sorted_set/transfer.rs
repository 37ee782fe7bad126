//! Moving members from one sorted set to another. To the log and to subscribers, a move is a ZREM and a ZADD.

use indexmap::IndexSet;

use super::add::{ADDED, NX_WITH_XX};
use super::pop::{Pop, end, positive_count};
use super::remove::{REMOVED, remove_ranks};
use super::scores::record_zadd;
use super::selection::take_score_range;
use super::{command, write_nested};
use crate::command::Arity::AtLeast;
use crate::command::member_expiry::Change;
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Key, Scope, Wait, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::Type;
use crate::value::deadlines::MemberExpiry;
use crate::value::sorted_set::{Direction, Score, Settings, SortedSet, Update};
use crate::value::{Collection, Member};

const KEYS: &[KeySpec] = &[KeySpec::at(1, Access::READ_REMOVE), KeySpec::at(2, Access::CHANGE)];

pub const COMMANDS: &[Command] = &[
    command("zmove", AtLeast(4), Run::Write(zmove))
        .docs(
            "source:key destination:key <MIN | MAX | BYSCORE min:double max:double> [COUNT count:int]",
            "Moves members, with their scores, from an end or a range of one set to another set.",
        )
        .flags(&[Flags::DENYOOM])
        .keys(KEYS),
    command("bzmove", AtLeast(5), Run::Write(bzmove))
        .docs(
            "source:key destination:key <MIN | MAX> timeout:double [COUNT count:int]",
            "Moves members from an end of one set to another set, or waits until there are some.",
        )
        .flags(&[Flags::DENYOOM, Flags::BLOCKING])
        .keys(KEYS),
    command("zmovemember", AtLeast(6), Run::Write(zmovemember))
        .docs(
            "source:key destination:key [NX | XX] MEMBERS nummembers:int member...",
            "Moves the named members, with their scores, to another set.",
        )
        .flags(&[Flags::DENYOOM])
        .keys(KEYS),
];

/// A member on its way.
struct Moved {
    name: Box<[u8]>,
    score: Score,
    deadline_ms: Option<i64>,
}

impl Moved {
    fn of(set: &SortedSet, (name, score): (Member, Score)) -> Self {
        name.with_text(|name| Self { name: name.into(), score, deadline_ms: set.deadline_ms(name) })
    }
}

#[derive(Clone, Copy)]
struct Route<'a> {
    source: Key<'a>,
    destination: Key<'a>,
}

impl<'a> Route<'a> {
    fn take(args: &mut Args<'a>) -> Result<Self, CommandError> {
        Ok(Self { source: args.key()?, destination: args.key()? })
    }

    /// Whether anything could move. Both types are checked here, so that a move cannot fail halfway.
    fn is_open(self, cx: &mut WriteCtx) -> Result<bool, CommandError> {
        if cx.current::<SortedSet>(self.source)?.is_none() {
            return Ok(false);
        }
        cx.current::<SortedSet>(self.destination)?;
        Ok(self.source != self.destination)
    }

    /// Moves what `choose` picks and `take` then removes from the source, and replies with it. The route is open.
    fn carry(
        self,
        cx: &mut WriteCtx,
        reply: Reply,
        choose: impl FnOnce(&SortedSet) -> Vec<Moved>,
        take: impl FnOnce(&[Moved], &mut SortedSet, &mut Scope),
    ) -> Answer {
        let present = cx.current(self.destination)?.map(SortedSet::settings);
        let (moved, settings) = cx.upsert(self.source, |set: &mut SortedSet, scope| {
            let (moved, settings) = (choose(set), present.unwrap_or(set.settings()));
            if moved.iter().any(|member| member.score.exactly_as(settings.scores).is_err()) {
                return Err(CommandError::Err("the destination cannot hold a score exactly"));
            }
            take(&moved, set, scope);
            Ok(Edit::changed_if(!moved.is_empty(), (moved, settings), REMOVED))
        })?;
        if moved.is_empty() {
            return Ok(reply.null_array());
        }
        cx.log_as("ZREM", |record| {
            record.arg(self.source.bytes).args(moved.iter().map(|member| &member.name));
        });
        cx.upsert(self.destination, |set: &mut SortedSet, scope| {
            self.place(&moved, set, scope, settings);
            self.place_deadlines(&moved, set, scope);
            // Both have recorded what they did.
            Ok(Edit::Unchanged(()))
        })?;
        Ok(reply.with(|out| write_nested(out, moved.iter().map(|member| (&*member.name, member.score)))))
    }

    fn place(self, moved: &[Moved], set: &mut SortedSet, scope: &mut Scope, settings: Settings) {
        if scope.is_new() {
            *set = SortedSet::new(settings);
        }
        let members = moved.iter().map(|member| (&*member.name, member.score.rounded_to(settings.scores)));
        scope.log_as("ZADD", |record| record_zadd(record, self.destination, settings, [], members.clone()));
        set.reserve(moved.len(), scope.config);
        let updates = members.map(|(name, score)| set.insert(name, score, scope.config));
        if updates.filter_map(Update::written).count() > 0 {
            scope.record(ADDED);
        }
    }

    /// A member takes its deadline along, or its lack of one.
    fn place_deadlines(self, moved: &[Moved], set: &mut SortedSet, scope: &mut Scope) {
        for member in moved {
            let change = member.deadline_ms.map_or(Change::Persist, Change::ExpireAtMs);
            let edit = change.apply(set, scope, self.destination, [&*member.name], |_, _| true);
            if let Edit::Changed((), event) = edit {
                scope.record(event);
            }
        }
    }

    fn carry_popped(self, cx: &mut WriteCtx, reply: Reply, pop: Pop) -> Answer {
        let weigh = |set: &SortedSet| set.bytes_an_element() * pop.ranks(set).len();
        cx.allowance().check(cx.current(self.source)?.map_or(0, weigh))?;
        self.carry(
            cx,
            reply,
            |set| set.range(pop.ranks(set), pop.direction).map(|member| Moved::of(set, member)).collect(),
            |_, set, scope| _ = remove_ranks(set, pop.ranks(set), scope),
        )
    }
}

fn zmove(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let route = Route::take(&mut args)?;
    let mut pop = if args.eat("BYSCORE") {
        let within = Some(take_score_range(&mut args)?);
        Pop { within, count: Some(usize::MAX), ..Pop::one(Direction::Ascending) }
    } else {
        Pop::one(end(&mut args)?)
    };
    if args.eat("COUNT") {
        pop.count = Some(positive_count(&mut args)?);
    }
    args.finish()?;
    if route.is_open(cx)? { route.carry_popped(cx, reply, pop) } else { Ok(reply.null_array()) }
}

fn bzmove(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (route, mut pop) = (Route::take(&mut args)?, Pop::one(end(&mut args)?));
    let timeout_ms = args.timeout_in_seconds()?;
    if args.eat("COUNT") {
        pop.count = Some(positive_count(&mut args)?);
    }
    args.finish()?;
    if route.is_open(cx)? {
        route.carry_popped(cx, reply, pop)
    } else if route.source == route.destination {
        Ok(reply.null_array())
    } else {
        Ok(cx.wait_for(Wait::new(&[route.source.bytes], Type::SortedSet, timeout_ms), reply.null_array()))
    }
}

fn zmovemember(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (route, (names, must_be_there)) = (Route::take(&mut args)?, named_members(args)?);
    if !route.is_open(cx)? {
        return Ok(reply.null_array());
    }
    let destination = cx.current::<SortedSet>(route.destination)?;
    let is_there = |name: &[u8]| destination.is_some_and(|set| set.score(name).is_some());
    let names: IndexSet<&[u8]> = names
        .iter()
        .copied()
        .filter(|name| must_be_there.is_none_or(|must| must == is_there(name)))
        .collect();
    route.carry(
        cx,
        reply,
        |set| {
            names
                .into_iter()
                .filter_map(|name| Some(Moved::of(set, (name.into(), set.score(name)?))))
                .collect()
        },
        |moved, set, _| moved.iter().for_each(|member| _ = set.remove(&member.name)),
    )
}

type Names<'a> = &'a [&'a [u8]];

/// The names, and whether each must be in the destination (XX) or must not (NX).
fn named_members(mut args: Args<'_>) -> Result<(Names<'_>, Option<bool>), CommandError> {
    let (mut names, mut must_be_there) = (None, None);
    while let Some(word) = args.keyword() {
        match &*word {
            condition @ (b"NX" | b"XX") => {
                let must = condition == b"XX";
                if must_be_there.replace(must) == Some(!must) {
                    return Err(NX_WITH_XX);
                }
            }
            b"MEMBERS" if names.is_none() => {
                let count = args.integer_in(1.., "Number of members must be a positive integer")?;
                names = Some(args.take(count as usize)?);
            }
            _ => return Err(CommandError::Syntax),
        }
    }
    Ok((names.ok_or(CommandError::Syntax)?, must_be_there))
}
