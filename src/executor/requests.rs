//! A client's requests, one after another: each is admitted, and then run, queued, put off or refused.

use bumpalo::Bump;

use super::Executor;
use super::admission::Admission;
use super::client::{Origin, ReplyMode};
use super::clients::ClientId;
use super::dispatch::Caller;
use super::precedent::Precedents;
use super::resolve::Request;
use crate::command::Command;
use crate::resp::{Batch, CommandError, Mark, Parser, ProtocolError, Writer};

/// After its commands have taken this long, a client waits for its next turn.
pub const BUSY_MS_A_TURN: i64 = 2;

impl Executor {
    /// Runs a client's requests in order, until one makes it wait or its time is up. Returns how many it took.
    pub fn execute(&mut self, id: ClientId, batch: &Batch) -> usize {
        let origin = self.clients[id].origin;
        let mut requests = self.resolve_all(origin, batch.requests());
        if requests.len() > 1 {
            self.prefetch(self.clients[id].db, &mut requests);
        }
        let until_ns = self.time.read_ns() + BUSY_MS_A_TURN as u64 * 1_000_000;
        self.clients[id].last_active_ms = self.time.monotonic_ms();
        self.with_output(id, |executor, out, sent_bytes| {
            let (start, expected_bytes) = (out.bytes.len(), executor.clients[id].reply_bytes + 64);
            out.bytes.reserve((expected_bytes * requests.len()).min(16 << 10));
            let mut precedents = Precedents::default();
            for (index, request) in requests.iter().enumerate() {
                let may_go_on = executor.clients[id].is_ready_with(out.bytes.len() - sent_bytes)
                    && executor.time.monotonic_ns() < until_ns
                    && !(out.is_overrun || executor.is_shut_down);
                if !may_go_on || !executor.take_request(id, request, &mut precedents, out) {
                    return index;
                }
                if origin == Origin::Primary {
                    executor.note_applied(id, batch.raw(index));
                }
            }
            executor.clients[id].reply_bytes = out.bytes.len().saturating_sub(start) / requests.len().max(1);
            requests.len()
        })
    }

    /// Runs whole commands from the log for a client made for that. Fails with the offset of the command
    /// that could not be applied, and its error.
    pub fn replay(&mut self, id: ClientId, commands: &[u8]) -> Result<(), (usize, String)> {
        let (scratch, limits, mut offset) = (Bump::new(), self.request_limits(id), 0);
        while offset < commands.len() {
            let batch =
                Batch::parse(&mut Parser::default(), &commands[offset..], Batch::FULL, limits, &scratch);
            let taken = self.execute(id, &batch);
            if let Some(fault) = self.clients[id].fault.take() {
                return Err((offset + batch.bytes_of(taken.saturating_sub(1)), fault.into()));
            }
            if taken == 0 {
                return Err((
                    offset,
                    batch.error.map_or("an unfinished command".into(), |error| error.to_string()),
                ));
            }
            offset += batch.bytes_of(taken);
        }
        Ok(())
    }

    pub fn refuse_input(&mut self, id: ClientId, error: ProtocolError) {
        self.with_output(id, |executor, out, _| {
            executor.write_error(id, &CommandError::text(format_args!("ERR Protocol error: {error}")), out);
        });
        self.close_after_reply(id);
    }

    /// Answers a request that is too large to be held, and that the server passes over.
    pub fn refuse_oversized(&mut self, id: ClientId) {
        if self.clients[id].origin != Origin::User {
            return self
                .drop_client(id, "it is the primary, and the memory limit leaves no room for its stream");
        }
        self.with_output(id, |executor, out, _| {
            let start = out.mark();
            executor.refuse(id, None, CommandError::OutOfMemory, out);
            executor.finish_reply(id, start, out);
        });
    }

