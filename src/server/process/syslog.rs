//! The log's copy for the local syslog daemon.

use std::io::{self, Write};
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;

use crate::config::{Config, SyslogFacility};

pub struct Syslog {
    path: PathBuf,
    ident: String,
    facility: u8,
}

/// Each write is one message.
pub struct Message<'a> {
    syslog: &'a Syslog,
    severity: u8,
}

impl Syslog {
    pub fn new(config: &Config) -> Self {
        let facility = match config.syslog_facility {
            SyslogFacility::User => 1,
            local => 16 + (local as u8 - SyslogFacility::Local0 as u8),
        };
        Self { path: config.syslog_socket.clone(), ident: config.syslog_ident.clone(), facility }
    }

    fn message(&self, level: Level) -> Message<'_> {
        let severity = match level {
            Level::ERROR => 3,
            Level::WARN => 4,
            Level::INFO => 5,
            Level::DEBUG => 6,
            Level::TRACE => 7,
        };
        Message { syslog: self, severity }
    }
}

impl<'a> MakeWriter<'a> for Syslog {
    type Writer = Message<'a>;

    fn make_writer(&'a self) -> Message<'a> {
        self.message(Level::INFO)
    }

    fn make_writer_for(&'a self, event: &Metadata) -> Message<'a> {
        self.message(*event.level())
    }
}

impl Write for Message<'_> {
    /// A daemon that is away or behind loses the line, and holds no client up.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let Syslog { path, ident, facility } = self.syslog;
        let head = format!("<{}>{ident}[{}]: ", facility * 8 + self.severity, std::process::id());
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to(&[head.as_bytes(), line.trim_ascii()].concat(), path).map(|_| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
