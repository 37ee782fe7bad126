//! Keeps memory within `maxmemory` by evicting keys, and clients' buffers within `maxmemory-clients`.

use super::Executor;
use super::client::{Closing, Origin};
use crate::collections::is_any_table_full;
use crate::keyspace::{Room, memory};

impl Executor {
    #[inline(always)]
    pub(super) fn is_short_of_memory(&self) -> bool {
        (1..memory::used_bytes()).contains(&self.config.maxmemory) || is_any_table_full()
    }

    pub(super) fn make_room(&mut self) -> Room {
        let is_exempt = self.replication.is_replica() && self.config.replica_ignore_maxmemory;
        if memory::used_bytes() <= self.config.maxmemory || is_exempt {
            return Room::Enough;
        }
        self.evict_clients_if_grown();
        let limit_bytes = self.config.maxmemory.saturating_add(self.uncounted_bytes() + self.dropped_bytes);
        self.note_observers();
        let may_evict = self.may_change_data();
        let room = self.keyspace.make_room(limit_bytes, may_evict, &self.config);
        self.spread_news(None);
        if room == Room::Coming {
            self.schedule.work_soon(self.time.monotonic_ms());
        }
        room
    }

    /// Memory that does not count against `maxmemory`, because evicting would only make it grow.
    pub fn uncounted_bytes(&self) -> usize {
        self.keyspace.effects.journal.heap_bytes()
            + self.storage.buffered_bytes()
            + self.replica_output_bytes()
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
