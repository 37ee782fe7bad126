//! A machine: a disk, a wall clock, settings, and a server process that comes and goes.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use tracing::{info, info_span};
use zest::config::{Config, Setting};
use zest::node::{Environment, Node};

use super::client::{Client, request};
use super::clock::{WallClock, now_ms};
use super::disk::Disk;
use super::file_system::FileSystem;
use super::network::{BUS_OFFSET, Network, Port};
use super::platform::NodesFile;
use super::server::Server;
use crate::Reply;
use crate::chance::within;

pub struct Machine {
    pub port: Port,
    /// For the next start.
    pub config: Config,
    pub disk: Disk,
    pub nodes_file: Rc<NodesFile>,
    pub clock: WallClock,
    pub process: Option<Process>,
    pub started_ms: i64,
    /// How the last process ended, for whoever wants to take note.
    pub ending: Option<Ending>,
    doom: Ending,
    network: Network,
}

pub struct Process {
    pub node: Node,
    pub server: Rc<Server>,
    pub was_signalled: bool,
    console: Client,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exit,
    Kill,
    PowerLoss,
}

impl Machine {
    pub fn new(port: Port, network: Network) -> Self {
        let (mut config, clock) = (Config::default(), WallClock::default());
        (config.port, config.dir) = (port, "/".into());
        let disk = Disk::new(FileSystem::new(clock.date()), clock.clone());
        Self {
            port,
            config,
            nodes_file: NodesFile { disk: disk.clone(), versions: Vec::new().into() }.into(),
            disk,
            clock,
            process: None,
            started_ms: 0,
            ending: None,
            doom: Ending::Kill,
            network,
        }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        let outcome = Setting::find(name.as_bytes()).map(|it| it.set(&mut self.config, value.as_bytes()));
        assert!(matches!(outcome, Some(Ok(()))), "cannot set {name} to {value}");
    }

    /// A machine on no network, with the files that this one would have if it ended so now.
    pub fn copy_after(&self, ending: Ending) -> Self {
        let mut files = self.disk.state().files.clone();
        if ending == Ending::PowerLoss {
            files.lose_power();
        }
        let (config, clock) = (self.config.clone(), self.clock.clone());
        let disk = Disk::new(files, clock.clone());
        Self { config, disk, clock, ..Self::new(self.port, Network::default()) }
    }

    /// A process that dies as it starts has not failed to.
    pub fn start(&mut self) -> Result<(), String> {
        let _span = info_span!("start", self.port).entered();
        (self.started_ms, self.disk.state().has_failed) = (now_ms(), false);
        let server = Rc::new(Server::new(self.port, self.network.clone(), self.disk.clone()));
        let (tasks, fork, workers) =
            (server.background.clone(), server.background.clone(), server.workers.clone());
        let environment = Environment {
            clock: Box::new(self.clock.clone()),
            seed: std::array::from_fn(|_| within(0..=u8::MAX)),
            storage: zest::durability::disk::Ports { disk: Arc::new(self.disk.clone()), tasks, fork },
            files: self.nodes_file.clone(),
            reclaimer: None,
            workers: Box::new(move |work| workers.start(work)),
            platform: server.clone(),
        };
        let mut node = Node::new(self.config.clone(), environment)?;
        node.start().or_else(|refusal| if self.disk.is_dead() { Ok(()) } else { Err(refusal) })?;
        [self.port, self.port + BUS_OFFSET].into_iter().for_each(|port| self.network.listen(port));
        let console = Client::new(self.network.connect(self.port, self.port).unwrap());
        self.process = Some(Process { node, server, was_signalled: false, console });
        self.notice_end();
        Ok(())
    }

    pub fn turn(&mut self) {
        self.turn_until(now_ms());
    }

    fn turn_until(&mut self, until_ms: i64) {
        if let Some(Process { node, server, .. }) = &mut self.process {
            info_span!("node", self.port).in_scope(|| server.turn(node, until_ms));
            self.notice_end();
        }
    }

    pub fn node(&self) -> Option<&Node> {
        self.process.as_ref().map(|process| &process.node)
    }

    /// Whether a long command may have claimed keys in the last few steps.
    pub fn may_have_claims(&self) -> bool {
        self.process
            .as_ref()
            .and_then(|it| it.server.workers.busy_ms.get())
            .is_some_and(|ms| now_ms() - ms < 10)
    }

    /// Whether its log is sure to have taken every change since the start.
    pub fn has_logged_all(&self) -> bool {
        self.config.appendonly && !self.disk.state().has_failed
    }

    /// Sends SIGTERM.
    pub fn terminate(&mut self) {
        if let Some(Process { node, was_signalled, .. }) = &mut self.process {
            node.signal(false);
            *was_signalled = true;
        }
        self.ask("PING");
    }

    /// Has the process end once it has made so many more changes to its disk.
    pub fn doom(&mut self, ending: Ending, changes: u32) {
        (self.doom, self.disk.state().faults.changes_left) = (ending, Some(changes));
    }

    pub fn end(&mut self, ending: Ending) {
        let Some(process) = self.process.take() else { return };
        info!("Machine {} ends: {ending:?}", self.port);
        // What a node does as it is dropped must not reach the disk.
        self.doom(ending, 0);
        if ending == Ending::PowerLoss {
            process.server.lose_power();
            self.disk.state().files.lose_power();
        }
        drop(process);
        [self.port, self.port + BUS_OFFSET].into_iter().for_each(|port| self.network.stop_listening(port));
        (self.ending, self.disk.state().faults.changes_left) = (Some(ending), None);
    }

    fn notice_end(&mut self) {
        if self.disk.is_dead() {
            self.end(self.doom);
        } else if self.process.as_ref().is_some_and(|process| process.server.has_exited.get()) {
            self.end(Ending::Exit);
        }
    }

    /// Runs a command that does not wait, while the rest of the world stands still. None if there is no process.
    pub fn ask(&mut self, line: &str) -> Option<Reply> {
        self.process.as_mut()?.console.send(&request(line));
        for turn in 0..100 {
            // By now it must be waiting for a long command.
            self.turn_until(if turn < 10 { now_ms() } else { i64::MAX });
            if let Some(mut replies) = self.process.as_mut()?.console.poll() {
                return replies.pop();
            }
        }
        panic!("machine {} does not answer {line}", self.port)
    }

    pub fn info(&mut self) -> Option<BTreeMap<String, String>> {
        let text = self.ask("INFO clients persistence replication stats")?.text();
        Some(
            text.lines().filter_map(|line| line.split_once(':')).map(|(a, b)| (a.into(), b.into())).collect(),
        )
    }
}
