//! Giving slots to nodes, and moving them.

use super::{Context, Handler, change, refusal};
use crate::cluster::Cluster;
use crate::cluster::member::{Flags, Id};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{Answer, Args, Command};
use crate::keyspace::{Slot, Slots};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<Handler>] = &[
    change("cluster|addslots", AtLeast(3), add).docs("slot:int...", "Gives free slots to this node."),
    change("cluster|addslotsrange", AtLeast(4), add)
        .docs("<first:int last:int>...", "Gives ranges of free slots to this node."),
    change("cluster|delslots", AtLeast(3), delete).docs("slot:int...", "Forgets who has some slots."),
    change("cluster|delslotsrange", AtLeast(4), delete)
        .docs("<first:int last:int>...", "Forgets who has some ranges of slots."),
    change("cluster|flushslots", Exactly(2), flush)
        .docs("", "Gives up the slots of a node that has no keys."),
    change("cluster|setslot", AtLeast(4), set).docs(
        "slot:int <<IMPORTING source> | <MIGRATING target> | <NODE owner> | STABLE>",
        "Begins, ends or calls off the move of a slot.",
    ),
];

/// Reads slots, or ranges of them, which all have to be free or all taken.
fn listed(cluster: &Cluster, mut args: Args, are_free: bool) -> Result<Slots, CommandError> {
    let (are_ranges, mut ranges) = (args.name.ends_with("range"), Vec::new());
    if are_ranges && !args.len().is_multiple_of(2) {
        return Err(CommandError::Arity(args.name));
    }
    while !args.is_empty() {
        ranges.push(if are_ranges { args.slot_range()? } else { args.slot().map(|slot| slot..=slot)? });
    }
    let mut slots = Slots::default();
    for slot in ranges.into_iter().flatten() {
        let complaint = match cluster.owner_of(slot) {
            Some(_) if are_free => "is already busy",
            None if !are_free => "is already unassigned",
            _ if !slots.insert(slot) => "specified multiple times",
            _ => continue,
        };
        return Err(refusal(format_args!("Slot {slot} {complaint}")));
    }
    Ok(slots)
}

fn add(cluster: &mut Cluster, _: Context, args: Args, reply: Reply) -> Answer {
    let slots = listed(cluster, args, true)?;
    if cluster.is_replica() {
        return Err(CommandError::Err("A replica cannot be given slots"));
    }
    cluster.importing.retain(|&slot, _| !slots.contains(slot));
    cluster.assign(&slots, Some(cluster.myself));
    Ok(reply.ok())
}

fn delete(cluster: &mut Cluster, _: Context, args: Args, reply: Reply) -> Answer {
    let slots = listed(cluster, args, false)?;
    cluster.importing.retain(|&slot, _| !slots.contains(slot));
    if cluster.migrations.task.as_ref().is_some_and(|task| !task.slots.shared_with(&slots).is_empty()) {
        cluster.cancel_migration("slots configuration updated");
    }
    cluster.assign(&slots, None);
    Ok(reply.ok())
}

fn flush(cluster: &mut Cluster, cx: Context, _: Args, reply: Reply) -> Answer {
    if !cx.keys.is_empty() {
        return Err(CommandError::Err("DB must be empty to perform CLUSTER FLUSHSLOTS."));
    }
    cluster.assign(&cluster.me().slots.clone(), None);
    Ok(reply.ok())
}

fn set(cluster: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    const UNKNOWN: &str = "I don't know about node";
    if cluster.is_replica() {
        return Err(CommandError::Err("Please use SETSLOT only with masters."));
    }
    let slot = args.slot()?;
    if cluster.migrations.task.as_ref().is_some_and(|task| task.slots.contains(slot)) {
        return Err(refusal(format_args!(
            "Slot {slot} is currently in an active atomic slot migration. To move it otherwise, first cancel that \
             with CLUSTER MIGRATION CANCEL"
        )));
    }
    let is_mine = cluster.me().slots.contains(slot);
    match (args.keyword().as_deref().unwrap_or_default(), args.len()) {
        (b"MIGRATING", 1) if !is_mine => {
            return Err(refusal(format_args!("I'm not the owner of hash slot {slot}")));
        }
        (b"IMPORTING", 1) if is_mine => {
            return Err(refusal(format_args!("I'm already the owner of hash slot {slot}")));
        }
        (b"MIGRATING", 1) => _ = cluster.migrating.insert(slot, primary(cluster, &mut args, UNKNOWN)?),
        (b"IMPORTING", 1) => _ = cluster.importing.insert(slot, primary(cluster, &mut args, UNKNOWN)?),
        (b"STABLE", 0) => _ = (cluster.migrating.remove(&slot), cluster.importing.remove(&slot)),
        (b"NODE", 1) => {
            let (owner, has_keys) =
                (primary(cluster, &mut args, "Unknown node")?, cx.keys.count_in_slot(slot) > 0);
            if is_mine && has_keys && owner != cluster.myself {
                return Err(refusal(format_args!(
                    "Can't assign hashslot {slot} to a different node while I still hold keys for this hash slot."
                )));
            }
            cluster.migrating.retain(|&other, _| other != slot || has_keys);
            finish_move(cluster, slot, owner);
        }
        _ => {
            return Err(CommandError::Err(
                "Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP",
            ));
        }
    }
    cluster.note_change();
    Ok(reply.ok())
}

fn primary(cluster: &Cluster, args: &mut Args, complaint: &str) -> Result<Id, CommandError> {
    let member = cluster.named(args, complaint)?;
    member.is(Flags::PRIMARY).then_some(member.id).ok_or(CommandError::Err("Target node is not a master"))
}

fn finish_move(cluster: &mut Cluster, slot: Slot, owner: Id) {
    let had_slots = cluster.me().is_voter();
    cluster.assign(&Slots::from_iter([slot]), Some(owner));
    if had_slots && !cluster.me().is_voter() && cluster.config.cluster_allow_replica_migration {
        cluster.follow(owner);
    } else if owner == cluster.myself && cluster.importing.remove(&slot).is_some() {
        cluster.bump_epoch();
        cluster.announce();
    }
}
