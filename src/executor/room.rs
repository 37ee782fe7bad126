//! Keeps memory within `maxmemory` by evicting keys, and clients' buffers within `maxmemory-clients`.

use super::Executor;
use super::client::{Closing, Origin};
use super::clients::ClientId;
use crate::collections::is_any_table_full;
use crate::command::Flags;
use crate::keyspace::{Room, memory};
use crate::resp::CommandError;

impl Executor {
    #[inline(always)]
    pub(super) fn is_over_maxmemory(&self) -> bool {
        memory::used_bytes() > self.maxmemory
    }

    #[inline(always)]
    pub(super) fn is_short_of_memory(&self) -> bool {
        self.is_over_maxmemory() || is_any_table_full()
    }

    /// With no `maxmemory`, the process's limit still bounds the data, but evicts nothing.
    pub(super) fn make_room(&mut self) -> Room {
        let is_exempt = self.replication.is_replica() && self.config.replica_ignore_maxmemory;
        if !self.is_over_maxmemory() || (is_exempt && self.config.replica_read_only) {
            return Room::Enough;
        }
        self.evict_clients_if_grown();
        let setting = if is_exempt { 0 } else { self.config.maxmemory };
        let limit_bytes = memory::effective_maxmemory(setting) + self.uncounted_bytes() + self.dropped_bytes;
        self.note_observers();
        let may_evict = setting > 0 && self.may_change_data();
        let room = self.keyspace.make_room(limit_bytes, may_evict, &self.config);
        self.spread_news(None);
        if room == Room::Coming {
            self.schedule.work_soon(self.time.monotonic_ms());
        }
        room
    }

    /// A script or a transaction may pass `maxmemory`, so as not to be left half done, but must stop short
    /// of the process's limit. Its effects wait in the journal until it ends.
    pub(super) fn check_nested_write(&self, flags: Flags) -> Result<(), CommandError> {
        let is_exhausted = flags.contains(Flags::DENYOOM) && memory::spare_bytes() == 0;
        if is_exhausted || self.keyspace.effects.journal.heap_bytes() > memory::most_buffer_bytes() {
            return Err(CommandError::OutOfMemory);
        }
        Ok(())
    }

    /// Whether the process's limit leaves room for a request, of which a buffer of `held_bytes` has a part.
    pub fn has_room_for_request(&self, len: usize, held_bytes: usize) -> bool {
        let copies = memory::COPIES + self.replicas().count();
        len <= memory::SMALL_BYTES || len * copies <= memory::spare_bytes() + held_bytes
    }

    /// Memory that does not count against `maxmemory`: evicting would only make it grow, or, for input,
    /// would pay twice for a value that is on its way.
    pub fn uncounted_bytes(&self) -> usize {
        self.log_buffer_bytes() + self.replica_output_bytes() + self.input_buffer_bytes
    }

    pub fn log_buffer_bytes(&self) -> usize {
        memory::rounded(self.keyspace.effects.journal.heap_bytes()) + self.durability.buffered_bytes()
    }

    #[inline]
    pub(super) fn note_input_capacity(&mut self, id: ClientId, capacity: usize) {
        let old = std::mem::replace(&mut self.clients[id].input_capacity, capacity);
        self.input_buffer_bytes += memory::rounded(capacity);
        self.input_buffer_bytes -= memory::rounded(old);
    }

    /// Zero for none. A tiny limit would drop even the client that came to raise it.
    #[inline]
    fn clients_limit_bytes(&self) -> usize {
        match self.config.maxmemory_clients.bytes(self.config.maxmemory) {
            0 => 0,
            bytes => bytes.max(128 << 10),
        }
    }

    /// Adding up every client's memory is worth it only once the total has grown by a fair part of the limit.
    #[inline]
    pub(super) fn evict_clients_if_grown(&mut self) {
        let limit_bytes = self.clients_limit_bytes();
        self.least_used_bytes = self.least_used_bytes.min(memory::used_bytes());
        if limit_bytes > 0 && memory::used_bytes() > self.least_used_bytes + limit_bytes / 32 {
            self.evict_clients();
        }
    }

    /// Drops the largest clients while all together hold more than `maxmemory-clients`.
    pub(super) fn evict_clients(&mut self) {
        let limit_bytes = self.clients_limit_bytes();
        if limit_bytes == 0 {
            return;
        }
        let users = self.clients.iter().filter(|(_, client)| {
            client.origin == Origin::User && client.replica.is_none() && client.closing != Some(Closing::Now)
        });
        let mut sizes: Vec<_> =
            users.map(|(id, client)| (!client.no_evict, client.memory_bytes(), id)).collect();
        let mut total: usize = sizes.iter().map(|&(_, bytes, _)| bytes).sum();
        if total > limit_bytes {
            sizes.sort_unstable();
        }
        while let Some((true, bytes, id)) = sizes.pop_if(|_| total > limit_bytes) {
            total -= bytes;
            self.stats.counters.evicted_clients += 1;
            self.drop_client(id, "clients hold more than maxmemory-clients");
        }
        self.least_used_bytes = memory::used_bytes();
    }
}
