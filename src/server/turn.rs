//! One turn: read what is ready, have the node take a step, and carry out what that asks for.

use super::bus::Bus;
use super::dial::Dial;
use super::network::{Connection, Local, Server};
use super::ready::Token;
use super::threads::{Event, News};
use super::transport::LONGEST_READ_BYTES;
use crate::cluster::Cluster;
use crate::executor::{ClientId, Flow};
use crate::node::{Node, Output};

/// After one connection has been read for this long, the rest waits for the next turn.
const READING_NS: u64 = 1_000_000;

/// A client that reads a large reply as fast as it comes gets this much a turn, so that the others have theirs.
const LONGEST_WRITE_BYTES: usize = 2 << 20;

/// Space that every turn uses, kept so that none has to allocate it.
#[derive(Default)]
pub(super) struct Scratch {
    read: Vec<u8>,
    tokens: Vec<Token>,
    news: News,
    outputs: Vec<Output>,
}

impl Server {
    pub(super) fn turn(&self, node: &mut Node) {
        let (mut scratch, started_ns) = (self.scratch.take(), node.time().read_ns());
        self.ready.take(&mut scratch.tokens);
        let now_ms = node.time().monotonic_ms();
        let mut has_callers = self.accept_again_ms.get().is_some_and(|again_ms| again_ms <= now_ms);
        for token in scratch.tokens.drain(..) {
            match token {
                Token::Connection(id) if self.threads.borrow().is_active() && self.hand_over(id, node) => {}
                Token::Connection(id) => self.read_ready(id, node, &mut scratch.read),
                Token::News(thread) => {
                    self.hear_from_thread(thread, node, &mut scratch.news, &mut scratch.outputs)
                }
                Token::Link(id) => self.on_bus(node, |bus, cluster| bus.read(id, cluster, &mut scratch.read)),
                Token::BusListeners => self.on_bus(node, Bus::accept),
                Token::Listeners => has_callers = true,
                Token::Thread => self.hear_from_primary(node),
                Token::Signals => self.signals.borrow_mut().deliver(node),
            }
        }
        self.step(node, &mut scratch.outputs);
        // Last, so that the places of those who have just left are free.
        if has_callers {
            self.accept(node);
        }
        self.scratch.set(scratch);
        self.threads.borrow_mut().end_turn(started_ns, node);
    }

    fn on_bus(&self, node: &mut Node, work: impl FnOnce(&mut Bus, &mut Cluster)) {
        if let Some(cluster) = node.cluster() {
            work(&mut self.bus.borrow_mut(), cluster);
        }
    }

    /// A turn from within a script or a load. tokio is not running, so every socket is tried.
    pub(super) fn interim_turn(&self, node: &mut Node) {
        let (mut scratch, threads) = (self.scratch.take(), self.threads.borrow().len());
        // A load can be given up, but a script has to end first.
        if node.is_loading() {
            self.signals.borrow_mut().deliver(node);
        }
        self.accept(node);
        for (id, connection) in self.connections.borrow_mut().iter_mut() {
            if let Connection::Local(local) = connection {
                self.receive(id, local, node, &mut scratch.read);
            }
        }
        self.on_bus(node, |bus, cluster| bus.read_all(cluster, &mut scratch.read));
        (0..threads)
            .for_each(|thread| self.hear_from_thread(thread, node, &mut scratch.news, &mut scratch.outputs));
        self.step(node, &mut scratch.outputs);
        self.scratch.set(scratch);
    }

    /// While reads come full, each runs before the next, or other clients' input would push it out of the cache.
    #[inline]
    fn read_ready(&self, id: ClientId, node: &mut Node, scratch: &mut Vec<u8>) {
        let mut until_ns = None;
        loop {
            let was_full = match self.connections.borrow_mut().get_mut(id) {
                Some(Connection::Local(local)) => {
                    local.is_queued &= until_ns.is_some();
                    self.receive(id, local, node, scratch)
                }
                _ => false,
            };
            let time = node.time();
            if !was_full || time.read_ns() >= *until_ns.get_or_insert(time.monotonic_ns() + READING_NS) {
                return;
            }
            node.run_requests();
        }
    }

