//! The state of replication as INFO and ROLE give it. Sentinel reads both.

use super::Replication;
use super::replicas::Stage;
use super::stream::Stream;
use super::upstream::{Link, Upstream};
use crate::command::Report;
use crate::config::Primary;
use crate::executor::Clients;
use crate::resp::Writer;

impl Replication {
    pub fn report(&self, clients: &Clients, report: &mut Report) {
        report.field("role", if self.is_replica() { "slave" } else { "master" });
        if let Some(upstream) = &self.upstream {
            self.report_upstream(upstream, clients, report);
        }
        self.report_replicas(report);
        self.report_stream(report);
    }

    pub fn report_stats(&self, report: &mut Report) {
        report.fields([
            ("sync_full", self.counters.full_syncs),
            ("sync_partial_ok", self.counters.partial_syncs),
            ("sync_partial_err", self.counters.refused_partial_syncs),
            ("unexpected_error_replies", self.counters.unexpected_errors),
        ]);
    }

    fn report_upstream(&self, upstream: &Upstream, clients: &Clients, report: &mut Report) {
        let seconds_since =
            |then_ms: Option<i64>| then_ms.map_or(-1, |then_ms| self.time.seconds_since(then_ms) as i64);
        let client = upstream.client().map(|id| &clients[id]);
        report.field("master_host", upstream.primary.host.escape_debug());
        report.field("master_port", upstream.primary.port);
        report.field("master_link_status", if client.is_some() { "up" } else { "down" });
        report
            .field("master_last_io_seconds_ago", seconds_since(client.map(|client| client.last_heard_ms())));
        report.flag("master_sync_in_progress", matches!(upstream.link, Link::Syncing));
        let unapplied = upstream.unapplied.len() + client.map_or(0, |client| client.input_bytes());
        report.field("slave_read_repl_offset", self.stream.offset + unapplied as u64);
        report.field("slave_repl_offset", self.stream.offset);
        if client.is_none() {
            report.field("master_link_down_since_seconds", seconds_since(upstream.down_since_ms));
        }
        if let Link::Halted(reason) = &upstream.link {
            report.field("master_link_stopped_by", reason);
        }
        report.field("slave_priority", self.config.replica_priority);
        report.flag("slave_read_only", self.config.replica_read_only);
        report.flag("replica_announced", self.config.replica_announced);
    }

    fn report_replicas(&self, report: &mut Report) {
        report.field("connected_slaves", self.replicas.len());
        report.fields(self.good_replicas().map(|good| ("min_slaves_good_slaves", good)));
        for (index, replica) in self.replicas.iter().enumerate() {
            let state = match replica.stage {
                Stage::Receiving if self.is_sending_file() => "send_bulk",
                Stage::Queued | Stage::Receiving => "wait_bgsave",
                Stage::Loading | Stage::Online => "online",
            };
            let Primary { host, port } = &replica.address;
            let (offset, lag) =
                (replica.acked_offset.unwrap_or(0), self.time.seconds_since(replica.heard_ms));
            report.field(
                format_args!("slave{index}"),
                format_args!("ip={host},port={port},state={state},offset={offset},lag={lag}"),
            );
        }
    }

    fn report_stream(&self, report: &mut Report) {
        let Stream { id, offset, previous, backlog, .. } = &self.stream;
        let failover = match (self.is_failing_over(), self.is_replica()) {
            (false, _) => "no-failover",
            (true, false) => "waiting-for-sync",
            (true, true) => "failover-in-progress",
        };
        let backlog_len = backlog.as_ref().map(|backlog| backlog.len() as u64);
        report.field("master_failover_state", failover);
        report.field("master_replid", id);
        report
            .field("master_replid2", previous.as_ref().map_or_else(|| "0".repeat(40), |(id, _)| id.clone()));
        report.field("master_repl_offset", offset);
        report.field("second_repl_offset", previous.as_ref().map_or(-1, |&(_, end)| i128::from(end) + 1));
        report.flag("repl_backlog_active", backlog.is_some());
        report.field("repl_backlog_size", self.config.repl_backlog_size);
        report.field("repl_backlog_first_byte_offset", backlog_len.map_or(0, |len| offset + 1 - len));
        report.field("repl_backlog_histlen", backlog_len.unwrap_or(0));
    }

    pub(super) fn write_role(&self, out: &mut Writer) {
        let offset = self.stream.offset as i64;
        let Some(Upstream { primary, link, .. }) = &self.upstream else {
            out.array(3);
            out.text("master");
            out.integer(offset);
            out.array(self.online_replicas().count());
            for replica in self.online_replicas() {
                let Primary { host, port } = &replica.address;
                out.bulks([host, &port.to_string(), &replica.acked_offset.unwrap_or(0).to_string()]);
            }
            return;
        };
        out.array(5);
        out.text("slave");
        out.text(&primary.host);
        out.integer(primary.port.into());
        out.text(match link {
            Link::Down { .. } | Link::Halted(_) => "connect",
            Link::Connecting => "connecting",
            Link::Syncing => "sync",
            Link::Up(_) => "connected",
        });
        out.integer(if matches!(link, Link::Up(_)) { offset } else { -1 });
    }
}
