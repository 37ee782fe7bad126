//! What a command may spend. The log and a primary are refused nothing, so that a write always replays.

use crate::keyspace::ReadCtx;
use crate::keyspace::memory::{self, Allowance};
use crate::resp::CommandError;
use crate::value::json::Budget;

#[derive(Clone, Copy)]
pub struct Limits {
    is_replaying: bool,
    /// Zero for none.
    maxmemory: usize,
    max_text_bytes: usize,
}

impl Limits {
    #[inline]
    pub fn of(cx: &ReadCtx) -> Self {
        Self {
            is_replaying: cx.is_replaying(),
            maxmemory: cx.config.maxmemory,
            max_text_bytes: cx.config.proto_max_bulk_len,
        }
    }

    #[inline]
    pub fn budget(self) -> Budget {
        if self.is_replaying { Budget::unlimited() } else { Budget::new(memory::most_buffer_bytes()) }
    }

    /// The most that a client's own white space may make of a reply.
    pub fn max_text_bytes(self) -> usize {
        self.max_text_bytes.min(memory::most_buffer_bytes())
    }

    /// Comes before a document grows. A path can make a great deal of a short request.
    #[inline]
    pub fn check_growth(self, bytes: usize) -> Result<(), CommandError> {
        match bytes {
            _ if self.is_replaying || bytes <= memory::SMALL_BYTES => Ok(()),
            _ if (1..bytes).contains(&self.maxmemory) => Err(CommandError::OutOfMemory),
            _ => Allowance::now().check_derived(bytes),
        }
    }
}
