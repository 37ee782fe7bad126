//! `Durability` by itself, on a clock that stands still, with tasks that run when told and a disk that gives out.
//!
//! The data is a list of names, kept as the libraries of a snapshot and as one-word commands in the log.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use zest::command::Report;
use zest::config::{Config, SaveRule};
use zest::durability::disk::{Access, Child, Disk, File, Fork, Lock, Metadata, Ports, Task, Tasks};
use zest::durability::{Dataset, Durability, Source, Target, write_draft};
use zest::persistence::rdb::{Loaded, Snapshot};
use zest::server::disk::FileSystem;
use zest::time::{Clock, Time};

use crate::support::encode;

type Work = Box<dyn FnOnce() + Send>;

#[derive(Clone, Default)]
struct Machine(Rc<State>);

#[derive(Default)]
struct State {
    elapsed: Cell<Duration>,
    wall_step_us: Cell<i64>,
    tasks: RefCell<Vec<Work>>,
}

impl Clock for Machine {
    fn unix_us(&self) -> i64 {
        1_800_000_000_000_000 + self.0.wall_step_us.get() + self.0.elapsed.get().as_micros() as i64
    }

    fn monotonic_ns(&self) -> u64 {
        self.0.elapsed.get().as_nanos() as u64
    }

    fn sleep(&self, duration: Duration) {
        self.0.elapsed.update(|elapsed| elapsed + duration);
    }
}

impl Machine {
    fn run_tasks(&self) {
        self.0.tasks.take().into_iter().for_each(|work| work());
    }
}

impl Tasks for Machine {
    fn start(&self, work: Work) -> Box<dyn Task> {
        self.0.tasks.borrow_mut().push(work);
        Box::new(self.clone())
    }
}

impl Task for Machine {
    fn wait(self: Box<Self>) {
        self.run_tasks();
    }
}

struct Finished;

impl Fork for Machine {
    fn write_draft(&self, snapshot: &Snapshot, folder: &Path, mode: u32) -> io::Result<Box<dyn Child>> {
        write_draft(&FileSystem, snapshot, folder, mode, Finished.id(), &|| {})
            .map(|()| Box::new(Finished) as _)
    }
}

impl Child for Finished {
    fn id(&self) -> u32 {
        1
    }

    fn poll(&mut self) -> Option<io::Result<()>> {
        Some(Ok(()))
    }

    fn kill(&mut self) {}
}

/// Changes only so many more names, as if the process then died.
struct Mortal(AtomicI64);

impl Mortal {
    fn change(&self) -> io::Result<&FileSystem> {
        if self.0.fetch_sub(1, Relaxed) > 0 { Ok(&FileSystem) } else { Err(ErrorKind::Other.into()) }
    }
}

impl Disk for Mortal {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn File>> {
        FileSystem.open(path, access)
    }

    fn create(&self, path: &Path, mode: u32) -> io::Result<Arc<dyn File>> {
        self.change()?.create(path, mode)
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        FileSystem.metadata(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        FileSystem.list(folder)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.change()?.rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.change()?.link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.change()?.remove(path)
    }

    fn create_folder(&self, folder: &Path, mode: u32) -> io::Result<()> {
        self.change()?.create_folder(folder, mode)
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn lock(&self, _: &Path) -> io::Result<Lock> {
        Ok(Box::new(()))
    }
}

#[derive(Default)]
struct Names(Vec<Vec<u8>>);

impl Names {
    fn data(&self) -> Dataset<'_> {
        let (libraries, changes) = (self.0.iter().map(Vec::as_slice).collect(), self.0.len() as u64);
        Dataset { databases: &[], libraries, replication: Vec::new(), changes, is_ahead_of_aof: false }
    }
}

impl Target for Names {
    fn adopt(&mut self, loaded: Loaded) -> Result<(), String> {
        self.0 = loaded.libraries;
        Ok(())
    }

    fn begin_file(&mut self) {}

    fn replay(&mut self, commands: &[u8]) -> Result<(), (usize, String)> {
        self.0.extend(str::from_utf8(commands).unwrap().lines().skip(2).step_by(3).map(Vec::from));
        Ok(())
    }

