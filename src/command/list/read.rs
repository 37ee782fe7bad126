//! Reading a list by index or by element.

use super::{command, directed_count, existing_index, existing_range, unlimited_if_zero, write_element};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Access, Answer, Args, Command, Flags, KeySpec, Run};
use crate::keyspace::ReadCtx;
use crate::resp::{Aggregate, CommandError, Reply};
use crate::value::list::{Element, End};
use crate::value::{Collection, List};

pub const COMMANDS: &[Command] = &[
    command("llen", Exactly(2), Run::Read(llen))
        .docs("key", "Counts the elements of a list.")
        .flags(&[Flags::FAST])
        .keys(&[KeySpec::at(1, Access::RO)]),
    command("lindex", Exactly(3), Run::Read(lindex))
        .docs("key index:int", "Returns the element at an index, counted from the back if negative.")
        .flags(&[Flags::LIGHT])
        .keys(READ),
    command("lrange", Exactly(4), Run::Read(lrange))
        .docs("key start:int stop:int", "Returns the elements between two indexes, both included.")
        .flags(&[Flags::LIGHT])
        .keys(READ),
    command("lpos", AtLeast(3), Run::Read(lpos))
        .docs(
            "key element [RANK rank:int] [COUNT count:int] [MAXLEN depth:int]",
            "Finds the indexes at which a list has an element.",
        )
        .keys(READ),
];

const READ: &[KeySpec] = &[KeySpec::at(1, Access::READ)];

fn llen(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.count(cx.get::<List>(args.key()?)?.map_or(0, List::len)))
}

fn lindex(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let Some(list) = cx.get::<List>(args.key()?)? else { return Ok(reply.null()) };
    Ok(match existing_index(args.integer()?, list.len()).and_then(|index| list.get(index)) {
        Some(element) => reply.with(|out| write_element(out, element)),
        None => reply.null(),
    })
}

fn lrange(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, first, last, patience) = (args.key()?, args.integer()?, args.integer()?, cx.patience());
    let Some(list) = cx.get::<List>(key)? else { return Ok(reply.with(|out| out.array(0))) };
    let range = existing_range(first, last, list.len());
    patience.check_part(list, range.len())?;
    Ok(reply.with(|out| {
        out.array(range.len());
        list.range(range).for_each(|element| write_element(out, element));
    }))
}

/// LPOS's options.
struct Search {
    end: End,
    rank: usize,
    /// Without a count, the reply is one index and not an array.
    count: Option<usize>,
    depth: usize,
}

impl Search {
    const ZERO_RANK: &str = "RANK can't be zero: use 1 to start from the first match, 2 from the second ... \
        or use negative to start from the end of the list";

    fn parse(mut args: Args) -> Result<Self, CommandError> {
        let mut search = Self { end: End::Front, rank: 1, count: None, depth: usize::MAX };
        let limit = |args: &mut Args, complaint| {
            args.integer_in(0.., complaint).map(|limit| unlimited_if_zero(limit as usize))
        };
        while let Some(word) = args.keyword() {
            match &*word {
                b"RANK" => (search.end, search.rank) = directed_count(&mut args)?,
                b"COUNT" => search.count = Some(limit(&mut args, "COUNT can't be negative")?),
                b"MAXLEN" => search.depth = limit(&mut args, "MAXLEN can't be negative")?,
                _ => return Err(CommandError::Syntax),
            }
            if search.rank == 0 {
                return Err(CommandError::Err(Self::ZERO_RANK));
            }
        }
        Ok(search)
    }
}

fn lpos(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, element) = (args.key()?, Element::new(args.bytes()?));
    let (Search { end, rank, count, depth }, empty) = (Search::parse(args)?, List::default());
    let mut indexes = cx.get(key)?.unwrap_or(&empty).positions(element, end, depth).skip(rank - 1);
    Ok(reply.with(|out| match count {
        Some(count) => {
            out.counted(Aggregate::Array, |out| indexes.take(count).map(|index| out.count(index)).count());
        }
        None => match indexes.next() {
            Some(index) => out.count(index),
            None => out.null(),
        },
    }))
}
