//! What happens to a node between its steps. None of it runs a request.

use tracing::info;

use super::Node;
use crate::executor::{ClientId, Closing, Flow, IoThread, Origin, Peer};
use crate::replication::Resync;

impl Node {
    /// Takes a new connection on.
    pub fn connect(&mut self, peer: Peer) -> ClientId {
        self.executor.connect(peer)
    }

    pub fn log_in_by_certificate(&mut self, id: ClientId, name: &[u8]) {
        self.executor.log_in_by_certificate(id, name);
    }

    /// Has `read` append what has come on a connection. Returns `Flow::More` if that is to be offered again after
    /// the next step, as when the node has not called `read` at all.
    ///
    /// This is also how the node hears that a full connection has room again.
    #[inline]
    pub fn receive(&mut self, id: ClientId, read: impl FnOnce(&mut Vec<u8>) -> Flow) -> Flow {
        self.executor.receive(id, read)
    }

    /// Whether a connection may be read for `take_arrivals`. An `Output::Send` follows when that becomes true.
    #[inline]
    pub fn wants_input(&self, id: ClientId) -> bool {
        self.executor.clients()[id].wants_input()
    }

    /// A connection has moved to an I/O thread, or back. An `Output::Send` follows.
    pub fn note_moved(&mut self, id: ClientId, io_thread: Option<IoThread>) {
        self.executor.note_moved(id, io_thread);
    }

    /// A connection has room for more output.
    pub fn note_room(&mut self, id: ClientId) {
        self.executor.clients_mut().flush_later(id);
    }

    /// Nothing more can be sent on a connection. An `Output::Close` follows, once no script of its client's is running.
    pub fn note_failed(&mut self, id: ClientId) {
        self.executor.clients_mut().close(id, Closing::Now);
    }

    /// Only for a client of an `Output::Send`, and before the next step.
    #[inline]
    pub fn unsent(&self, id: ClientId) -> &[u8] {
        self.executor.clients()[id].sendable()
    }

    #[inline]
    pub fn note_sent(&mut self, id: ClientId, bytes: usize) {
        self.executor.note_sent(id, bytes);
    }

    /// Whether a connection is to be closed once all is sent.
    #[inline]
    pub fn is_closing(&self, id: ClientId) -> bool {
        let client = &self.executor.clients()[id];
        client.closing().is_some() && !client.is_held()
    }

    /// Forgets a client of an `Output` whose connection has been closed. That the other end has closed one,
    /// the node hears by `receive`.
    pub fn disconnect(&mut self, id: ClientId) {
        self.replication.note_disconnected(id, self.executor.clients());
        self.executor.disconnect(id);
    }

    /// The primary has begun to send a snapshot.
    pub fn note_syncing(&mut self) {
        self.replication.note_syncing();
    }

    pub fn note_sync_failed(&mut self, reason: &str) {
        self.replication.note_sync_failed(reason, self.executor.clients_mut());
    }

    /// Takes the outcome of an `Output::Connect`, and the start of the stream that was read along with it.
    /// Returns the client that the connection now is, or None if it is to be closed. Not within `serve_meanwhile`.
    pub fn link_up(&mut self, peer: Peer, resync: Resync, input: &[u8]) -> Option<ClientId> {
        self.time.synchronize();
        self.resync(resync).inspect_err(|reason| self.note_sync_failed(reason)).ok()?;
        let id = self.executor.add_client(peer, Origin::Primary, self.replication.stream_database());
        self.report_log_progress();
        self.replication.link_up(id, self.executor.clients_mut());
        self.receive(id, |buffer| {
            buffer.extend_from_slice(input);
            Flow::More
        });
        Some(id)
    }

    fn resync(&mut self, resync: Resync) -> Result<(), String> {
        match resync {
            Resync::Partial { new_id } => self.replication.resume(new_id, self.executor.clients_mut()),
            Resync::Full { id, offset, loaded, copy } => {
                let had_data = self.with_data(|_, data| !data.is_empty());
                self.executor.replace_data(loaded.databases, &loaded.libraries)?;
                info!("Synced {} keys from the primary", loaded.keys);
                let is_unrelated =
                    self.replication.restart(id, offset, &loaded.aux, self.executor.clients_mut());
                self.with_data(|durability, data| {
                    durability.store_synced(copy, &loaded.aux, is_unrelated && had_data, data)
                });
            }
        }
        Ok(())
    }
}
