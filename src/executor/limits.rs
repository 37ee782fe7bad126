//! The limits on what clients may send, hold and leave unread.

use tracing::{debug, warn};

use super::client::{Client, Closing, OUTPUT_BACKLOG_BYTES, Origin};
use super::clients::{ClientId, Clients};
use crate::collections::size_class;
use crate::config::OutputLimit;
use crate::memory;
use crate::resp::Limits;

/// What a client may send ahead before it has logged in.
const INPUT_BYTES_BEFORE_LOGIN: usize = 1 << 20;

/// Whatever `proto-max-bulk-len` says, since a record's length has 32 bits, and it may hold two arguments.
const LONGEST_ARGUMENT: usize = 2_000_000_000;

/// No limit on output counts as less than this, so that a client can always undo a setting that is too low.
const ALLOWED_OUTPUT_BYTES: usize = 16 << 10;

impl Clients {
    #[inline]
    pub(super) fn request_limits(&self, id: ClientId, is_logged_in: bool) -> Limits {
        let bulk_len = match self[id].origin {
            Origin::User => self.config.proto_max_bulk_len.min(LONGEST_ARGUMENT),
            Origin::Primary | Origin::Log => Limits::NONE.bulk_len,
        };
        Limits { bulk_len, is_logged_in }
    }

    #[inline]
    pub(super) fn enforce_input_limit(&mut self, id: ClientId, is_logged_in: bool) {
        let limit =
            if is_logged_in { self.config.client_query_buffer_limit } else { INPUT_BYTES_BEFORE_LOGIN };
        self.note_input_heap(id, size_class(self[id].input.heap_bytes()));
        let client = &self[id];
        let queued = client.transaction.as_ref().map_or(0, |transaction| transaction.heap_bytes());
        if client.input.len() + queued > limit
            && client.origin == Origin::User
            && client.closing != Some(Closing::Now)
        {
            self.traffic.query_buffer_disconnections += 1;
            self.drop_client(id, "its input passed client-query-buffer-limit");
        } else {
            self.enforce_memory_limit(id, client.input.len() + queued);
        }
    }

    #[inline]
    pub(super) fn note_input_heap(&mut self, id: ClientId, bytes: usize) {
        let if_large = |bytes| if bytes > memory::SMALL_BYTES { bytes } else { 0 };
        self.large_input_bytes += if_large(bytes);
        self.large_input_bytes -= if_large(std::mem::replace(&mut self[id].input_heap_bytes, bytes));
    }

    /// Whether the process's limit leaves room for a request, of which a buffer of `held_bytes` has a part.
    pub(super) fn have_room_for_request(&self, len: usize, held_bytes: usize) -> bool {
        len <= memory::SMALL_BYTES
            || len * (memory::COPIES + self.replicas) <= memory::spare_bytes() + held_bytes
    }

    /// Drops a client whose buffer could not grow again within the process's memory limit.
    #[inline]
    fn enforce_memory_limit(&mut self, id: ClientId, buffer_bytes: usize) {
        if buffer_bytes > memory::SMALL_BYTES
            && buffer_bytes > memory::most_buffer_bytes()
            && self[id].closing != Some(Closing::Now)
        {
            self.drop_client(id, "its buffers are too large for the server's memory limit");
        }
    }

    /// A reply far larger than all the data can only repeat some of it, and could exhaust the memory.
    #[inline]
    pub(super) fn most_output_bytes(&self, id: ClientId) -> usize {
        let most_bytes = match self.output_limit(&self[id]).hard {
            0 => (1 << 30) + 4 * memory::used_bytes(),
            hard => hard.max(ALLOWED_OUTPUT_BYTES),
        };
        most_bytes.min(memory::most_buffer_bytes())
    }

    #[inline]
    fn output_limit(&self, client: &Client) -> OutputLimit {
        let limits = &self.config.client_output_buffer_limit;
        match client {
            // A replica that resumes is handed up to a whole backlog at once.
            Client { is_replica: true, .. } if limits.replica.hard > 0 => OutputLimit {
                hard: limits.replica.hard.max(self.config.repl_backlog_size + 2 * OUTPUT_BACKLOG_BYTES),
                ..limits.replica
            },
            Client { is_replica: true, .. } => limits.replica,
            _ if client.is_fed_by_others() => limits.pubsub,
            _ => limits.normal,
        }
    }

