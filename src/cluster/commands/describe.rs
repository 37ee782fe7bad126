//! What clients and operators ask about the cluster.

use std::collections::BTreeMap;

use super::{Context, Field, Handler, inquiry, text, write_map};
use crate::cluster::Cluster;
use crate::cluster::member::{Flags, Member};
use crate::cluster::message::KINDS;
use crate::command::Arity::Exactly;
use crate::command::{self, Answer, Args, Command, Report};
use crate::config::EndpointType;
use crate::resp::{Aggregate, CommandError, Reply, Writer};

pub const COMMANDS: &[Command<Handler>] = &[
    inquiry("cluster|info", Exactly(2), info).docs("", "Reports on the state of the cluster."),
    inquiry("cluster|myid", Exactly(2), |cluster, _, _, reply| Ok(reply.bulk(cluster.myself.bytes())))
        .docs("", "Returns this node's id."),
    inquiry("cluster|myshardid", Exactly(2), |it, _, _, reply| {
        Ok(reply.bulk(it.head_of(it.me()).shard.bytes()))
    })
    .docs("", "Returns the id of this node's shard."),
    inquiry("cluster|nodes", Exactly(2), nodes).docs("", "Describes each node in a line."),
    inquiry("cluster|slots", Exactly(2), slots).docs("", "Lists each range of slots with its nodes."),
    inquiry("cluster|shards", Exactly(2), shards).docs("", "Lists each shard with its slots and nodes."),
    inquiry("cluster|links", Exactly(2), links).docs("", "Lists the links of the bus."),
    about_node("cluster|replicas", replicas).docs("node", "Describes each replica of a primary in a line."),
    about_node("cluster|slaves", replicas).docs("node", "The older name of CLUSTER REPLICAS."),
    about_node("cluster|count-failure-reports", count_reports)
        .docs("node", "Counts the primaries that say that a node does not answer."),
];

const fn about_node(name: &'static str, handler: Handler) -> Command<Handler> {
    inquiry(name, Exactly(3), handler).flags(&[command::Flags::ADMIN])
}

fn info(cluster: &mut Cluster, _: Context, _: Args, reply: Reply) -> Answer {
    let mut report = Report::default();
    report.field("cluster_state", if cluster.health.is_up { "ok" } else { "fail" });
    report.fields([
        ("cluster_slots_assigned", cluster.count_slots(|_| true)),
        ("cluster_slots_ok", cluster.count_slots(|voter| !voter.is(Flags::FAILING))),
        ("cluster_slots_pfail", cluster.count_slots(|voter| voter.is(Flags::SUSPECTED))),
        ("cluster_slots_fail", cluster.count_slots(|voter| voter.is(Flags::FAILED))),
        ("cluster_known_nodes", cluster.members.len()),
        ("cluster_size", cluster.voters().count()),
    ]);
    report.field("cluster_current_epoch", cluster.current_epoch);
    report.field("cluster_my_epoch", cluster.head_of(cluster.me()).epoch);
    for (way, counts) in [("sent", cluster.links.sent), ("received", cluster.links.received)] {
        for (kind, count) in KINDS.into_iter().zip(counts).filter(|&(_, count)| count > 0) {
            report.field(format_args!("cluster_stats_messages_{kind}_{way}"), count);
        }
        report.field(format_args!("cluster_stats_messages_{way}"), counts.iter().sum::<u64>());
    }
    report.field("total_cluster_links_buffer_limit_exceeded", cluster.links.overflows);
    cluster.migrations.report(&mut report);
    Ok(reply.verbatim(report.as_str().as_bytes()))
}

fn nodes(cluster: &mut Cluster, cx: Context, _: Args, reply: Reply) -> Answer {
    let lines = cluster.members.values().map(|member| cluster.line_of(member, Some(cx.is_tls)) + "\n");
    Ok(reply.verbatim(lines.collect::<String>().as_bytes()))
}

fn replicas(cluster: &mut Cluster, cx: Context, mut args: Args, reply: Reply) -> Answer {
    let primary = cluster.named(&mut args, "Unknown node")?;
    if primary.is(Flags::REPLICA) {
        return Err(CommandError::Err("The specified node is not a master"));
    }
    let lines = cluster.replicas_of(primary.id).map(|replica| cluster.line_of(replica, Some(cx.is_tls)));
    Ok(reply.bulks(lines.collect::<Vec<_>>()))
}

fn count_reports(cluster: &mut Cluster, _: Context, mut args: Args, reply: Reply) -> Answer {
    Ok(reply.count(cluster.named(&mut args, "Unknown node")?.reports.len()))
}

