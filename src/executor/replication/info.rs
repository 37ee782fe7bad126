//! The state of replication as INFO and ROLE give it. Sentinel reads both.

use super::replicas::Stage;
use super::upstream::{Link, Upstream};
use crate::executor::Executor;
use crate::resp::Writer;

type Fields = Vec<(String, String)>;

fn add(fields: &mut Fields, name: impl Into<String>, value: impl ToString) {
    fields.push((name.into(), value.to_string()));
}

impl Executor {
    pub fn replication_info(&self) -> Fields {
        let mut fields = Fields::new();
        add(&mut fields, "role", if self.replication.is_replica() { "slave" } else { "master" });
        if let Some(upstream) = &self.replication.upstream {
            self.describe_upstream(upstream, &mut fields);
        }
        self.describe_replicas(&mut fields);
        self.describe_history(&mut fields);
        fields
    }

    fn describe_upstream(&self, upstream: &Upstream, fields: &mut Fields) {
        let seconds_since =
            |then_ms: Option<i64>| then_ms.map_or(-1, |then_ms| (self.time.monotonic_ms() - then_ms) / 1000);
        let (client, offset) =
            (upstream.client().map(|id| &self.clients[id]), self.replication.history.offset);
        add(fields, "master_host", upstream.primary.host.escape_debug());
        add(fields, "master_port", upstream.primary.port);
        add(fields, "master_link_status", if client.is_some() { "up" } else { "down" });
        add(fields, "master_last_io_seconds_ago", seconds_since(client.map(|client| client.last_active_ms)));
        add(fields, "master_sync_in_progress", u8::from(matches!(upstream.link, Link::Syncing)));
        let unapplied = self.unapplied_bytes() + client.map_or(0, |client| client.input_bytes);
        add(fields, "slave_read_repl_offset", offset + unapplied as u64);
        add(fields, "slave_repl_offset", offset);
        if client.is_none() {
            add(fields, "master_link_down_since_seconds", seconds_since(upstream.down_since_ms));
        }
        if let Link::Halted(reason) = &upstream.link {
            add(fields, "master_link_stopped_by", reason);
        }
        add(fields, "slave_priority", self.config.replica_priority);
        add(fields, "slave_read_only", u8::from(self.config.replica_read_only));
        add(fields, "replica_announced", u8::from(self.config.replica_announced));
    }

    fn describe_replicas(&self, fields: &mut Fields) {
        add(fields, "connected_slaves", self.replication.replicas.len());
        if self.needs_good_replicas() {
            add(fields, "min_slaves_good_slaves", self.good_replicas());
        }
        for (index, (id, replica)) in self.replicas().enumerate() {
            let state = match replica.stage {
                Stage::Queued => "wait_bgsave",
                Stage::Receiving => "send_bulk",
                Stage::Loading | Stage::Online => "online",
            };
            let ((host, port), lag) =
                (self.address_of(id, replica), (self.time.monotonic_ms() - replica.heard_ms) / 1000);
            let line =
                format!("ip={host},port={port},state={state},offset={},lag={lag}", replica.acked_offset);
            add(fields, format!("slave{index}"), line);
        }
    }

    fn describe_history(&self, fields: &mut Fields) {
        let history = &self.replication.history;
        let failover = match (self.is_failing_over(), self.replication.is_replica()) {
            (false, _) => "no-failover",
            (true, false) => "waiting-for-sync",
            (true, true) => "failover-in-progress",
        };
        add(fields, "master_failover_state", failover);
        add(fields, "master_replid", &history.id);
        add(
            fields,
            "master_replid2",
            history.parent.as_ref().map_or_else(|| "0".repeat(40), |(id, _)| id.clone()),
        );
        add(fields, "master_repl_offset", history.offset);
        add(
            fields,
            "second_repl_offset",
            history.parent.as_ref().map_or(-1, |&(_, end)| i128::from(end) + 1),
        );
        add(fields, "repl_backlog_active", u8::from(history.has_backlog()));
        add(fields, "repl_backlog_size", self.config.repl_backlog_size);
        let first_byte = history.offset + 1 - history.backlog_len() as u64;
        add(fields, "repl_backlog_first_byte_offset", if history.has_backlog() { first_byte } else { 0 });
        add(fields, "repl_backlog_histlen", history.backlog_len());
    }

    pub fn write_role(&self, out: &mut Writer) {
        let offset = self.replication.history.offset as i64;
        let Some(Upstream { primary, link, .. }) = &self.replication.upstream else {
            out.array(3);
            out.text("master");
            out.integer(offset);
            out.array(self.online_replicas().count());
            for (id, replica) in self.online_replicas() {
                let (host, port) = self.address_of(id, replica);
                out.bulks([host, port.to_string(), replica.acked_offset.to_string()]);
            }
            return;
        };
        out.array(5);
        out.text("slave");
        out.text(&primary.host);
        out.integer(primary.port.into());
        out.text(match link {
            Link::Down { .. } | Link::Halted(_) => "connect",
            Link::Calling => "connecting",
            Link::Syncing => "sync",
            Link::Up(_) => "connected",
        });
        out.integer(if matches!(link, Link::Up(_)) { offset } else { -1 });
    }
}
