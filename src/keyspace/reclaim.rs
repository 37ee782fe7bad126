//! Hands large values to another thread to be freed, so that deleting one holds up no client.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use crate::value::Value;

/// Anything smaller is freed sooner than the other thread is woken.
const LARGE_COLLECTION_BYTES: usize = 16 << 10;
const LARGE_STRING_BYTES: usize = 4 << 20;

/// Dropping it is the work.
pub struct Garbage {
    contents: Option<Box<dyn Send>>,
    progress: Arc<Progress>,
    objects: usize,
    bytes: usize,
}

#[derive(Default)]
struct Progress {
    pending_objects: AtomicUsize,
    pending_bytes: AtomicUsize,
    freed_objects: AtomicUsize,
}

#[derive(Default)]
pub struct Reclaimer {
    /// Without one, garbage is freed at once.
    queue: Option<mpsc::Sender<Garbage>>,
    progress: Arc<Progress>,
}

impl Reclaimer {
    pub(super) fn new(queue: Option<mpsc::Sender<Garbage>>) -> Self {
        Self { queue, progress: Arc::default() }
    }

    pub fn discard(&mut self, value: Value) {
        let bytes = value.heap_bytes();
        if bytes
            >= if matches!(value, Value::String(_)) { LARGE_STRING_BYTES } else { LARGE_COLLECTION_BYTES }
        {
            self.send(Box::new(value), 1, bytes);
        }
    }

    pub fn discard_all(&mut self, objects: usize, contents: impl Send + 'static) {
        self.send(Box::new(contents), objects, 0);
    }

    pub fn pending_objects(&self) -> usize {
        self.progress.pending_objects.load(Relaxed)
    }

    pub fn pending_bytes(&self) -> usize {
        self.progress.pending_bytes.load(Relaxed)
    }

    pub fn freed_objects(&self) -> usize {
        self.progress.freed_objects.load(Relaxed)
    }

    pub(super) fn reset_freed_objects(&self) {
        self.progress.freed_objects.store(0, Relaxed);
    }

    fn send(&mut self, contents: Box<dyn Send>, objects: usize, bytes: usize) {
        self.progress.pending_objects.fetch_add(objects, Relaxed);
        self.progress.pending_bytes.fetch_add(bytes, Relaxed);
        let garbage =
            Garbage { contents: Some(contents), progress: Arc::clone(&self.progress), objects, bytes };
        if let Some(queue) = &self.queue {
            _ = queue.send(garbage);
        }
    }
}

impl Drop for Garbage {
    fn drop(&mut self) {
        self.contents = None;
        self.progress.freed_objects.fetch_add(self.objects, Relaxed);
        self.progress.pending_objects.fetch_sub(self.objects, Relaxed);
        self.progress.pending_bytes.fetch_sub(self.bytes, Relaxed);
    }
}