fn offset_of(cluster: &Cluster, member: &Member) -> u64 {
    if member.is(Flags::MYSELF) { cluster.progress.offset } else { member.offset }
}

fn hostname_of(member: &Member) -> Option<Field> {
    (!member.hostname.is_empty()).then(|| text(&member.hostname))
}

fn slots(cluster: &mut Cluster, cx: Context, _: Args, reply: Reply) -> Answer {
    let ranges =
        cluster.voters().flat_map(|owner| owner.slots.ranges().into_iter().map(move |it| (it, owner)));
    let ranges: BTreeMap<_, _> = ranges.map(|(range, owner)| (range.into_inner(), owner)).collect();
    let is_readable = |replica: &&Member| !replica.is(Flags::FAILED) && offset_of(cluster, replica) > 0;
    let kind = cluster.config.cluster_preferred_endpoint_type;
    Ok(reply.with(|out| {
        out.array(ranges.len());
        for ((first, last), owner) in ranges {
            let members: Vec<_> =
                [owner].into_iter().chain(cluster.replicas_of(owner.id).filter(is_readable)).collect();
            out.array(2 + members.len());
            [first, last].into_iter().for_each(|slot| out.count(slot.into()));
            for member in members {
                let host = member.endpoint(&cluster.config).host;
                out.array(4);
                out.bulk_or_null((kind != EndpointType::Unknown).then_some(host.as_bytes()));
                out.count(member.address.port(cx.is_tls).into());
                out.bulk(member.id.bytes());
                let ip = (kind != EndpointType::Ip).then(|| text(member.address.ip_text()));
                let hostname = hostname_of(member).filter(|_| kind != EndpointType::Hostname);
                write_map(out, [("ip", ip), ("hostname", hostname)]);
            }
        }
    }))
}

fn shards(cluster: &mut Cluster, _: Context, _: Args, reply: Reply) -> Answer {
    let mut shards = BTreeMap::<_, Vec<_>>::new();
    for member in cluster.members.values().filter(|member| !member.is(Flags::HANDSHAKE)) {
        shards.entry(cluster.head_of(member).shard).or_default().push(member);
    }
    Ok(reply.with(|out| {
        out.array(shards.len());
        for members in shards.into_values() {
            let ranges: Vec<_> = members.iter().flat_map(|member| member.slots.ranges()).collect();
            out.map(2);
            out.text("slots");
            out.array(2 * ranges.len());
            ranges
                .iter()
                .flat_map(|range| [*range.start(), *range.end()])
                .for_each(|slot| out.count(slot.into()));
            out.text("nodes");
            out.array(members.len());
            members.into_iter().for_each(|member| write_member(cluster, member, out));
        }
    }))
}

fn write_member(cluster: &Cluster, member: &Member, out: &mut Writer) {
    let (offset, is_replica) = (offset_of(cluster, member), member.is(Flags::REPLICA));
    let port = |port: u16| (port != 0).then_some(Field::Number(port.into()));
    let health = match member.is(Flags::FAILED) {
        true => "fail",
        false if is_replica && offset == 0 => "loading",
        false => "online",
    };
    let fields = [
        ("id", Some(text(member.id))),
        ("port", port(member.address.tcp_port)),
        ("tls-port", port(member.address.tls_port)),
        ("ip", Some(text(member.address.ip_text()))),
        ("endpoint", Some(text(member.endpoint(&cluster.config).host))),
        ("hostname", hostname_of(member)),
        ("role", Some(text(if is_replica { "replica" } else { "master" }))),
        ("replication-offset", Some(Field::Number(offset as i64))),
        ("health", Some(text(health))),
    ];
    write_map(out, fields);
}

fn links(cluster: &mut Cluster, _: Context, _: Args, reply: Reply) -> Answer {
    Ok(reply.with(|out| {
        out.counted(Aggregate::Array, |out| {
            let links: Vec<_> = cluster.links.all.values().filter(|link| link.member.is_some()).collect();
            for link in &links {
                let fields = [
                    ("direction", Some(text(if link.ends.is_some() { "from" } else { "to" }))),
                    ("node", link.member.map(text)),
                    ("create-time", Some(Field::Number(cluster.to_unix_ms(Some(link.created_ms))))),
                    ("events", Some(text(if link.output.is_empty() { "r" } else { "rw" }))),
                    ("send-buffer-allocated", Some(Field::Number(link.output.capacity() as i64))),
                    ("send-buffer-used", Some(Field::Number(link.output.len() as i64))),
                ];
                write_map(out, fields);
            }
            links.len()
        });
    }))
}
