//! What a client has sent and has not run. An idle client holds no buffer.

use bumpalo::Bump;

use crate::resp::{Batch, Limits, Parser, ProtocolError};

/// What a read takes at least, if it is there.
pub const READ_BYTES: usize = 64 << 10;

/// One huge request must not leave its buffer behind.
const KEPT_BYTES: usize = 4 << 20;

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
        self.bytes.capacity()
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
        // Logging in lifts the limits for the very next request.
        let most = if limits.is_logged_in { Batch::FULL } else { 1 };
        let batch = Batch::parse(&mut self.parser, &self.bytes[self.consumed..], most, limits, scratch);
        let taken = execute(&batch);
        let (is_all, error) = (taken == batch.len(), batch.error);
        self.consumed += batch.bytes_of(taken);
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
