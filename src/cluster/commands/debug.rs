//! The subcommands of DEBUG with which tests of failover disturb the bus.

use crc_fast::{CrcAlgorithm, checksum};

use crate::cluster::Cluster;
use crate::command::{Answer, Args};
use crate::resp::{CommandError, Reply};

impl Cluster {
    /// `args` start with the subcommand.
    pub fn debug(&mut self, mut args: Args, reply: Reply) -> Answer {
        match (args.keyword().as_deref().unwrap_or_default(), args.len()) {
            (b"INTERNAL_SECRET", 0) => {
                return Ok(reply.integer(checksum(CrcAlgorithm::Crc16Xmodem, self.secret.bytes()) as i64));
            }
            (b"DROP-CLUSTER-PACKET-FILTER", 1) => self.links.dropped_kind = args.integer()?.try_into().ok(),
            (b"CLUSTERLINK", 3) if args.eat("KILL") => {
                let is_inbound = match args.keyword().as_deref().unwrap_or_default() {
                    b"TO" => Some(false),
                    b"FROM" => Some(true),
                    b"ALL" => None,
                    _ => return Err(CommandError::Syntax),
                };
                let node =
                    if args.eat("ALL") { None } else { Some(self.named(&mut args, "Unknown node")?.id) };
                self.links.close_where(|_, link| {
                    link.member.is_some_and(|member| node.is_none_or(|node| node == member))
                        && is_inbound.is_none_or(|is_inbound| is_inbound == link.ends.is_some())
                });
            }
            _ => return Err(args.bad_subcommand()),
        }
        Ok(reply.ok())
    }
}
