//! A client's requests, one after another: each is admitted, and then run, queued, put off or refused.

use bumpalo::Bump;

use super::Executor;
use super::admission::{NO_MEMORY_FOR_PRIMARY, Verdict};
use super::client::{Origin, ReplyMode};
use super::clients::ClientId;
use super::dispatch::{Call, Caller, Host, call};
use super::resolve::Request;
use super::unit::unit;
use crate::command::Command;
use crate::resp::{Batch, CommandError, Mark, Parser, Writer};

/// After its commands have taken this long, a client waits for the next round.
pub(super) const SHARE_NS: u64 = 2_000_000;

/// A client that cannot log in may not go on filling the kernel's buffers with errors.
const MOST_REFUSALS_BEFORE_LOGIN: u32 = 10_000;

/// Returns how many of the batch's requests it took.
pub(super) fn execute(host: &mut impl Host, id: ClientId, batch: &Batch, until_ns: u64) -> usize {
    let executor = host.as_mut();
    let origin = executor.clients[id].origin;
    let mut requests = executor.resolve_all(origin, batch.requests(), batch.len());
    if requests.len() > 1 {
        executor.prefetch(executor.clients[id].db, &mut requests);
        executor.time.read_ns();
    }
    executor.admission.clear_cache();
    run_in_order(host, id, &requests, until_ns, |host, index| match origin {
        Origin::User => true,
        Origin::Log => host.as_mut().clients[id].fault.is_none(),
        Origin::Primary => {
            host.note_applied(id, batch.raw(index));
            true
        }
    })
}

/// Runs a client's requests, until one makes it wait or its time is up. Returns how many it took. `counts` hears
/// of each, and may say that it was the last and is not to be counted.
#[inline(always)]
pub(super) fn run_in_order<H: Host>(
    host: &mut H,
    id: ClientId,
    requests: &[Request],
    until_ns: u64,
    mut counts: impl FnMut(&mut H, usize) -> bool,
) -> usize {
    let executor = host.as_mut();
    executor.clients[id].last_active_ms = executor.time.monotonic_ms();
    with_output(host, id, |host, out, sent_bytes| {
        let (start, expected_bytes) = (out.bytes.len(), host.as_mut().clients[id].reply_bytes + 64);
        out.bytes.reserve((expected_bytes * requests.len()).min(16 << 10));
        for (index, request) in requests.iter().enumerate() {
            let executor = host.as_mut();
            let may_go_on = executor.clients[id].is_runnable_with(out.bytes.len() - sent_bytes)
                && (executor.time.monotonic_ns() < until_ns || index == 0)
                && !out.is_overrun;
            if !(may_go_on && take_request(host, id, request, out) && counts(host, index)) {
                return index;
            }
        }
        host.as_mut().clients[id].reply_bytes = out.bytes.len().saturating_sub(start) / requests.len().max(1);
        requests.len()
    })
}

/// Runs whole commands from the log for a client made for that. Fails with the offset of the command that could
/// not be applied, and its error.
pub fn replay(host: &mut impl Host, id: ClientId, commands: &[u8]) -> Result<(), (usize, String)> {
    let (scratch, limits, mut offset) = (Bump::new(), host.as_mut().clients.request_limits(id, true), 0);
    while offset < commands.len() {
        let batch = Batch::parse(&mut Parser::default(), &commands[offset..], Batch::FULL, limits, &scratch);
        let taken = execute(host, id, &batch, u64::MAX);
        offset += batch.bytes_of(taken);
        if let Some(fault) = host.as_mut().clients.take_fault(id) {
            return Err((offset, fault.text));
        }
        if taken == 0 {
            return Err((
                offset,
                batch.error.map_or("an unfinished command".into(), |error| error.to_string()),
            ));
        }
    }
    Ok(())
}

/// Lends a client's output to `work`, with how much of it is sent. The table keeps an empty one meanwhile.
#[inline(always)]
pub(super) fn with_output<H: AsMut<Executor>, T>(
    host: &mut H,
    id: ClientId,
    work: impl FnOnce(&mut H, &mut Writer, usize) -> T,
) -> T {
    let clients = &mut host.as_mut().clients;
    clients.lend_buffer(id);
    let (most_bytes, client) = (clients.most_output_bytes(id), &mut clients[id]);
    let stand_in = Writer::new(client.output.protocol);
    let mut out = std::mem::replace(&mut client.output, stand_in);
    let sent_bytes = std::mem::take(&mut client.sent_bytes);
    out.most_bytes = (client.origin == Origin::User).then(|| sent_bytes + most_bytes);
    let outcome = work(host, &mut out, sent_bytes);
    let clients = &mut host.as_mut().clients;
    if out.is_overrun {
        out.bytes.truncate(sent_bytes);
        clients.traffic.output_buffer_disconnections += 1;
        clients.drop_client(id, "a reply to it was too large");
    }
    let client = &mut clients[id];
    if !client.output.bytes.is_empty() {
        out.bytes.append(&mut client.output.bytes);
    }
    (client.output.bytes, client.sent_bytes) = (out.bytes, sent_bytes);
    clients.flush_later(id);
    clients.enforce_output_limit(id);
    outcome
}

