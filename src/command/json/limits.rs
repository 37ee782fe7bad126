//! What a command may spend. No setting holds for the log or a primary, so that a write always replays.

use crate::keyspace::ReadCtx;
use crate::memory::{self, Allowance};
use crate::resp::{CommandError, Writer};
use crate::value::json::{Budget, Error};

#[derive(Clone, Copy)]
pub struct Limits {
    /// None unless the command is replayed.
    replayed: Option<Allowance>,
    /// Zero for none.
    maxmemory: usize,
    max_text_bytes: usize,
}

impl Limits {
    #[inline]
    pub fn of(cx: &ReadCtx) -> Self {
        Self {
            replayed: cx.is_replaying().then(|| cx.allowance()),
            maxmemory: cx.config.maxmemory,
            max_text_bytes: cx.config.proto_max_bulk_len,
        }
    }

    #[inline]
    pub fn budget(self) -> Budget {
        if self.replayed.is_some() { Budget::unlimited() } else { Budget::new(memory::most_buffer_bytes()) }
    }

    /// The most that a client's own white space may make of a reply.
    pub fn max_text_bytes(self) -> usize {
        self.max_text_bytes.min(memory::most_buffer_bytes())
    }

    /// Comes before a document grows. A path can make a great deal of a short request.
    #[inline]
    pub fn check_growth(self, bytes: usize) -> Result<(), CommandError> {
        match bytes {
            ..=memory::SMALL_BYTES => Ok(()),
            _ if let Some(allowance) = self.replayed => allowance.check_derived(bytes),
            _ if (1..bytes).contains(&self.maxmemory) => Err(CommandError::OutOfMemory),
            _ => Allowance::now().check_derived(bytes),
        }
    }
}

/// Comes before each match joins a reply, or the `text` that is meant for one. A path may repeat a value many times,
/// and a `Writer` itself leaves out only strings.
#[inline]
pub fn check_reply(out: &Writer, text: &[u8]) -> Result<(), CommandError> {
    let bytes = text.len() + out.bytes.len() + out.frames.as_deref().map_or(0, size_of_val);
    match bytes {
        ..=memory::SMALL_BYTES => Ok(()),
        _ if bytes > memory::most_buffer_bytes() => Err(Error::OutOfMemory.into()),
        _ if out.most_bytes.is_some_and(|most_bytes| bytes > most_bytes) => Err(Error::LargeReply.into()),
        _ => Ok(()),
    }
}
