//! All the server's sockets, and what the executor may ask of them.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use socket2::Socket;
use tracing::{debug, info, warn};

use super::bells::{Bells, Token};
use super::connection::Connection;
use super::dial::{Answered, Dial, Progress};
use super::disk::FileSystem;
use super::fork::Processes;
use super::listener::{Listener, prepare};
use super::process::{self, Pidfile, Supervisor};
use super::readiness::WatchedSocket;
use super::tasks::Threads;
use super::tls;
use super::transport::Transport;
use super::turn::Scratch;
use crate::config::Config;
use crate::durability::disk::Ports;
use crate::executor::replication::{Call, Link};
use crate::executor::{ClientId, Executor, Host};
use std::rc::Rc;

const ACCEPTS_A_TURN: usize = 64;
/// How long to leave the listeners alone after running out of file descriptors.
const ACCEPT_PAUSE_MS: i64 = 100;

/// Its parts are borrowed one at a time and never across a command, which may itself take a turn.
pub struct Server {
    pub(super) bells: Bells,
    /// By the client's slot. One whose commands are running is taken out meanwhile.
    pub(super) connections: RefCell<Vec<Option<Box<Connection>>>>,
    pub(super) scratch: Cell<Scratch>,
    pub(super) turns: Cell<u64>,
    pub(super) accept_again_ms: Cell<Option<i64>>,
    dial: RefCell<Option<Dial>>,
    listeners: RefCell<Vec<Listener>>,
    listener_waker: Waker,
    tls: RefCell<Option<Arc<rustls::ServerConfig>>>,
    pidfile: Cell<Option<Pidfile>>,
    next_interim_turn: Cell<Instant>,
}

impl Server {
    pub fn listen(config: &Config) -> Result<Self, String> {
        let bells = Bells::default();
        let listener_waker = bells.waker(Token::Listeners);
        let (tls, mut listeners) = (tls_config(config)?, Listener::on_tcp(config, &listener_waker)?);
        if let Some(path) = &config.unixsocket {
            listeners.push(Listener::on_unix_socket(path, config, &listener_waker)?);
        }
        if listeners.is_empty() {
            return Err("there is nothing to listen on: set port, tls-port or unixsocket".into());
        }
        bells.ring(Token::Listeners);
        Ok(Self {
            connections: RefCell::default(),
            scratch: Cell::default(),
            turns: Cell::new(0),
            accept_again_ms: Cell::new(None),
            dial: RefCell::default(),
            listeners: listeners.into(),
            listener_waker,
            tls: tls.into(),
            pidfile: Pidfile::create(config).into(),
            next_interim_turn: Instant::now().into(),
            bells,
        })
    }

    pub fn announce_ready(&self, config: &Config) {
        Supervisor::of(config).ready();
        info!("Ready to accept connections");
    }

    /// Leaves the data to the system to free, which is much quicker.
    pub fn exit(&self, config: &Config) -> ! {
        Supervisor::of(config).stopping();
        drop((self.listeners.take(), self.pidfile.take()));
        info!("Zest has shut down");
        std::process::exit(0)
    }

    pub(super) fn accept(&self, executor: &mut Executor) {
        for listener in self.listeners.borrow().iter() {
            for accepted in 1.. {
                match listener.accept() {
                    Ok(Some(socket)) => {
                        _ = self
                            .welcome(socket, listener.is_tls, executor)
                            .inspect_err(|error| debug!("Lost a new connection: {error}"))
                    }
                    Ok(None) => break,
                    Err(error) => {
                        warn!("Cannot accept a connection: {error}");
                        self.accept_again_ms.set(Some(executor.time.monotonic_ms() + ACCEPT_PAUSE_MS));
                        break;
                    }
                }
                if accepted == ACCEPTS_A_TURN {
                    self.bells.ring(Token::Listeners);
                    break;
                }
            }
        }
    }

    fn welcome(&self, socket: Socket, is_tls: bool, executor: &mut Executor) -> io::Result<()> {
        let tls = self.tls.borrow().clone().filter(|_| is_tls).map(rustls::ServerConnection::new);
        let tls = tls.transpose().map_err(io::Error::other)?.map(Into::into);
        let id = executor.connect(prepare(&socket, &executor.config)?);
        self.adopt(id, socket, tls, Vec::new(), executor)
    }

