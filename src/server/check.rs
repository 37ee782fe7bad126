//! `--check`: a node with no sockets, which loads a data folder and changes nothing in it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use super::platform::environment;
use crate::config::Config;
use crate::node::{Connection, Node, Platform};
use crate::persistence::rdb::{Snapshot, Summary};
use crate::replication::{Framing, SnapshotPipe};

/// Loads `dir`, up to a Unix second if one is given, and may save what it finds as a new file.
pub fn check(
    mut config: Config,
    until_second: Option<i64>,
    save_as: Option<&Path>,
) -> Result<Summary, String> {
    // No one logs in, and a relative path would not start from `dir` here.
    config.aclfile = None;
    let mut node = Node::new(config, environment(Rc::new(Offline), Waker::noop().clone()))?;
    node.check(until_second)?;
    if let Some(path) = save_as {
        save(&mut node, path).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    Ok(Summary::of(node.keyspace().databases()))
}

fn save(node: &mut Node, path: &Path) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    node.write_snapshot(&mut file).and_then(|()| file.sync_all()).inspect_err(|_| _ = fs::remove_file(path))
}

struct Offline;

impl Platform for Offline {
    fn serve_meanwhile(&self, _: &mut Node) {}

    fn reconfigure(&self, _: &Config, _: &mut Config) -> Result<(), String> {
        Err("a check changes no setting".into())
    }

    fn pipe_snapshot(&self, _: &Snapshot, _: Framing) -> io::Result<Box<dyn SnapshotPipe>> {
        Err(ErrorKind::Unsupported.into())
    }

    fn connect(&self, _: &str, _: u16, _: Duration) -> io::Result<Box<dyn Connection>> {
        Err(ErrorKind::Unsupported.into())
    }
}
