//! The sockets that take new connections.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::task::Waker;
use std::time::Duration;

use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};
use tracing::{debug, info};

use super::readiness::WatchedSocket;
use crate::config::Config;
use crate::executor::Peer;

const ACCEPTS_A_TURN: usize = 64;

pub struct Listener {
    watched: WatchedSocket,
    is_tls: bool,
    /// A Unix socket's file, which goes with it.
    path: Option<PathBuf>,
}

impl Listener {
    /// Listens on `port` and `tls-port` at every `bind` address.
    pub fn on_tcp(config: &Config, waker: &Waker) -> Result<Vec<Self>, String> {
        Self::on_ports(&[(config.port, false), (config.tls_port, true)], config, waker)
    }

    /// Each port comes with whether it is for TLS.
    pub fn on_ports(ports: &[(u16, bool)], config: &Config, waker: &Waker) -> Result<Vec<Self>, String> {
        let mut listeners = Vec::new();
        for &(port, is_tls) in ports.iter().filter(|&&(port, _)| port != 0) {
            for address in &config.bind {
                let host = address.host();
                match bind_tcp(&host, port).and_then(|socket| Self::new(socket, is_tls, None, config, waker))
                {
                    Ok(listener) => listeners.push(listener),
                    Err(error) if address.optional && error.kind() != ErrorKind::AddrInUse => continue,
                    Err(error) => return Err(format!("cannot listen on {host} port {port}: {error}")),
                }
                info!("Listening on {host} port {port}{}", if is_tls { " with TLS" } else { "" });
            }
        }
        Ok(listeners)
    }

    pub fn on_unix_socket(path: &Path, config: &Config, waker: &Waker) -> Result<Self, String> {
        let listener = bind_unix(path, config.unixsocketperm)
            .and_then(|socket| Self::new(socket, false, Some(path), config, waker));
        listener
            .inspect(|_| info!("Listening on {}", path.display()))
            .map_err(|error| format!("cannot listen on {}: {error}", path.display()))
    }

    fn new(
        socket: Socket,
        is_tls: bool,
        path: Option<&Path>,
        config: &Config,
        waker: &Waker,
    ) -> io::Result<Self> {
        socket.listen(config.tcp_backlog)?;
        Ok(Self {
            watched: WatchedSocket::new(socket.into(), waker.clone())?,
            is_tls,
            path: path.map(Path::to_owned),
        })
    }

    pub fn is_unix(&self) -> bool {
        self.path.is_some()
    }

    /// None when no one is waiting, and the waker will then say when someone is.
    fn accept(&self) -> io::Result<Option<Socket>> {
        match self.watched.socket().accept() {
            Ok((socket, _)) => Ok(Some(socket)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.watched.await_input();
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        _ = self.path.as_ref().map(fs::remove_file);
    }
}

/// Hands `welcome` a turn's share of those who wait, each with whether it is for TLS, and calls `again` if there may be
/// more. After an error, such as a lack of file descriptors, a listener does not wake the server by itself.
pub fn accept_some(
    listeners: &[Listener],
    again: impl Fn(),
    mut welcome: impl FnMut(Socket, bool) -> io::Result<()>,
) -> io::Result<()> {
    let mut accept = |listener: &Listener| {
        for _ in 0..ACCEPTS_A_TURN {
            let Some(socket) = listener.accept()? else { return Ok(()) };
            _ = welcome(socket, listener.is_tls)
                .inspect_err(|error| debug!("Lost a new connection: {error}"));
        }
        again();
        Ok(())
    };
    listeners.iter().map(&mut accept).reduce(Result::and).unwrap_or(Ok(()))
}

fn bind_tcp(host: &str, port: u16) -> io::Result<Socket> {
    let address = (host, port).to_socket_addrs()?.next().ok_or(ErrorKind::AddrNotAvailable)?;
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.bind(&address.into()).map(|()| socket)
}

fn bind_unix(path: &Path, mode: u32) -> io::Result<Socket> {
    // Any other error may come from a socket that is in use, such as another user's.
    let is_unheard = || UnixStream::connect(path).is_err_and(|it| it.kind() == ErrorKind::ConnectionRefused);
    if fs::metadata(path).is_ok_and(|it| it.file_type().is_socket()) && is_unheard() {
        fs::remove_file(path)?;
    }
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    if mode != 0 {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    Ok(socket)
}

/// Sets a connected socket's options, and says who is at its other end.
pub fn prepare(socket: &Socket, config: &Config) -> io::Result<Peer> {
    let (local, fd) = (socket.local_addr()?, socket.as_raw_fd());
    let Some(remote) = socket.peer_addr()?.as_socket() else {
        let address: Box<str> =
            format!("{}:0", local.as_pathname().unwrap_or(Path::new("")).display()).into();
        return Ok(Peer { local_address: address.clone(), address, fd, is_local: true, is_unix: true });
    };
    socket.set_tcp_nodelay(true)?;
    if config.tcp_keepalive > 0 {
        // The kernel takes no more than this.
        let idle = Duration::from_secs(config.tcp_keepalive.min(i16::MAX as u64));
        let interval = (idle / 3).max(Duration::from_secs(1));
        socket.set_tcp_keepalive(
            &TcpKeepalive::new().with_time(idle).with_interval(interval).with_retries(3),
        )?;
    }
    let name =
        |address: Option<SocketAddr>| address.map(|address| address.to_string()).unwrap_or_default().into();
    let is_local = remote.ip().to_canonical().is_loopback();
    Ok(Peer {
        address: name(Some(remote)),
        local_address: name(local.as_socket()),
        fd,
        is_local,
        is_unix: false,
    })
}
