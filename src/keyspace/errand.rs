//! How a long command reads keys that it was not lent, as SORT does for its patterns.
//!
//! The command stops, and leaves an errand. That runs on the real keyspace, a slice at a time. Then the command
//! starts over, and where it stopped it now gets the errand's findings.

use super::ReadCtx;
use crate::collections::listpack::{Entries, framed_len, integer_len, write_entry, write_integer};
use crate::resp::CommandError;

/// Findings grow by so much at a time, so that none is ever copied.
const CHUNK_BYTES: usize = 64 << 10;

pub trait Errand: Send {
    /// Whether it may read this key.
    fn concerns(&self, key: &[u8]) -> bool;

    /// Makes a few more lookups. Returns whether any are left.
    fn advance(&mut self, cx: &mut ReadCtx, findings: &mut Findings) -> bool;
}

/// What each lookup of an errand has found: a text, or nothing, which is stored as an integer.
pub struct Findings {
    chunks: Vec<Vec<u8>>,
    /// None once a text has been left out.
    spare_bytes: Option<usize>,
}

impl Findings {
    pub fn new(most_bytes: usize) -> Self {
        Self { chunks: Vec::new(), spare_bytes: Some(most_bytes) }
    }

    pub fn is_overrun(&self) -> bool {
        self.spare_bytes.is_none()
    }

    #[inline]
    pub fn push(&mut self, found: Option<&[u8]>) {
        let len = found.map_or(integer_len(0), framed_len);
        self.spare_bytes = self.spare_bytes.and_then(|spare| spare.checked_sub(len));
        let chunk = match self.chunks.last_mut() {
            _ if self.spare_bytes.is_none() => return,
            Some(chunk) if chunk.capacity() - chunk.len() >= len => chunk,
            _ => self.chunks.push_mut(Vec::with_capacity(len.max(CHUNK_BYTES))),
        };
        let offset = chunk.len();
        chunk.resize(offset + len, 0);
        match found {
            Some(text) => write_entry(chunk, offset, text),
            None => write_integer(chunk, offset, 0),
        };
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&[u8]>> {
        self.chunks.iter().flat_map(|chunk| {
            let mut entries = Entries::at(chunk, 0);
            std::iter::from_fn(move || {
                entries.next_integer().map(|_| None).or_else(|| entries.next().map(Some))
            })
        })
    }
}

/// The errands of one run of a long command.
#[derive(Default)]
pub struct Errands {
    /// Of those that earlier runs have left, in order.
    pub findings: Vec<Findings>,
    taken: usize,
    /// The one at which this run has stopped.
    pub left: Option<Box<dyn Errand>>,
}

impl Errands {
    pub fn new(findings: Vec<Findings>) -> Self {
        Self { findings, ..Self::default() }
    }

    /// What the command's next errand has found. If that is yet to run, the command has to fail with the error.
    pub fn next<E: Errand + 'static>(
        &mut self,
        errand: impl FnOnce() -> E,
    ) -> Result<&Findings, CommandError> {
        self.taken += 1;
        self.findings.get(self.taken - 1).ok_or_else(|| {
            self.left = Some(Box::new(errand()));
            CommandError::TooLong { target_db: None }
        })
    }
}

impl ReadCtx<'_> {
    /// None unless the command runs on lent keys.
    pub fn errands(&mut self) -> Option<&mut Errands> {
        self.keyspace.errands.as_mut()
    }
}
