//! The rest of what a node asks of its surroundings, most of which a simulation has no use for.

use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use zest::config::{Config, Files};
use zest::node::{Connection, Node, Platform};
use zest::persistence::rdb::Snapshot;
use zest::replication::{Framing, SnapshotPipe};

use super::background::Pipe;
use super::server::Server;

impl Platform for Server {
    fn serve_meanwhile(&self, node: &mut Node) {
        self.interim_turn(node);
    }

    fn reconfigure(&self, _: &Config, _: &mut Config) -> Result<(), String> {
        Ok(())
    }

    fn pipe_snapshot(&self, snapshot: &Snapshot, framing: Framing) -> io::Result<Box<dyn SnapshotPipe>> {
        Ok(Box::new(Pipe::new(snapshot, framing)?))
    }

    fn connect(&self, _: &str, _: u16, _: Duration) -> io::Result<Box<dyn Connection>> {
        Ok(Box::new(MigrationTarget))
    }
}

/// Agrees to everything.
struct MigrationTarget;

impl Connection for MigrationTarget {
    fn reuse(&mut self, _: Duration) -> io::Result<()> {
        Ok(())
    }
}

impl Read for MigrationTarget {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        b"+OK\r\n".as_slice().read(buffer)
    }
}

impl Write for MigrationTarget {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// There is no file of settings or of users.
pub struct NoFiles;

impl Files for NoFiles {
    fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(ErrorKind::NotFound.into())
    }

    fn read_standard_input(&self) -> io::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }

    fn glob(&self, _: &Path, _: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    fn replace(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(ErrorKind::ReadOnlyFilesystem.into())
    }
}
