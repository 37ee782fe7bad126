//! A client's coming and going, and the limits on what it may hold.

use tracing::{debug, warn};

use super::Executor;
use super::client::{Client, Closing, Origin, Peer, ReplyMode};
use super::clients::ClientId;
use crate::resp::{CommandError, Limits, Protocol, Writer};

/// What a client may send ahead before it has logged in.
const INPUT_BYTES_BEFORE_LOGIN: usize = 1 << 20;

const PROTECTED_MODE: &str = "DENIED Zest is running in protected mode because protected mode is enabled and no \
    password is set for the default user, so it serves only connections over loopback. To serve others, set \
    'requirepass' or give the default user a password, or set 'protected-mode no' on a network that you trust.";

impl Executor {
    /// Takes a new connection on. One that is refused has only the reason to be sent.
    pub fn connect(&mut self, peer: Peer) -> ClientId {
        let refusal = if self.clients.len() >= self.config.maxclients {
            Some("ERR max number of clients reached")
        } else {
            (self.config.protected_mode && !peer.is_local && self.acl.is_open()).then_some(PROTECTED_MODE)
        };
        let id = self.add_client(peer, Origin::User);
        if let Some(refusal) = refusal {
            self.stats.counters.connections_rejected += 1;
            self.deliver(id, |out| out.error(refusal));
            self.close_after_reply(id);
        } else {
            self.stats.counters.connections_received += 1;
        }
        id
    }

    pub fn add_client(&mut self, peer: Peer, origin: Origin) -> ClientId {
        let (created_ms, login) = (self.now_ms(), self.acl.first_login());
        self.clients.insert(Client {
            peer,
            origin,
            login,
            created_ms,
            last_active_ms: created_ms,
            ..Client::default()
        })
    }

    pub fn disconnect(&mut self, id: ClientId) {
        self.release(id);
        self.leave_replication(id);
        self.clients.remove(id);
    }

    pub fn close_after_reply(&mut self, id: ClientId) {
        self.clients.close(id, Closing::AfterReply);
    }

    pub fn reset(&mut self, id: ClientId) -> Result<(), CommandError> {
        if self.clients[id].replica.is_some() || self.clients[id].origin != Origin::User {
            return Err(CommandError::Err("can only reset normal client connections"));
        }
        self.release(id);
        let client = &mut self.clients[id];
        (client.db, client.transaction, client.name) = (0, None, "".into());
        (client.no_evict, client.no_touch, client.reply_mode) = (false, false, ReplyMode::On);
        (client.output.protocol, client.login) = (Protocol::Resp2, self.acl.first_login());
        Ok(())
    }

    /// Takes a client out of every registry.
    fn release(&mut self, id: ClientId) {
        self.stop_waiting(id);
        self.unwatch(id);
        self.unsubscribe_from_all(id);
        self.stop_tracking(id);
        self.stop_monitoring(id);
    }

    /// Sends a client what is not the reply to its running command. One that has gone gets nothing.
    #[inline]
    pub fn deliver(&mut self, id: ClientId, write: impl FnOnce(&mut Writer)) {
        if let Some(client) = self.clients.get_mut(id).filter(|client| client.closing.is_none()) {
            write(&mut client.output);
            self.clients.attend(id);
            self.enforce_output_limit(id);
        }
    }

    #[inline]
    pub fn request_limits(&self, id: ClientId) -> Limits {
        let is_user = self.clients[id].origin == Origin::User;
        let bulk_len = if is_user { self.config.proto_max_bulk_len } else { u32::MAX as usize };
        Limits { bulk_len, is_logged_in: self.is_logged_in(id) }
    }

    #[inline]
    pub fn count_input(&mut self, id: ClientId, bytes: usize) {
        self.clients[id].total_input_bytes += bytes as u64;
        self.stats.counters.input_bytes += bytes as u64;
        self.stats.counters.reads += 1;
    }

    /// Lets go of output that the server has sent.
    #[inline]
    pub fn count_output(&mut self, id: ClientId, bytes: usize) {
        self.stats.counters.output_bytes += bytes as u64;
        self.stats.counters.writes += 1;
        let client = &mut self.clients[id];
        client.total_output_bytes += bytes as u64;
        if bytes > 0 {
            client.last_active_ms = self.keyspace.now_ms;
        }
        client.sent_bytes += bytes;
        if client.sent_bytes >= client.unsent_bytes() {
            client.output.bytes = client.output.bytes[std::mem::take(&mut client.sent_bytes)..].to_vec();
        }
    }

    /// Notes how much unparsed input the server holds for a client, and drops the client if it is too much.
    #[inline]
    pub fn hold_input(&mut self, id: ClientId, bytes: usize) {
        let limit = if self.is_logged_in(id) {
            self.config.client_query_buffer_limit
        } else {
            INPUT_BYTES_BEFORE_LOGIN
        };
        let client = &mut self.clients[id];
        client.input_bytes = bytes;
        let queued = client.transaction.as_ref().map_or(0, |transaction| transaction.heap_bytes());
        if bytes + queued > limit && client.origin == Origin::User && client.closing != Some(Closing::Now) {
            self.stats.counters.query_buffer_disconnections += 1;
            self.drop_client(id, "its input passed client-query-buffer-limit");
        }
    }

    #[inline]
    pub(super) fn enforce_output_limit(&mut self, id: ClientId) {
        let (now_ms, client) = (self.now_ms(), &mut self.clients[id]);
        let limit = client.output_limit(&self.config);
        let unsent =
            client.unsent_bytes() + client.replica.as_ref().map_or(0, |replica| replica.held_back_bytes());
        let is_over = |limit_bytes: usize| (1..=unsent).contains(&limit_bytes);
        let since_ms = is_over(limit.soft).then(|| client.over_soft_limit_since_ms.unwrap_or(now_ms));
        client.over_soft_limit_since_ms = since_ms;
        let is_over_too_long =
            since_ms.is_some_and(|since_ms| (now_ms - since_ms) / 1000 > limit.soft_seconds as i64);
        if (is_over(limit.hard) || is_over_too_long) && client.closing != Some(Closing::Now) {
            self.stats.counters.output_buffer_disconnections += 1;
            self.drop_client(id, "its output passed client-output-buffer-limit");
        }
    }

    /// The time for a soft limit runs out even if nothing more is sent.
    pub(super) fn enforce_soft_limits(&mut self) {
        let over = self.clients.iter().filter(|(_, client)| client.over_soft_limit_since_ms.is_some());
        over.map(|(id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.enforce_output_limit(id));
    }

    /// Drops the largest clients while all together hold more than `maxmemory-clients`.
    pub(super) fn evict_clients(&mut self) {
        let limit = self.config.maxmemory_clients.bytes(self.config.maxmemory);
        if limit == 0 {
            return;
        }
        let users = self
            .clients
            .iter()
            .filter(|(_, client)| client.origin == Origin::User && client.replica.is_none());
        let mut sizes: Vec<_> =
            users.map(|(id, client)| (!client.no_evict, client.memory_bytes(), id)).collect();
        let mut total: usize = sizes.iter().map(|&(_, bytes, _)| bytes).sum();
        if total > limit {
            sizes.sort_unstable();
        }
        while let Some((true, bytes, id)) = sizes.pop_if(|_| total > limit) {
            total -= bytes;
            self.stats.counters.evicted_clients += 1;
            self.drop_client(id, "clients hold more than maxmemory-clients");
        }
    }

    pub(super) fn close_idle_clients(&mut self) {
        let oldest_ms = self.now_ms() - 1000 * self.config.timeout as i64;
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
        self.clients.close(id, Closing::Now);
    }
}
