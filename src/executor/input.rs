//! What a client has sent and has not run. An idle client holds no buffer.

use std::sync::Arc;

use bumpalo::Bump;
use memchr::memrchr;

use crate::resp::{Batch, Limits, Parser, ProtocolError};
use crate::value::{Value, ValueRef};

/// What a read takes at least, if it is there.
pub const READ_BYTES: usize = 64 << 10;

/// One huge request must not leave its buffer behind.
const KEPT_BYTES: usize = 4 << 20;

/// A request of this size may be mostly one argument, which is then not worth copying.
const LARGE_BYTES: usize = 8 << 20;

/// What a read has shown of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Drained,
    More,
    Ended,
}

#[derive(Default)]
pub(super) struct Input {
    bytes: Vec<u8>,
    /// How much of `bytes` has run.
    consumed: usize,
    parser: Parser,
    may_hold_request: bool,
    /// What comes is the rest of a request that was refused for its size.
    is_skipping: bool,
    has_ended: bool,
    /// An argument of the first request, with its position. An empty one stands in for it in `bytes`.
    detached: Option<Box<(usize, Arc<Value>)>>,
}

impl Input {
    #[inline]
    pub fn unparsed(&self) -> &[u8] {
        &self.bytes[self.consumed..]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() - self.consumed
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + self.detached.as_ref().map_or(0, |detached| detached.1.heap_bytes())
    }

    #[inline]
    pub fn may_hold_request(&self) -> bool {
        self.may_hold_request
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    #[inline]
    pub fn is_between_requests(&self) -> bool {
        self.len() == 0 && !self.is_skipping
    }

    /// Adds what an I/O thread has brought while this was lent to running requests.
    #[inline]
    pub fn append(&mut self, later: &Self) {
        if later.len() > 0 || later.has_ended {
            self.fill(|bytes| {
                bytes.extend_from_slice(later.unparsed());
                if later.has_ended { Flow::Ended } else { Flow::Drained }
            });
        }
    }

    /// Whether a large request is arriving, and is about to fill the buffer.
    #[inline]
    pub fn needs_to_grow(&self) -> bool {
        self.len() >= 2 * READ_BYTES
            && self.bytes.capacity() - self.bytes.len() < READ_BYTES + READ_BYTES / 2
            && !(self.is_skipping || self.may_hold_request)
    }

    /// Grows the buffer towards the end of the unfinished request, where doubling would overshoot. A length alone
    /// earns no memory: the buffer is never many times what has come. Unless a request of that length `fits`, it is
    /// passed over instead, and this returns false.
    #[cold]
    pub fn grow(&mut self, limits: Limits, fits: impl FnOnce(usize) -> bool) -> bool {
        self.bytes.drain(..std::mem::take(&mut self.consumed));
        let (len, least_len) = (self.len(), self.parser.least_len(&self.bytes, limits));
        let more = least_len.saturating_sub(len).clamp(len / 8, 3 * len) + 2 * READ_BYTES;
        if !fits(least_len) || self.bytes.try_reserve_exact(more).is_err() {
            (self.is_skipping, self.may_hold_request) = (true, true);
        }
        !self.is_skipping
    }

    /// Also returns how many bytes came.
    #[inline]
    pub fn fill(&mut self, read: impl FnOnce(&mut Vec<u8>) -> Flow) -> (Flow, usize) {
        if self.has_ended {
            return (Flow::Ended, 0);
        }
        if self.consumed > 0 && self.consumed >= self.bytes.len() / 2 {
            let consumed = std::mem::take(&mut self.consumed);
            self.bytes.drain(..consumed);
            if consumed > KEPT_BYTES {
                self.bytes.shrink_to(KEPT_BYTES);
            }
        }
        let before = self.bytes.len();
        let flow = read(&mut self.bytes);
        self.may_hold_request |= self.bytes.len() > before;
        self.has_ended = flow == Flow::Ended;
        (flow, self.bytes.len() - before)
    }

    /// If the buffer is mostly one argument of a whole request, makes a string of the buffer, which a key can share.
    #[inline]
    pub fn detach_large_argument(&mut self, limits: Limits) -> Option<&Arc<Value>> {
        if self.len() < LARGE_BYTES { None } else { self.detach(limits) }
    }

    #[cold]
    fn detach(&mut self, limits: Limits) -> Option<&Arc<Value>> {
        let (input, scratch, mut argv) = (&self.bytes[self.consumed..], Bump::new(), Vec::new());
        if self.detached.is_some() || self.is_skipping || !input.starts_with(b"*") {
            return None;
        }
        self.parser.parse(input, limits, &scratch, &mut argv).ok()??;
        let position = argv.iter().position(|word| word.len() > input.len() / 4 * 3)?;
        let (start, len) = (self.bytes.element_offset(&argv[position][0])?, argv[position].len());
        let header = memrchr(b'$', &self.bytes[..start])?;
        let stand_in = [&self.bytes[self.consumed..header], b"$0\r\n", &self.bytes[start + len..]].concat();
        let mut argument = std::mem::replace(&mut self.bytes, stand_in);
        self.consumed = 0;
        argument.truncate(start + len);
        argument.drain(..start);
        argument.shrink_to_fit();
        Some(&self.detached.insert(Box::new((position, Value::String(argument).into()))).1)
    }

    /// Offers the next batch to `execute`, which says how many requests it took. If it took all, returns what is
    /// wrong with the input that follows.
    #[inline]
    pub fn offer(
        &mut self,
        limits: Limits,
        scratch: &Bump,
        execute: impl FnOnce(&Batch) -> usize,
    ) -> Option<ProtocolError> {
        if self.is_skipping {
            return self.skip(limits).err();
        }
        // Logging in lifts the limits for the very next request, and changing a string that is still shared copies it.
        let most = if limits.is_logged_in && self.detached.is_none() { Batch::FULL } else { 1 };
        let mut batch = Batch::parse(&mut self.parser, &self.bytes[self.consumed..], most, limits, scratch);
        if let Some((position, value)) = self.detached.as_deref()
            && let ValueRef::String(argument) = Value::as_ref(value)
        {
            batch.replace_argument(*position, argument);
        }
        let taken = execute(&batch);
        let (is_all, error) = (taken == batch.len(), batch.error);
        self.consumed += batch.bytes_of(taken);
        self.detached.take_if(|_| taken > 0);
        if !is_all || error.is_some() {
            self.parser = Parser::default();
        } else if self.consumed == self.bytes.len() {
            *self = Self { has_ended: self.has_ended, ..Self::default() };
        } else {
            self.may_hold_request = taken == most;
        }
        error.filter(|_| is_all)
    }

    #[cold]
    fn skip(&mut self, limits: Limits) -> Result<(), ProtocolError> {
        let (skipped, is_done) = self.parser.skip(&self.bytes[self.consumed..], limits)?;
        self.consumed += skipped;
        (self.is_skipping, self.may_hold_request) = (!is_done, is_done);
        Ok(())
    }
}
