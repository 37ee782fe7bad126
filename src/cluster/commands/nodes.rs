//! Joining and leaving a cluster, and changing a node's role in it.

use std::net::IpAddr;

use super::{Context, Handler, change, command, refusal};
use crate::cluster::gossip::FORGOTTEN_SECONDS;
use crate::cluster::member::{Address, Flags, Id};
use crate::cluster::settings::BUS_PORT_OFFSET;
use crate::cluster::{Action, Cluster};
use crate::command::Arity::{AtLeast, Exactly};
use crate::command::{self, Answer, Args, Command};
use crate::resp::{CommandError, Reply};
use crate::text::parse_integer;

pub const COMMANDS: &[Command<Handler>] = &[
    change("cluster|meet", AtLeast(4), meet)
        .docs("ip port:int [bus-port:int]", "Joins another node's cluster."),
    change("cluster|forget", Exactly(3), forget).docs("node", "Removes a node from the cluster."),
    change("cluster|replicate", Exactly(3), replicate)
        .docs("node", "Makes this node a replica of a primary."),
    change("cluster|failover", AtLeast(2), failover)
        .docs("[FORCE | TAKEOVER]", "Has this replica change places with its primary."),
    command("cluster|reset", AtLeast(2), reset)
        .docs("[HARD | SOFT]", "Forgets every other node and every slot, and with HARD its own id.")
        .flags(&[command::Flags::ADMIN, command::Flags::NOSCRIPT]),
    change("cluster|set-config-epoch", Exactly(3), set_epoch)
        .docs("epoch:int", "Gives a new node its epoch."),
    change("cluster|bumpepoch", Exactly(2), bump_epoch).docs("", "Makes this node's epoch the highest."),
    change("cluster|saveconfig", Exactly(2), save).docs("", "Writes the cluster's config file again."),
];

fn meet(cluster: &mut Cluster, _: Context, mut args: Args, reply: Reply) -> Answer {
    args.at_most(3)?;
    let (host, port_text) = (CommandError::excerpt(args.bytes()?), args.bytes()?);
    let number = |text, kind| {
        let invalid =
            || refusal(format_args!("Invalid {kind} port specified: {}", CommandError::excerpt(text)));
        parse_integer(text).ok_or_else(invalid)
    };
    let port = number(port_text, "base")?;
    let bus_port =
        args.peek().map_or(Ok(port.saturating_add(BUS_PORT_OFFSET.into())), |text| number(text, "bus"))?;
    let (Ok(ip), Ok(port @ 1..), Ok(bus_port @ 1..)) =
        (host.parse::<IpAddr>(), u16::try_from(port), u16::try_from(bus_port))
    else {
        return Err(refusal(format_args!("Invalid node address specified: {host}:{port}")));
    };
    let (tcp_port, tls_port) = if cluster.config.tls_cluster { (0, port) } else { (port, 0) };
    cluster.start_handshake(Address { ip: Some(ip.into()), tcp_port, tls_port, bus_port }, Flags::MEET);
    Ok(reply.ok())
}

fn forget(cluster: &mut Cluster, _: Context, mut args: Args, reply: Reply) -> Answer {
    if args
        .peek()
        .and_then(Id::parse)
        .is_some_and(|id| cluster.forgotten.contains_key(&id) && !cluster.knows(id))
    {
        return Ok(reply.ok());
    }
    match cluster.named(&mut args, "Unknown node")?.id {
        id if id == cluster.myself => {
            return Err(CommandError::Err("I tried hard but I can't forget myself..."));
        }
        id if cluster.me().primary == Some(id) => return Err(CommandError::Err("Can't forget my master!")),
        id => cluster.forget(id, FORGOTTEN_SECONDS),
    }
    Ok(reply.ok())
}

fn replicate(cluster: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    let primary = cluster.named(&mut args, "Unknown node")?;
    if primary.id == cluster.myself {
        return Err(CommandError::Err("Can't replicate myself"));
    }
    if !primary.is(Flags::PRIMARY) {
        return Err(CommandError::Err("I can only replicate a master, not a replica."));
    }
    if !cluster.is_replica() && (cluster.me().is_voter() || !cx.keys.is_empty()) {
        return Err(CommandError::Err("To set a master the node must be empty and without assigned slots."));
    }
    cluster.follow(primary.id);
    Ok(reply.ok())
}

fn failover(cluster: &mut Cluster, _: Context, mut args: Args, reply: Reply) -> Answer {
    args.at_most(1)?;
    let (is_forced, is_takeover) = (args.eat("FORCE"), args.eat("TAKEOVER"));
    args.finish()?;
    if !cluster.is_replica() {
        return Err(CommandError::Err("You should send CLUSTER FAILOVER to a replica"));
    }
    let primary =
        cluster.my_primary().ok_or(CommandError::Err("I'm a replica but my master is unknown to me"))?;
    if is_takeover {
        cluster.take_new_epoch();
        cluster.replace_primary();
    } else if is_forced || (!primary.is(Flags::FAILED) && cluster.links.is_connected(primary.id)) {
        cluster.start_taking_over(primary.id, is_forced);
    } else {
        return Err(CommandError::Err("Master is down or failed, please use CLUSTER FAILOVER FORCE"));
    }
    Ok(reply.ok())
}

fn reset(cluster: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    args.at_most(1)?;
    let is_hard = !args.eat("SOFT") && args.eat("HARD");
    args.finish()?;
    if cluster.is_replica() {
        cluster.make_primary(cluster.myself);
        cluster.actions.push(Action::RemoveAllKeys);
    } else if !cx.keys.is_empty() {
        return Err(CommandError::Err("CLUSTER RESET can't be called with master nodes containing keys"));
    }
    cluster.cancel_migration("CLUSTER RESET");
    for id in cluster.ids_where(|member| !member.is(Flags::MYSELF)) {
        cluster.remove_member(id);
    }
    (cluster.migrating, cluster.importing, cluster.forgotten) = Default::default();
    (cluster.election, cluster.handover) = (None, None);
    let mut me = cluster.members.remove(&cluster.myself).expect("the node is a member");
    (me.slots, me.shard) = (Default::default(), Id::random(&mut cluster.rng));
    if is_hard {
        me.id = Id::random(&mut cluster.rng);
        (cluster.myself, me.epoch, cluster.current_epoch, cluster.last_vote_epoch) = (me.id, 0, 0, 0);
    }
    cluster.members.insert(me.id, me);
    cluster.note_change();
    Ok(reply.ok())
}

fn set_epoch(cluster: &mut Cluster, _: Context, mut args: Args, reply: Reply) -> Answer {
    let number = args.integer()?;
    let epoch = u64::try_from(number)
        .map_err(|_| refusal(format_args!("Invalid config epoch specified: {number}")))?;
    if cluster.members.len() > 1 {
        return Err(CommandError::Err(
            "The user can assign a config epoch only when the node does not know any other node.",
        ));
    }
    if cluster.me().epoch != 0 {
        return Err(CommandError::Err("Node config epoch is already non-zero"));
    }
    cluster.member_mut(cluster.myself).epoch = epoch;
    cluster.current_epoch = cluster.highest_epoch();
    cluster.note_change();
    Ok(reply.ok())
}

fn bump_epoch(cluster: &mut Cluster, _: Context, _: Args, reply: Reply) -> Answer {
    let outcome = if cluster.bump_epoch() { "BUMPED" } else { "STILL" };
    Ok(reply.status(&format!("{outcome} {}", cluster.me().epoch)))
}

fn save(cluster: &mut Cluster, _: Context, _: Args, reply: Reply) -> Answer {
    cluster.note_change();
    Ok(reply.ok())
}
