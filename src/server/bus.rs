//! The sockets of the cluster bus and of imports, which all stay on the executor's thread.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection, ServerConfig, ServerConnection};
use socket2::{Domain, Socket, Type};

use super::listener::{Listener, accept_some};
use super::ready::{ReadyQueue, Token};
use super::resolver::Resolver;
use super::tls;
use super::transport::{Detached, LONGEST_READ_BYTES, Transport};
use crate::cluster::{Cluster, Ends, Host, LinkId, Order, bus_port};
use crate::config::Config;
use crate::executor::Flow;

#[derive(Default)]
pub struct Bus {
    ready: ReadyQueue,
    listeners: Vec<Listener>,
    links: BTreeMap<LinkId, Transport>,
    resolver: Resolver,
    tls: Tls,
    /// An accept has failed, so the listeners will not wake the server by themselves.
    is_stalled: bool,
}

/// For those uses of TLS that are on.
#[derive(Default)]
pub struct Tls {
    accepting: Option<Arc<ServerConfig>>,
    dialling: Option<Arc<ClientConfig>>,
    importing: Option<Arc<ClientConfig>>,
}

impl Tls {
    pub fn of(config: &Config) -> Result<Self, String> {
        let (is_on_bus, is_on_imports) =
            (config.cluster_enabled && config.tls_cluster, config.cluster_enabled && config.tls_replication);
        let client = |is_on: bool| is_on.then(|| tls::client_config(config)).transpose();
        let build = || {
            let accepting = is_on_bus.then(|| tls::bus_config(config)).transpose()?;
            Ok(Self { accepting, dialling: client(is_on_bus)?, importing: client(is_on_imports)? })
        };
        build().map_err(|error: tls::Error| error.to_string())
    }
}

impl Bus {
    /// It has no socket unless the server is in a cluster.
    pub fn listen(config: &Config, ready: &ReadyQueue) -> Result<Self, String> {
        let mut bus = Self { ready: ready.clone(), tls: Tls::of(config)?, ..Self::default() };
        if config.cluster_enabled {
            let port = [(bus_port(config)?, config.tls_cluster)];
            bus.listeners = Listener::on_ports(&port, config, &ready.waker(Token::BusListeners))?;
            ready.push(Token::BusListeners);
        }
        Ok(bus)
    }

    pub fn renew(&mut self, tls: Tls) {
        self.tls = tls;
    }

    pub fn accept(&mut self, cluster: &mut Cluster) {
        let (listeners, ready) = (std::mem::take(&mut self.listeners), self.ready.clone());
        let outcome = accept_some(
            &listeners,
            || ready.push(Token::BusListeners),
            |socket, _| self.welcome(socket, cluster),
        );
        (self.listeners, self.is_stalled) = (listeners, outcome.is_err());
    }

    /// For a turn from within a script or a load, in which no socket says that it is ready.
    pub fn read_all(&mut self, cluster: &mut Cluster, scratch: &mut Vec<u8>) {
        self.accept(cluster);
        cluster.bus_links().into_iter().for_each(|id| self.read(id, cluster, scratch));
    }

    fn welcome(&mut self, socket: Socket, cluster: &mut Cluster) -> io::Result<()> {
        let ip = |address: socket2::SockAddr| address.as_socket().map(|it| it.ip().to_canonical());
        let (local, remote) =
            ip(socket.local_addr()?).zip(ip(socket.peer_addr()?)).ok_or(ErrorKind::InvalidInput)?;
        let tls = self.tls.accepting.clone().map(ServerConnection::new);
        let tls = tls.transpose().map_err(io::Error::other)?.map(Into::into);
        let id = cluster.accept_link(Ends { local, remote });
        self.adopt(id, socket, tls).inspect_err(|_| cluster.close_link(id))
    }

    /// Does not wait: the first write tells how it went.
    fn dial(
        &mut self,
        id: LinkId,
        (host, port): (Host, u16),
        tls: Option<Arc<ClientConfig>>,
    ) -> io::Result<()> {
        let address = SocketAddr::new(self.resolver.ip_of(host).ok_or(ErrorKind::AddrNotAvailable)?, port);
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_nonblocking(true)?;
        match socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            _ => {}
        }
        let tls = tls.map(|tls| ClientConnection::new(tls, address.ip().into()));
        self.adopt(id, socket, tls.transpose().map_err(io::Error::other)?.map(Into::into))
    }

    fn adopt(&mut self, id: LinkId, socket: Socket, tls: Option<rustls::Connection>) -> io::Result<()> {
        socket.set_tcp_nodelay(true)?;
        socket.set_keepalive(true)?;
        self.links.insert(id, Detached::new(socket, tls).attach(self.ready.waker(Token::Link(id)))?);
        self.ready.push(Token::Link(id));
        Ok(())
    }

    pub fn read(&mut self, id: LinkId, cluster: &mut Cluster, scratch: &mut Vec<u8>) {
        let Some(transport) = self.links.get_mut(&id) else { return };
        let mut flow = Flow::Ended;
        cluster.receive(id, |input| flow = transport.receive(input, LONGEST_READ_BYTES, scratch));
        match flow {
            Flow::Drained => {}
            Flow::More => self.ready.push(Token::Link(id)),
            Flow::Ended => cluster.close_link(id),
        }
    }

    pub fn carry_out(&mut self, order: Order, cluster: &mut Cluster) {
        if self.is_stalled {
            self.accept(cluster);
        }
        let (id, outcome) = match order {
            Order::Open(id, address) => (id, self.dial(id, address, self.tls.dialling.clone())),
            Order::OpenToSource(id, address) => (id, self.dial(id, address, self.tls.importing.clone())),
            Order::Send(id) => (id, self.send(id, cluster)),
            Order::Close(id) => {
                self.links.remove(&id);
                return;
            }
        };
        if outcome.is_err() {
            cluster.close_link(id);
        }
    }

    fn send(&mut self, id: LinkId, cluster: &mut Cluster) -> io::Result<()> {
        let Some(transport) = self.links.get_mut(&id) else { return Ok(()) };
        loop {
            let (len, sent) = (cluster.unsent(id).len(), transport.send(cluster.unsent(id))?);
            cluster.note_sent(id, sent);
            if sent < len || cluster.unsent(id).is_empty() {
                return Ok(());
            }
        }
    }
}