    pub(super) fn hear_from_primary(&self, executor: &mut Executor) {
        loop {
            let Some(progress) = self.dial.borrow_mut().as_mut().and_then(Dial::poll) else { return };
            match progress {
                Progress::Connected(_) | Progress::Syncing => executor.set_link(Link::Syncing),
                Progress::Done(outcome) => {
                    if let Err(error) = outcome.and_then(|answered| self.link_up(*answered, executor)) {
                        executor.call_failed(&error.to_string());
                    }
                }
            }
        }
    }

    fn link_up(&self, Answered { resync, line, input }: Answered, executor: &mut Executor) -> io::Result<()> {
        let socket = Socket::from(line.socket);
        let id =
            executor.call_answered(prepare(&socket, &executor.config)?, resync).map_err(io::Error::other)?;
        self.adopt(id, socket, line.tls.map(Into::into), input, executor)
    }

    /// Starts serving a client over a socket, of whose input some may have been read already.
    pub(super) fn adopt(
        &self,
        id: ClientId,
        socket: Socket,
        tls: Option<rustls::Connection>,
        input: Vec<u8>,
        executor: &mut Executor,
    ) -> io::Result<()> {
        let watched = WatchedSocket::new(socket, self.bells.waker(Token::Connection(id)));
        let transport = Transport::new(watched.inspect_err(|_| executor.disconnect(id))?, tls);
        self.put_back(Box::new(Connection::new(id, transport, input)));
        self.bells.ring(Token::Connection(id));
        Ok(())
    }

    pub(super) fn take_out(&self, id: ClientId) -> Option<Box<Connection>> {
        self.connections.borrow_mut().get_mut(id.slot)?.take_if(|connection| connection.id == id)
    }

    pub(super) fn put_back(&self, connection: Box<Connection>) {
        let (mut connections, slot) = (self.connections.borrow_mut(), connection.id.slot);
        if connections.len() <= slot {
            connections.resize_with(slot + 1, || None);
        }
        connections[slot] = Some(connection);
    }

    /// The old sockets have to go first, as the new ones may want their ports.
    fn listen_again(&self, old: &Config, new: &Config) -> Result<(), String> {
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(Listener::is_unix);
        self.bells.ring(Token::Listeners);
        Listener::on_tcp(new, &self.listener_waker).map(|opened| listeners.extend(opened)).inspect_err(|_| {
            listeners.extend(
                Listener::on_tcp(old, &self.listener_waker)
                    .inspect_err(|error| warn!("{error}"))
                    .unwrap_or_default(),
            );
        })
    }
}

fn tls_config(config: &Config) -> Result<Option<Arc<rustls::ServerConfig>>, String> {
    (config.tls_port != 0).then(|| tls::server_config(config)).transpose().map_err(|error| error.to_string())
}

impl Host for Server {
    fn serve_meanwhile(&self, executor: &mut Executor) {
        let started = Instant::now();
        if started >= self.next_interim_turn.get() {
            self.interim_turn(executor);
            if executor.is_shut_down {
                self.exit(&executor.config);
            }
            // The long work keeps most of the time, however many connections there are to look at.
            self.next_interim_turn.set(started + 10 * started.elapsed());
        }
    }

    fn waker(&self) -> Waker {
        self.bells.waker(Token::Thread)
    }

    fn ports(&self) -> Ports {
        Ports { disk: Arc::new(FileSystem), tasks: Rc::new(Threads(self.waker())), fork: Rc::new(Processes) }
    }

    fn call_primary(&self, call: Option<Call>, config: &Config, now_ms: i64) {
        self.dial.replace(call.map(|call| Dial::start(call, config.clone(), now_ms, self.waker())));
    }

    fn reconfigure(&self, old: &Config, new: &mut Config) -> Result<(), String> {
        // Reading the files again is also how a renewed certificate is taken up.
        let tls = tls_config(new)?;
        let has_moved = (old.port, old.tls_port, &old.bind) != (new.port, new.tls_port, &new.bind);
        if has_moved {
            self.listen_again(old, new)?;
        }
        if let Err(error) = process::reconfigure(old, new) {
            _ = has_moved.then(|| self.listen_again(new, old));
            return Err(error.to_string());
        }
        self.tls.replace(tls);
        Ok(())
    }
}