    /// Returns whether it has read as much as it could take.
    #[inline]
    fn receive(&self, id: ClientId, local: &mut Local, node: &mut Node, scratch: &mut Vec<u8>) -> bool {
        let mut flow = None;
        let read =
            |input: &mut Vec<u8>| *flow.insert(local.transport.receive(input, LONGEST_READ_BYTES, scratch));
        if node.receive(id, read) == Flow::More && !std::mem::replace(&mut local.is_queued, true) {
            self.ready.push(Token::Connection(id));
        }
        if local.awaits_login && !local.transport.is_handshaking() {
            local.awaits_login = false;
            local.transport.peer_name().into_iter().for_each(|name| node.log_in_by_certificate(id, name));
        }
        self.threads.borrow_mut().tally.reads += u64::from(flow.is_some());
        flow == Some(Flow::More)
    }

    /// Moves a connection to an I/O thread, unless it is on one or is about to end.
    fn hand_over(&self, id: ClientId, node: &mut Node) -> bool {
        let mut connections = self.connections.borrow_mut();
        let Some(connection) = connections.remove(id) else { return false };
        let connection = match connection {
            Connection::Local(local) if !node.is_closing(id) && !local.awaits_login => {
                Connection::Remote(self.threads.borrow_mut().adopt(id, local.transport, node))
            }
            same => same,
        };
        let is_remote = matches!(connection, Connection::Remote(_));
        connections.insert(id, connection);
        is_remote
    }

    fn hear_from_thread(&self, thread: usize, node: &mut Node, news: &mut News, outputs: &mut Vec<Output>) {
        self.threads.borrow().take_news(thread, news);
        let mut unserved = news.arrivals.unserved();
        node.take_arrivals(&mut unserved);
        while !unserved.is_empty() {
            node.flush(outputs);
            self.carry_out(outputs, node);
            node.take_arrivals(&mut unserved);
        }
        news.arrivals.clear();
        for (id, event) in news.events.drain(..) {
            let mut connections = self.connections.borrow_mut();
            let Some(Connection::Remote(remote)) = connections.get_mut(id) else { continue };
            match event {
                Event::Receipt(bytes) => {
                    remote.note_receipt(bytes);
                    node.note_room(id);
                }
                Event::Returned(detached) => {
                    self.threads.borrow_mut().release(id, remote);
                    connections.remove(id);
                    drop(connections);
                    node.note_moved(id, None);
                    _ = self.adopt(id, *detached, node);
                }
                Event::Failed => node.note_failed(id),
            }
        }
    }

    fn step(&self, node: &mut Node, outputs: &mut Vec<Output>) {
        loop {
            node.step(outputs);
            self.carry_out(outputs, node);
            if !node.is_in_round() {
                return;
            }
        }
    }

    #[inline]
    fn carry_out(&self, outputs: &mut Vec<Output>, node: &mut Node) {
        for output in outputs.drain(..) {
            match output {
                Output::Send(id) if !self.send(id, node) => {}
                Output::Send(id) | Output::Close(id) => self.close(id, node),
                Output::Connect(request) => _ = self.dial.replace(Some(Dial::start(*request, self.waker()))),
                Output::StopConnecting => _ = self.dial.take(),
                Output::Exit => self.exit(node.config(), 0),
                Output::Fail => self.exit(node.config(), 1),
                Output::Bus(order) => self.on_bus(node, |bus, cluster| bus.carry_out(order, cluster)),
            }
        }
        self.threads.borrow_mut().post_orders();
    }

    /// Sends what the socket or its thread takes. Returns whether the connection is over.
    #[inline]
    fn send(&self, id: ClientId, node: &mut Node) -> bool {
        let (mut connections, mut threads) = (self.connections.borrow_mut(), self.threads.borrow_mut());
        threads.note_served(id);
        let transport = match connections.get_mut(id) {
            Some(Connection::Local(local)) => &mut local.transport,
            Some(Connection::Remote(remote)) => return threads.send(id, remote, node),
            None => return false,
        };
        if !node.unsent(id).is_empty() || transport.is_pending() {
            let unsent = node.unsent(id);
            let Ok(sent) = transport.send(&unsent[..unsent.len().min(LONGEST_WRITE_BYTES)]) else {
                return true;
            };
            node.note_sent(id, sent);
            if sent == LONGEST_WRITE_BYTES {
                node.note_room(id);
            }
            threads.tally.writes += 1;
        }
        node.is_closing(id)
            && ((node.unsent(id).is_empty() && !transport.is_pending()) || transport.is_handshaking())
    }

    fn close(&self, id: ClientId, node: &mut Node) {
        // Whoever sees SHUTDOWN end its connection has to find the port free.
        if node.is_shut_down() {
            self.listeners.take();
        }
        if let Some(Connection::Remote(remote)) = self.connections.borrow_mut().remove(id) {
            self.threads.borrow_mut().release(id, &remote);
        }
        node.disconnect(id);
    }
}
