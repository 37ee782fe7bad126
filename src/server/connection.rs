//! One client's socket and unparsed input. An idle connection holds no buffer.

use std::io;

use bumpalo::Bump;

use super::transport::{Flow, READ_BYTES, Transport};
use crate::executor::{BUSY_MS_A_TURN, ClientId, Closing, Executor};
use crate::resp::{Batch, Parser};

/// One client's share of a turn.
const BATCHES_A_TURN: usize = 16;

/// More output than this is better sent while it is still in the cache than at the end of the turn.
const BULKY_OUTPUT_BYTES: usize = 32 << 10;

const KEPT_INPUT_BYTES: usize = 4 << 20;

pub struct Connection {
    pub id: ClientId,
    transport: Transport,
    input: Vec<u8>,
    /// How much of `input` has been executed.
    consumed: usize,
    parser: Parser,
    flow: Flow,
    /// Whether the input is known to hold no whole request.
    is_starved: bool,
    /// Whether what comes is the rest of a request that was refused for its size.
    is_skipping: bool,
    /// The last turn that it was read in, so that a second ring in one turn is ignored.
    pub turn: u64,
}

impl Connection {
    pub fn new(id: ClientId, transport: Transport, input: Vec<u8>) -> Self {
        let is_starved = input.is_empty();
        Self {
            id,
            transport,
            input,
            consumed: 0,
            parser: Parser::default(),
            flow: Flow::More,
            is_starved,
            is_skipping: false,
            turn: 0,
        }
    }

    pub fn unparsed(&self) -> &[u8] {
        &self.input[self.consumed..]
    }

    /// Reads what has come, unless there is enough to do already. A client that is held back is still read,
    /// since it may be sending a whole pipeline before it reads any reply.
    pub fn receive(&mut self, executor: &mut Executor, scratch: &mut Vec<u8>) {
        if self.flow != Flow::Ended {
            self.flow = Flow::More;
        }
        let client = &executor.clients[self.id];
        if !self.is_starved && client.is_runnable() {
            return;
        }
        if self.consumed >= self.input.len() / 2 {
            let consumed = std::mem::take(&mut self.consumed);
            self.input.drain(..consumed);
            // One huge request must not leave its buffer behind.
            if consumed > KEPT_INPUT_BYTES {
                self.input.shrink_to(KEPT_INPUT_BYTES);
            }
        }
        if client.is_runnable() && self.unparsed().len() >= 2 * READ_BYTES {
            self.prepare_for_large_request(executor);
        }
        let before = self.input.len();
        if self.flow == Flow::More {
            self.flow = self.transport.receive(&mut self.input, scratch).unwrap_or(Flow::Ended);
        }
        self.is_starved &= self.input.len() == before;
        executor.count_input(self.id, self.input.len() - before);
        executor.hold_input(self.id, self.unparsed().len(), self.input.capacity());
        self.close_if_abandoned(executor);
    }

    /// Grows the buffer towards the end of the unfinished request, where doubling would overshoot. A length
    /// alone earns no memory: the buffer is never many times what has come.
    #[cold]
    fn prepare_for_large_request(&mut self, executor: &mut Executor) {
        if self.input.capacity() - self.input.len() >= READ_BYTES + READ_BYTES / 2 || self.is_skipping {
            return;
        }
        let len = self.unparsed().len();
        let least_len = self.parser.least_len(self.unparsed(), executor.request_limits(self.id));
        let more = least_len.saturating_sub(len).clamp(len / 8, 3 * len) + 2 * READ_BYTES;
        if !executor.has_room_for_request(least_len, self.input.capacity())
            || self.input.try_reserve_exact(more).is_err()
        {
            executor.refuse_oversized(self.id);
            (self.is_skipping, self.is_starved) = (true, false);
        }
    }

