//! The limits on what one client may send, hold and leave unread.

use tracing::{debug, warn};

use super::Executor;
use super::client::{ALLOWED_OUTPUT_BYTES, Client, Closing, Origin};
use super::clients::ClientId;
use crate::keyspace::memory;
use crate::resp::Limits;

/// What a client may send ahead before it has logged in.
const INPUT_BYTES_BEFORE_LOGIN: usize = 1 << 20;

/// Whatever `proto-max-bulk-len` says, since a record's length has 32 bits, and it may hold two arguments.
const LONGEST_ARGUMENT: usize = 2_000_000_000;

impl Executor {
    #[inline]
    pub fn request_limits(&self, id: ClientId) -> Limits {
        let is_user = self.clients[id].origin == Origin::User;
        let bulk_len =
            if is_user { self.config.proto_max_bulk_len.min(LONGEST_ARGUMENT) } else { u32::MAX as usize };
        Limits { bulk_len, is_logged_in: self.is_logged_in(id) }
    }

    /// Notes how much unparsed input the server holds for a client, and drops the client if it is too much.
    #[inline]
    pub fn hold_input(&mut self, id: ClientId, bytes: usize, capacity: usize) {
        let limit = if self.is_logged_in(id) {
            self.config.client_query_buffer_limit
        } else {
            INPUT_BYTES_BEFORE_LOGIN
        };
        self.note_input_capacity(id, capacity);
        let client = &mut self.clients[id];
        client.input_bytes = bytes;
        let queued = client.transaction.as_ref().map_or(0, |transaction| transaction.heap_bytes());
        if bytes + queued > limit && client.origin == Origin::User && client.closing != Some(Closing::Now) {
            self.stats.counters.query_buffer_disconnections += 1;
            self.drop_client(id, "its input passed client-query-buffer-limit");
        } else {
            self.enforce_memory_limit(id, bytes + queued);
        }
    }

    /// Drops a client whose buffer could not grow again within the process's memory limit.
    #[inline]
    fn enforce_memory_limit(&mut self, id: ClientId, buffer_bytes: usize) {
        if buffer_bytes > memory::SMALL_BYTES
            && buffer_bytes > memory::most_buffer_bytes()
            && self.clients[id].closing != Some(Closing::Now)
        {
            self.drop_client(id, "its buffers are too large for the server's memory limit");
        }
    }

    #[inline]
    pub(super) fn enforce_output_limit(&mut self, id: ClientId) {
        let (now_ms, client) = (self.time.monotonic_ms(), &mut self.clients[id]);
        let limit = client.output_limit(&self.config);
        let unsent =
            client.unsent_bytes() + client.replica.as_ref().map_or(0, |replica| replica.held_back_bytes());
        let is_over = |limit_bytes: usize| limit_bytes > 0 && unsent >= limit_bytes.max(ALLOWED_OUTPUT_BYTES);
        let since_ms = is_over(limit.soft).then(|| client.over_soft_limit_since_ms.unwrap_or(now_ms));
        client.over_soft_limit_since_ms = since_ms;
        let is_over_too_long =
            since_ms.is_some_and(|since_ms| (now_ms - since_ms) / 1000 > limit.soft_seconds as i64);
        if (is_over(limit.hard) || is_over_too_long) && client.closing != Some(Closing::Now) {
            self.stats.counters.output_buffer_disconnections += 1;
            self.drop_client(id, "its output passed client-output-buffer-limit");
        } else if client.is_fed_by_others() {
            // Many such buffers may double at the next message.
            self.enforce_memory_limit(id, 2 * unsent);
        }
    }

    /// The time for a soft limit runs out even if nothing more is sent.
    pub(super) fn enforce_soft_limits(&mut self) {
        let over = self.clients.iter().filter(|(_, client)| client.over_soft_limit_since_ms.is_some());
        over.map(|(id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.enforce_output_limit(id));
    }

    pub(super) fn close_idle_clients(&mut self) {
        let oldest_ms = self.time.monotonic_ms() - 1000 * self.config.timeout as i64;
        let is_waiting = |client: &Client| {
            let is_link = client.replica.is_some() || client.origin != Origin::User;
            is_link
                || client.blocked.is_some()
                || client.is_postponed
                || client.is_monitor
                || !client.subscriptions.is_empty()
        };
        let clients = self.clients.iter().take_while(|_| self.config.timeout > 0);
        let idle = clients.filter(|(_, client)| client.last_active_ms < oldest_ms && !is_waiting(client));
        for id in idle.map(|(id, _)| id).collect::<Vec<_>>() {
            debug!("Closing idle client {}", id.serial);
            self.clients.close(id, Closing::Now);
        }
    }

    #[cold]
    pub(super) fn drop_client(&mut self, id: ClientId, why: &str) {
        warn!("Dropping client {} at {}: {why}", id.serial, self.clients[id].peer.address);
        let client = &mut self.clients[id];
        (client.output.bytes, client.sent_bytes) = (Vec::new(), 0);
        self.dropped_bytes += client.memory_bytes();
        self.clients.close(id, Closing::Now);
    }
}
