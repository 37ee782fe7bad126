//! A client's coming and going, and the bytes that it exchanges.

use super::Executor;
use super::client::{Client, Closing, Origin, Peer, ReplyMode};
use super::clients::ClientId;
use crate::resp::{CommandError, Protocol, Writer};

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
        let (created_ms, login) = (self.time.monotonic_ms(), self.acl.first_login());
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
        self.note_input_capacity(id, 0);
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
            client.last_active_ms = self.time.monotonic_ms();
        }
        client.sent_bytes += bytes;
        if client.sent_bytes >= client.unsent_bytes() {
            client.output.bytes = client.output.bytes[std::mem::take(&mut client.sent_bytes)..].to_vec();
        }
    }
}
