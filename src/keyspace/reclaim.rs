//! Frees large values on another thread, so that deleting one holds up no client.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use crate::value::Value;

/// Anything smaller is freed sooner than the other thread is woken.
const LARGE_COLLECTION_BYTES: usize = 16 << 10;
const LARGE_STRING_BYTES: usize = 4 << 20;

struct Garbage {
    contents: Box<dyn Send>,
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
    /// Its thread starts with the first garbage.
    queue: Option<mpsc::Sender<Garbage>>,
    progress: Arc<Progress>,
}

impl Reclaimer {
    pub fn discard(&mut self, value: Value) {
        let bytes = value.heap_bytes();
        if bytes
            >= if matches!(value, Value::String(_)) { LARGE_STRING_BYTES } else { LARGE_COLLECTION_BYTES }
        {
            self.send(Garbage { contents: Box::new(value), objects: 1, bytes });
        }
    }

    pub fn discard_all(&mut self, objects: usize, contents: impl Send + 'static) {
        self.send(Garbage { contents: Box::new(contents), objects, bytes: 0 });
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

    pub fn reset_freed_objects(&self) {
        self.progress.freed_objects.store(0, Relaxed);
    }

    fn send(&mut self, garbage: Garbage) {
        self.progress.pending_objects.fetch_add(garbage.objects, Relaxed);
        self.progress.pending_bytes.fetch_add(garbage.bytes, Relaxed);
        let queue = self.queue.get_or_insert_with(|| {
            let ((queue, arrivals), progress) = (mpsc::channel::<Garbage>(), Arc::clone(&self.progress));
            let work = move || arrivals.into_iter().for_each(|garbage| free(garbage, &progress));
            _ = std::thread::Builder::new().name("reclaim".into()).spawn(work);
            queue
        });
        // Only a thread that could not be started refuses.
        if let Err(mpsc::SendError(garbage)) = queue.send(garbage) {
            free(garbage, &self.progress);
        }
    }
}

fn free(garbage: Garbage, progress: &Progress) {
    drop(garbage.contents);
    progress.freed_objects.fetch_add(garbage.objects, Relaxed);
    progress.pending_objects.fetch_sub(garbage.objects, Relaxed);
    progress.pending_bytes.fetch_sub(garbage.bytes, Relaxed);
}
