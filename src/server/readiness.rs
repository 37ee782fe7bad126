//! Sockets that tokio watches, but that the server reads and writes itself.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use socket2::Socket;
use tokio::io::unix::AsyncFd;

pub struct WatchedSocket {
    socket: AsyncFd<Arc<Socket>>,
    waker: Waker,
}

impl WatchedSocket {
    /// Watches it from this thread's runtime.
    pub fn new(socket: Arc<Socket>, waker: Waker) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        // SAFETY: a `Socket` owns its one descriptor until it is dropped, and is shared here, so it cannot change.
        Ok(Self { socket: unsafe { AsyncFd::register(socket) }?, waker })
    }

    #[inline]
    pub fn socket(&self) -> &Arc<Socket> {
        self.socket.get_ref()
    }

    /// Reads into the capacity that `buffer` has spare, up to `most` bytes of it.
    #[inline]
    pub fn read_onto(&self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        let len = self.socket().recv(&mut buffer.spare_capacity_mut()[..most])?;
        // SAFETY: `recv` has written the first `len` spare bytes.
        unsafe { buffer.set_len(buffer.len() + len) };
        Ok(len)
    }

    /// Says that the socket is drained, so that the waker is woken when it has more. Returns false if the
    /// other end has closed: it then never wakes it again, and has to be read to its end.
    #[inline]
    pub fn await_input(&self) -> bool {
        while let Poll::Ready(guard) = self.socket.poll_read_ready(&mut Context::from_waker(&self.waker)) {
            match guard {
                Ok(mut guard) if !guard.ready().is_read_closed() => guard.clear_ready(),
                _ => return false,
            }
        }
        true
    }

    /// Says that the socket is full, so that the waker is woken when it has room.
    pub fn await_room(&self) -> io::Result<()> {
        while let Poll::Ready(guard) = self.socket.poll_write_ready(&mut Context::from_waker(&self.waker)) {
            let mut guard = guard?;
            if guard.ready().is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            guard.clear_ready();
        }
        Ok(())
    }
}

/// Whether the other end has closed, even if not all that it sent has been read.
pub fn has_hung_up(socket: &Socket) -> bool {
    #[cfg(target_os = "linux")]
    const CLOSED: libc::c_short = libc::POLLRDHUP;
    #[cfg(not(target_os = "linux"))]
    const CLOSED: libc::c_short = libc::POLLHUP;

    let mut question = libc::pollfd { fd: socket.as_raw_fd(), events: CLOSED, revents: 0 };
    // SAFETY: `question` is one live `pollfd`.
    unsafe { libc::poll(&raw mut question, 1, 0) == 1 }
}
