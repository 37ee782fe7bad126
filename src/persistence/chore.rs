//! Work that waits for the disk or the kernel, on a thread of its own so that no client waits with it.

use std::sync::mpsc::{Receiver, SendError, channel};
use std::task::Waker;

/// Work whose outcome is wanted. Dropping it lets the work run on.
pub struct Chore<T>(Receiver<T>);

impl<T: Send + 'static> Chore<T> {
    /// Wakes `waker` once the outcome is there.
    pub fn start(waker: Waker, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, outcome) = channel();
        in_background(move || {
            _ = sender.send(work());
            waker.wake();
        });
        Self(outcome)
    }

    pub fn poll(&self) -> Option<T> {
        self.0.try_recv().ok()
    }

    pub fn wait(self) -> T {
        self.0.recv().expect("a chore has an outcome, which is taken once")
    }
}

/// Runs `work` on a new thread, or here if there can be none.
pub fn in_background<F: FnOnce() + Send + 'static>(work: F) {
    let (sender, receiver) = channel::<F>();
    _ = std::thread::Builder::new().name("chore".into()).spawn(move || receiver.recv().map(|work| work()));
    if let Err(SendError(work)) = sender.send(work) {
        work();
    }
}
