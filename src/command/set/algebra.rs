//! Intersection, union and difference, each of which can be listed, stored or counted.

use super::reply_with_set;
use crate::command::Arity::AtLeast;
use crate::command::effect::{self, Logged};
use crate::command::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Event, Key, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::set::Combined;
use crate::value::{Collection, Readable, Set};

use Operation::{Difference, Intersection, Union, UnionToStore};

pub const COMMANDS: &[Command] = &[
    lister("sinter", Run::Read(|cx, args, reply| list(cx, args, reply, Intersection)))
        .docs("key...", "Lists the members that all the sets have."),
    lister("sunion", Run::Read(|cx, args, reply| list(cx, args, reply, Union)))
        .docs("key...", "Lists the members that any of the sets has."),
    lister("sdiff", Run::Read(|cx, args, reply| list(cx, args, reply, Difference)))
        .docs("key...", "Lists the members that only the first set has."),
    storer("sinterstore", Run::Write(|cx, args, reply| store(cx, args, reply, Intersection)))
        .docs("destination:key key...", "Stores the members that all the sets have."),
    storer("sunionstore", Run::Write(|cx, args, reply| store(cx, args, reply, UnionToStore)))
        .docs("destination:key key...", "Stores the members that any of the sets has."),
    storer("sdiffstore", Run::Write(|cx, args, reply| store(cx, args, reply, Difference)))
        .docs("destination:key key...", "Stores the members that only the first set has."),
    counter("sintercard", Run::Read(|cx, args, reply| count(cx, args, reply, Intersection)))
        .docs("numkeys:int key... [LIMIT limit:int]", "Counts the members that all the sets have."),
    counter("sunioncard", Run::Read(|cx, args, reply| count(cx, args, reply, Union))).docs(
        "numkeys:int key... [APPROX] [LIMIT limit:int]",
        "Counts the members that any of the sets has.",
    ),
    counter("sdiffcard", Run::Read(|cx, args, reply| count(cx, args, reply, Difference)))
        .docs("numkeys:int key... [LIMIT limit:int]", "Counts the members that only the first set has."),
];

const fn lister(name: &'static str, run: Run) -> Command {
    Command::new(Group::Set, name, AtLeast(2), run).keys(const { &[KeySpec::from(1, Access::READ)] })
}

const fn storer(name: &'static str, run: Run) -> Command {
    Command::new(Group::Set, name, AtLeast(3), run)
        .flags(&[Flags::DENYOOM])
        .keys(const { &[KeySpec::at(1, Access::OVERWRITE), KeySpec::from(2, Access::READ)] })
}

const fn counter(name: &'static str, run: Run) -> Command {
    Command::new(Group::Set, name, AtLeast(3), run).keys(const { &[KeySpec::counted(1, Access::READ)] })
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Intersection,
    Union,
    UnionToStore,
    Difference,
}

impl Operation {
    /// Hands `read` the result, which may stop at `enough` members. A missing key is an empty set.
    #[inline]
    fn run<T>(
        self,
        cx: &mut ReadCtx,
        keys: &[Key],
        enough: usize,
        read: impl FnOnce(Combined) -> T,
    ) -> Result<T, CommandError> {
        let (empty, allowance, patience) = (Set::default(), cx.allowance(), cx.patience());
        let sets = cx.values(keys).into_iter().map(|value| value.map_or(Some(&empty), Set::of));
        let mut sets: Vec<&Set> = sets.collect::<Option<_>>().ok_or(CommandError::WrongType)?;
        let sizes = sets.iter().map(|set| set.heap_bytes());
        let bytes = match self {
            Intersection => sizes.min().unwrap_or(0),
            Union | UnionToStore => sizes.sum(),
            Difference => sizes.take(1).sum(),
        };
        if enough == usize::MAX {
            allowance.check_derived(bytes)?;
        }
        patience.check_until(bytes, enough)?;
        Ok(read(match self {
            Intersection => Combined::intersection(&mut sets, enough),
            Union => Combined::union(&mut sets, enough),
            UnionToStore => Combined::union_to_store(&mut sets),
            Difference => Combined::difference(sets[0], &sets[1..], enough),
        }))
    }
}

fn list(cx: &mut ReadCtx, mut args: Args, reply: Reply, operation: Operation) -> Answer {
    operation.run(cx, &args.keys(), usize::MAX, |result| reply_with_set(reply, result.len(), result.iter()))
}

fn store(cx: &mut WriteCtx, mut args: Args, reply: Reply, operation: Operation) -> Answer {
    let (destination, sources, config) = (args.key()?, args.keys(), cx.config);
    let set = operation.run(cx, &sources, usize::MAX, |result| result.into_set(config))?;
    let (replied, logged) = (reply.count(set.len()), Logged::result_if(cx.has_member_ttls(&sources)));
    effect::store(cx, destination, set, Event::set(args.name), logged);
    Ok(replied)
}

fn count(cx: &mut ReadCtx, mut args: Args, reply: Reply, operation: Operation) -> Answer {
    let key_count = args.integer_in(1.., "numkeys should be greater than 0")? as usize;
    let keys: Result<Vec<Key>, _> = (0..key_count).map(|_| args.key()).collect();
    let keys = keys.or(Err(CommandError::Err("Number of keys can't be greater than number of args")))?;
    let mut limit = 0;
    while let Some(word) = args.keyword() {
        match &*word {
            b"LIMIT" => limit = args.integer_in(0.., "LIMIT can't be negative")? as usize,
            // An exact count is within any margin of error.
            b"APPROX" if operation == Union => {}
            _ => return Err(CommandError::Syntax),
        }
    }
    let enough = if limit == 0 { usize::MAX } else { limit };
    operation.run(cx, &keys, enough, |result| reply.count(result.len().min(enough)))
}
