//! A replica's call to its primary. The handshake and the loading of a snapshot are plain blocking code on a
//! thread of their own, while the old data is still served. The socket then joins the others.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Waker;
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConnection, Stream};

use super::tls;
use crate::config::Config;
use crate::durability::{DataDir, Draft, Tee};
use crate::executor::replication::{Call, MEMBER_EXPIRY_CAPABILITY, Resync, is_history_id};
use crate::keyspace::memory;
use crate::persistence::rdb::{self, ExpiredKeys, Loaded};
use crate::resp::write_request;

const LONGEST_LINE: u64 = 1024;
const MARK_LEN: usize = 40;

pub enum Progress {
    Connected(TcpStream),
    Syncing,
    Done(io::Result<Box<Answered>>),
}

pub struct Answered {
    pub resync: Resync,
    pub line: Line,
    /// The start of the stream, read along with what came before it.
    pub input: Vec<u8>,
}

/// A call under way. Dropping it hangs up.
pub struct Dial {
    progress: Receiver<Progress>,
    socket: Option<TcpStream>,
}

impl Dial {
    pub fn start(call: Call, config: Config, now_ms: i64, waker: Waker) -> Self {
        let (sender, progress) = channel();
        let reporter = Reporter { sender, waker };
        let theirs = reporter.clone();
        let work = move || _ = theirs.report(Progress::Done(converse(&call, &config, now_ms, &theirs)));
        if let Err(error) = std::thread::Builder::new().name("dial".into()).spawn(work) {
            _ = reporter.report(Progress::Done(Err(error)));
        }
        Self { progress, socket: None }
    }

    pub fn poll(&mut self) -> Option<Progress> {
        match self.progress.try_recv().ok()? {
            Progress::Connected(socket) => {
                self.socket = Some(socket);
                self.poll()
            }
            progress => {
                self.socket.take_if(|_| matches!(progress, Progress::Done(_)));
                Some(progress)
            }
        }
    }
}

impl Drop for Dial {
    fn drop(&mut self) {
        _ = self.socket.as_ref().map(|socket| socket.shutdown(Shutdown::Both));
    }
}

#[derive(Clone)]
struct Reporter {
    sender: Sender<Progress>,
    waker: Waker,
}

impl Reporter {
    /// Fails if the server has hung up.
    fn report(&self, progress: Progress) -> io::Result<()> {
        self.sender.send(progress).map_err(|_| ErrorKind::ConnectionAborted)?;
        self.waker.wake_by_ref();
        Ok(())
    }
}

pub struct Line {
    pub socket: TcpStream,
    pub tls: Option<ClientConnection>,
}

impl Line {
    fn open(call: &Call, config: &Config) -> io::Result<Self> {
        let (host, timeout) = (&call.primary.host, Duration::from_secs(config.repl_timeout));
        let mut socket = Err(ErrorKind::AddrNotAvailable.into());
        for address in (host.as_str(), call.primary.port).to_socket_addrs()? {
            socket = socket.or_else(|_: io::Error| TcpStream::connect_timeout(&address, timeout));
        }
        let socket = socket?;
        socket.set_read_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        let tls = config.tls_replication.then(|| {
            let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
            ClientConnection::new(tls::client_config(config).map_err(io::Error::other)?, name)
                .map_err(io::Error::other)
        });
        Ok(Self { socket, tls: tls.transpose()? })
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => Stream::new(tls, &mut self.socket).write_all(bytes),
            None => self.socket.write_all(bytes),
        }
    }
}

impl Read for Line {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // What is read may be compressed to a hundredth of its size.
        let most @ 1.. = memory::spare_bytes() / 100 else {
            return Err(io::Error::other("the memory limit leaves no room for its data"));
        };
        let len = buffer.len().min(most);
        let buffer = &mut buffer[..len];
        match &mut self.tls {
            Some(tls) => Stream::new(tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }
    }
}

