//! A replica's handshake with its primary. That is code which waits, and there is only one thread. So it is run
//! again from its start whenever more has come, until it gets to its end.

use std::io::{self, Read, Write};

use zest::executor::Flow;
use zest::replication::{Resync, SyncRequest};

use super::clock::now_ms;
use super::network::{Arrived, Socket};

pub struct Dial {
    request: SyncRequest,
    pub socket: Socket,
    heard: Vec<u8>,
    /// None until the handshake has been run.
    heard_ms: Option<i64>,
    sent_bytes: usize,
}

pub enum Progress {
    Waiting,
    Syncing,
    /// With the start of the stream.
    Done(Resync, Vec<u8>),
    Failed(String),
}

struct Line<'a> {
    heard: Arrived<'a>,
    said: Vec<u8>,
}

impl Dial {
    pub fn new(request: SyncRequest, socket: Socket) -> Self {
        Self { request, socket, heard: Vec::new(), heard_ms: None, sent_bytes: 0 }
    }

    pub fn advance(&mut self) -> Progress {
        if let Some(heard_ms) = self.heard_ms.filter(|_| !self.socket.is_readable()) {
            let is_late = now_ms() - heard_ms > 1000 * self.request.config.repl_timeout as i64;
            return if is_late { Progress::Failed("timed out".into()) } else { Progress::Waiting };
        }
        let has_ended = self.socket.receive(&mut self.heard) == Flow::Ended;
        self.heard_ms = Some(now_ms());

        let mut line = Line { heard: Arrived { rest: &self.heard, ran_dry: false }, said: Vec::new() };
        let mut progress = Progress::Waiting;
        let outcome = self.request.converse(&mut line, || {
            progress = Progress::Syncing;
            Ok(())
        });
        self.sent_bytes += self.socket.send(&line.said[self.sent_bytes..]);
        match outcome {
            Ok((resync, input)) => Progress::Done(resync, [&input, line.heard.rest].concat()),
            Err(_) if line.heard.ran_dry && !has_ended => progress,
            Err(error) => Progress::Failed(error.to_string()),
        }
    }
}

impl Read for Line<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.heard.read(buffer)
    }
}

impl Write for Line<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.said.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
