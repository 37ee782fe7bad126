//! The fsyncs of one file, from any thread.
//!
//! The kernel reports a failed write-back once, and then takes those pages for clean. A later fsync would
//! succeed without them, so here all fail once one has.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, OnceLock};

use crate::durability::disk::File;

pub struct Syncer {
    file: Arc<dyn File>,
    /// Of two fsyncs at once, only one would hear of a failure.
    turn: Mutex<()>,
    failure: OnceLock<ErrorKind>,
}

impl Syncer {
    pub fn new(file: Arc<dyn File>) -> Self {
        Self { file, turn: Mutex::default(), failure: OnceLock::new() }
    }

    pub fn sync(&self) -> io::Result<()> {
        let _turn = self.turn.lock();
        self.check()?;
        self.file.sync().inspect_err(|error| _ = self.failure.set(error.kind()))
    }

    /// Fails if any fsync has.
    pub fn check(&self) -> io::Result<()> {
        self.failure.get().map_or(Ok(()), |&kind| Err(io::Error::new(kind, "an fsync has failed")))
    }
}
