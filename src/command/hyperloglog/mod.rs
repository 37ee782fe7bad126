//! Counting distinct elements approximately, in at most 12 KB.

use super::Arity::AtLeast;
use super::{Access, Answer, Args, Command, Flags, Group, KeySpec, Run};
use crate::keyspace::{Edit, Event, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::hyperloglog::{self, SketchError, Union};

pub const COMMANDS: &[&[Command]] = &[&[
    Command::new(Group::HyperLogLog, "pfadd", AtLeast(2), Run::Write(pfadd))
        .docs("key [element]...", "Adds elements to a HyperLogLog, and says whether it changed.")
        .flags(&[Flags::DENYOOM, Flags::FAST])
        .keys(&[KeySpec::at(1, Access::ADD)]),
    Command::new(Group::HyperLogLog, "pfcount", AtLeast(2), Run::Read(pfcount))
        .docs("key...", "Estimates how many distinct elements HyperLogLogs have seen between them.")
        .flags(&[Flags::MAY_REPLICATE])
        .keys(&[KeySpec::from(1, Access::RW.union(Access::ACCESS))]),
    Command::new(Group::HyperLogLog, "pfmerge", AtLeast(2), Run::Write(pfmerge))
        .docs("destination:key [source:key]...", "Adds all that other HyperLogLogs have seen to one.")
        .flags(&[Flags::DENYOOM])
        .keys(&[KeySpec::at(1, Access::ADD.union(Access::ACCESS)), KeySpec::from(2, Access::READ)]),
]];

const ADDED: Event = Event::string("pfadd");

impl From<SketchError> for CommandError {
    fn from(error: SketchError) -> Self {
        Self::text(match error {
            SketchError::NotASketch => "WRONGTYPE Key is not a valid HyperLogLog string value.",
            SketchError::Corrupt => "INVALIDOBJ Corrupted HLL object detected",
        })
    }
}

fn pfadd(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    cx.upsert(args.key()?, |sketch: &mut Vec<u8>, scope| {
        if scope.is_new() {
            sketch.extend_from_slice(hyperloglog::EMPTY);
        }
        let rose = hyperloglog::add(sketch, args.rest().iter().copied(), scope.config.hll_sparse_max_bytes)?;
        let is_changed = rose || scope.is_new();
        Ok(Edit::changed_if(is_changed, reply.flag(is_changed), ADDED))
    })
}

fn pfcount(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    if args.len() > 1 {
        return count_union(cx, args).map(|count| reply.integer(count));
    }
    let key = args.key()?;
    let Some(sketch) = cx.get(key)? else { return Ok(reply.integer(0)) };
    if let Some(count) = hyperloglog::cached_count(sketch)? {
        return Ok(reply.integer(count));
    }
    let count = hyperloglog::count(sketch)?;
    cx.refresh_cache(key, |sketch| hyperloglog::cache_count(sketch, count));
    Ok(reply.integer(count))
}

/// Not inlined, so that only a count of several keys pays for the union's 16 KB of stack.
#[inline(never)]
fn count_union(cx: &mut ReadCtx, args: Args) -> Result<i64, CommandError> {
    let mut union = Union::default();
    include_all(cx, args, &mut union).map(|()| union.count())
}

fn pfmerge(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let mut union = Union::default();
    include_all(cx, args, &mut union)?;
    cx.upsert(args.key()?, |sketch: &mut Vec<u8>, scope| {
        if scope.is_new() {
            sketch.extend_from_slice(hyperloglog::EMPTY);
        }
        union.write_over(sketch, scope.config.hll_sparse_max_bytes);
        Ok(Edit::Changed(reply.ok(), ADDED))
    })
}

fn include_all(cx: &mut ReadCtx, args: Args, union: &mut Union) -> Result<(), CommandError> {
    for key in args.prefetched_keys(cx) {
        if let Some(sketch) = cx.get(key)? {
            union.include(sketch)?;
        }
    }
    Ok(())
}
