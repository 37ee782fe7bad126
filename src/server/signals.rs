//! SIGTERM and SIGINT, as bytes on a socket. tokio's own signals cannot be heard during a load, when it is not running.
#![allow(unsafe_code)]

use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::task::Waker;

use socket2::{Domain, Socket, Type};

use super::readiness::WatchedSocket;
use crate::node::Node;

/// The handler's end of the socket, which is never closed.
static SENDER: AtomicI32 = AtomicI32::new(-1);

pub struct Signals(WatchedSocket);

impl Signals {
    /// Call it early: as a container's first process, the server loses a signal that it has no handler for.
    pub fn catch(waker: Waker) -> io::Result<Self> {
        let (receiver, sender) = Socket::pair(Domain::UNIX, Type::STREAM, None)?;
        sender.set_nonblocking(true)?;
        SENDER.store(sender.into_raw_fd(), SeqCst);
        for signal in [libc::SIGTERM, libc::SIGINT] {
            // SAFETY: `pass_on` does only what a handler may.
            unsafe { libc::signal(signal, pass_on as *const () as libc::sighandler_t) };
        }
        WatchedSocket::new(receiver.into(), waker).map(Self)
    }

    /// Tells the node of those that have come. The waker will say when there are more.
    pub fn deliver(&self, node: &mut Node) {
        let mut is_interrupt = [0];
        while let Ok(1) = (&**self.0.socket()).read(&mut is_interrupt) {
            node.signal(is_interrupt == [1]);
        }
        self.0.await_input();
    }
}

extern "C" fn pass_on(signal: libc::c_int) {
    let is_interrupt = [u8::from(signal == libc::SIGINT)];
    // SAFETY: a handler may call `write`, which reads the one byte.
    unsafe { libc::write(SENDER.load(SeqCst), is_interrupt.as_ptr().cast(), 1) };
}
