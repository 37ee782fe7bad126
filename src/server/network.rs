//! All the server's sockets.

use std::cell::{Cell, RefCell};
use std::io;
use std::task::Waker;
use std::time::Instant;

use socket2::Socket;
use tracing::{info, warn};

use super::bus::{self, Bus};
use super::dial::{Answered, Dial, Progress};
use super::listener::{Listener, accept_some, prepare};
use super::process::{MemoryKeeper, Pidfile, Supervisor};
use super::ready::{ReadyQueue, Token};
use super::signals::Signals;
use super::table::ByClient;
use super::threads::{Remote, Threads};
use super::tls;
use super::transport::{Detached, Transport};
use super::turn::Scratch;
use crate::config::{Config, TlsAuthClientsUser};
use crate::executor::ClientId;
use crate::node::Node;

/// How long to leave the listeners alone after running out of file descriptors.
const ACCEPT_PAUSE_MS: i64 = 100;

pub(super) enum Connection {
    Local(Box<Local>),
    Remote(Remote),
}

/// A connection on the executor's thread.
pub(super) struct Local {
    pub transport: Transport,
    /// The server has put it in the ready queue itself, as it may have more to read.
    pub is_queued: bool,
    /// Its certificate is to name its user, so it stays on this thread until the handshake is over.
    pub awaits_login: bool,
}

/// Its parts are borrowed one at a time and never across a step, which may itself take a turn.
pub struct Server {
    pub(super) ready: ReadyQueue,
    pub(super) signals: RefCell<Signals>,
    pub(super) connections: RefCell<ByClient<Connection>>,
    pub(super) threads: RefCell<Threads>,
    pub(super) scratch: Cell<Scratch>,
    pub(super) memory_keeper: RefCell<MemoryKeeper>,
    pub(super) accept_again_ms: Cell<Option<i64>>,
    pub(super) dial: RefCell<Option<Dial>>,
    pub(super) bus: RefCell<Bus>,
    pub(super) listeners: RefCell<Vec<Listener>>,
    listener_waker: Waker,
    pub(super) tls: RefCell<tls::Configs>,
    pidfile: Cell<Option<Pidfile>>,
    pub(super) next_interim_turn: Cell<Instant>,
}

impl Server {
    pub fn listen(config: &Config) -> Result<Self, String> {
        let ready = ReadyQueue::default();
        let signals = Signals::catch(ready.waker(Token::Signals))
            .map_err(|error| format!("cannot catch signals: {error}"))?;
        let listener_waker = ready.waker(Token::Listeners);
        let (tls, mut listeners) = (tls_config(config)?, Listener::on_tcp(config, &listener_waker)?);
        if let Some(path) = &config.unixsocket {
            listeners.push(Listener::on_unix_socket(path, config, &listener_waker)?);
        }
        if listeners.is_empty() {
            return Err("there is nothing to listen on: set port, tls-port or unixsocket".into());
        }
        let threads =
            Threads::start(config, &ready).map_err(|error| format!("cannot start io-threads: {error}"))?;
        ready.push(Token::Signals);
        ready.push(Token::Listeners);
        Ok(Self {
            signals: signals.into(),
            connections: RefCell::default(),
            threads: threads.into(),
            scratch: Cell::default(),
            memory_keeper: RefCell::default(),
            accept_again_ms: Cell::new(None),
            dial: RefCell::default(),
            bus: Bus::listen(config, &ready)?.into(),
            listeners: listeners.into(),
            listener_waker,
            tls: tls.into(),
            pidfile: Pidfile::create(config).into(),
            next_interim_turn: Instant::now().into(),
            ready,
        })
    }

    pub fn announce_ready(&self, config: &Config) {
        Supervisor::of(config).ready();
        let kinds =
            [("tcp", config.port != 0), ("tls", config.tls_port != 0), ("unix", config.unixsocket.is_some())];
        // Launchers wait for Redis's very words, some of them with its star.
        kinds
            .iter()
            .filter(|kind| kind.1)
            .for_each(|(kind, _)| info!("* Ready to accept connections {kind}"));
    }

    /// Leaves the data to the system to free, which is much quicker.
    pub fn exit(&self, config: &Config, status: i32) -> ! {
        Supervisor::of(config).stopping();
        self.listeners.take();
        self.threads.borrow_mut().stop();
        self.pidfile.take();
        info!("Zest has shut down");
        std::process::exit(status)
    }

