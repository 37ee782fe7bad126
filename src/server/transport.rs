//! A connection's byte stream: TCP or a Unix socket, plain or under TLS. Nothing here blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::task::Waker;

use socket2::Socket;
use tracing::warn;

use super::readiness::{WatchedSocket, has_hung_up};
use crate::executor::{Flow, READ_BYTES};

/// More than this would have left the processor's cache by the time that it is parsed.
pub const LONGEST_READ_BYTES: usize = 256 << 10;

pub struct Transport {
    watched: WatchedSocket,
    tls: Option<Box<rustls::Connection>>,
}

/// A transport that no thread is watching.
pub struct Detached {
    socket: Arc<Socket>,
    tls: Option<Box<rustls::Connection>>,
}

impl Detached {
    pub fn new(socket: Socket, tls: Option<rustls::Connection>) -> Self {
        Self { socket: socket.into(), tls: tls.map(Box::new) }
    }

    /// Makes it this thread's.
    pub fn attach(self, waker: Waker) -> io::Result<Transport> {
        Ok(Transport { watched: WatchedSocket::new(self.socket, waker)?, tls: self.tls })
    }
}

impl Transport {
    pub fn detach(mut self) -> Box<Detached> {
        Box::new(Detached { socket: self.watched.socket().clone(), tls: self.tls.take() })
    }

    /// Tells, on any thread, whether the other end has hung up.
    pub fn probe(&self) -> impl Fn() -> bool + use<> {
        let socket = self.watched.socket().clone();
        move || has_hung_up(&socket)
    }

    /// Reads once, up to `most` bytes, and appends what came to `input`. It comes by way of `scratch`, so that a
    /// short request takes a short buffer, unless `input` has plenty of room already.
    #[inline]
    pub fn receive(&mut self, input: &mut Vec<u8>, most: usize, scratch: &mut Vec<u8>) -> Flow {
        self.try_receive(input, most, scratch).unwrap_or_else(|error| self.fail(&error))
    }

    #[cold]
    fn fail(&self, error: &io::Error) -> Flow {
        // A port scan or a health check that just hangs up is no failure.
        if self.is_handshaking() && error.kind() == ErrorKind::Other {
            let peer = self.watched.socket().peer_addr().ok().and_then(|address| address.as_socket());
            let peer = peer.map_or("a client".into(), |address| address.to_string());
            warn!("The TLS handshake with {peer} failed: {}", error.to_string().escape_debug());
        }
        Flow::Ended
    }

    #[inline]
    fn try_receive(&mut self, input: &mut Vec<u8>, most: usize, scratch: &mut Vec<u8>) -> io::Result<Flow> {
        scratch.clear();
        scratch.reserve_exact(READ_BYTES);
        let has_room = self.tls.is_none() && input.capacity() - input.len() >= READ_BYTES / 2;
        let buffer = if has_room { &mut *input } else { &mut *scratch };
        let most = (buffer.capacity() - buffer.len()).min(most);
        let (len, is_ended) = match self.watched.read_onto(buffer, most) {
            Ok(len) => (len, len == 0),
            Err(error) if error.kind() == ErrorKind::WouldBlock => (0, false),
            Err(error) => return Err(error),
        };
        let is_closed = match &mut self.tls {
            Some(tls) => decrypt(tls, scratch, input)?,
            None => {
                input.extend_from_slice(scratch);
                false
            }
        };
        if is_ended || is_closed {
            return Ok(Flow::Ended);
        }
        Ok(if len < most && self.watched.await_input() { Flow::Drained } else { Flow::More })
    }

    /// Returns how much of `bytes` was taken. If not all, the waker will say when there is room.
    #[inline]
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (mut socket, mut taken) = (&**self.watched.socket(), 0);
        loop {
            let step = match &mut self.tls {
                Some(tls) if tls.wants_write() => tls.write_tls(&mut socket).map(|_| 0),
                Some(tls) if tls.is_handshaking() => return Ok(taken),
                _ if taken == bytes.len() => return Ok(taken),
                Some(tls) => tls.writer().write(&bytes[taken..]),
                None => socket.write(&bytes[taken..]),
            };
            match step {
                Ok(len) => taken += len,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return self.watched.await_room().map(|()| taken);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether TLS has bytes of its own to send.
    #[inline]
    pub fn is_pending(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.wants_write())
    }

    pub fn is_handshaking(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.is_handshaking())
    }

    pub fn peer_name(&self) -> Option<&[u8]> {
        super::tls::peer_name(self.tls.as_ref()?)
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
            _ = tls.write_tls(&mut &**self.watched.socket());
        }
    }
}

/// Returns whether the peer has ended the session.
fn decrypt(tls: &mut rustls::Connection, mut records: &[u8], input: &mut Vec<u8>) -> io::Result<bool> {
    loop {
        let state = tls.process_new_packets().map_err(io::Error::other)?;
        let start = input.len();
        input.resize(start + state.plaintext_bytes_to_read(), 0);
        tls.reader().read_exact(&mut input[start..])?;
        if records.is_empty() || state.peer_has_closed() {
            return Ok(state.peer_has_closed());
        }
        tls.read_tls(&mut records)?;
    }
}
