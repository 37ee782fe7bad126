//! The rest of what a node asks of its surroundings, most of which a simulation has no use for.

use std::cell::RefCell;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use zest::config::{Config, Files};
use zest::node::{Connection, Node, Platform};
use zest::persistence::rdb::Snapshot;
use zest::replication::{Framing, SnapshotPipe};

use super::background::Pipe;
use super::disk::Disk;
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

/// There is no file of settings or of users, but only `nodes.conf`, which is on the disk as soon as it is written.
pub struct NodesFile {
    pub disk: Disk,
    /// Every text that it has had.
    pub versions: RefCell<Vec<String>>,
}

impl Files for NodesFile {
    fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        self.versions.borrow().last().map(|text| text.clone().into()).ok_or(ErrorKind::NotFound.into())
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

    fn replace(&self, _: &Path, text: &[u8]) -> io::Result<()> {
        self.versions
            .borrow_mut()
            .extend((!self.disk.is_dead()).then(|| String::from_utf8_lossy(text).into()));
        Ok(())
    }
}