    #[cold]
    fn skip_refused(&mut self, executor: &mut Executor) {
        match self.parser.skip(&self.input[self.consumed..], executor.request_limits(self.id)) {
            Ok((skipped, is_done)) => {
                (self.consumed, self.is_skipping) = (self.consumed + skipped, !is_done);
                self.is_starved = !is_done;
            }
            Err(error) => executor.refuse_input(self.id, error),
        }
    }

    /// Runs the client's share of its requests.
    pub fn serve(&mut self, executor: &mut Executor, words: &mut Bump, scratch: &mut Vec<u8>) {
        let started_ms = executor.time.monotonic_ms();
        for _ in 0..BATCHES_A_TURN {
            if self.is_starved && self.flow == Flow::More {
                self.receive(executor, scratch);
            }
            let is_late = executor.time.monotonic_ms() - started_ms >= BUSY_MS_A_TURN;
            if (self.is_starved && self.flow != Flow::More)
                || is_late
                || !executor.clients[self.id].is_runnable()
            {
                break;
            }
            words.reset();
            if self.is_skipping { self.skip_refused(executor) } else { self.serve_batch(executor, words) }
        }
        if executor.clients[self.id].unsent_bytes() >= BULKY_OUTPUT_BYTES && executor.is_committed() {
            // A failure shows again when the turn sends.
            _ = self.send(executor);
        }
        executor.clients[self.id].output.trim();
        if self.consumed == self.input.len() {
            (self.input, self.consumed) = (Vec::new(), 0);
        }
        executor.hold_input(self.id, self.unparsed().len(), self.input.capacity());
        executor.clients.attend(self.id);
        self.close_if_abandoned(executor);
    }

    fn serve_batch(&mut self, executor: &mut Executor, scratch: &Bump) {
        let (input, limits) = (&self.input[self.consumed..], executor.request_limits(self.id));
        // Logging in lifts the limits for the very next request.
        let most = if limits.is_logged_in { Batch::FULL } else { 1 };
        let batch = Batch::parse(&mut self.parser, input, most, limits, scratch);
        let taken = executor.execute(self.id, &batch);
        self.consumed += batch.bytes_of(taken);
        match batch.error {
            Some(error) if taken == batch.len() && executor.clients[self.id].is_runnable() => {
                executor.refuse_input(self.id, error);
            }
            None if taken == batch.len() => {
                self.is_starved = taken < most || self.consumed == self.input.len()
            }
            _ => self.parser = Parser::default(),
        }
    }

    /// A client that has hung up still gets the replies to what it sent, but it waits for nothing, so that
    /// it takes nothing that another could have.
    fn close_if_abandoned(&self, executor: &mut Executor) {
        let client = &executor.clients[self.id];
        if self.flow == Flow::Ended && (self.is_starved || client.blocked.is_some() || client.is_postponed) {
            executor.clients.close(self.id, Closing::AfterReply);
        }
    }

    /// Sends what the socket takes. Fails if the connection is over.
    pub fn send(&mut self, executor: &mut Executor) -> io::Result<()> {
        let client = &mut executor.clients[self.id];
        let is_over = match client.closing {
            Some(Closing::Now) => true,
            _ if client.unsent_bytes() == 0 && !self.transport.is_pending() => client.closing.is_some(),
            closing => {
                let sent = self.transport.send(&client.output.bytes[client.sent_bytes..])?;
                executor.count_output(self.id, sent);
                let is_sent = executor.clients[self.id].unsent_bytes() == 0 && !self.transport.is_pending();
                closing.is_some() && (is_sent || self.transport.is_handshaking())
            }
        };
        if is_over { Err(io::ErrorKind::ConnectionAborted.into()) } else { Ok(()) }
    }

    /// Whether it has work that no bell will announce.
    pub fn wants_turn(&self, executor: &Executor) -> bool {
        let client = &executor.clients[self.id];
        (self.flow == Flow::More && client.closing.is_none()) || (!self.is_starved && client.is_runnable())
    }
}
