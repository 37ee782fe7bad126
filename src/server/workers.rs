//! The threads of long commands. They are kept, since starting one would add a tenth to a short job.

use std::sync::mpsc::{SendError, Sender, channel};
use std::task::Waker;

use crate::executor::{Spawn, Work};

/// Gives each job an idle thread, or a new one, or failing that this one. `waker` hears when it is done.
pub fn pool(waker: Waker) -> Spawn {
    let (returns, idle) = channel();
    Box::new(move |work| {
        let worker = idle.try_recv().unwrap_or_else(|_| start(returns.clone(), waker.clone()));
        if let Err(SendError(work)) = worker.send(work) {
            work();
            waker.wake_by_ref();
        }
    })
}

fn start(returns: Sender<Sender<Work>>, waker: Waker) -> Sender<Work> {
    let (worker, jobs) = channel::<Work>();
    let itself = worker.clone();
    _ = std::thread::Builder::new().name("long".into()).spawn(move || {
        for work in jobs {
            work();
            _ = returns.send(itself.clone());
            waker.wake_by_ref();
        }
    });
    worker
}
