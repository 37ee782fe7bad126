//! Background tasks, each on a thread of its own.

use std::sync::mpsc::{Receiver, SendError, channel};
use std::task::Waker;

use crate::durability::disk::{Task, Tasks};

/// Has the server take a turn after each task.
pub struct Threads(pub Waker);

struct Thread {
    has_run: Receiver<()>,
}

impl Tasks for Threads {
    fn start(&self, work: Box<dyn FnOnce() + Send>) -> Box<dyn Task> {
        let ((sender, has_run), waker) = (channel(), self.0.clone());
        in_background(move || {
            work();
            _ = sender.send(());
            waker.wake();
        });
        Box::new(Thread { has_run })
    }
}

impl Task for Thread {
    fn wait(self: Box<Self>) {
        _ = self.has_run.recv();
    }
}

/// Runs `work` on a new thread, or here if there can be none.
pub fn in_background<F: FnOnce() + Send + 'static>(work: F) {
    let (sender, receiver) = channel::<F>();
    let thread = std::thread::Builder::new().name("background".into());
    _ = thread.spawn(move || receiver.recv().map(|work| work()));
    if let Err(SendError(work)) = sender.send(work) {
        work();
    }
}
