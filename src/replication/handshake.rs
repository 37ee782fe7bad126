//! A replica's first words with its primary, and the loading of a snapshot.
//!
//! This is plain code over any connection that waits. It shares nothing with the node, so it can run on another
//! thread while the old data is still served.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};

use super::is_replication_id;
use super::replicas::ZEST_CAPABILITY;
use crate::config::{Config, Primary};
use crate::durability::{DataDir, Draft, Tee};
use crate::persistence::rdb::{self, ExpiredKeys, Loaded};
use crate::resp::write_request;

const LONGEST_LINE: u64 = 1024;
const MARK_LEN: usize = 40;

pub struct SyncRequest {
    pub primary: Primary,
    pub config: Box<Config>,
    /// The replication id that the data follows, and how far.
    pub(super) position: Option<(String, u64)>,
    /// Asks the other end, a replica of this server until now, to take over first.
    pub(super) is_failover: bool,
    pub(super) now_ms: i64,
    pub(super) copy_to: Option<DataDir>,
}

/// How a request was answered.
pub enum Resync {
    Partial {
        new_id: Option<String>,
    },
    /// The snapshot was loaded aside, so a sync that fails leaves the old data in place.
    Full {
        id: String,
        offset: u64,
        loaded: Box<Loaded>,
        /// Its bytes, on the disk.
        copy: Option<Draft>,
    },
}

impl SyncRequest {
    /// Has a snapshot copied to the disk as it comes, to be the log's new base.
    pub fn copying_to(self, copy_to: Option<DataDir>) -> Self {
        Self { copy_to, ..self }
    }

    /// Also returns the start of the stream, if that was read along with what came before it.
    pub fn converse(
        &self,
        connection: impl Read + Write,
        on_snapshot: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<(Resync, Vec<u8>)> {
        let (mut link, config) = (BufReader::new(connection), &*self.config);
        introduce(&mut link, config)?;
        let mut position = match &self.position {
            Some((id, offset)) => vec![id.clone(), (offset + 1).to_string()],
            None => vec!["?".into(), "-1".into()],
        };
        position.extend(self.is_failover.then(|| "FAILOVER".into()));
        let answer = ask(&mut link, "PSYNC", &position)?;

        let resync = match *answer.split(' ').collect::<Vec<_>>() {
            ["+CONTINUE"] if self.position.is_some() => Resync::Partial { new_id: None },
            ["+CONTINUE", id] if self.position.is_some() && is_replication_id(id) => {
                Resync::Partial { new_id: Some(id.into()) }
            }
            ["+FULLRESYNC", id, offset] if is_replication_id(id) => {
                let offset = offset
                    .parse::<i64>()
                    .ok()
                    .and_then(|it| it.try_into().ok())
                    .ok_or_else(|| refusal("PSYNC", &answer))?;
                on_snapshot()?;
                let (loaded, copy) = receive_snapshot(&mut link, self.copy_to.as_ref(), config, self.now_ms)?;
                Resync::Full { id: id.into(), offset, loaded: Box::new(loaded), copy }
            }
            _ => return Err(refusal("PSYNC", &answer)),
        };
        Ok((resync, link.buffer().to_vec()))
    }
}

fn introduce(link: &mut BufReader<impl Read + Write>, config: &Config) -> io::Result<()> {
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
    ask(link, "REPLCONF", &["capa", "eof", "capa", "psync2", "capa", ZEST_CAPABILITY]).map(drop)
}

fn ask(
    link: &mut BufReader<impl Read + Write>,
    name: &str,
    arguments: &[impl AsRef<[u8]>],
) -> io::Result<String> {
    let mut request = Vec::new();
    write_request(&mut request, name, arguments);
    link.get_mut().write_all(&request)?;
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

fn receive_snapshot(
    link: &mut BufReader<impl Read + Write>,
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
