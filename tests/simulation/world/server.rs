//! Runs a node as `zest::server` does. It gives the node a step only when the real one would, so a node that
//! forgets to ask for one is found out.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use zest::executor::{Arrivals, ClientId, Flow, Peer};
use zest::memory;
use zest::node::{Node, Output};

use super::background::{Background, Workers};
use super::bus::Bus;
use super::clock::{self, now_ms};
use super::dial::{Dial, Progress};
use super::disk::Disk;
use super::network::{Network, Port, Socket};
use crate::chance::one_in;

pub struct Server {
    port: Port,
    network: Network,
    disk: Disk,
    pub background: Rc<Background>,
    pub workers: Rc<Workers>,
    connections: RefCell<BTreeMap<ClientId, Connection>>,
    dial: RefCell<Option<Dial>>,
    bus: RefCell<Bus>,
    /// Memory that is in use beside the data.
    pub ballast_bytes: Cell<usize>,
    pub has_exited: Cell<bool>,
}

struct Connection {
    socket: Socket,
    /// Output waits for room.
    is_full: bool,
    has_ended: bool,
    /// It is read as an I/O thread would, when the node's last output for it has allowed that.
    is_on_thread: bool,
    may_read: bool,
}

impl Server {
    pub fn new(port: Port, network: Network, disk: Disk) -> Self {
        let background = Background::new(disk.clone()).into();
        let (workers, connections, dial, ballast_bytes, has_exited) = Default::default();
        let bus = Bus::new(port, network.clone()).into();
        Self { port, network, disk, background, workers, bus, connections, dial, ballast_bytes, has_exited }
    }

    /// The long commands that are due by `until_ms` end first.
    pub fn turn(&self, node: &mut Node, until_ms: i64) {
        let has_news = self.background.run_due_tasks()
            | self.workers.run_until(until_ms)
            | self.hear_from_primary(node)
            | self.receive(node);
        if has_news || node.next_step_ms().is_none_or(|step_ms| step_ms <= now_ms()) {
            self.step(node);
        }
    }

    /// A turn from within a script or a load.
    pub fn interim_turn(&self, node: &mut Node) {
        clock::advance(Duration::from_micros(100));
        self.receive(node);
        self.step(node);
    }

    pub fn lose_power(&self) {
        self.connections.borrow().values().for_each(|connection| connection.socket.vanish());
        self.bus.borrow().lose_power();
        self.dial.borrow().iter().for_each(|dial| dial.socket.vanish());
    }

    fn adopt(&self, id: ClientId, socket: Socket) {
        let connection =
            Connection { socket, is_full: false, has_ended: false, is_on_thread: one_in(2), may_read: true };
        self.connections.borrow_mut().insert(id, connection);
    }

    /// Returns whether anything has come.
    fn receive(&self, node: &mut Node) -> bool {
        for socket in self.network.accept(self.port) {
            self.adopt(node.connect(peer()), socket);
        }
        let mut has_news = node.cluster().is_some_and(|cluster| self.bus.borrow_mut().receive(cluster));
        let mut arrivals = Arrivals::default();
        for (&id, connection) in &mut *self.connections.borrow_mut() {
            let Connection { socket, is_full, has_ended, is_on_thread, may_read } = connection;
            let is_readable = socket.is_readable() && !*has_ended && (*may_read || !*is_on_thread);
            if *is_full && (socket.is_writable() || socket.is_reset()) {
                node.note_room(id);
                has_news = true;
            }
            if is_readable && *is_on_thread {
                *may_read = !arrivals.read(id, |input| {
                    let flow = socket.receive(input);
                    *has_ended = flow == Flow::Ended;
                    flow
                });
            } else if is_readable {
                *has_ended = node.receive(id, |input| socket.receive(input)) == Flow::Ended;
            }
            has_news |= is_readable;
        }
        if !arrivals.is_empty() {
            self.report_memory(node);
            let mut unserved = arrivals.unserved();
            while !unserved.is_empty() {
                node.take_arrivals(&mut unserved);
            }
        }
        has_news
    }

    fn report_memory(&self, node: &Node) {
        memory::set_used_bytes(self.ballast_bytes.get() + data_bytes(node));
    }

    fn hear_from_primary(&self, node: &mut Node) -> bool {
        let Some(mut dial) = self.dial.take() else { return false };
        match dial.advance() {
            progress @ (Progress::Waiting | Progress::Syncing) => {
                self.dial.replace(Some(dial));
                return matches!(progress, Progress::Syncing).then(|| node.note_syncing()).is_some();
            }
            Progress::Done(resync, input) => {
                if let Some(id) = node.link_up(peer(), resync, &input) {
                    self.adopt(id, dial.socket);
                }
            }
            Progress::Failed(reason) => node.note_sync_failed(&reason),
        }
        true
    }

    fn step(&self, node: &mut Node) {
        let mut outputs = Vec::new();
        loop {
            self.report_memory(node);
            node.step(&mut outputs);
            // Nothing leaves a process that has died in mid-step.
            for output in outputs.drain(..).filter(|_| !self.disk.is_dead()) {
                self.carry_out(output, node);
            }
            if !node.is_in_round() {
                return;
            }
        }
    }

    fn carry_out(&self, output: Output, node: &mut Node) {
        match output {
            Output::Send(id) if self.send(id, node) => {}
            Output::Send(id) | Output::Close(id) => {
                if self.connections.borrow_mut().remove(&id).is_some() {
                    node.disconnect(id);
                }
            }
            Output::Connect(request) => {
                let socket = self.network.connect(self.port, request.primary.port);
                if socket.is_none() {
                    node.note_sync_failed("connection refused");
                }
                self.dial.replace(socket.map(|socket| Dial::new(*request, socket)));
            }
            Output::StopConnecting => _ = self.dial.take(),
            Output::Exit | Output::Fail => self.has_exited.set(true),
            Output::Bus(order) => self.bus.borrow_mut().carry_out(order, node.cluster().unwrap()),
        }
    }

    /// Returns whether the connection stays open.
    fn send(&self, id: ClientId, node: &mut Node) -> bool {
        let mut connections = self.connections.borrow_mut();
        let Some(Connection { socket, is_full, may_read, .. }) = connections.get_mut(&id) else {
            return true;
        };
        if !node.unsent(id).is_empty() {
            node.note_sent(id, socket.send(node.unsent(id)));
        }
        (*is_full, *may_read) = (!node.unsent(id).is_empty(), node.wants_input(id));
        if *is_full { !socket.is_reset() } else { !node.is_closing(id) }
    }
}

fn peer() -> Peer {
    Peer { address: "host:1".into(), local_address: "host:2".into(), fd: 0, is_local: true, is_unix: false }
}

/// No allocator counts for one node, so this stands in for it. It matters only beside a limit.
fn data_bytes(node: &Node) -> usize {
    let databases = node.keyspace().databases().iter().filter(|_| node.config().maxmemory > 0);
    databases.map(|it| it.hole_bytes() + it.iter().map(|entry| entry.memory_bytes()).sum::<usize>()).sum()
}
