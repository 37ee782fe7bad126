//! The sections about what the server holds.

use super::Report;
use crate::command::admin::footprint::{Footprint, human};
use crate::executor::Executor;
use crate::executor::scripts::Scripts;
use crate::executor::stats::system::{self, Allocator};
use crate::keyspace::memory;

impl Report {
    fn size(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        self.field(format_args!("{name}_human"), human(bytes));
    }
}

pub fn memory(executor: &mut Executor, report: &mut Report) {
    let memory = Footprint::measure(executor);
    report.size("used_memory", memory.used);
    report.size("used_memory_rss", memory.resident);
    report.size("used_memory_peak", memory.peak);
    report.field("used_memory_peak_time", executor.stats.peak_memory_ms / 1000);
    report.field("used_memory_peak_perc", format_args!("{:.2}%", memory.peak_percent()));
    report.field("used_memory_overhead", memory.overhead());
    report.field("used_memory_startup", memory.startup);
    report.field("used_memory_dataset", memory.dataset());
    report.field("used_memory_dataset_perc", format_args!("{:.2}%", memory.dataset_percent()));
    report.field("allocator_allocated", memory.allocator.allocated);
    report.field("allocator_active", memory.allocator.active);
    report.field("allocator_resident", memory.allocator.resident);
    if let Some(bytes) = system::total_memory_bytes() {
        report.size("total_system_memory", bytes);
    }
    if let Some(bytes) = memory::limit_bytes() {
        report.size("process_memory_limit", bytes);
        report.size("effective_maxmemory", memory::effective_maxmemory(executor.config.maxmemory));
    }
    scripts(&executor.scripts, report);
    report.size("maxmemory", executor.config.maxmemory);
    report.field("maxmemory_policy", executor.config.maxmemory_policy.name());
    let layers = ["allocator_frag", "allocator_rss", "rss_overhead", "mem_fragmentation"];
    for (layer, (ratio, bytes)) in layers.into_iter().zip(memory.fragmentation()) {
        report.field(format_args!("{layer}_ratio"), format_args!("{ratio:.2}"));
        report.field(format_args!("{layer}_bytes"), bytes);
    }
    report.field("mem_not_counted_for_evict", executor.uncounted_bytes());
    report.field("mem_replication_backlog", memory.backlog);
    report.field("mem_clients_slaves", memory.replicas);
    report.field("mem_clients_normal", memory.clients);
    report.field("mem_aof_buffer", memory.log_buffer);
    report.field("mem_allocator", format_args!("jemalloc-{}", Allocator::version()));
    report.field("lazyfree_pending_objects", executor.keyspace.effects.reclaimer.pending_objects());
    report.field("lazyfreed_objects", executor.keyspace.effects.reclaimer.freed_objects());
}

fn scripts(Scripts { cache, libraries, .. }: &Scripts, report: &mut Report) {
    report.size("used_memory_lua", cache.vm_bytes());
    report.field("used_memory_vm_eval", cache.vm_bytes());
    report.field("used_memory_scripts_eval", cache.overhead_bytes());
    report.field("number_of_cached_scripts", cache.count());
    report.field("number_of_functions", libraries.function_count());
    report.field("number_of_libraries", libraries.iter().len());
    report.field("used_memory_vm_functions", libraries.vm_bytes());
    report.size("used_memory_vm_total", cache.vm_bytes() + libraries.vm_bytes());
    report.field("used_memory_functions", libraries.overhead_bytes());
    report.size("used_memory_scripts", cache.overhead_bytes() + libraries.overhead_bytes());
}

pub fn keyspace(executor: &mut Executor, report: &mut Report) {
    for (index, database) in executor.keyspace.databases().iter().enumerate().filter(|(_, it)| !it.is_empty())
    {
        let (keys, expires, subexpiry) =
            (database.len(), database.volatile_len(), database.volatile_members_len());
        let mean_ttl_ms =
            database.mean_deadline_ms().map_or(0, |at_ms| at_ms.saturating_sub(executor.now_ms()).max(0));
        report.field(
            format_args!("db{index}"),
            format_args!("keys={keys},expires={expires},avg_ttl={mean_ttl_ms},subexpiry={subexpiry}"),
        );
    }
}
