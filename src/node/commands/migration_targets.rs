//! MIGRATE's connections, which are kept for a while.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::time::Duration;

use crate::node::{Connection, Platform};

const MOST_KEPT: usize = 64;
const KEPT_MS: i64 = 10_000;
const LONGEST_REPLY: u64 = 1024;

pub struct Target {
    address: (String, u16),
    stream: BufReader<Box<dyn Connection>>,
}

/// The connections that were used lately, each with when.
#[derive(Default)]
pub struct MigrationTargets(BTreeMap<(String, u16), (Target, i64)>);

impl MigrationTargets {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Takes the kept connection to an address if it is still open, or makes one.
    pub fn connect(
        &mut self,
        platform: &dyn Platform,
        host: &str,
        port: u16,
        timeout: Duration,
    ) -> io::Result<Target> {
        let address = (host.to_owned(), port);
        if let Some((mut target, _)) = self.0.remove(&address)
            && target.stream.buffer().is_empty()
            && target.stream.get_mut().reuse(timeout).is_ok()
        {
            return Ok(target);
        }
        Ok(Target { stream: BufReader::new(platform.connect(host, port, timeout)?), address })
    }

    pub fn keep(&mut self, target: Target, now_ms: i64) {
        if self.0.len() < MOST_KEPT {
            self.0.insert(target.address.clone(), (target, now_ms));
        }
    }

    pub fn close_idle(&mut self, now_ms: i64) {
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
}
