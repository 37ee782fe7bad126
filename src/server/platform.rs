//! The node's environment on a real machine.

use std::io;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::task::Waker;
use std::time::{Duration, Instant};

use super::clock::SystemClock;
use super::disk::FileSystem;
use super::fork::Processes;
use super::network::Server;
use super::outbound::Line;
use super::tasks::Threads;
use super::{ConfigFiles, process, snapshot_pipe, workers};
use crate::command::Report;
use crate::config::Config;
use crate::durability::disk::Ports;
use crate::keyspace::Garbage;
use crate::node::{Connection, Environment, Node, Platform, ProcessMemory};
use crate::persistence::rdb::Snapshot;
use crate::replication::{Framing, SnapshotPipe};

/// `waker` hears when a background task has ended.
pub fn environment(platform: Rc<dyn Platform>, waker: Waker) -> Environment {
    let (reclaimer, garbage) = mpsc::channel::<Garbage>();
    let thread = std::thread::Builder::new().name("reclaim".into());
    Environment {
        clock: Box::<SystemClock>::default(),
        seed: rand::random(),
        storage: Ports {
            disk: Arc::new(FileSystem),
            tasks: Rc::new(Threads(waker.clone())),
            fork: Rc::new(Processes),
        },
        files: Rc::new(ConfigFiles),
        reclaimer: thread.spawn(move || garbage.into_iter().for_each(drop)).ok().map(|_| reclaimer),
        workers: workers::pool(waker),
        platform,
    }
}

impl Platform for Server {
    fn serve_meanwhile(&self, node: &mut Node) {
        let started = Instant::now();
        if started >= self.next_interim_turn.get() {
            self.interim_turn(node);
            // The long work keeps most of the time, however many connections there are to look at.
            self.next_interim_turn.set(started + 10 * started.elapsed());
        }
    }

    fn reconfigure(&self, old: &Config, new: &mut Config) -> Result<(), String> {
        self.listen_as_in(old, new, |new| process::reconfigure(old, new).map_err(|error| error.to_string()))
    }

    fn pipe_snapshot(&self, snapshot: &Snapshot, framing: Framing) -> io::Result<Box<dyn SnapshotPipe>> {
        Ok(Box::new(snapshot_pipe::start(snapshot, framing, self.waker())?))
    }

    fn connect(&self, host: &str, port: u16, timeout: Duration) -> io::Result<Box<dyn Connection>> {
        Ok(Box::new(Line::open(host, port, timeout, self.tls.borrow().migrating.clone())?))
    }

    fn tend_memory(&self, config: &Config, is_forked: bool) {
        self.memory_keeper.borrow_mut().tend(config, is_forked);
    }

    fn purge_memory(&self) -> bool {
        process::purge_memory()
    }

    fn memory(&self) -> ProcessMemory {
        process::memory_usage()
    }

    fn report_process(&self, config: &Config, report: &mut Report) {
        process::report_identity(config, report);
        report.flag("io_threads_active", self.threads.borrow().is_active());
    }

    fn report_threads(&self, report: &mut Report) {
        self.threads.borrow().report(self.connections.borrow_mut().iter_mut().count(), report);
    }

    fn report_cpu(&self, report: &mut Report) {
        process::report_cpu(report);
    }

    fn cpu_time(&self) -> [Duration; 2] {
        process::cpu_seconds(false).map(Duration::from_secs_f64)
    }
}
