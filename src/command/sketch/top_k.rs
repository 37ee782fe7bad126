//! Top-K lists.

use super::{
    change, create, ensure, first_item, found, next_float, next_integer, reading, write_each, write_figures,
    writing,
};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Group};
use crate::keyspace::{ReadCtx, WriteCtx};
use crate::resp::{CommandError, Reply};
use crate::value::sketch::top_k::{Budget, TopK};

pub const COMMANDS: &[Command] = &[
    writing(Group::TopK, "topk.reserve", AtLeast(3), reserve)
        .docs("key k:int [width:int depth:int decay:double]", "Makes a list of the most frequent items."),
    writing(Group::TopK, "topk.add", AtLeast(3), add)
        .docs("key item...", "Counts items, and returns those that they put off the list.")
        .lookahead(first_item),
    writing(Group::TopK, "topk.incrby", AtLeast(4), increment)
        .docs("key <item increment:int>...", "The same, counting each so many times.")
        .lookahead(first_item),
    reading(Group::TopK, "topk.query", AtLeast(3), query)
        .docs("key item...", "Says of each item whether it is listed."),
    reading(Group::TopK, "topk.count", AtLeast(3), count)
        .docs("key item...", "Estimates the count of each item.")
        .lookahead(first_item),
    reading(Group::TopK, "topk.list", AtLeast(2), list)
        .docs("key [WITHCOUNT]", "Returns the list, most frequent first."),
    reading(Group::TopK, "topk.info", Exactly(2), info).docs("key", "Returns what a list was made with."),
];

const MISSING: &str = "TopK: key does not exist";
const MAX_INCREMENT: i64 = 100_000;
/// Each item takes work in each row.
const MAX_DEPTH: i64 = 1024;

fn reserve(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    if ![2, 5].contains(&args.len()) {
        return Err(CommandError::Arity(args.name));
    }
    let key = args.key()?;
    ensure(cx.peek(key).is_none(), "TopK: key already exists")?;
    let k = next_integer(&mut args, 1..=u32::MAX.into(), "TopK: invalid k")? as u64;
    let (mut width, mut depth, mut decay) = (8, 7, 0.9);
    if !args.is_empty() {
        const BAD_DECAY: &str = "TopK: invalid decay value. must be '<= 1' & '> 0'";
        width = next_integer(&mut args, 1..=u32::MAX.into(), "TopK: invalid width")? as u64;
        depth = next_integer(&mut args, 1..=MAX_DEPTH, "TopK: invalid depth")? as u64;
        decay = next_float(&mut args, BAD_DECAY)?;
        ensure(decay > 0.0 && decay <= 1.0, BAD_DECAY)?;
    }
    create(cx, key, |room| TopK::new(k, width, depth, decay, room)).map(|()| reply.ok())
}

fn add(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    reply.try_with(|out| {
        change(cx, args.key()?, MISSING, |sketch: &mut TopK, _| {
            let budget = &mut Budget::default();
            write_each(out, args.rest(), |out, item| {
                out.bulk_or_null(sketch.add(item, 1, budget).as_deref())
            });
            Ok(true)
        })
    })
}

/// A bad increment ends the reply, and those before it stand.
fn increment(cx: &mut WriteCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, mut expelled) = (args.key()?, Vec::new());
    let pairs = args.len() / 2;
    if !args.len().is_multiple_of(2) {
        return Err(CommandError::Arity(args.name));
    }
    change(cx, key, MISSING, |sketch: &mut TopK, _| {
        let budget = &mut Budget::default();
        while let (Ok(item), Ok(increment @ 0..=MAX_INCREMENT)) = (args.bytes(), args.integer()) {
            expelled.push(sketch.add(item, increment as u32, budget));
        }
        Ok(!expelled.is_empty())
    })?;
    Ok(reply.with(|out| {
        out.array(pairs.min(expelled.len() + 1));
        expelled.iter().for_each(|item| out.bulk_or_null(item.as_deref()));
        if expelled.len() < pairs {
            out.error("TopK: increment must be an integer between 0 and 100000");
        }
    }))
}

fn query(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let sketch = found(cx.get::<TopK>(args.key()?)?, MISSING)?;
    Ok(reply.with(|out| write_each(out, args.rest(), |out, item| out.boolean(sketch.is_listed(item)))))
}

fn count(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let sketch = found(cx.get::<TopK>(args.key()?)?, MISSING)?;
    Ok(reply.with(|out| write_each(out, args.rest(), |out, item| out.integer(sketch.estimate(item).into()))))
}

fn list(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    if args.len() > 2 {
        return Err(CommandError::Arity(args.name));
    }
    let (key, has_counts) = (args.key()?, args.eat("WITHCOUNT"));
    ensure(args.is_empty(), "WITHCOUNT keyword expected")?;
    let list = found(cx.get::<TopK>(key)?, MISSING)?.list();
    Ok(reply.with(|out| {
        out.array(list.len() * (1 + usize::from(has_counts)));
        for (item, count) in list {
            out.bulk(item);
            if has_counts {
                out.integer(count.into());
            }
        }
    }))
}

fn info(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let sketch = found(cx.get::<TopK>(args.key()?)?, MISSING)?;
    let sizes =
        [("k", sketch.heap().len()), ("width", sketch.grid().width()), ("depth", sketch.grid().depth())];
    Ok(reply.with(|out| {
        out.map(sizes.len() + 1);
        write_figures(out, &sizes.map(|(name, size)| (name, size as u64)));
        out.status("decay");
        out.double(sketch.decay());
    }))
}
