//! A client's coming and going, and the bytes that it exchanges.

use super::Executor;
use super::client::{Client, Closing, IoThread, OUTPUT_BACKLOG_BYTES, Origin, Peer, ReplyMode};
use super::clients::ClientId;
use super::input::Flow;
use crate::resp::{CommandError, Protocol};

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
        let id = self.add_client(peer, Origin::User, 0);
        if let Some(refusal) = refusal {
            self.clients.traffic.connections_rejected += 1;
            self.clients.deliver(id, |out| out.error(refusal));
            self.clients.close(id, Closing::AfterReply);
        } else {
            self.clients.traffic.connections_received += 1;
        }
        id
    }

    pub fn add_client(&mut self, peer: Peer, origin: Origin, db: usize) -> ClientId {
        let (created_ms, login) = (self.time.monotonic_ms(), self.acl.first_login());
        self.clients.insert(Client {
            peer,
            origin,
            db,
            login,
            created_ms,
            last_active_ms: created_ms,
            last_heard_ms: created_ms,
            ..Client::default()
        })
    }

    pub fn disconnect(&mut self, id: ClientId) {
        self.release(id);
        self.clients.remove(id);
    }

    /// Has `read` append to a client's input, unless it has enough to do already.
    ///
    /// Returns `Flow::More` if the connection is to be offered again.
    #[inline]
    pub fn receive(&mut self, id: ClientId, read: impl FnOnce(&mut Vec<u8>) -> Flow) -> Flow {
        if self.clients[id].wants_input() { self.take_input(id, 0, read) } else { Flow::More }
    }

    /// `run_bytes` came before what `read` appends, and have run already.
    #[inline]
    pub(super) fn take_input(
        &mut self,
        id: ClientId,
        run_bytes: usize,
        read: impl FnOnce(&mut Vec<u8>) -> Flow,
    ) -> Flow {
        if self.clients[id].input.needs_to_grow() && self.clients[id].is_runnable() {
            self.grow_input(id);
        }
        let (flow, new_bytes) = self.clients[id].input.fill(read);
        self.count_read(id, run_bytes + new_bytes);
        // One that is running is checked when it stops.
        if !self.clients[id].is_running {
            self.check_input(id);
            self.clients.wake_if_ready(id);
        }
        if self.clients[id].closing.is_some() { Flow::Drained } else { flow }
    }

    #[inline]
    pub(super) fn count_read(&mut self, id: ClientId, bytes: usize) {
        let client = &mut self.clients[id];
        if bytes > 0 {
            client.last_heard_ms = self.time.monotonic_ms();
        }
        client.total_input_bytes += bytes as u64;
        self.clients.traffic.input_bytes += bytes as u64;
        self.clients.traffic.reads += 1;
    }

    pub fn note_moved(&mut self, id: ClientId, io_thread: Option<IoThread>) {
        self.clients[id].io_thread = io_thread;
        self.clients.flush_later(id);
    }

    #[cold]
    fn grow_input(&mut self, id: ClientId) {
        let limits = self.clients.request_limits(id, self.is_logged_in(id));
        let mut input = std::mem::take(&mut self.clients[id].input);
        let held_bytes = input.heap_bytes();
        let fits = input.grow(limits, |len| self.clients.have_room_for_request(len, held_bytes));
        self.clients[id].input = input;
        if !fits {
            self.refuse_oversized(id);
        }
    }

    /// A client that has hung up still gets the replies to what it sent, but it waits for nothing, so that it
    /// takes nothing that another could have.
    #[inline]
    pub(super) fn check_input(&mut self, id: ClientId) {
        self.clients.enforce_input_limit(id, self.is_logged_in(id));
        let client = &self.clients[id];
        let is_waiting = !client.input.may_hold_request()
            || client.blocked.is_some()
            || (client.is_postponed && !client.awaits_long);
        if client.input.has_ended() && is_waiting {
            self.clients.close(id, Closing::AfterReply);
        }
        // The connection may have room for output, or TLS may have something to say.
        self.clients.flush_later(id);
    }

    /// Lets go of output that has been sent.
    #[inline]
    pub fn note_sent(&mut self, id: ClientId, bytes: usize) {
        self.clients.traffic.output_bytes += bytes as u64;
        self.clients.traffic.writes += 1;
        let client = &mut self.clients[id];
        client.total_output_bytes += bytes as u64;
        if bytes > 0 {
            client.last_active_ms = self.time.monotonic_ms();
        }
        client.sent_bytes += bytes;
        // Moving half of that would hold the others up, and nothing is added to it meanwhile.
        let is_one_large_reply = client.unsent().len() >= OUTPUT_BACKLOG_BYTES && !client.is_fed_by_others();
        if client.unsent().is_empty() {
            self.clients.reclaim_buffer(id);
        } else if client.sent_bytes >= client.unsent().len() * if is_one_large_reply { 32 } else { 1 } {
            client.output.bytes = client.output.bytes[std::mem::take(&mut client.sent_bytes)..].to_vec();
        }
        self.clients.wake_if_ready(id);
    }

    pub(super) fn reset(&mut self, id: ClientId) -> Result<(), CommandError> {
        if self.clients[id].is_replica || self.clients[id].origin != Origin::User {
            return Err(CommandError::Err("can only reset normal client connections"));
        }
        self.release(id);
        let client = &mut self.clients[id];
        (client.db, client.transaction, client.name) = (0, None, "".into());
        (client.fieldsets, client.routing, client.refusals_before_login) = Default::default();
        (client.no_evict, client.no_touch, client.reply_mode) = (false, false, ReplyMode::On);
        (client.output.protocol, client.login) = (Protocol::Resp2, self.acl.first_login());
        Ok(())
    }

    /// Takes a client out of every registry.
    fn release(&mut self, id: ClientId) {
        self.stop_waiting(id);
        self.unwatch(id);
        let client = &mut self.clients[id];
        self.pubsub.unsubscribe_from_all(client, id);
        self.tracking.stop(client, id);
        self.monitors.remove(client, id);
    }
}
