//! INFO, under Redis's names. A field for something that Zest does not have or measure is left out.

use super::Handler;
use super::footprint::Footprint;
use crate::command::Arity::AtLeast;
use crate::command::{self, Answer, Args, Categories, Command, Flags, Group, Report};
use crate::executor::{Call, REDIS_VERSION, report_modules};
use crate::memory;
use crate::node::Node;
use crate::resp::Reply;
use crate::time::Time;

pub const COMMANDS: &[Command<Handler>] =
    &[Command::<Handler>::new(Group::Server, "info", AtLeast(1), command::Run::Server(info))
        .docs("[section]...", "Reports on the server: the usual sections, those named, or ALL.")
        .flags(&[Flags::LOADING, Flags::STALE])
        .in_categories(&[Categories::DANGEROUS])];

type Section = fn(&mut Node, &mut Report);

/// Each section's heading, and whether a bare INFO gives it.
const SECTIONS: &[(&str, bool, Section)] = &[
    ("Server", true, server),
    ("Clients", true, |node, report| {
        node.executor.report_clients(report);
        report.fields(node.cluster().map(|cluster| ("cluster_connections", cluster.link_count())));
    }),
    ("Memory", true, memory),
    ("Persistence", true, |node, report| {
        let changes = node.keyspace().effects.changes_made;
        node.durability.report(changes, node.replication.is_transferring(), report)
    }),
    ("Threads", true, |node, report| node.platform.report_threads(report)),
    ("Stats", true, stats),
    ("Replication", true, |node, report| node.replication.report(node.executor.clients(), report)),
    ("CPU", true, |node, report| node.platform.report_cpu(report)),
    ("Hotkeys", true, super::hotkeys::report),
    ("Modules", true, |_, report| report_modules(report)),
    ("Commandstats", false, |node, report| node.executor.stats().report_commands(report)),
    ("Errorstats", true, |node, report| node.executor.stats().report_errors(report)),
    ("Latencystats", false, |node, report| node.executor.stats().report_latencies(report)),
    ("Cluster", true, |node, report| report.flag("cluster_enabled", node.config.cluster_enabled)),
    ("Keyspace", true, |node, report| node.executor.report_keyspace(report)),
];

/// This run of the server.
pub struct Run {
    id: String,
    started_ms: i64,
    pub startup_bytes: usize,
    pub peak_bytes: usize,
    peak_unix_ms: i64,
}

impl Run {
    pub fn new(id: String, time: &Time, used_bytes: usize) -> Self {
        let (started_ms, peak_unix_ms) = (time.monotonic_ms(), time.unix_ms());
        Self { id, started_ms, startup_bytes: used_bytes, peak_bytes: used_bytes, peak_unix_ms }
    }

    pub fn note_memory(&mut self, time: &Time, used_bytes: usize) {
        if used_bytes > self.peak_bytes {
            (self.peak_bytes, self.peak_unix_ms) = (used_bytes, time.unix_ms());
        }
    }
}

fn info(node: &mut Node, _: Call, args: Args, reply: Reply) -> Answer {
    let is_asked = |name: &str| args.rest().iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let (wants_all, wants_usual) =
        (is_asked("all") || is_asked("everything"), args.is_empty() || is_asked("default"));
    let mut report = Report::default();
    for &(title, is_usual, write) in SECTIONS {
        if wants_all || (wants_usual && is_usual) || is_asked(title) {
            report.heading(title);
            write(node, &mut report);
        }
    }
    Ok(reply.verbatim(report.as_str().as_bytes()))
}

fn server(Node { config, time, run, platform, lifecycle, .. }: &mut Node, report: &mut Report) {
    let uptime_seconds = time.seconds_since(run.started_ms);
    report.field("redis_version", REDIS_VERSION);
    report.field("server_name", "zest");
    report.field("zest_version", env!("CARGO_PKG_VERSION"));
    report.field("redis_mode", if config.cluster_enabled { "cluster" } else { "standalone" });
    platform.report_process(config, report);
    report.field("run_id", &run.id);
    report.field("tcp_port", if config.port == 0 { config.tls_port } else { config.port });
    report.field("server_time_usec", time.unix_us());
    report.field("uptime_in_seconds", uptime_seconds);
    report.field("uptime_in_days", uptime_seconds / 86_400);
    report.field("hz", config.hz);
    report.field("configured_hz", config.hz);
    report.field("config_file", config.file.clone().unwrap_or_default().display());
    report.fields(
        lifecycle.deadline_ms().map(|ms| ("shutdown_in_milliseconds", (ms - time.monotonic_ms()).max(0))),
    );
}

fn stats(node: &mut Node, report: &mut Report) {
    node.executor.report_stats(report);
    node.replication.report_stats(report);
    node.durability.report_stats(report);
    report.field("migrate_cached_sockets", node.migration_targets.count());
}

fn memory(node: &mut Node, report: &mut Report) {
    let footprint = Footprint::measure(node);
    let (process, reclaimer) = (&footprint.process, &node.keyspace().effects.reclaimer);
    report.size("used_memory", footprint.used);
    report.size("used_memory_rss", process.resident);
    report.size("used_memory_peak", footprint.peak);
    report.field("used_memory_peak_time", node.run.peak_unix_ms / 1000);
    report.field("used_memory_peak_perc", format_args!("{:.2}%", footprint.peak_percent()));
    report.field("used_memory_overhead", footprint.overhead());
    report.field("used_memory_startup", footprint.startup);
    report.field("used_memory_dataset", footprint.dataset());
    report.field("used_memory_dataset_perc", format_args!("{:.2}%", footprint.dataset_percent()));
    report.field("allocator_allocated", process.allocated);
    report.field("allocator_active", process.active);
    report.field("allocator_resident", process.allocator_resident);
    if let Some(bytes) = process.total {
        report.size("total_system_memory", bytes);
    }
    if let Some(bytes) = memory::limit_bytes() {
        report.size("process_memory_limit", bytes);
        report.size("effective_maxmemory", memory::effective_maxmemory(node.config.maxmemory));
    }
    node.executor.report_scripts(report);
    report.size("maxmemory", node.config.maxmemory);
    report.field("maxmemory_policy", node.config.maxmemory_policy.name());
    let layers = ["allocator_frag", "allocator_rss", "rss_overhead", "mem_fragmentation"];
    for (layer, (ratio, bytes)) in layers.into_iter().zip(footprint.fragmentation()) {
        report.field(format_args!("{layer}_ratio"), format_args!("{ratio:.2}"));
        report.field(format_args!("{layer}_bytes"), bytes);
    }
    report.field("mem_not_counted_for_evict", node.executor.uncounted_bytes());
    report.field("mem_replication_backlog", footprint.backlog);
    report.field("mem_clients_slaves", footprint.replicas);
    report.field("mem_clients_normal", footprint.clients);
    node.membership.iter().for_each(|it| it.cluster.report_memory(node.executor.clients(), report));
    report.field("mem_aof_buffer", footprint.log_buffer);
    report.field("mem_allocator", &process.allocator);
    report.field("lazyfree_pending_objects", reclaimer.pending_objects());
    report.field("lazyfreed_objects", reclaimer.freed_objects());
}