fn converse(call: &Call, config: &Config, now_ms: i64, reporter: &Reporter) -> io::Result<Box<Answered>> {
    let line = Line::open(call, config)?;
    reporter.report(Progress::Connected(line.socket.try_clone()?))?;
    let mut link = BufReader::new(line);
    introduce(&mut link, config)?;
    let mut position = match &call.position {
        Some((id, offset)) => vec![id.clone(), (offset + 1).to_string()],
        None => vec!["?".into(), "-1".into()],
    };
    position.extend(call.is_failover.then(|| "FAILOVER".into()));
    let answer = ask(&mut link, "PSYNC", &position)?;

    let resync = match *answer.split(' ').collect::<Vec<_>>() {
        ["+CONTINUE"] if call.position.is_some() => Resync::Partial { new_id: None },
        ["+CONTINUE", id] if call.position.is_some() && is_history_id(id) => {
            Resync::Partial { new_id: Some(id.into()) }
        }
        ["+FULLRESYNC", id, offset] if is_history_id(id) => {
            let offset = offset
                .parse::<i64>()
                .ok()
                .and_then(|it| it.try_into().ok())
                .ok_or_else(|| refusal("PSYNC", &answer))?;
            reporter.report(Progress::Syncing)?;
            let (loaded, copy) = receive_snapshot(&mut link, call.copy_to.as_ref(), config, now_ms)?;
            Resync::Full { id: id.into(), offset, loaded: Box::new(loaded), copy }
        }
        _ => return Err(refusal("PSYNC", &answer)),
    };
    Ok(Box::new(Answered { resync, input: link.buffer().to_vec(), line: link.into_inner() }))
}

fn introduce(link: &mut BufReader<Line>, config: &Config) -> io::Result<()> {
    if let Some(password) = &config.masterauth {
        let answer = ask(link, "AUTH", &config.masteruser.iter().chain([password]).collect::<Vec<_>>())?;
        if answer.starts_with('-') {
            return Err(refusal("AUTH", &answer));
        }
    }
    let own_port = if config.tls_replication && config.tls_port != 0 { config.tls_port } else { config.port };
    let port = if config.replica_announce_port == 0 { own_port } else { config.replica_announce_port };
    // An older primary may refuse any of these, and replication works all the same.
    ask(link, "REPLCONF", &["listening-port", &port.to_string()])?;
    if let Some(host) = &config.replica_announce_ip {
        ask(link, "REPLCONF", &["ip-address", host])?;
    }
    // Valkey sends its newer snapshots, which hold the expiry of hash fields, only to those who say this.
    ask(link, "REPLCONF", &["version", "9.1.0"])?;
    ask(link, "REPLCONF", &["capa", "eof", "capa", "psync2", "capa", MEMBER_EXPIRY_CAPABILITY]).map(drop)
}

fn ask(link: &mut BufReader<Line>, name: &str, arguments: &[impl AsRef<[u8]>]) -> io::Result<String> {
    let mut request = Vec::new();
    write_request(&mut request, name, arguments);
    link.get_mut().send(&request)?;
    read_line(link)
}

/// Skips the empty lines with which a primary asks for patience.
fn read_line(link: &mut impl BufRead) -> io::Result<String> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if link.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
            return Err(io::Error::other("it closed the connection"));
        }
    }
    Ok(line.trim_ascii().escape_ascii().to_string())
}

fn refusal(request: &str, answer: &str) -> io::Error {
    io::Error::other(format!("it answered {request} with {answer}"))
}

/// With the log on, it is copied to the disk as it comes, to be the log's new base.
fn receive_snapshot(
    link: &mut BufReader<Line>,
    copy_to: Option<&DataDir>,
    config: &Config,
    now_ms: i64,
) -> io::Result<(Loaded, Option<Draft>)> {
    let header = read_line(link)?;
    let size = header.strip_prefix('$').and_then(|size| size.parse().ok());
    let snapshot: Box<dyn Read> = match (size, header.strip_prefix("$EOF:")) {
        (Some(size), _) => Box::new(link.take(size)),
        (_, Some(mark)) if mark.len() == MARK_LEN => {
            Box::new(UntilMark { source: link, mark: mark.as_bytes(), tail: Vec::new() })
        }
        _ => return Err(refusal("PSYNC", &header)),
    };
    let mut snapshot = Tee::new(snapshot, copy_to);
    let loaded =
        rdb::load(&mut snapshot, size, ExpiredKeys::Keep, now_ms, config).map_err(io::Error::other)?;
    io::copy(&mut snapshot, &mut io::sink())?;
    let copy = snapshot.finish(loaded.bytes);
    Ok((loaded, copy))
}

/// Ends after a mark. The primary sends nothing more until the replica has spoken, so the mark ends a read.
struct UntilMark<'a, R> {
    source: R,
    mark: &'a [u8],
    tail: Vec<u8>,
}

impl<R: Read> Read for UntilMark<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.tail == self.mark || buffer.is_empty() {
            return Ok(0);
        }
        let len = self.source.read(buffer)?;
        self.tail.extend_from_slice(&buffer[len.saturating_sub(MARK_LEN)..len]);
        self.tail.drain(..self.tail.len().saturating_sub(MARK_LEN));
        if len == 0 { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(len) }
    }
}
