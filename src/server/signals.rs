//! SIGTERM and SIGINT, as bytes on a socket. tokio's own signals cannot be heard during a load, when it is not running.

use std::io;
use std::task::Waker;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;
use socket2::{Domain, Socket, Type};

use super::readiness::WatchedSocket;
use crate::node::Node;

pub struct Signals {
    delivery: SignalDelivery<Socket, SignalOnly>,
    receiver: WatchedSocket,
}

impl Signals {
    /// Call it early: as a container's first process, the server loses a signal that it has no handler for.
    pub fn catch(waker: Waker) -> io::Result<Self> {
        let (receiver, sender) = Socket::pair(Domain::UNIX, Type::STREAM, None)?;
        let delivery =
            SignalDelivery::with_pipe(receiver.try_clone()?, sender, SignalOnly, [SIGTERM, SIGINT])?;
        Ok(Self { delivery, receiver: WatchedSocket::new(receiver.into(), waker)? })
    }

    /// Tells the node of those that have come. The waker will say when there are more.
    pub fn deliver(&mut self, node: &mut Node) {
        self.delivery.pending().for_each(|signal| node.signal(signal == SIGINT));
        self.receiver.await_input();
    }
}
