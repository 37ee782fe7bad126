//! Connections as TCP has them: bytes come late and in pieces, but in order. Every machine is known by its port.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, ErrorKind, Read};
use std::rc::Rc;

use zest::executor::Flow;

use super::clock::now_ms;
use crate::chance::{one_in, pick, within};

pub type Port = u16;

/// Where clients connect from.
pub const OUTSIDE: Port = 0;

/// How far the port of a machine's cluster bus lies above its own.
pub const BUS_OFFSET: Port = 10_000;

/// Clones are the same network.
#[derive(Clone, Default)]
pub struct Network(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    listeners: BTreeMap<Port, Vec<Socket>>,
    /// Nothing gets from the first to the second, until it is mended.
    cuts: BTreeSet<(Port, Port)>,
    most_delay_ms: i64,
    /// Of all that was ever sent, and when.
    trace: DefaultHasher,
}

/// Dropping it closes it.
pub struct Socket {
    network: Network,
    /// The other end's port, and this one's.
    route: (Port, Port),
    incoming: Rc<RefCell<Pipe>>,
    outgoing: Rc<RefCell<Pipe>>,
}

struct Pipe {
    /// With the earliest times of their arrival. An empty one is the end.
    packets: VecDeque<(i64, Vec<u8>)>,
    free_bytes: usize,
}

impl Network {
    pub fn listen(&self, port: Port) {
        self.0.borrow_mut().listeners.insert(port, Vec::new());
    }

    pub fn stop_listening(&self, port: Port) {
        let _unaccepted = self.0.borrow_mut().listeners.remove(&port);
    }

    pub fn accept(&self, port: Port) -> Vec<Socket> {
        self.0.borrow_mut().listeners.get_mut(&port).map(std::mem::take).unwrap_or_default()
    }

    pub fn connect(&self, from: Port, to: Port) -> Option<Socket> {
        let window = if from == to { usize::MAX } else { pick(&[300, 4 << 10, 1 << 20, 1 << 20]) };
        let [up, down] =
            [(); 2].map(|()| Rc::new(RefCell::new(Pipe { packets: [].into(), free_bytes: window })));
        let end = |route, incoming, outgoing| Socket { network: self.clone(), route, incoming, outgoing };
        let (port, to) = (to, to % BUS_OFFSET);
        self.0.borrow_mut().listeners.get_mut(&port)?.push(end((from, to), up.clone(), down.clone()));
        Some(end((to, from), down, up))
    }

    pub fn cut(&self, from: Port, to: Port) {
        self.0.borrow_mut().cuts.insert((from, to));
    }

    pub fn mend(&self) {
        self.0.borrow_mut().cuts.clear();
    }

    pub fn set_most_delay(&self, most_delay_ms: i64) {
        self.0.borrow_mut().most_delay_ms = most_delay_ms;
    }

    pub fn trace(&self) -> u64 {
        self.0.borrow().trace.finish()
    }
}

impl Socket {
    /// Returns how many bytes it took.
    pub fn send(&self, bytes: &[u8]) -> usize {
        let mut pipe = self.outgoing.borrow_mut();
        let bytes = &bytes[..bytes.len().min(pipe.free_bytes)];
        pipe.free_bytes -= bytes.len();
        let (first, second) = bytes.split_at(if one_in(8) { within(0..=bytes.len()) } else { 0 });
        for packet in [first, second].into_iter().filter(|packet| !packet.is_empty()) {
            let mut network = self.network.0.borrow_mut();
            let delay_ms = if self.route.0 == self.route.1 { 0 } else { within(0..=network.most_delay_ms) };
            (now_ms(), self.route, packet).hash(&mut network.trace);
            pipe.packets.push_back((now_ms() + delay_ms, packet.into()));
        }
        bytes.len()
    }

    pub fn receive(&self, input: &mut Vec<u8>) -> Flow {
        while self.is_readable() {
            let mut pipe = self.incoming.borrow_mut();
            let Some((_, packet)) = pipe.packets.pop_front_if(|(_, packet)| !packet.is_empty()) else {
                return Flow::Ended;
            };
            pipe.free_bytes += packet.len();
            input.extend(packet);
        }
        Flow::Drained
    }

    pub fn is_readable(&self) -> bool {
        self.incoming.borrow().packets.front().is_some_and(|&(arrival_ms, _)| arrival_ms <= now_ms())
            && !self.network.0.borrow().cuts.contains(&self.route)
    }

    pub fn is_writable(&self) -> bool {
        self.outgoing.borrow().free_bytes > 0
    }

    /// Whether a send would meet a reset, as the other end is closed.
    pub fn is_reset(&self) -> bool {
        self.is_readable() && self.incoming.borrow().packets[0].1.is_empty()
    }

    /// Whether each end has read all that the other has sent.
    pub fn is_quiet(&self) -> bool {
        self.incoming.borrow().packets.is_empty() && self.outgoing.borrow().packets.is_empty()
    }

    /// The machine has lost power: some of what it sent is lost, and the other end is slow to find out.
    pub fn vanish(&self) {
        let packets = &mut self.outgoing.borrow_mut().packets;
        packets.truncate(within(0..=packets.len()));
        packets.push_back((now_ms() + within(0..3000), Vec::new()));
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.outgoing.borrow_mut().packets.push_back((now_ms(), Vec::new()));
    }
}

/// The bytes that have come so far. Where a socket would wait for more, this fails, and notes that.
pub struct Arrived<'a> {
    pub rest: &'a [u8],
    pub ran_dry: bool,
}

impl BufRead for Arrived<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.ran_dry |= self.rest.is_empty();
        if self.ran_dry { Err(ErrorKind::WouldBlock.into()) } else { Ok(self.rest) }
    }

    fn consume(&mut self, len: usize) {
        self.rest.consume(len);
    }
}

impl Read for Arrived<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.rest.read(buffer)
    }
}
