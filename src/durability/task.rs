//! A background task whose outcome is wanted.

use std::sync::mpsc::{Receiver, channel};

use super::disk::{Task, Tasks};

pub struct Background<T> {
    task: Box<dyn Task>,
    outcome: Receiver<T>,
}

impl<T: Send + 'static> Background<T> {
    pub fn start(tasks: &dyn Tasks, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, outcome) = channel();
        Self { task: tasks.start(Box::new(move || _ = sender.send(work()))), outcome }
    }

    pub fn poll(&self) -> Option<T> {
        self.outcome.try_recv().ok()
    }

    pub fn wait(self) -> T {
        self.task.wait();
        self.outcome.try_recv().expect("a task has an outcome, which is taken once")
    }
}
