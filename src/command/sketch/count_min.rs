//! Count-min sketches.

use super::{
    MERGED_KEYS, change, create, ensure, first_item, found, next_fraction, next_integer, reading,
    reply_figures, write_each, writing,
};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Group};
use crate::keyspace::{Key, ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::Readable;
use crate::value::sketch::{CountMin, Grid};

pub const COMMANDS: &[Command] = &[
    writing(Group::CountMin, "cms.initbydim", Exactly(4), by_dimensions)
        .docs("key width:int depth:int", "Makes a count-min sketch of a size."),
    writing(Group::CountMin, "cms.initbyprob", Exactly(4), by_probability)
        .docs("key error:double probability:double", "Makes a count-min sketch of an accuracy."),
    writing(Group::CountMin, "cms.incrby", AtLeast(4), increment)
        .docs("key <item increment:int>...", "Raises the counts of items, and returns them.")
        .lookahead(first_item),
    reading(Group::CountMin, "cms.query", AtLeast(3), query)
        .docs("key item...", "Returns the most that each item's count may be.")
        .lookahead(first_item),
    writing(Group::CountMin, "cms.merge", AtLeast(4), merge)
        .docs(
            "destination numkeys:int source... [WEIGHTS weight:int...]",
            "Sets a sketch to the sum of others.",
        )
        .keys(MERGED_KEYS),
    reading(Group::CountMin, "cms.info", Exactly(2), info)
        .docs("key", "Returns a sketch's size and total count."),
];

const MISSING: &str = "CMS: key does not exist";

fn free_key<'a>(cx: &mut WriteCtx, args: &mut Args<'a>) -> Result<Key<'a>, CommandError> {
    found(Some(args.key()?).filter(|&key| cx.peek(key).is_none()), "CMS: key already exists")
}

fn make(cx: &mut WriteCtx, key: Key, width: u64, depth: u64, reply: Reply) -> Answer {
    create(cx, key, |room| Ok(CountMin { counters: Grid::new(width, depth, room)?, total: 0 }))
        .map(|()| reply.ok())
}

fn by_dimensions(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = free_key(cx, &mut args)?;
    let width = next_integer(&mut args, 1.., "CMS: invalid width")?;
    let depth = next_integer(&mut args, 1.., "CMS: invalid depth")?;
    make(cx, key, width as u64, depth as u64, reply)
}

fn by_probability(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = free_key(cx, &mut args)?;
    let error = next_fraction(&mut args, "CMS: invalid overestimation value")?;
    let probability = next_fraction(&mut args, "CMS: invalid prob value")?;
    make(cx, key, (2.0 / error).ceil() as u64, (-probability.log2()).ceil() as u64, reply)
}

fn increment(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    if !args.len().is_multiple_of(2) {
        return Err(CommandError::Arity(args.name));
    }
    reply.try_with(|out| {
        change(cx, key, MISSING, |sketch: &mut CountMin, _| {
            let mut checked = args;
            while checked.bytes().is_ok() {
                let increment = next_integer(&mut checked, .., "CMS: Cannot parse number")?;
                ensure(increment >= 0, "CMS: Number cannot be negative")?;
            }
            out.array(args.len() / 2);
            while let Ok(item) = args.bytes() {
                match sketch.add(item, args.integer()? as u64) {
                    u32::MAX => out.error("CMS: INCRBY overflow"),
                    estimate => out.integer(estimate.into()),
                }
            }
            Ok(true)
        })
    })
}

fn query(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let sketch = found(cx.get::<CountMin>(args.key()?)?, MISSING)?;
    Ok(reply.with(|out| write_each(out, args.rest(), |out, item| out.integer(sketch.estimate(item).into()))))
}

fn merge(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let key = args.key()?;
    let shape = found(cx.current::<CountMin>(key)?, MISSING)?.shape();
    let count = next_integer(&mut args, .., "CMS: invalid numkeys")?;
    ensure(count > 0, "CMS: Number of keys must be positive")?;
    let count = count as usize;
    let weights_at = args.rest().iter().rposition(|word| word.eq_ignore_ascii_case(b"WEIGHTS"));
    match weights_at.filter(|_| args.len() != count) {
        Some(at) => ensure(at == count && args.len() == 2 * count + 1, "CMS: wrong number of keys/weights")?,
        None => ensure(args.len() == count, "CMS: wrong number of keys")?,
    }
    let keys: Vec<_> = (0..count).map(|_| args.key()).collect::<Result<_, _>>()?;
    let has_weights = args.eat("WEIGHTS");
    cx.check_copy(key)?;
    let terms = cx.values(&keys).into_iter().map(|value| {
        let source = CountMin::of(found(value, MISSING)?).ok_or(CommandError::WrongType)?;
        ensure(source.shape() == shape, "CMS: width/depth is not equal")?;
        Ok((source, if has_weights { next_integer(&mut args, .., "CMS: invalid weight value")? } else { 1 }))
    });
    let terms: Vec<_> = terms.collect::<Result<_, CommandError>>()?;
    let sum = found(CountMin::weighted_sum(&terms), "CMS: MERGE overflow")?;
    change(cx, key, MISSING, |sketch, scope| {
        scope.discard(std::mem::replace(sketch, sum));
        Ok(true)
    })?;
    Ok(reply.ok())
}

fn info(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let sketch = found(cx.get::<CountMin>(args.key()?)?, MISSING)?;
    let (width, depth) = sketch.shape();
    reply_figures(reply, &[("width", width as u64), ("depth", depth as u64), ("count", sketch.total)])
}
