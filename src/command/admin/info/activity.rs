//! The sections about clients and what they have asked for.

use super::Report;
use crate::command::admin::client_list::connections;
use crate::command::table;
use crate::executor::acl::Reason;
use crate::executor::pubsub::Kind;
use crate::executor::{Client, Executor};

pub fn clients(executor: &mut Executor, report: &mut Report) {
    let all = || connections(executor).map(|(_, client)| client);
    let count = |holds: fn(&Client) -> bool| all().filter(|client| holds(client)).count();
    let wakes_on_loss = |&id| executor.clients[id].blocked.as_ref().is_some_and(|it| it.wakes_on_loss());
    let blocking_keys = || executor.waiters.keys.queues();
    report.fields([
        ("connected_clients", count(|client| client.replica.is_none())),
        ("maxclients", executor.config.maxclients),
        ("client_recent_max_input_buffer", all().map(|client| client.input_bytes).max().unwrap_or(0)),
        ("client_recent_max_output_buffer", all().map(Client::unsent_bytes).max().unwrap_or(0)),
        ("blocked_clients", count(|client| client.blocked.is_some() || client.is_postponed)),
        ("tracking_clients", executor.tracking.clients.len()),
        ("pubsub_clients", count(|client| !client.subscriptions.is_empty())),
        ("watching_clients", count(|client| !client.watched.is_empty())),
        (
            "clients_in_timeout_table",
            count(|it| it.blocked.as_ref().is_some_and(|it| it.deadline_ms.is_some())),
        ),
        ("total_watched_keys", executor.watchers.queues().count()),
        ("total_blocking_keys", blocking_keys().count()),
        (
            "total_blocking_keys_on_nokey",
            blocking_keys().filter(|queue| queue.values().any(wakes_on_loss)).count(),
        ),
    ]);
}

pub fn stats(executor: &mut Executor, report: &mut Report) {
    let (stats, keyspace) = (&executor.stats, &executor.keyspace.counters);
    let (counters, rates, syncs) = (&stats.counters, &stats.rates, &executor.replication.counters);
    report.fields([
        ("total_connections_received", counters.connections_received),
        ("total_commands_processed", stats.calls.total()),
        ("instantaneous_ops_per_sec", rates.commands as u64),
        ("total_net_input_bytes", counters.input_bytes),
        ("total_net_output_bytes", counters.output_bytes),
    ]);
    report.field("instantaneous_input_kbps", format_args!("{:.2}", rates.input_bytes / 1024.0));
    report.field("instantaneous_output_kbps", format_args!("{:.2}", rates.output_bytes / 1024.0));
    report.fields([
        ("rejected_connections", counters.connections_rejected),
        ("sync_full", syncs.full_syncs),
        ("sync_partial_ok", syncs.partial_syncs),
        ("sync_partial_err", syncs.refused_partial_syncs),
        ("expired_subkeys", keyspace.expired_members),
        ("expired_keys", keyspace.expired_keys),
        ("evicted_keys", keyspace.evicted_keys),
        ("evicted_clients", counters.evicted_clients),
        ("evicted_scripts", executor.scripts.cache.evictions),
        ("keyspace_hits", keyspace.hits),
        ("keyspace_misses", keyspace.misses),
        ("latest_fork_usec", executor.durability.counters().latest_fork_us),
        ("total_forks", executor.durability.counters().forks),
        ("unexpected_error_replies", counters.unexpected_error_replies),
        ("total_error_replies", stats.errors.total),
        ("total_reads_processed", counters.reads),
        ("total_writes_processed", counters.writes),
        ("client_query_buffer_limit_disconnections", counters.query_buffer_disconnections),
        ("client_output_buffer_limit_disconnections", counters.output_buffer_disconnections),
        ("acl_access_denied_auth", executor.acl.log.count(Reason::Auth)),
        ("acl_access_denied_cmd", executor.acl.log.count(Reason::Command)),
        ("acl_access_denied_key", executor.acl.log.count(Reason::Key)),
        ("acl_access_denied_channel", executor.acl.log.count(Reason::Channel)),
    ]);
    registries(executor, report);
}

fn registries(Executor { pubsub, tracking, storage, .. }: &Executor, report: &mut Report) {
    report.fields([
        ("pubsub_channels", pubsub.topics.names(Kind::Channel).len()),
        ("pubsub_patterns", pubsub.topics.names(Kind::Pattern).len()),
        ("pubsubshard_channels", pubsub.topics.names(Kind::Shard).len()),
        ("tracking_total_keys", tracking.readers.key_count()),
        ("tracking_total_items", tracking.readers.item_count()),
        ("tracking_total_prefixes", tracking.prefixes.count()),
        ("migrate_cached_sockets", storage.targets.count()),
    ]);
}

pub fn commands(executor: &mut Executor, report: &mut Report) {
    for command in table() {
        let stats = executor.stats.calls.of(command.id);
        let (calls, rejected, failed, total_us) =
            (stats.calls, stats.rejected, stats.failed, stats.total_ns / 1000);
        if calls + rejected + failed > 0 {
            let mean_us = stats.total_ns as f64 / 1000.0 / calls.max(1) as f64;
            report.field(
                format_args!("cmdstat_{}", command.name),
                format_args!(
                    "calls={calls},usec={total_us},usec_per_call={mean_us:.2},rejected_calls={rejected},\
                     failed_calls={failed}"
                ),
            );
        }
    }
}

pub fn errors(executor: &mut Executor, report: &mut Report) {
    for (code, count) in executor.stats.errors.by_code() {
        report.field(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

pub fn latencies(executor: &mut Executor, report: &mut Report) {
    for command in table().iter().filter(|_| executor.config.latency_tracking) {
        if let Some(histogram) = &executor.stats.calls.of(command.id).histogram {
            let describe =
                |&rank| format!("p{rank}={:.3}", histogram.value_at_percentile(rank) as f64 / 1000.0);
            let percentiles: Vec<_> =
                executor.config.latency_tracking_info_percentiles.iter().map(describe).collect();
            report.field(format_args!("latency_percentiles_usec_{}", command.name), percentiles.join(","));
        }
    }
}