    /// Lends a client's output to `work`, with how much of it is sent. The table keeps an empty one meanwhile.
    #[inline]
    pub(super) fn with_output<T>(
        &mut self,
        id: ClientId,
        work: impl FnOnce(&mut Self, &mut Writer, usize) -> T,
    ) -> T {
        let client = &mut self.clients[id];
        let stand_in = Writer::new(client.output.protocol);
        let mut out = std::mem::replace(&mut client.output, stand_in);
        let sent_bytes = std::mem::take(&mut client.sent_bytes);
        out.most_bytes =
            (client.origin == Origin::User).then(|| sent_bytes + client.most_output_bytes(&self.config));
        let outcome = work(self, &mut out, sent_bytes);
        if out.is_overrun {
            out.bytes.truncate(sent_bytes);
            self.stats.counters.output_buffer_disconnections += 1;
            self.drop_client(id, "a reply to it was too large");
        }
        let client = &mut self.clients[id];
        out.bytes.append(&mut client.output.bytes);
        (client.output.bytes, client.sent_bytes) = (out.bytes, sent_bytes);
        self.clients.attend(id);
        self.enforce_output_limit(id);
        outcome
    }

    /// Returns false if the request has to be offered again later.
    #[inline]
    fn take_request(
        &mut self,
        id: ClientId,
        request: &Request,
        precedents: &mut Precedents,
        out: &mut Writer,
    ) -> bool {
        let argv = request.args.argv();
        if argv.is_empty() {
            return true;
        }
        self.time.thaw();
        self.clients[id].last_command = request.command;
        let admission = self.admit_after(precedents, id, request);
        // What was evicted to make room is news from before the command.
        if self.config.maxmemory > 0 {
            out.bytes.append(&mut self.clients[id].output.bytes);
        }
        let is_taken = !matches!(admission, Ok(Admission::Postpone | Admission::Retry));
        self.clients[id].total_commands += u64::from(is_taken);
        let start = out.mark();
        match admission {
            Ok(Admission::Postpone) => {
                self.clients[id].is_postponed = true;
                self.postponed.push(id);
                return false;
            }
            Ok(Admission::Retry) => return false,
            Ok(Admission::Queue(command, flags)) => {
                self.clients[id].transaction.get_or_insert_default().push(command, flags, argv);
                out.status("QUEUED");
            }
            Ok(Admission::Run(command)) => {
                if let Some(wait) = self.call(id, command, request.args, Caller::Client, out) {
                    self.start_waiting(id, command, argv, *wait, out.since(start));
                    out.rewind(start);
                }
                self.finish_outermost(id);
            }
            Err(_) if is_http(argv[0]) => {
                self.drop_client(id, "it sent an HTTP request, as a hostile web page might")
            }
            Err(error) => self.refuse(id, request.command, error, out),
        }

        self.finish_reply(id, start, out);
        self.serve_waiters();
        true
    }

    /// Drops a reply that no one wants, and adds what was pushed to the client meanwhile.
    #[inline(always)]
    pub(super) fn finish_reply(&mut self, id: ClientId, start: Mark, out: &mut Writer) {
        let client = &mut self.clients[id];
        if client.reply_mode != ReplyMode::On || client.origin != Origin::User || client.replica.is_some() {
            out.rewind(start);
            client.reply_mode = match client.reply_mode {
                ReplyMode::SkipNext => ReplyMode::Skip,
                ReplyMode::Skip => ReplyMode::On,
                same => same,
            };
        }
        if !client.output.bytes.is_empty() {
            out.bytes.append(&mut client.output.bytes);
        }
    }

    /// Answers a request that may not run.
    #[cold]
    fn refuse(&mut self, id: ClientId, command: Option<&Command>, mut error: CommandError, out: &mut Writer) {
        if command.is_some_and(|command| command.name == "exec") {
            self.clients[id].transaction = None;
            self.unwatch(id);
            let reason = error.to_string();
            let reason = reason.strip_prefix("ERR ").unwrap_or(&reason);
            error = CommandError::text(format_args!("EXECABORT Transaction discarded because of: {reason}"));
        } else if let Some(transaction) = &mut self.clients[id].transaction {
            transaction.is_doomed = true;
        }
        self.reject(id, command, &error, out);
        self.finish_tracked_call(id);
    }
}

fn is_http(first_word: &[u8]) -> bool {
    first_word.eq_ignore_ascii_case(b"post") || first_word.eq_ignore_ascii_case(b"host:")
}
