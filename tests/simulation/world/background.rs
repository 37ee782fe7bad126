//! What a server does on other threads and in forked children. Here it takes a random time.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::task::Poll;

use zest::cluster::write_slots;
use zest::durability::disk::{self as port, Fork, Tasks};
use zest::durability::write_draft;
use zest::persistence::rdb::Snapshot;
use zest::replication::{Framing, SnapshotPipe};

use super::clock::now_ms;
use super::disk::Disk;
use crate::chance::{one_in, pick, within};

pub const LONGEST_TASK_MS: i64 = 400;

fn due_ms() -> i64 {
    now_ms() + within(0..=pick(&[2, 20, LONGEST_TASK_MS]))
}

pub struct Background {
    disk: Disk,
    tasks: RefCell<Vec<(i64, Task)>>,
    children: Cell<u32>,
}

type Work = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
struct Task(Rc<Cell<Option<Work>>>);

impl Background {
    pub fn new(disk: Disk) -> Self {
        Self { disk, tasks: RefCell::default(), children: Cell::default() }
    }

    /// Returns whether any task was due.
    pub fn run_due_tasks(&self) -> bool {
        let mut tasks = self.tasks.borrow_mut();
        tasks.extract_if(.., |(due_ms, _)| *due_ms <= now_ms()).map(|(_, task)| task.run()).count() > 0
    }
}

impl Tasks for Background {
    fn start(&self, work: Work) -> Box<dyn port::Task> {
        let task = Task(Rc::new(Some(work).into()));
        self.tasks.borrow_mut().push((due_ms(), task.clone()));
        Box::new(task)
    }
}

impl Task {
    fn run(&self) {
        self.0.take().into_iter().for_each(|work| work());
    }
}

impl port::Task for Task {
    fn wait(self: Box<Self>) {
        self.run();
    }
}

/// The threads of long commands.
#[derive(Default)]
pub struct Workers {
    tasks: RefCell<Vec<(i64, Work)>>,
    /// While this is set, none of them gets anywhere.
    pub are_stalled: Cell<bool>,
    /// When one was last at work.
    pub busy_ms: Cell<Option<i64>>,
}

impl Workers {
    pub fn start(&self, work: Work) {
        self.busy_ms.set(Some(now_ms()));
        self.tasks.borrow_mut().push((now_ms() + within(0..=pick(&[2, 20, 60])), work));
    }

    /// Returns whether any was due by then.
    pub fn run_until(&self, until_ms: i64) -> bool {
        let mut tasks = self.tasks.borrow_mut();
        if !tasks.is_empty() {
            self.busy_ms.set(Some(now_ms()));
        }
        let due = tasks.extract_if(.., |(due_ms, _)| *due_ms <= until_ms && !self.are_stalled.get());
        due.map(|(_, work)| work()).count() > 0
    }
}

/// It has written its file at once, but is slow to say so.
struct Child {
    id: u32,
    due_ms: i64,
    outcome: Option<io::Result<()>>,
}

impl Fork for Background {
    fn write_draft(&self, snapshot: &Snapshot, folder: &Path, mode: u32) -> io::Result<Box<dyn port::Child>> {
        let id = self.children.replace(self.children.get() + 1);
        let outcome = Some(write_draft(&self.disk, snapshot, folder, mode, id, &|| {}));
        Ok(Box::new(Child { id, due_ms: due_ms(), outcome }))
    }
}

impl port::Child for Child {
    fn id(&self) -> u32 {
        self.id
    }

    fn poll(&mut self) -> Option<io::Result<()>> {
        self.outcome.take_if(|_| self.due_ms <= now_ms())
    }

    fn kill(&mut self) {
        self.outcome = Some(Err(io::Error::other("it was killed")));
    }
}

/// A snapshot for replicas, in pieces.
pub struct Pipe {
    pieces: VecDeque<Vec<u8>>,
    due_ms: i64,
}

impl Pipe {
    pub fn new(snapshot: &Snapshot, framing: Framing) -> io::Result<Self> {
        let mut bytes = Vec::new();
        match &framing {
            Framing::Slots(slots, dialect) => write_slots(snapshot, slots, *dialect, &mut bytes, &|| {})?,
            _ => snapshot.write(&mut bytes)?,
        }
        let framed = match framing {
            Framing::Mark(mark) => [format!("$EOF:{mark}\r\n").into(), bytes, mark.into()].concat(),
            Framing::Length => [format!("${}\r\n", bytes.len()).into(), bytes].concat(),
            Framing::Slots(..) => bytes,
        };
        let pieces = framed.chunks(within(framed.len() / 3..=framed.len())).map(Vec::from).collect();
        Ok(Self { pieces, due_ms: due_ms() })
    }
}

impl SnapshotPipe for Pipe {
    fn poll(&mut self) -> Poll<io::Result<Option<Vec<u8>>>> {
        if now_ms() < self.due_ms {
            return Poll::Pending;
        }
        self.due_ms = due_ms();
        Poll::Ready(if one_in(50) {
            Err(io::Error::other("its child died"))
        } else {
            Ok(self.pieces.pop_front())
        })
    }
}