/// Returns false if the request has to be offered again later.
#[inline(always)]
fn take_request(host: &mut impl Host, id: ClientId, request: &Request, out: &mut Writer) -> bool {
    let (executor, argv) = (host.as_mut(), request.args.argv());
    if argv.is_empty() {
        return true;
    }
    executor.clients[id].last_command = request.command;
    let verdict = executor.admit(id, request, Caller::Client);
    let client = &mut executor.clients[id];
    // What was evicted on its account comes before its reply.
    if !client.output.bytes.is_empty() {
        out.bytes.append(&mut client.output.bytes);
    }
    let start = out.mark();
    match verdict {
        Ok(Verdict::Postpone) => {
            executor.clients.postpone(id);
            return false;
        }
        Ok(Verdict::Retry) => return false,
        Ok(Verdict::Queue(command, flags)) => {
            client.transaction.get_or_insert_default().push(command, flags, argv);
            out.status("QUEUED");
        }
        Ok(Verdict::Run(command)) => unit(
            host,
            Some(id),
            #[inline(always)]
            |host| {
                if let Some(wait) =
                    call(host, Call { id, command, caller: Caller::Client }, request.args, out)
                {
                    let outcome = host.as_mut().start_waiting(id, command, argv, *wait, out.since(start));
                    out.rewind(start);
                    outcome.unwrap_or_else(|error| host.as_mut().reject(id, Some(command), &error, out));
                }
            },
        ),
        Ok(Verdict::Finish(command)) => {
            executor.finish_long(Call { id, command, caller: Caller::Client }, request.args, out)
        }
        Err(_) if is_http(argv[0]) => {
            executor.clients.drop_client(id, "it sent an HTTP request, as a hostile web page might");
        }
        Err(error) => executor.refuse(id, request.command, error, out),
    }
    let client = &mut host.as_mut().clients[id];
    if client.awaits_long {
        return false;
    }
    client.total_commands += 1;
    host.as_mut().finish_reply(id, start, out);
    true
}

impl Executor {
    /// Drops a reply that no one wants, and adds what was pushed to the client meanwhile.
    #[inline(always)]
    pub(super) fn finish_reply(&mut self, id: ClientId, start: Mark, out: &mut Writer) {
        let client = &mut self.clients[id];
        if client.reply_mode != ReplyMode::On || client.origin != Origin::User || client.is_replica {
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

    /// Answers a request that is too large to be held, and that is passed over.
    pub(super) fn refuse_oversized(&mut self, id: ClientId) {
        if self.clients[id].origin != Origin::User {
            return self.clients.drop_client(id, NO_MEMORY_FOR_PRIMARY);
        }
        with_output(self, id, |executor, out, _| {
            let start = out.mark();
            executor.refuse(id, None, CommandError::OutOfMemory, out);
            executor.finish_reply(id, start, out);
        });
    }

    /// Answers a request that may not run.
    #[cold]
    fn refuse(
        &mut self,
        id: ClientId,
        command: Option<&'static Command>,
        mut error: CommandError,
        out: &mut Writer,
    ) {
        if command.is_some_and(|command| command.name == "exec") {
            self.clients[id].transaction = None;
            self.unwatch(id);
            if !matches!(error, CommandError::Redirection(_)) {
                let reason = error.to_string();
                let reason = reason.strip_prefix("ERR ").unwrap_or(&reason);
                error =
                    CommandError::text(format_args!("EXECABORT Transaction discarded because of: {reason}"));
            }
        } else if let Some(transaction) = &mut self.clients[id].transaction {
            transaction.is_doomed = true;
        }
        self.reject(id, command, &error, out);
        self.tracking.finish_request(id, &mut self.clients);
        if !self.is_logged_in(id) {
            self.clients[id].refusals_before_login += 1;
            if self.clients[id].refusals_before_login == MOST_REFUSALS_BEFORE_LOGIN {
                self.clients.drop_client(id, "it keeps sending requests without logging in");
            }
        }
    }
}

fn is_http(first_word: &[u8]) -> bool {
    first_word.eq_ignore_ascii_case(b"post") || first_word.eq_ignore_ascii_case(b"host:")
}
