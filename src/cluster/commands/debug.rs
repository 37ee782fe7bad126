//! The subcommands of DEBUG with which tests of failover disturb the bus.

use crc_fast::{CrcAlgorithm, checksum};

use crate::cluster::Cluster;
use crate::command::{Answer, Args};
use crate::resp::{CommandError, Reply};

type Handler = fn(&mut Cluster, Args, Reply) -> Answer;

const SUBCOMMANDS: [(&str, Handler); 3] =
    [("CLUSTERLINK", kill_links), ("DROP-CLUSTER-PACKET-FILTER", drop_kind), ("INTERNAL_SECRET", secret)];

impl Cluster {
    /// Takes the next argument if it names one.
    pub fn debug_subcommand(args: &mut Args) -> Option<Handler> {
        SUBCOMMANDS.into_iter().find(|(name, _)| args.eat(name)).map(|(_, handler)| handler)
    }
}

fn secret(cluster: &mut Cluster, args: Args, reply: Reply) -> Answer {
    args.at_most(0)?;
    Ok(reply.integer(checksum(CrcAlgorithm::Crc16Xmodem, cluster.secret.bytes()) as i64))
}

fn drop_kind(cluster: &mut Cluster, mut args: Args, reply: Reply) -> Answer {
    args.at_most(1)?;
    cluster.links.dropped_kind = args.integer()?.try_into().ok();
    Ok(reply.ok())
}

fn kill_links(cluster: &mut Cluster, mut args: Args, reply: Reply) -> Answer {
    if args.len() != 3 || !args.eat("KILL") {
        return Err(args.bad_subcommand());
    }
    let is_inbound = match args.keyword().as_deref().unwrap_or_default() {
        b"TO" => Some(false),
        b"FROM" => Some(true),
        b"ALL" => None,
        _ => return Err(CommandError::Syntax),
    };
    let node = if args.eat("ALL") { None } else { Some(cluster.named(&mut args, "Unknown node")?.id) };
    cluster.links.close_where(|_, link| {
        link.member.is_some_and(|member| node.is_none_or(|node| node == member))
            && is_inbound.is_none_or(|is_inbound| is_inbound == link.ends.is_some())
    });
    Ok(reply.ok())
}
