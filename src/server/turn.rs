//! One turn: read what is ready, have the node take a step, and carry out what that asks for.

use tokio::signal::unix::SignalKind;

use super::dial::Dial;
use super::network::{Connection, Server};
use super::ready::Token;
use crate::executor::{ClientId, Flow};
use crate::node::{Node, Output};

/// After one connection has been read for this long, the rest waits for the next turn.
const READING_NS: u64 = 1_000_000;

/// Space that every turn uses, kept so that none has to allocate it.
#[derive(Default)]
pub(super) struct Scratch {
    read: Vec<u8>,
    tokens: Vec<Token>,
    outputs: Vec<Output>,
}

impl Server {
    pub(super) fn turn(&self, node: &mut Node) {
        let mut scratch = self.scratch.take();
        self.ready.take(&mut scratch.tokens);
        let now_ms = node.time().monotonic_ms();
        let mut has_callers = self.accept_again_ms.get().is_some_and(|again_ms| again_ms <= now_ms);
        for token in scratch.tokens.drain(..) {
            match token {
                Token::Connection(id) => self.read_ready(id, node, &mut scratch.read),
                Token::Listeners => has_callers = true,
                Token::Thread => self.hear_from_primary(node),
                Token::Signal(kind) => node.signal(kind == SignalKind::interrupt()),
            }
        }
        self.step(node, &mut scratch.outputs);
        // Last, so that the places of those who have just left are free.
        if has_callers {
            self.accept(node);
        }
        self.scratch.set(scratch);
    }

    /// A turn from within a script or a load. tokio is not running, so every socket is tried.
    pub(super) fn interim_turn(&self, node: &mut Node) {
        let mut scratch = self.scratch.take();
        self.accept(node);
        for connection in self.connections.borrow_mut().iter_mut().flatten() {
            self.receive(connection, node, &mut scratch.read);
        }
        self.step(node, &mut scratch.outputs);
        self.scratch.set(scratch);
    }

    /// While reads come full, each runs before the next, or other clients' input would push it out of the cache.
    #[inline]
    fn read_ready(&self, id: ClientId, node: &mut Node, scratch: &mut Vec<u8>) {
        self.with_connection(id, |connection| connection.is_queued = false);
        let mut until_ns = None;
        loop {
            let mut was_full = false;
            self.with_connection(id, |connection| was_full = self.receive(connection, node, scratch));
            let time = node.time();
            if !was_full || time.read_ns() >= *until_ns.get_or_insert(time.monotonic_ns() + READING_NS) {
                return;
            }
            node.run_requests();
        }
    }

    /// Returns whether it has read as much as it could take.
    #[inline]
    fn receive(&self, connection: &mut Connection, node: &mut Node, scratch: &mut Vec<u8>) -> bool {
        let mut flow = None;
        let read = |input: &mut Vec<u8>| {
            *flow.insert(connection.transport.receive(input, scratch).unwrap_or(Flow::Ended))
        };
        if node.receive(connection.id, read) == Flow::More
            && !std::mem::replace(&mut connection.is_queued, true)
        {
            self.ready.push(Token::Connection(connection.id));
        }
        flow == Some(Flow::More)
    }

    fn step(&self, node: &mut Node, outputs: &mut Vec<Output>) {
        loop {
            node.step(outputs);
            for output in outputs.drain(..) {
                match output {
                    Output::Send(id) => self.send(id, node),
                    Output::Close(id) => self.close(id, node),
                    Output::Connect(request) => {
                        _ = self.dial.replace(Some(Dial::start(*request, self.waker())))
                    }
                    Output::StopConnecting => _ = self.dial.take(),
                    Output::Exit => self.exit(node.config()),
                }
            }
            if !node.is_in_round() {
                return;
            }
        }
    }

    /// Sends what the socket takes, and closes a connection that is over.
    #[inline]
    fn send(&self, id: ClientId, node: &mut Node) {
        let mut is_over = false;
        self.with_connection(id, |Connection { transport, .. }| {
            if !node.unsent(id).is_empty() || transport.is_pending() {
                match transport.send(node.unsent(id)) {
                    Ok(sent) => node.note_sent(id, sent),
                    Err(_) => is_over = true,
                }
            }
            let is_sent =
                || (node.unsent(id).is_empty() && !transport.is_pending()) || transport.is_handshaking();
            is_over |= node.is_closing(id) && is_sent();
        });
        if is_over {
            self.close(id, node);
        }
    }

    fn close(&self, id: ClientId, node: &mut Node) {
        if self
            .connections
            .borrow_mut()
            .get_mut(id.slot)
            .and_then(|slot| slot.take_if(|it| it.id == id))
            .is_some()
        {
            node.disconnect(id);
        }
    }

    #[inline]
    fn with_connection(&self, id: ClientId, work: impl FnOnce(&mut Connection)) {
        if let Some(Some(connection)) = self.connections.borrow_mut().get_mut(id.slot)
            && connection.id == id
        {
            work(connection);
        }
    }
}
