//! The executor's share of INFO.

use std::time::Duration;

use super::Executor;
use super::client::Client;
use super::pubsub::Kind;
use crate::command::Report;

impl Executor {
    pub fn report_clients(&self, report: &mut Report) {
        let all = || self.clients.connected().map(|(_, client)| client);
        let count = |holds: fn(&Client) -> bool| all().filter(|client| holds(client)).count();
        let wakes_on_loss = |&id| self.clients[id].blocked.as_ref().is_some_and(|it| it.wakes_on_loss());
        let has_timeout =
            |client: &Client| client.blocked.as_ref().is_some_and(|it| it.deadline_ms.is_some());
        report.fields([
            ("connected_clients", count(|client| !client.is_replica)),
            ("maxclients", self.config.maxclients),
            ("client_recent_max_input_buffer", all().map(Client::input_bytes).max().unwrap_or(0)),
            ("client_recent_max_output_buffer", all().map(|client| client.unsent().len()).max().unwrap_or(0)),
            ("blocked_clients", count(|client| client.blocked.is_some() || client.is_postponed)),
            ("long_commands_running", self.long.job_count()),
            ("tracking_clients", self.tracking.client_count()),
            ("pubsub_clients", count(|client| !client.subscriptions.is_empty())),
            ("watching_clients", count(|client| !client.watched.is_empty())),
            ("clients_in_timeout_table", count(has_timeout)),
            ("total_watched_keys", self.watchers.queues().count()),
            ("total_blocking_keys", self.waiters.queues().count()),
            (
                "total_blocking_keys_on_nokey",
                self.waiters.queues().filter(|it| it.values().any(wakes_on_loss)).count(),
            ),
        ]);
    }

    pub fn report_stats(&self, report: &mut Report) {
        let (traffic, keyspace) = (&self.clients.traffic, &self.keyspace.counters);
        self.stats.report_totals(report);
        report.fields([
            ("long_commands_started", self.long.started),
            ("long_commands_redone", self.long.redone),
            ("total_connections_received", traffic.connections_received),
            ("rejected_connections", traffic.connections_rejected),
            ("total_net_input_bytes", traffic.input_bytes),
            ("total_net_output_bytes", traffic.output_bytes),
            ("total_reads_processed", traffic.reads),
            ("total_writes_processed", traffic.writes),
            ("client_query_buffer_limit_disconnections", traffic.query_buffer_disconnections),
            ("client_output_buffer_limit_disconnections", traffic.output_buffer_disconnections),
            ("evicted_clients", traffic.evicted_clients),
            ("evicted_scripts", self.scripts.cache.evictions),
            ("evicted_keys", keyspace.evicted_keys),
            ("expired_subkeys", keyspace.expired_members),
            ("expired_keys", keyspace.expired_keys),
            ("keyspace_hits", keyspace.hits),
            ("keyspace_misses", keyspace.misses),
        ]);
        report.fields([
            ("blessed_keys", self.keyspace.databases().iter().map(|it| it.blessed_len()).sum()),
            ("pubsub_channels", self.pubsub.topic_count(Kind::Channel)),
            ("pubsub_patterns", self.pubsub.topic_count(Kind::Pattern)),
            ("pubsubshard_channels", self.pubsub.topic_count(Kind::Shard)),
        ]);
        self.tracking.report(report);
        self.acl.report(report);
    }

    pub fn report_scripts(&self, report: &mut Report) {
        self.scripts.report(report);
    }

    pub fn report_keyspace(&self, report: &mut Report) {
        for (index, database) in self.keyspace.databases().iter().enumerate().filter(|(_, it)| !it.is_empty())
        {
            let (keys, expires, subexpiry) =
                (database.len(), database.volatile_len(), database.volatile_members_len());
            let mean_ttl_ms = database
                .mean_deadline_ms()
                .map_or(0, |at_ms| at_ms.saturating_sub(self.time.unix_ms()).max(0));
            report.field(
                format_args!("db{index}"),
                format_args!("keys={keys},expires={expires},avg_ttl={mean_ttl_ms},subexpiry={subexpiry}"),
            );
        }
    }

    /// The memory of the replicas' connections, or of all others.
    pub fn client_bytes(&self, of_replicas: bool) -> usize {
        let clients = self.clients.connected().map(|(_, client)| client);
        clients.filter(|client| client.is_replica == of_replicas).map(Client::memory_bytes).sum()
    }

    /// Enters a stall in LATENCY, if it is long enough.
    pub fn record_latency(&mut self, event: &'static str, took: Duration) {
        self.stats.record_latency(event, took);
    }

    pub fn reset_stats(&mut self) {
        self.stats.reset();
        (self.long.started, self.long.redone) = (0, 0);
        self.acl.reset_stats();
        self.keyspace.reset_stats();
        (self.clients.traffic, self.scripts.cache.evictions) = Default::default();
    }
}
