//! The keys of a slot.

use std::cmp::Reverse;

use super::{Context, Handler, command, inquiry, refusal};
use crate::cluster::Cluster;
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command};
use crate::config::SlotStats;
use crate::executor::Cost;
use crate::keyspace::{Database, SLOTS, Slot, slot_of};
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
        "Gives the size of each of this shard's slots, and what its requests have cost.",
    ),
];

fn as_slot(number: i64) -> Option<Slot> {
    (0..SLOTS as i64).contains(&number).then_some(number as Slot)
}

impl Cluster {
    /// The keys of a slot that the node does not serve are shown to no one.
    fn visible_keys(&self, keys: &Database, slot: Slot) -> usize {
        if self.served_slots().contains(slot) { keys.count_in_slot(slot) } else { 0 }
    }
}

fn count_keys(cluster: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    let slot = as_slot(args.integer()?).ok_or(CommandError::Err("Invalid slot"))?;
    Ok(reply.count(cluster.visible_keys(cx.keys, slot)))
}

fn get_keys(cluster: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    let (slot, count) = (as_slot(args.integer()?), usize::try_from(args.integer()?).ok());
    let (slot, count) = slot.zip(count).ok_or(CommandError::Err("Invalid slot or number of keys"))?;
    let count = count.min(cluster.visible_keys(cx.keys, slot));
    Ok(reply.bulks(cx.keys.keys_in_slot(slot).take(count).collect::<Vec<_>>()))
}

/// Each metric that is on, with its value for every slot.
fn metrics(enabled: SlotStats, cx: Context) -> Vec<(&'static str, Vec<u64>)> {
    let of_costs = |figure: fn(&Cost) -> u64| cx.costs.iter().map(figure).collect();
    let mut metrics =
        vec![("key-count", (0..SLOTS as Slot).map(|slot| cx.keys.count_in_slot(slot) as u64).collect())];
    if enabled.contains(SlotStats::MEM) {
        let mut bytes = vec![0; SLOTS];
        cx.keys
            .iter()
            .for_each(|entry| bytes[usize::from(slot_of(entry.key()))] += entry.memory_bytes() as u64);
        metrics.push(("memory-bytes", bytes));
    }
    if enabled.contains(SlotStats::CPU) {
        metrics.push(("cpu-usec", of_costs(|cost| cost.time.as_micros() as u64)));
    }
    if enabled.contains(SlotStats::NET) {
        metrics.push(("network-bytes-in", of_costs(|cost| cost.request_bytes)));
        metrics.push(("network-bytes-out", of_costs(|cost| cost.reply_bytes)));
    }
    metrics
}

fn slot_stats(cluster: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    let mut slots: Vec<_> = cluster.head_of(cluster.me()).slots.iter().map(usize::from).collect();
    let metrics = metrics(cluster.config.cluster_slot_stats_enabled, cx);
    if args.len() == 3 && args.eat("SLOTSRANGE") {
        let (first, last) = (args.slot()?.into(), args.slot()?.into());
        if first > last {
            return Err(refusal(format_args!(
                "Start slot number {first} is greater than end slot number {last}"
            )));
        }
        slots.retain(|slot| (first..=last).contains(slot));
    } else if args.eat("ORDERBY") {
        let metric = metrics.iter().find(|(name, _)| args.eat(name));
        order(
            &mut slots,
            &metric.ok_or(CommandError::Err("Unrecognized sort metric for ORDERBY."))?.1,
            args,
        )?;
    } else {
        return Err(args.bad_subcommand());
    }
    Ok(reply.with(|out| {
        out.array(slots.len());
        for slot in slots {
            out.array(2);
            out.count(slot);
            out.map(metrics.len());
            for (name, values) in &metrics {
                out.text(name);
                out.integer(values[slot] as i64);
            }
        }
    }))
}

fn order(slots: &mut Vec<usize>, values: &[u64], mut args: Args) -> Result<(), CommandError> {
    const BAD_LIMIT: &str = "Limit has to lie in between 1 and 16384 (maximum number of slots).";
    let (mut limit, mut is_ascending) = (None, None);
    while let Some(word) = args.keyword() {
        let is_repeated = match &*word {
            b"LIMIT" => limit.replace(args.integer_in(1..=SLOTS as i64, BAD_LIMIT)? as usize).is_some(),
            b"ASC" | b"DESC" => is_ascending.replace(&*word == b"ASC").is_some(),
            _ => return Err(CommandError::Syntax),
        };
        if is_repeated {
            return Err(CommandError::Err("Multiple filters of the same type are disallowed."));
        }
    }
    match is_ascending {
        Some(true) => slots.sort_by_key(|&slot| values[slot]),
        _ => slots.sort_by_key(|&slot| Reverse(values[slot])),
    }
    slots.truncate(limit.unwrap_or(SLOTS));
    Ok(())
}
