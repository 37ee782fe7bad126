//! Connections that the server opens itself, and whose reads and writes wait.

use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use crate::node::Connection;

/// Tries each address of `host` in turn.
pub fn connect(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let mut socket = Err(ErrorKind::AddrNotAvailable.into());
    for address in (host, port).to_socket_addrs()? {
        socket = socket.or_else(|_: io::Error| TcpStream::connect_timeout(&address, timeout));
    }
    let socket = socket?;
    socket.set_nodelay(true)?;
    set_timeouts(&socket, timeout).map(|()| socket)
}

fn set_timeouts(socket: &TcpStream, timeout: Duration) -> io::Result<()> {
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))
}

impl Connection for TcpStream {
    fn reuse(&mut self, timeout: Duration) -> io::Result<()> {
        self.set_nonblocking(true)?;
        match self.peek(&mut [0]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.set_nonblocking(false)?,
            _ => return Err(ErrorKind::ConnectionAborted.into()),
        }
        set_timeouts(self, timeout)
    }
}