    #[inline(always)]
    pub(super) fn enforce_output_limit(&mut self, id: ClientId) {
        let client = &mut self[id];
        match client.unsent().len() + client.held_output.len() {
            ..ALLOWED_OUTPUT_BYTES => client.over_soft_limit_since_ms = None,
            unsent => self.limit_output(id, unsent),
        }
    }

    fn limit_output(&mut self, id: ClientId, unsent: usize) {
        let (client, limit) = (&self[id], self.output_limit(&self[id]));
        let is_over = |limit_bytes: usize| limit_bytes > 0 && unsent >= limit_bytes;
        let since_ms =
            is_over(limit.soft).then(|| client.over_soft_limit_since_ms.unwrap_or(self.time.monotonic_ms()));
        let is_over_too_long =
            since_ms.is_some_and(|since_ms| self.time.seconds_since(since_ms) > limit.soft_seconds);
        if (is_over(limit.hard) || is_over_too_long) && client.closing != Some(Closing::Now) {
            self.traffic.output_buffer_disconnections += 1;
            self.drop_client(id, "its output passed client-output-buffer-limit");
        } else if client.is_fed_by_others() {
            // Many such buffers may double at the next message.
            self.enforce_memory_limit(id, 2 * unsent);
        }
        self[id].over_soft_limit_since_ms = since_ms;
    }

    /// Enforces the limits whose time runs out even if nothing is sent.
    pub(super) fn tick(&mut self) {
        for id in self.ids_where(|client| client.over_soft_limit_since_ms.is_some()) {
            self.enforce_output_limit(id);
        }
        self.spare_buffers = Vec::new();
        if self.config.timeout > 0 {
            self.close_idle();
        }
        self.evict();
    }

    fn close_idle(&mut self) {
        let oldest_ms = self.time.monotonic_ms() - 1000 * self.config.timeout as i64;
        for id in self.ids_where(|client| client.is_idle_since(oldest_ms)) {
            debug!("Closing idle client {}", id.serial);
            self.close(id, Closing::Now);
        }
    }

    /// Zero for none. A tiny limit would drop even the client that came to raise it.
    #[inline]
    fn memory_limit_bytes(&self) -> usize {
        match self.config.maxmemory_clients.bytes(self.config.maxmemory) {
            0 => 0,
            bytes => bytes.max(128 << 10),
        }
    }

    /// Adding up every client's memory is worth it only once the total has grown by a fair part of the limit.
    #[inline]
    pub(super) fn evict_if_grown(&mut self) {
        let (limit_bytes, used_bytes) = (self.memory_limit_bytes(), memory::used_bytes());
        self.least_used_bytes = self.least_used_bytes.min(used_bytes);
        if limit_bytes > 0 && used_bytes > self.least_used_bytes + limit_bytes / 32 {
            self.evict();
        }
    }

    /// Drops the largest clients while all together hold more than `maxmemory-clients`.
    fn evict(&mut self) {
        let limit_bytes = self.memory_limit_bytes();
        if limit_bytes == 0 {
            return;
        }
        let users =
            self.connected().filter(|(_, client)| client.origin == Origin::User && !client.is_replica);
        let mut sizes: Vec<_> =
            users.map(|(id, client)| (!client.no_evict, client.memory_bytes(), id)).collect();
        let mut total: usize = sizes.iter().map(|&(_, bytes, _)| bytes).sum();
        if total > limit_bytes {
            sizes.sort_unstable();
        }
        while let Some((true, bytes, id)) = sizes.pop_if(|_| total > limit_bytes) {
            total -= bytes;
            self.traffic.evicted_clients += 1;
            self.drop_client(id, "clients hold more than maxmemory-clients");
        }
        self.least_used_bytes = memory::used_bytes();
    }

    /// Closes a connection at once, and logs why.
    #[cold]
    pub fn drop_client(&mut self, id: ClientId, why: &str) {
        let client = &mut self[id];
        warn!("Dropping client {} at {}: {why}", id.serial, client.peer.address);
        (client.output.bytes, client.held_output, client.sent_bytes) = (Vec::new(), Vec::new(), 0);
        self.dropped_bytes += self[id].memory_bytes();
        self.close(id, Closing::Now);
    }
}
