//! A replica's new connection to its primary. The handshake runs on a thread of its own, and the socket then
//! joins the others.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Waker;
use std::time::Duration;

use super::outbound::Line;
use super::tls;
use crate::memory;
use crate::replication::{Resync, SyncRequest};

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

/// A handshake under way. Dropping it disconnects.
pub struct Dial {
    progress: Receiver<Progress>,
    socket: Option<TcpStream>,
}

impl Dial {
    pub fn start(request: SyncRequest, waker: Waker) -> Self {
        let (sender, progress) = channel();
        let reporter = Reporter { sender, waker };
        let theirs = reporter.clone();
        let work = move || _ = theirs.report(Progress::Done(converse(&request, &theirs)));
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
    /// Fails if the server has lost interest.
    fn report(&self, progress: Progress) -> io::Result<()> {
        self.sender.send(progress).map_err(|_| ErrorKind::ConnectionAborted)?;
        self.waker.wake_by_ref();
        Ok(())
    }
}

/// A line that reads no more than the memory has room for.
struct Rationed(Line);

impl Write for Rationed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Read for Rationed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // What is read may be compressed to a hundredth of its size.
        let most @ 1.. = memory::spare_bytes() / 100 else {
            return Err(io::Error::other("the memory limit leaves no room for its data"));
        };
        let len = buffer.len().min(most);
        self.0.read(&mut buffer[..len])
    }
}

fn converse(request: &SyncRequest, reporter: &Reporter) -> io::Result<Box<Answered>> {
    let SyncRequest { primary, config, .. } = request;
    let tls =
        config.tls_replication.then(|| tls::client_config(config)).transpose().map_err(io::Error::other)?;
    let line = Line::open(&primary.host, primary.port, Duration::from_secs(config.repl_timeout), tls)?;
    reporter.report(Progress::Connected(line.socket.try_clone()?))?;
    let mut line = Rationed(line);
    let (resync, input) = request.converse(&mut line, || reporter.report(Progress::Syncing))?;
    Ok(Box::new(Answered { resync, line: line.0, input }))
}