    fn note_progress(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn digest(&self, now_ms: i64) -> u128 {
        zest::persistence::digest::of_data(&[], &self.0, now_ms)
    }
}

struct Node {
    durability: Durability,
    names: Names,
    machine: Machine,
    time: Rc<Time>,
    disk: Arc<Mortal>,
}

impl Node {
    fn start(dir: &Path, configure: impl FnOnce(&mut Config)) -> Self {
        let (mut config, machine, disk) =
            (Config::default(), Machine::default(), Arc::new(Mortal(i64::MAX.into())));
        config.dir = dir.into();
        configure(&mut config);
        let time = Rc::new(Time::new(Box::new(machine.clone())));
        let ports =
            Ports { disk: disk.clone(), tasks: Rc::new(machine.clone()), fork: Rc::new(machine.clone()) };
        let (mut durability, mut names) =
            (Durability::new(config.into(), time.clone(), ports), Names::default());
        let outcome = durability.begin_load(Source::Dir).unwrap().run(&mut names);
        durability.finish_load(outcome, &names.data()).unwrap();
        Self { durability, names, machine, time, disk }
    }

    fn write(&mut self) -> bool {
        let name = format!("name{}", self.names.0.len());
        self.names.0.push(name.clone().into());
        self.durability.append(&encode(&[name])).is_ok()
    }

    fn tick_after(&mut self, seconds: u64) {
        self.machine.sleep(Duration::from_secs(seconds));
        self.time.synchronize();
        self.durability.tick(&self.names.data());
    }

    fn info(&self, field: &str) -> String {
        let mut report = Report::default();
        self.durability.report(self.names.data().changes, false, &mut report);
        report.as_str().lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap().into()
    }
}

#[test]
fn a_crash_at_any_point_of_a_rewrite_a_save_or_a_full_sync_leaves_a_folder_that_starts() {
    for lifetime in 0.. {
        let dir = tempfile::tempdir().unwrap();
        let mut node = Node::start(dir.path(), |config| {
            (config.auto_aof_rewrite_min_size, config.auto_aof_rewrite_percentage) = (0, 1);
            config.save = vec![SaveRule { seconds: 0, changes: 1 }];
        });
        node.disk.0.store(lifetime, Relaxed);
        let (mut acknowledged, mut has_died) = (0, false);
        for step in 0..12 {
            // Only an idle log lets a save have its turn.
            if !(4..8).contains(&step) && node.write() {
                acknowledged = node.names.0.len();
            }
            if step == 9 {
                node.durability.store_synced(None, &Default::default(), true, &node.names.data());
            }
            node.tick_after(1);
            node.machine.run_tasks();
            has_died = node.disk.0.load(Relaxed) < 0;
            if has_died {
                break;
            }
        }
        let loaded = Node::start(dir.path(), |_| {}).names.0;
        assert!(
            loaded.len() >= acknowledged && node.names.0.starts_with(&loaded),
            "after {lifetime} changes"
        );
        if !has_died {
            assert!(node.info("aof_rewrites") != "0" && node.info("rdb_saves") != "0");
            return;
        }
    }
}

#[test]
fn a_slow_fsync_is_counted_whatever_the_wall_clock_does() {
    let dir = tempfile::tempdir().unwrap();
    let mut node = Node::start(dir.path(), |_| {});
    node.write();
    node.tick_after(1);
    node.machine.0.wall_step_us.set(3_600_000_000);
    node.tick_after(1);
    assert_eq!([node.info("aof_pending_bio_fsync"), node.info("aof_delayed_fsync")], ["1", "0"]);
    node.machine.0.wall_step_us.set(-3_600_000_000);
    node.tick_after(1);
    assert_eq!(node.info("aof_delayed_fsync"), "1");
    node.machine.run_tasks();
    node.tick_after(10);
    assert_eq!(node.info("aof_delayed_fsync"), "1");
    assert!(node.durability.synced_bytes() >= Some(node.durability.appended_bytes()));
}

#[test]
fn a_save_rule_goes_by_the_monotonic_clock() {
    let dir = tempfile::tempdir().unwrap();
    let mut node = Node::start(dir.path(), |config| config.save = vec![SaveRule { seconds: 60, changes: 1 }]);
    node.write();
    for (wall_step_us, saves) in [(3_600_000_000, "0"), (-3_600_000_000, "1")] {
        node.machine.0.wall_step_us.set(wall_step_us);
        node.tick_after(30);
        assert_eq!(node.info("rdb_saves"), saves);
    }
}
