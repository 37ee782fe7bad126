//! All that a node is given from outside. `server` has the real things, and a simulator its own.

use std::io::{self, Read, Write};
use std::rc::Rc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use super::Node;
use crate::command::Report;
use crate::config::{Config, Files};
use crate::durability::disk::Ports;
use crate::executor::Spawn;
use crate::keyspace::Garbage;
use crate::persistence::rdb::Snapshot;
use crate::replication::{Framing, SnapshotPipe};
use crate::time::Clock;

/// The memory figures of `memory` and the hash key of `collections` come from outside too, but belong
/// to the whole process.
pub struct Environment {
    pub clock: Box<dyn Clock>,
    /// Passwords are drawn from it, so a real one has to be secret.
    pub seed: [u8; 32],
    pub storage: Ports,
    pub files: Rc<dyn Files>,
    /// Takes large values to be dropped elsewhere.
    pub reclaimer: Option<Sender<Garbage>>,
    /// Takes long commands to be run elsewhere.
    pub workers: Spawn,
    pub platform: Rc<dyn Platform>,
}

/// What a node may ask for in the middle of a step.
pub trait Platform {
    /// Feeds the node what has come for it and has it take a step, from within a long script or a load. It may
    /// do nothing, and has to be cheap enough to call often.
    fn serve_meanwhile(&self, node: &mut Node);

    /// Puts changed settings for sockets and the process into effect, or says why not.
    fn reconfigure(&self, old: &Config, new: &mut Config) -> Result<(), String>;

    /// Starts writing the snapshot as it is now.
    fn pipe_snapshot(&self, snapshot: &Snapshot, framing: Framing) -> io::Result<Box<dyn SnapshotPipe>>;

    /// For MIGRATE, which holds everything up, as a key may not change while it is on its way.
    fn connect(&self, host: &str, port: u16, timeout: Duration) -> io::Result<Box<dyn Connection>>;

    /// Comes `hz` times a second. From here on, the defaults are for a node with no process to look after.
    fn tend_memory(&self, _config: &Config, _is_forked: bool) {}

    /// Gives free pages back to the system now. Returns whether that worked.
    fn purge_memory(&self) -> bool {
        false
    }

    fn memory(&self) -> ProcessMemory {
        ProcessMemory::default()
    }

    /// Adds what identifies the process to INFO.
    fn report_process(&self, _config: &Config, _report: &mut Report) {}

    fn report_threads(&self, _report: &mut Report) {}

    fn report_cpu(&self, _report: &mut Report) {}

    /// What the process has spent in the kernel, and outside it.
    fn cpu_time(&self) -> [Duration; 2] {
        Default::default()
    }
}

/// A connection whose reads and writes wait.
pub trait Connection: Read + Write {
    /// Readies it for another use. Fails if the other end has hung up, or sent what was not asked for.
    fn reuse(&mut self, timeout: Duration) -> io::Result<()>;
}

/// What the allocator and the kernel say, in bytes.
#[derive(Default)]
pub struct ProcessMemory {
    /// Its name and version.
    pub allocator: String,
    pub allocated: usize,
    /// In pages that hold an allocation.
    pub active: usize,
    pub allocator_resident: usize,
    pub resident: usize,
    /// Of the whole machine.
    pub total: Option<usize>,
}
