//! The sockets of the cluster bus, which all stay on the executor's thread.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection, ServerConfig, ServerConnection};
use socket2::{Domain, Socket, Type};
use tracing::debug;

use super::listener::Listener;
use super::ready::{ReadyQueue, Token};
use super::tls;
use super::transport::{Detached, Transport};
use crate::cluster::{Cluster, Ends, LinkId, Order, bus_port};
use crate::config::{Config, TlsAuthClients};
use crate::executor::Flow;

const ACCEPTS_A_TURN: usize = 64;
const LONGEST_READ_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Bus {
    ready: ReadyQueue,
    listeners: Vec<Listener>,
    links: BTreeMap<LinkId, Transport>,
    tls: Option<Tls>,
    /// An accept has failed, so the listeners will not wake the server by themselves.
    is_stalled: bool,
}

pub struct Tls(Arc<ServerConfig>, Arc<ClientConfig>);

impl Tls {
    /// Whatever clients may do, a node has to show a certificate: nothing else guards the bus.
    pub fn of(config: &Config) -> Result<Option<Self>, String> {
        if !(config.cluster_enabled && config.tls_cluster) {
            return Ok(None);
        }
        let mut strict = config.clone();
        strict.tls_auth_clients = TlsAuthClients::Yes;
        let configs = tls::Configs::new(&strict).map_err(|error| error.to_string())?;
        let (accepting, dialling) =
            configs.accepting.zip(configs.migrating).ok_or("tls-cluster needs tls-port")?;
        Ok(Some(Self(accepting, dialling)))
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

    pub fn renew(&mut self, tls: Option<Tls>) {
        self.tls = tls;
    }

    pub fn accept(&mut self, cluster: &mut Cluster) {
        self.is_stalled = false;
        for index in 0..self.listeners.len() {
            for accepted in 1..=ACCEPTS_A_TURN {
                let outcome = self.listeners[index].accept();
                self.is_stalled |= outcome.is_err();
                let Ok(Some(socket)) = outcome else { break };
                _ = self.welcome(socket, cluster).inspect_err(|error| debug!("Lost a new link: {error}"));
                if accepted == ACCEPTS_A_TURN {
                    self.ready.push(Token::BusListeners);
                }
            }
        }
    }

    fn welcome(&mut self, socket: Socket, cluster: &mut Cluster) -> io::Result<()> {
        let ip = |address: socket2::SockAddr| address.as_socket().map(|it| it.ip().to_canonical());
        let (local, remote) =
            ip(socket.local_addr()?).zip(ip(socket.peer_addr()?)).ok_or(ErrorKind::InvalidInput)?;
        let tls = self.tls.as_ref().map(|tls| ServerConnection::new(tls.0.clone()));
        let tls = tls.transpose().map_err(io::Error::other)?.map(Into::into);
        let id = cluster.accept_link(Ends { local, remote });
        self.adopt(id, socket, tls).inspect_err(|_| cluster.close_link(id))
    }

    /// Does not wait: the first write tells how it went.
    fn dial(&mut self, id: LinkId, address: SocketAddr) -> io::Result<()> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_nonblocking(true)?;
        match socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            _ => {}
        }
        let tls = self.tls.as_ref().map(|tls| ClientConnection::new(tls.1.clone(), address.ip().into()));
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
            Order::Open(id, address) => (id, self.dial(id, address)),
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
