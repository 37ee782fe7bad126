//! Where the memory is, as INFO and MEMORY both report it.

use crate::keyspace::Database;
use crate::memory;
use crate::node::{Node, ProcessMemory};

/// All in bytes.
pub struct Footprint {
    pub used: usize,
    pub peak: usize,
    pub startup: usize,
    pub process: ProcessMemory,
    pub clients: usize,
    pub replicas: usize,
    pub backlog: usize,
    pub log_buffer: usize,
}

impl Footprint {
    pub fn measure(node: &mut Node) -> Self {
        // A hole among the keys is fragmentation, as it is in an allocator, and eviction takes it for free.
        let holes = node.keyspace().databases().iter().map(Database::hole_bytes).sum();
        let used = memory::used_bytes().saturating_sub(holes);
        node.run.note_memory(&node.time, used);
        Self {
            used,
            peak: node.run.peak_bytes,
            startup: node.run.startup_bytes,
            process: node.platform.memory(),
            clients: node.executor.client_bytes(false),
            replicas: node.executor.client_bytes(true),
            backlog: node.replication.backlog_heap_bytes(),
            log_buffer: node.executor.log_buffer_bytes(),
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
        let ProcessMemory { allocated, active, allocator_resident: held, resident, .. } = self.process;
        [(active, allocated), (held, active), (resident, held), (resident, self.used)]
            .map(|(outer, inner)| (ratio(outer, inner), outer as i64 - inner as i64))
    }
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}
