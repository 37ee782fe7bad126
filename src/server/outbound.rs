//! Connections that the server opens itself, and whose reads and writes wait.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, Stream};

use crate::node::Connection;

pub struct Line {
    pub socket: TcpStream,
    pub tls: Option<ClientConnection>,
}

impl Line {
    /// Tries each address of `host` in turn.
    pub fn open(
        host: &str,
        port: u16,
        timeout: Duration,
        tls: Option<Arc<ClientConfig>>,
    ) -> io::Result<Self> {
        let mut socket = Err(ErrorKind::AddrNotAvailable.into());
        for address in (host, port).to_socket_addrs()? {
            socket = socket.or_else(|_: io::Error| TcpStream::connect_timeout(&address, timeout));
        }
        let tls = tls.map(|config| {
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            ClientConnection::new(config, name).map_err(io::Error::other)
        });
        let line = Self { socket: socket?, tls: tls.transpose()? };
        line.socket.set_nodelay(true)?;
        line.set_timeouts(timeout).map(|()| line)
    }

    fn set_timeouts(&self, timeout: Duration) -> io::Result<()> {
        self.socket.set_read_timeout(Some(timeout))?;
        self.socket.set_write_timeout(Some(timeout))
    }
}

impl Write for Line {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => Stream::new(tls, &mut self.socket).write(bytes),
            None => self.socket.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Line {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => Stream::new(tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }
    }
}

impl Connection for Line {
    fn reuse(&mut self, timeout: Duration) -> io::Result<()> {
        self.socket.set_nonblocking(true)?;
        match self.socket.peek(&mut [0]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.socket.set_nonblocking(false)?,
            _ => return Err(ErrorKind::ConnectionAborted.into()),
        }
        self.set_timeouts(timeout)
    }
}
