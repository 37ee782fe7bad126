//! The keys of a slot.

use std::cmp::Reverse;

use super::{Context, Handler, as_slot, command, inquiry, refusal, slot};
use crate::cluster::Cluster;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command};
use crate::keyspace::{SLOTS, Slot, slot_of};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<Handler>] = &[
    inquiry("cluster|keyslot", Exactly(3), |_, _, mut args, reply| {
        Ok(reply.count(slot_of(args.bytes()?).into()))
    })
    .docs("name", "Returns the hash slot of a key."),
    command("cluster|countkeysinslot", Exactly(3), count_keys)
        .docs("slot:int", "Counts a slot's keys on this node."),
    command("cluster|getkeysinslot", Exactly(4), get_keys)
        .docs("slot:int count:int", "Lists some of a slot's keys on this node."),
    inquiry("cluster|slot-stats", AtLeast(4), slot_stats).docs(
        "<SLOTSRANGE first:int last:int> | <ORDERBY metric [LIMIT count:int] [ASC | DESC]>",
        "Counts the keys of each of this shard's slots.",
    ),
];

fn count_keys(_: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    let slot = as_slot(args.integer()?).ok_or(CommandError::Err("Invalid slot"))?;
    Ok(reply.count(cx.keys.count_in_slot(slot)))
}

fn get_keys(_: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    let (slot, count) = (as_slot(args.integer()?), usize::try_from(args.integer()?).ok());
    let (slot, count) = slot.zip(count).ok_or(CommandError::Err("Invalid slot or number of keys"))?;
    Ok(reply.bulks(cx.keys.keys_in_slot(slot).take(count).collect::<Vec<_>>()))
}

fn slot_stats(cluster: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    let slots = cluster.head_of(cluster.me()).slots.iter();
    let mut counts: Vec<_> = slots.map(|slot| (slot, cx.keys.count_in_slot(slot))).collect();
    if args.len() == 3 && args.eat("SLOTSRANGE") {
        let (first, last) = (slot(&mut args)?, slot(&mut args)?);
        if first > last {
            return Err(refusal(format_args!(
                "Start slot number {first} is greater than end slot number {last}"
            )));
        }
        counts.retain(|(slot, _)| (first..=last).contains(slot));
    } else if args.eat("ORDERBY") {
        order(&mut counts, args)?;
    } else {
        return Err(args.bad_subcommand());
    }
    Ok(reply.with(|out| {
        out.array(counts.len());
        for (slot, count) in counts {
            out.array(2);
            out.count(slot.into());
            out.map(1);
            out.text("key-count");
            out.count(count);
        }
    }))
}

fn order(counts: &mut Vec<(Slot, usize)>, mut args: Args) -> Result<(), CommandError> {
    const BAD_LIMIT: &str = "Limit has to lie in between 1 and 16384 (maximum number of slots).";
    if !args.eat("KEY-COUNT") {
        return Err(CommandError::Err("Unrecognized sort metric for ORDERBY."));
    }
    let (mut limit, mut is_ascending) = (SLOTS, false);
    while let Some(word) = args.keyword() {
        match &*word {
            b"LIMIT" => limit = args.integer_in(1..=SLOTS as i64, BAD_LIMIT)? as usize,
            b"ASC" | b"DESC" => is_ascending = &*word == b"ASC",
            _ => return Err(CommandError::Syntax),
        }
    }
    if is_ascending {
        counts.sort_by_key(|&(_, count)| count);
    } else {
        counts.sort_by_key(|&(_, count)| Reverse(count));
    }
    counts.truncate(limit);
    Ok(())
}
