//! The one way in which a command runs, whether it comes from a client, EXEC, a script, the log or a primary.

use tracing::warn;

use super::client::{Closing, Origin};
use super::clients::ClientId;
use super::{Executor, Interruption, Session};

use crate::command::{Answer, Args, Command, Flags, Group, Run};
use crate::keyspace::{OnExpired, ReadCtx, Targets, Wait, WriteCtx};
use crate::resp::{CommandError, Reply, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// Only such a call may block.
    Client,
    Transaction,
    Script,
}

impl Executor {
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
        // What follows quotes the request's values, which belong in no log.
        let text = text.split(", with args beginning with").next().unwrap_or_default();
        if client.origin != Origin::User {
            self.stats.counters.unexpected_error_replies += u64::from(client.origin == Origin::Primary);
            let command = client
                .last_command
                .filter(|_| !matches!(error, CommandError::Arity(_) | CommandError::Syntax));
            client.is_fault_lasting |= command.is_none_or(|command| command.name == "select");
            // Its clients may have changed the key, and a script may well have failed on the primary too.
            let is_expected =
                !self.config.replica_read_only || command.is_some_and(|it| it.group == Group::Scripting);
            if client.origin == Origin::Primary && is_expected && !client.is_fault_lasting {
                return warn!("Passing over a command of the primary's: {}", text.escape_debug());
            }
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
        let (argv, start) = (args.argv(), out.mark());
        let timer = self.begin_call(id, command, argv, caller);
        self.note_observers();
        let (db, is_user) = (self.clients[id].db, self.clients[id].origin == Origin::User);
        let can_wait = caller == Caller::Client && is_user;

        let (reply, mut wait, mut failure) = (Reply::new(out), None, None);
        // Only an error is moved, since copying a whole `Answer` would wait on the stores that made it.
        let mut settle = |answer: Answer| _ = answer.map_err(|error| failure = Some(Box::new(error)));
        match command.run {
            _ if caller != Caller::Client
                && is_user
                && command.flags.contains(Flags::WRITE)
                && let Err(error) = self.check_nested_write(command.flags) =>
            {
                settle(Err(error))
            }
            Run::Read(handler) => {
                let mut cx = self.context(id, false);
                (cx.can_wait, cx.likely_entry) = (can_wait, args.likely_entry);
                settle(handler(&mut cx, args, reply));
                wait = cx.wait;
            }
            Run::Write(handler) => {
                let mut cx = WriteCtx(self.context(id, true));
                (cx.can_wait, cx.likely_entry) = (can_wait, args.likely_entry);
                settle(handler(&mut cx, args, reply));
                wait = cx.0.wait;
            }
            Run::Server(handler) => settle(handler(&mut Session { executor: self, id, caller }, args, reply)),
            Run::Help => _ = reply.with(|out| command.write_help(out)),
        }
        if self.replication.is_replica() && command.flags.contains(Flags::WRITE) && is_user {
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
        !self.is_paused() && self.durability.aof_error().is_none()
    }

    /// Ends a call that was not made by another: its effects now replay as one.
    #[inline(always)]
    pub(super) fn finish_outermost(&mut self, id: ClientId) {
        if matches!(self.interruption, Some(Interruption::Script(_))) {
            return;
        }
        let journal = &mut self.keyspace.effects.journal;
        let written = journal.seal();
        if !written.is_empty() && self.clients[id].origin == Origin::User {
            let pending = journal.pending_bytes(Targets::REPLICAS) as u64;
            // With no stream yet, the write is in the snapshot that any replica will start from.
            self.clients[id].write_offset = self.replication.history.offset + pending;
            if written.contains(Targets::LOG) && self.writers.last() != Some(&id) {
                self.writers.push(id);
            }
        }
        if self.tracking.is_active() {
            self.finish_tracked_call(id);
        }
    }
}