    pub(super) fn accept(&self, node: &mut Node) {
        let (listeners, again) = (self.listeners.borrow(), || self.ready.push(Token::Listeners));
        let outcome = accept_some(&listeners, again, |socket, is_tls| self.welcome(socket, is_tls, node));
        let failure = outcome.inspect_err(|error| warn!("Cannot accept a connection: {error}")).err();
        self.accept_again_ms.set(failure.map(|_| node.time().monotonic_ms() + ACCEPT_PAUSE_MS));
    }

    fn welcome(&self, socket: Socket, is_tls: bool, node: &mut Node) -> io::Result<()> {
        let tls = self.tls.borrow().accepting.clone().filter(|_| is_tls).map(rustls::ServerConnection::new);
        let tls = tls.transpose().map_err(io::Error::other)?.map(Into::into);
        let id = node.connect(prepare(&socket, node.config())?);
        self.adopt(id, Detached::new(socket, tls), node)?;
        if let Some(Connection::Local(local)) = self.connections.borrow_mut().get_mut(id) {
            local.awaits_login =
                is_tls && node.config().tls_auth_clients_user == TlsAuthClientsUser::CommonName;
        }
        Ok(())
    }

    pub(super) fn hear_from_primary(&self, node: &mut Node) {
        loop {
            let Some(progress) = self.dial.borrow_mut().as_mut().and_then(Dial::poll) else { return };
            match progress {
                Progress::Connected(_) | Progress::Syncing => node.note_syncing(),
                Progress::Done(outcome) => {
                    if let Err(error) = outcome.and_then(|answered| self.link_up(*answered, node)) {
                        node.note_sync_failed(&error.to_string());
                    }
                }
            }
        }
    }

    fn link_up(&self, Answered { resync, line, input }: Answered, node: &mut Node) -> io::Result<()> {
        let socket = Socket::from(line.socket);
        match node.link_up(prepare(&socket, node.config())?, resync, &input) {
            Some(id) => self.adopt(id, Detached::new(socket, line.tls.map(Into::into)), node),
            None => Ok(()),
        }
    }

    /// Starts serving a client on this thread.
    pub(super) fn adopt(&self, id: ClientId, detached: Detached, node: &mut Node) -> io::Result<()> {
        let transport = detached.attach(self.ready.waker(Token::Connection(id)));
        let transport = transport.inspect_err(|_| node.note_failed(id))?;
        self.connections
            .borrow_mut()
            .insert(id, Connection::Local(Local { transport, is_queued: true, awaits_login: false }.into()));
        self.ready.push(Token::Connection(id));
        Ok(())
    }

    /// Has the server take a turn, from any thread.
    pub(super) fn waker(&self) -> Waker {
        self.ready.waker(Token::Thread)
    }

    /// Takes up new addresses and certificates, unless that or `then` fails.
    pub(super) fn listen_as_in(
        &self,
        old: &Config,
        new: &mut Config,
        then: impl FnOnce(&mut Config) -> Result<(), String>,
    ) -> Result<(), String> {
        // Reading the files again is also how a renewed certificate is taken up.
        let tls = tls_config(new)?;
        let bus_tls = bus::Tls::of(new)?;
        if new.cluster_enabled && (&old.bind, old.tls_cluster) != (&new.bind, new.tls_cluster) {
            return Err("the cluster bus takes a new bind or tls-cluster only at a restart".into());
        }
        let has_moved = (old.port, old.tls_port, &old.bind) != (new.port, new.tls_port, &new.bind);
        if has_moved {
            self.listen_again(old, new)?;
        }
        then(new).inspect_err(|_| _ = has_moved.then(|| self.listen_again(new, old)))?;
        self.tls.replace(tls);
        self.bus.borrow_mut().renew(bus_tls);
        Ok(())
    }

    /// The old sockets have to go first, as the new ones may want their ports.
    fn listen_again(&self, old: &Config, new: &Config) -> Result<(), String> {
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(Listener::is_unix);
        self.ready.push(Token::Listeners);
        Listener::on_tcp(new, &self.listener_waker).map(|opened| listeners.extend(opened)).inspect_err(|_| {
            listeners.extend(
                Listener::on_tcp(old, &self.listener_waker)
                    .inspect_err(|error| warn!("{error}"))
                    .unwrap_or_default(),
            );
        })
    }
}

fn tls_config(config: &Config) -> Result<tls::Configs, String> {
    tls::Configs::new(config).map_err(|error| error.to_string())
}
