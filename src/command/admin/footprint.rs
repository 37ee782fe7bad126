//! Where the memory is, as INFO and MEMORY both report it.

use super::client_list::{Kind, connections};
use crate::executor::Executor;
use crate::executor::stats::system::{self, Allocator};
use crate::keyspace::{Database, memory};

/// All in bytes.
pub struct Footprint {
    pub used: usize,
    pub peak: usize,
    pub startup: usize,
    pub resident: usize,
    pub allocator: Allocator,
    pub clients: usize,
    pub replicas: usize,
    pub backlog: usize,
    pub log_buffer: usize,
}

impl Footprint {
    pub fn measure(executor: &mut Executor) -> Self {
        // A hole among the keys is fragmentation, as it is in an allocator, and eviction takes it for free.
        let holes = executor.keyspace.databases().iter().map(Database::hole_bytes).sum();
        let used = memory::used_bytes().saturating_sub(holes);
        executor.stats.note_memory(executor.now_ms() as u64, used);
        let allocator = Allocator::read();
        let of_clients = |are_replicas: bool| {
            let clients = connections(executor).map(|(_, client)| client);
            clients
                .filter(|client| (Kind::of(client) == Kind::Replica) == are_replicas)
                .map(|it| it.memory_bytes())
                .sum()
        };
        Self {
            used,
            peak: executor.stats.peak_memory,
            startup: executor.stats.startup_memory,
            resident: system::resident_bytes().unwrap_or(allocator.resident),
            allocator,
            clients: of_clients(false),
            replicas: of_clients(true),
            backlog: executor.replication.history.backlog_heap_bytes(),
            log_buffer: executor.log_buffer_bytes(),
        }
    }

    pub fn overhead(&self) -> usize {
        (self.startup + self.clients + self.replicas + self.backlog + self.log_buffer).min(self.used)
    }

    pub fn dataset(&self) -> usize {
        self.used - self.overhead()
    }

    /// The data's share of what was allocated since the start.
    pub fn dataset_percent(&self) -> f64 {
        100.0 * ratio(self.dataset(), self.used.saturating_sub(self.startup))
    }

    pub fn peak_percent(&self) -> f64 {
        100.0 * ratio(self.used, self.peak)
    }

    /// Each layer's memory over that of the layer within, as a ratio and as a difference: the allocator's
    /// pages over its allocations, what it holds over its pages, the process over that, and all over `used`.
    pub fn fragmentation(&self) -> [(f64, i64); 4] {
        let Allocator { allocated, active, resident } = self.allocator;
        [(active, allocated), (resident, active), (self.resident, resident), (self.resident, self.used)]
            .map(|(outer, inner)| (ratio(outer, inner), outer as i64 - inner as i64))
    }
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// A size as Redis's `_human` fields give it.
pub fn human(bytes: usize) -> String {
    match bytes.checked_ilog2().unwrap_or(0) as usize / 10 {
        0 => format!("{bytes}B"),
        power => format!("{:.2}{}", bytes as f64 / (1_u64 << (10 * power)) as f64, b" KMGTPE"[power] as char),
    }
}
