//! Keeps memory within `maxmemory`, and within what the process may have.

use super::Executor;
use crate::collections::is_any_table_full;
use crate::collections::size_class;
use crate::command::Flags;
use crate::keyspace::Eviction;
use crate::memory;
use crate::resp::CommandError;

impl Executor {
    #[inline(always)]
    pub(super) fn is_short_of_memory(&self) -> bool {
        memory::used_bytes() > self.admission.maxmemory || is_any_table_full()
    }

    /// With no `maxmemory`, the process's limit still bounds the data, but evicts nothing.
    pub(super) fn evict(&mut self) -> Eviction {
        let is_exempt = self.admission.conditions.is_replica && self.config.replica_ignore_maxmemory;
        if is_any_table_full() {
            return Eviction::Failed;
        } else if is_exempt && self.config.replica_read_only {
            return Eviction::Done;
        }
        self.clients.evict_if_grown();
        let setting = if is_exempt { 0 } else { self.config.maxmemory };
        let limit_bytes =
            memory::effective_maxmemory(setting) + self.uncounted_bytes() + self.clients.dropped_bytes;
        let may_evict = setting > 0 && self.may_change_data();
        let eviction = self.own_unit(|it| it.keyspace.evict(limit_bytes, may_evict, &it.config));
        if eviction == Eviction::Running {
            self.schedule.slice_soon(self.time.monotonic_ms());
        }
        eviction
    }

    /// A script or a transaction may pass `maxmemory`, so as not to be left half done, but must stop short
    /// of the process's limit. Its effects wait in the journal until it ends.
    #[inline]
    pub(super) fn check_process_limit(&self, flags: Flags) -> Result<(), CommandError> {
        let is_exhausted = || {
            (flags.contains(Flags::DENYOOM) && memory::spare_bytes() == 0)
                || self.keyspace.effects.journal.heap_bytes() > memory::most_buffer_bytes()
        };
        if flags.contains(Flags::WRITE) && is_exhausted() { Err(CommandError::OutOfMemory) } else { Ok(()) }
    }

    /// Memory that does not count against `maxmemory`: evicting would only make it grow, or, for large
    /// requests and long commands, would pay twice for a value that is on its way.
    pub fn uncounted_bytes(&self) -> usize {
        self.log_buffer_bytes()
            + self.admission.conditions.replica_buffer_bytes
            + self.clients.large_input_bytes
            + memory::aside_bytes()
    }

    pub fn log_buffer_bytes(&self) -> usize {
        size_class(self.keyspace.effects.journal.heap_bytes()) + self.admission.conditions.log_buffer_bytes
    }
}
