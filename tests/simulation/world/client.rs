//! A client's end of a connection.

use tracing::debug;
use zest::executor::Flow;
use zest::resp::write_request;
use zest::text::{Quoted, split_words};

use super::network::{Arrived, Socket};
use crate::Reply;

pub type Request = Vec<Vec<u8>>;

/// Splits a line as redis-cli does.
pub fn request(line: &str) -> Request {
    split_words(line.as_bytes()).unwrap_or_else(|_| panic!("unbalanced quotes in {line}"))
}

pub struct Client {
    socket: Socket,
    output: Vec<u8>,
    input: Vec<u8>,
    replies: Vec<Reply>,
    awaited: usize,
    pub is_closed: bool,
}

impl Client {
    pub fn new(socket: Socket) -> Self {
        let (output, input, replies) = Default::default();
        Self { socket, output, input, replies, awaited: 0, is_closed: false }
    }

    pub fn send(&mut self, request: &Request) {
        debug!("> {}", Vec::from_iter(request.iter().map(|word| Quoted(word).to_string())).join(" "));
        write_request(&mut self.output, str::from_utf8(&request[0]).unwrap(), &request[1..]);
        self.awaited += 1;
        self.flush();
    }

    /// The replies to all that was sent, once they have all come, or else whatever comes unasked.
    pub fn poll(&mut self) -> Option<Vec<Reply>> {
        self.flush();
        if !self.socket.is_readable() {
            return None;
        }
        self.is_closed = self.socket.receive(&mut self.input) == Flow::Ended;
        loop {
            let mut arrived = Arrived { rest: &self.input, ran_dry: false };
            match Reply::read(&mut arrived) {
                Err(_) if arrived.ran_dry => break,
                reply => self.replies.push(reply.inspect(|reply| debug!("< {reply}")).unwrap()),
            }
            self.input.drain(..self.input.len() - arrived.rest.len());
        }
        (self.replies.len() >= self.awaited.max(1)).then(|| {
            self.awaited = 0;
            std::mem::take(&mut self.replies)
        })
    }

    pub fn is_idle(&self) -> bool {
        self.awaited == 0
    }

    /// Whether the server has read a request, and sent nothing for it yet.
    pub fn is_kept_waiting(&self) -> bool {
        !self.is_idle() && self.output.is_empty() && self.input.is_empty() && self.socket.is_quiet()
    }

    fn flush(&mut self) {
        if !self.output.is_empty() {
            self.output.drain(..self.socket.send(&self.output));
        }
    }
}
