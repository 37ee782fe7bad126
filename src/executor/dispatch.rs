//! The one way in which a command runs, whether it comes from a client, EXEC, a script, the log or a primary.

use bumpalo::Bump;
use tracing::warn;

use super::admission::Admission;
use super::client::{Closing, Origin, ReplyMode};
use super::clients::ClientId;
use super::{Executor, Session};
use crate::command::{Answer, Args, Command, Flags, Run};
use crate::keyspace::{Change, Event, OnExpired, ReadCtx, Wait, WriteCtx};
use crate::resp::{Batch, CommandError, Mark, Parser, ProtocolError, Reply, Writer};

/// After its commands have taken this long, a client waits for its next turn.
pub const BUSY_MS_A_TURN: i64 = 2;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// None for a blank line or an unknown command.
    pub command: Option<&'static Command>,
    pub args: Args<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// Only such a call may block.
    Client,
    Transaction,
    Script,
}

impl Executor {
    #[inline]
    pub fn resolve<'a>(&self, argv: &'a [&'a [u8]]) -> Request<'a> {
        let command = self.names.find(argv);
        Request { command, args: command.map_or(Args::new("", argv), |command| Args::of(command, argv)) }
    }

    /// Runs a client's requests in order until one makes it wait or its time is up, and returns how many were taken.
    pub fn execute(&mut self, id: ClientId, batch: &Batch) -> usize {
        let mut requests: Vec<Request> = batch.requests().map(|argv| self.resolve(argv)).collect();
        if requests.len() > 1 {
            self.prefetch(self.clients[id].db, &mut requests);
        }
        self.begin_batch();
        let (started_ms, client) = (self.now_ms(), &mut self.clients[id]);
        client.last_active_ms = started_ms;
        let is_primary = client.origin == Origin::Primary;
        self.with_output(id, |executor, out, sent_bytes| {
            out.bytes.reserve(64 * requests.len());
            for (index, request) in requests.iter().enumerate() {
                let may_go_on = executor.clients[id].is_ready_with(out.bytes.len() - sent_bytes)
                    && executor.now_ms() - started_ms < BUSY_MS_A_TURN
                    && !(out.is_overrun || executor.is_shut_down);
                if !may_go_on || !executor.take_request(id, request, out) {
                    return index;
                }
                if is_primary {
                    executor.note_applied(id, batch.raw(index));
                }
            }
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
    fn take_request(&mut self, id: ClientId, request: &Request, out: &mut Writer) -> bool {
        let argv = request.args.argv();
        if argv.is_empty() {
            return true;
        }
        let admission = self.admit(id, request);
        // What was evicted to make room is news from before the command.
        if self.config.maxmemory > 0 {
            out.bytes.append(&mut self.clients[id].output.bytes);
        }
        let start = out.mark();
        match admission {
            Ok(Admission::Postpone) => {
                self.clients[id].is_postponed = true;
                self.postponed.push(id);
                return false;
            }
            Ok(Admission::Queue(command, flags)) => {
                self.clients[id].transaction.get_or_insert_default().push(command, flags, argv);
                out.status("QUEUED");
            }
            Ok(Admission::Run(command)) => {
                let args = if request.command.is_some() { request.args } else { Args::of(command, argv) };
                if let Some(wait) = self.call(id, command, args, Caller::Client, out) {
                    self.start_waiting(id, command, argv, *wait, out.since(start));
                    out.rewind(start);
                }
                self.finish_outermost(id);
                if !command.flags.intersects(Flags::FAST | Flags::LIGHT) && self.interruption.is_none() {
                    self.refresh_time();
                }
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

    #[cold]
    pub fn reject(
        &mut self,
        id: ClientId,
        command: Option<&Command>,
        error: &CommandError,
        out: &mut Writer,
    ) {
        if let Some(command) = command {
            self.stats.calls.reject(command.id);
        }
        self.write_error(id, error, out);
    }

    #[cold]
    pub(super) fn write_error(&mut self, id: ClientId, error: &CommandError, out: &mut Writer) {
        let (text, client) = (error.to_string(), &mut self.clients[id]);
        self.stats.errors.record(text.as_bytes());
        out.error(&text);
        if client.origin != Origin::User {
            client.fault.get_or_insert(text.into());
            self.clients.close(id, Closing::Now);
        } else if client.replica.is_some() {
            warn!("A replica's command failed: {}", text.escape_debug());
        }
    }

    /// Runs a command that has been admitted, and passes its effects on. If it returns what it waits for,
    /// it has written the reply for when that never comes.
    #[inline(always)]
    pub fn call(
        &mut self,
        id: ClientId,
        command: &'static Command,
        args: Args,
        caller: Caller,
        out: &mut Writer,
    ) -> Option<Box<Wait>> {
        let (argv, start, db) = (args.argv(), out.mark(), self.clients[id].db);
        let timer = self.begin_call(id, command, argv, caller);
        self.note_observers();
        let can_wait = caller == Caller::Client && self.clients[id].origin == Origin::User;

        let (reply, mut wait, mut failure) = (Reply::new(out), None, None);
        // Only an error is moved, since copying a whole `Answer` would wait on the stores that made it.
        let mut settle = |answer: Answer| _ = answer.map_err(|error| failure = Some(Box::new(error)));
        match command.run {
            _ if command.flags.contains(Flags::MEMBER_EXPIRY)
                && let Err(error) = self.permit_member_expiry(id) =>
            {
                settle(Err(error))
            }
            Run::Read(handler) => {
                let mut cx = self.context(id, false);
                cx.can_wait = can_wait;
                settle(handler(&mut cx, args, reply));
                wait = cx.wait;
            }
            Run::Write(handler) => {
                let mut cx = WriteCtx(self.context(id, true));
                cx.can_wait = can_wait;
                settle(handler(&mut cx, args, reply));
                wait = cx.0.wait;
            }
            Run::Server(handler) => settle(handler(&mut Session { executor: self, id, caller }, args, reply)),
            Run::Help => _ = reply.with(|out| command.write_help(out)),
        }
        self.keyspace.unhide(&self.config);
        if self.replication.is_replica()
            && command.flags.contains(Flags::WRITE)
            && self.clients[id].origin == Origin::User
        {
            self.note_local_write(db, command, argv);
        }
        self.keyspace.effects.finish_command(db, command.first_word, &argv[1..]);
        if let Some(error) = failure {
            out.rewind(start);
            self.write_error(id, &error, out);
            self.stats.calls.fail(command.id);
        }
        if wait.is_none() {
            self.end_call(id, command, argv, caller, timer, out.since(start).len());
        }
        self.spread_news(Some(id));
        if self.tracking.is_active() {
            self.track_reads(id, command, argv);
        }
        wait
    }

    #[inline]
    pub(super) fn context(&mut self, id: ClientId, is_write: bool) -> ReadCtx<'_> {
        let client = &self.clients[id];
        let on_expired = match client.origin {
            Origin::User if is_write || self.may_expire() => OnExpired::Remove,
            Origin::User => OnExpired::Hide,
            Origin::Primary | Origin::Log => OnExpired::Keep,
        };
        let mut cx = ReadCtx::new(&mut self.keyspace, &self.config, client.db, on_expired);
        cx.touches = !client.no_touch;
        cx
    }

    /// Whether the server may remove keys of its own accord.
    #[inline]
    pub(super) fn may_expire(&self) -> bool {
        !self.replication.is_replica() && self.may_change_data()
    }

    #[inline]
    pub(super) fn may_change_data(&self) -> bool {
        !self.is_paused() && self.storage.log_error().is_none()
    }

    /// Ends a call that was not made by another: its effects now replay as one.
    #[inline]
    pub(super) fn finish_outermost(&mut self, id: ClientId) {
        if matches!(self.interruption, Some(super::Interruption::Script(_))) {
            return;
        }
        let journal = &mut self.keyspace.effects.journal;
        if journal.seal() && self.clients[id].origin == Origin::User {
            self.clients[id].write_offset = self.replication.history.offset + journal.sealed().len() as u64;
            if self.writers.last() != Some(&id) {
                self.writers.push(id);
            }
        }
        if self.tracking.is_active() {
            self.finish_tracked_call(id);
        }
    }

    /// Comes before anything that may change a key, so that no news is made that no one would hear.
    #[inline]
    pub(super) fn note_observers(&mut self) {
        let is_observed =
            !self.watchers.is_empty() || !self.waiters.keys.is_empty() || self.tracking.is_active();
        let effects = &mut self.keyspace.effects;
        (effects.is_observed, effects.published) = (is_observed, self.config.notify_keyspace_events);
    }

    /// Tells WATCH, waiters, client caches and subscribers of the changes since the last call.
    #[inline]
    pub fn spread_news(&mut self, author: Option<ClientId>) {
        if !self.keyspace.effects.news.is_empty() {
            let mut news = std::mem::take(&mut self.keyspace.effects.news);
            news.drain(..).for_each(|change| self.spread(&change, author));
            self.keyspace.effects.news = news;
        }
    }

    fn spread(&mut self, change: &Change, author: Option<ClientId>) {
        if !matches!(change, Change::Key(change) if !change.modifies) {
            self.disturb_watchers(change);
            self.waiters.notice(change);
            self.invalidate(change, author);
        } else if matches!(change, Change::Key(change) if change.event == Event::UNNAMED) {
            self.waiters.notice(change);
        }
        if let Change::Key(change) = change {
            self.notify(change);
        }
    }
}

fn is_http(first_word: &[u8]) -> bool {
    first_word.eq_ignore_ascii_case(b"post") || first_word.eq_ignore_ascii_case(b"host:")
}
