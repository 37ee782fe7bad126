//! Removing members by name or by range.

use std::ops::Range;

use super::selection::{By, Selection};
use super::{command, in_batches, require_plain_numbers};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::{Edit, Event, Key, Scope, WriteCtx};
use crate::resp::Reply;
use crate::value::PrefetchHint;
use crate::value::deadlines::MemberExpiry;
use crate::value::sorted_set::Direction::Ascending;
use crate::value::sorted_set::SortedSet;

const REMOVES: &[KeySpec] = &[KeySpec::at(1, Access::REMOVE)];

pub const COMMANDS: &[Command] = &[
    command("zrem", AtLeast(3), Run::Write(zrem))
        .docs("key member...", "Removes members by name.")
        .flags(&[Flags::FAST])
        .keys(REMOVES)
        .lookahead(|args| Ok(PrefetchHint::Rank(args.member()?))),
    command(
        "zremrangebyrank",
        Exactly(4),
        Run::Write(|cx, args, reply| remove_range(cx, args, reply, By::Index)),
    )
    .docs("key start:int stop:int", "Removes the members in a range of indexes.")
    .keys(REMOVES)
    .lookahead(|args| Ok(PrefetchHint::Index(args.integer()?, Ascending))),
    command(
        "zremrangebyscore",
        Exactly(4),
        Run::Write(|cx, args, reply| remove_range(cx, args, reply, By::Score)),
    )
    .docs("key min:double max:double", "Removes the members between two scores.")
    .keys(REMOVES)
    .lookahead(|args| Ok(Selection::take(args, By::Score)?.hint(Ascending))),
    command(
        "zremrangebylex",
        Exactly(4),
        Run::Write(|cx, args, reply| remove_range(cx, args, reply, By::Name)),
    )
    .docs("key min max", "Removes the members between two names.")
    .keys(REMOVES),
];

pub const REMOVED: Event = Event::sorted_set("zrem");
pub const REMOVED_BY_RANK: Event = Event::sorted_set("zremrangebyrank");

fn zrem(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    cx.confine_to(key, args.rest().iter().copied());
    let removed = cx.update(key, |set: &mut SortedSet, scope| {
        let mut removed = 0;
        in_batches(args, |names| {
            set.prefetch_all(names.iter().copied().map(PrefetchHint::Rank));
            removed += names.iter().filter_map(|&name| set.remove(name)).count();
        });
        scope.counts_as(removed);
        Ok(Edit::changed_if(removed > 0, removed, REMOVED))
    })?;
    Ok(reply.count(removed.unwrap_or(0)))
}

fn remove_range(cx: &mut WriteCtx, mut args: Args, reply: Reply, by: By) -> Answer {
    let (key, bounds, selection) = (args.key()?, args.rest(), Selection::take(&mut args, by)?);
    if by == By::Score {
        require_plain_numbers(cx, bounds)?;
    }
    let removed = cx.update(key, |set: &mut SortedSet, scope| {
        let ranks = selection.ranks(set, Ascending)?;
        // Among unequal scores, what lies between two names depends on the layout, which a replay may not share.
        if by == By::Name || set.deadlines().is_some() {
            log_removal(scope, key, set, ranks.clone());
        }
        let removed = remove_ranks(set, ranks, scope);
        Ok(Edit::changed_if(removed > 0, removed, Event::sorted_set(args.name)))
    })?;
    Ok(reply.count(removed.unwrap_or(0)))
}

/// Returns how many members that was.
#[inline]
pub fn remove_ranks(set: &mut SortedSet, ranks: Range<usize>, scope: &mut Scope) -> usize {
    if let Some(replaced) = set.remove_range(ranks.clone()) {
        scope.discard(replaced);
    }
    scope.counts_as(ranks.len());
    ranks.len()
}

/// Comes before the removal. Members that may have TTLs go by name, since a replica leaves those that it hides
/// out of its ranks.
pub fn log_removal(scope: &mut Scope, key: Key, set: &SortedSet, ranks: Range<usize>) {
    if ranks.is_empty() {
        return;
    }
    if set.deadlines().is_some() {
        scope.log_as("ZREM", |record| {
            _ = record.arg(key.bytes).args(set.range(ranks, Ascending).map(|(name, _)| name.to_text()))
        });
    } else {
        scope.log_as("ZREMRANGEBYRANK", |record| {
            _ = record.arg(key.bytes).integer(ranks.start).integer(ranks.end - 1)
        });
    }
}
