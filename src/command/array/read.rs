//! Reading elements, and asking about an array.

use super::{
    Stretch, first_index, next_index, next_limit, reading, write_element, write_pair, write_unsigned,
};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command, Flags};
use crate::keyspace::ReadCtx;
use crate::resp::{Aggregate, CommandError, Reply, Writer};
use crate::value::array::{MAX_INDEX, MAX_LEAF_LEN};
use crate::value::{Array, Collection};

pub const COMMANDS: &[Command] = &[
    reading("arget", Exactly(3), get)
        .docs("key index:int", "Returns an element.")
        .flags(&[Flags::FAST])
        .lookahead(first_index),
    reading("armget", AtLeast(3), get_each)
        .docs("key index:int...", "Returns elements.")
        .flags(&[Flags::FAST])
        .lookahead(first_index),
    reading("argetrange", Exactly(4), get_range)
        .docs("key start:int end:int", "Returns a range, with nulls for its gaps.")
        .lookahead(first_index),
    reading("arscan", AtLeast(4), scan)
        .docs(
            "key start:int end:int [LIMIT limit:int]",
            "Returns the elements of a range, with their indexes.",
        )
        .lookahead(first_index),
    reading("arlastitems", AtLeast(3), last_items)
        .docs("key count:int [REV]", "Returns what lies before the cursor."),
    reading("arlen", Exactly(2), span)
        .docs("key", "Returns one more than the highest index.")
        .flags(&[Flags::FAST]),
    reading("arcount", Exactly(2), count).docs("key", "Counts the elements.").flags(&[Flags::FAST]),
    reading("arnext", Exactly(2), cursor).docs("key", "Returns the cursor.").flags(&[Flags::FAST]),
    reading("arinfo", AtLeast(2), info).docs("key [FULL]", "Describes an array and its layout."),
];

/// Gaps cost nothing to store, so a reply that spells them out needs a limit.
const MAX_RANGE_LEN: u64 = 1_000_000;

fn get(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (array, index) = (cx.get::<Array>(args.key()?)?, next_index(&mut args)?);
    Ok(reply.with(|out| write_element(out, array.and_then(|array| array.get(index)))))
}

fn get_each(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let array = cx.get::<Array>(args.key()?)?;
    reply.try_with(|out| {
        out.array(args.len());
        while !args.is_empty() {
            let index = next_index(&mut args)?;
            write_element(out, array.and_then(|array| array.get(index)));
        }
        Ok(())
    })
}

fn get_range(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, stretch) = (args.key()?, Stretch::parse(&mut args)?);
    if stretch.len() > MAX_RANGE_LEN {
        return cx.get::<Array>(key).and(Err(CommandError::Err("range exceeds maximum of 1000000 items")));
    }
    let array = stretch.open(cx, key, usize::MAX)?;
    Ok(reply.with(|out| {
        out.array(stretch.len() as usize);
        stretch.write_with_gaps(out, array);
    }))
}

impl Stretch {
    fn write_with_gaps(self, out: &mut Writer, array: Option<&Array>) {
        let mut written = 0;
        self.walk(array, usize::MAX, |index, element| {
            let place = index.abs_diff(self.from);
            (written..place).for_each(|_| out.null());
            write_element(out, Some(element));
            written = place + 1;
            true
        });
        (written..self.len()).for_each(|_| out.null());
    }
}

fn scan(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, stretch) = (args.key()?, Stretch::parse(&mut args)?);
    let limit = match args.len() {
        0 => usize::MAX,
        2 if args.eat("LIMIT") => next_limit(&mut args)?,
        2 => return Err(CommandError::Syntax),
        _ => return Err(CommandError::Arity(args.name)),
    };
    let array = stretch.open(cx, key, limit)?;
    let write_all = |out: &mut Writer| {
        stretch.walk(array, limit, |index, element| {
            write_pair(out, index, element);
            true
        })
    };
    Ok(reply.with(|out| out.counted(Aggregate::Array, write_all)))
}

fn last_items(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, count) = (args.key()?, args.integer_in(.., "invalid COUNT")?);
    if count <= 0 {
        return Ok(reply.with(|out| out.array(0)));
    }
    if args.len() > 1 {
        return Err(CommandError::Arity(args.name));
    }
    let is_newest_first = args.eat("REV");
    args.finish()?;
    let whole = Stretch { from: 0, to: MAX_INDEX };
    let Some(array) = whole.open(cx, key, count as usize)? else {
        return Ok(reply.with(|out| out.array(0)));
    };
    let (count, newest, span) = ((count as u64).min(array.len() as u64), array.newest(), array.span());
    // The walk back goes on from the end once it has passed 0.
    let wrapped = count.saturating_sub(newest + 1);
    let newer = Stretch { from: newest, to: newest + 1 - (count - wrapped) };
    let stretches = [Some(newer), (wrapped > 0).then(|| Stretch { from: span - 1, to: span - wrapped })];
    Ok(reply.with(|out| {
        out.array(count as usize);
        let stretches = stretches.into_iter().flatten();
        if is_newest_first {
            stretches.for_each(|stretch| stretch.write_with_gaps(out, Some(array)));
        } else {
            stretches
                .rev()
                .for_each(|it| Stretch { from: it.to, to: it.from }.write_with_gaps(out, Some(array)));
        }
    }))
}

fn span(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let span = cx.get(args.key()?)?.map_or(0, Array::span);
    Ok(reply.with(|out| write_unsigned(out, span)))
}

fn count(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.count(cx.get(args.key()?)?.map_or(0, Array::len)))
}

fn cursor(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let cursor = cx.get(args.key()?)?.map_or(0, Array::cursor);
    Ok(if cursor > MAX_INDEX { reply.null() } else { reply.with(|out| write_unsigned(out, cursor)) })
}

/// A slice is a leaf, and the directory is the map of them.
fn info(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, is_full) = (args.key()?, args.eat("FULL"));
    args.finish()?;
    let array = cx.get::<Array>(key)?.ok_or(CommandError::NoSuchKey)?;
    let mut figures = vec![
        ("count", array.len() as u64),
        ("len", array.span()),
        ("next-insert-index", if array.cursor() > MAX_INDEX { 0 } else { array.cursor() }),
        ("slices", array.leaves() as u64),
        ("directory-size", array.leaves() as u64),
        ("super-dir-entries", 0),
        ("slice-size", MAX_LEAF_LEN as u64),
    ];
    let mut averages = Vec::new();
    if is_full {
        let [(dense, dense_len, dense_room), (sparse, _, sparse_room)] = [true, false].map(|is_dense| {
            let leaves = array.layout().filter(|leaf| leaf.0 == is_dense);
            leaves.fold((0, 0, 0), |(leaves, len, room), leaf| (leaves + 1, len + leaf.1, room + leaf.2))
        });
        let ratio = |sum: usize, count: usize| sum as f64 / count.max(1) as f64;
        figures.extend([("dense-slices", dense as u64), ("sparse-slices", sparse as u64)]);
        averages.extend([
            ("avg-dense-size", ratio(dense_room, dense)),
            ("avg-dense-fill", ratio(dense_len, dense_room)),
            ("avg-sparse-size", ratio(sparse_room, sparse)),
        ]);
    }
    Ok(reply.with(|out| {
        out.map(figures.len() + averages.len());
        for (name, figure) in figures {
            out.text(name);
            write_unsigned(out, figure);
        }
        for (name, average) in averages {
            out.text(name);
            out.double(average);
        }
    }))
}
