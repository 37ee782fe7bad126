//! MIGRATE's connections. They block, since a key may not change while it is on its way.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

const MOST_KEPT: usize = 64;
const KEPT_MS: i64 = 10_000;
const LONGEST_REPLY: u64 = 1024;

pub struct Target {
    address: (String, u16),
    stream: BufReader<TcpStream>,
}

/// The connections that were used lately, each with when.
#[derive(Default)]
pub struct Targets(HashMap<(String, u16), (Target, i64)>);

impl Targets {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Takes the kept connection to an address if it is still open, or makes one.
    pub fn connect(&mut self, host: &str, port: u16, timeout: Duration) -> io::Result<Target> {
        let address = (host.to_owned(), port);
        let target = match self.0.remove(&address).filter(|(target, _)| target.is_quiet()) {
            Some((target, _)) => target,
            None => {
                let mut tries = address.to_socket_addrs()?.map(|it| TcpStream::connect_timeout(&it, timeout));
                Target {
                    stream: BufReader::new(tries.find_map(Result::ok).ok_or(ErrorKind::NotConnected)?),
                    address,
                }
            }
        };
        let socket = target.stream.get_ref();
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        Ok(target)
    }

    pub fn keep(&mut self, target: Target, now_ms: i64) {
        if self.0.len() < MOST_KEPT {
            self.0.insert(target.address.clone(), (target, now_ms));
        }
    }

    pub(super) fn close_idle(&mut self, now_ms: i64) {
        self.0.retain(|_, (_, used_ms)| now_ms - *used_ms < KEPT_MS);
    }
}

impl Target {
    pub fn send(&mut self, requests: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(requests)
    }

    /// Reads one reply: `Ok` for an OK, or else the text of what came instead.
    pub fn receive(&mut self) -> io::Result<Result<(), String>> {
        let mut line = Vec::new();
        self.stream.by_ref().take(LONGEST_REPLY).read_until(b'\n', &mut line)?;
        Ok(match line.strip_suffix(b"\r\n").ok_or(ErrorKind::UnexpectedEof)? {
            b"+OK" => Ok(()),
            other => Err(String::from_utf8_lossy(other.strip_prefix(b"-").unwrap_or(other)).into_owned()),
        })
    }

    /// Whether the other end has neither hung up nor sent what was not asked for.
    fn is_quiet(&self) -> bool {
        let socket = self.stream.get_ref();
        let peeked = socket.set_nonblocking(true).and_then(|()| socket.peek(&mut [0]));
        let is_waiting = peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        is_waiting && self.stream.buffer().is_empty() && socket.set_nonblocking(false).is_ok()
    }
}
