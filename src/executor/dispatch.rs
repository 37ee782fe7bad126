//! The one way in which a command runs, whether it comes from a client, EXEC, a script, the log or a primary.

use tracing::warn;

use super::Executor;
use super::admission::{Interruption, Verdict};
use super::client::{Fault, Origin};
use super::clients::ClientId;
use super::long::Outcome;
use super::resolve::Request;
use super::stats::Timer;
use crate::command::{Answer, Args, Command, Flags, Group, Run};
use crate::keyspace::{OnExpired, ReadCtx, Wait, WriteCtx};
use crate::resp::{CommandError, Mark, Reply, Writer};

/// The node around the executor, as far as a request may reach it.
pub trait Host: AsMut<Executor> {
    /// Runs a server command on the part that it drives.
    fn run(&mut self, call: Call, args: Args, reply: Reply) -> Answer;

    /// Hears of each request from the primary that has been taken.
    fn note_applied(&mut self, id: ClientId, request: &[u8]);

    /// Serves the other clients from within long work, refusing them what it rules out. Cheap to call often.
    fn serve_meanwhile(&mut self, interruption: Interruption);
}

#[derive(Clone, Copy)]
pub struct Call {
    pub id: ClientId,
    pub command: &'static Command,
    pub caller: Caller,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Client,
    /// A blocked client's command runs again.
    Waiter,
    Transaction,
    Script(ScriptState),
}

/// What admission has to know of a running script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScriptState {
    pub is_read_only: bool,
    pub allows_oom: bool,
    pub has_written: bool,
}

impl Caller {
    /// Whether the call is part of another's unit of work, and so may not block.
    #[inline(always)]
    pub fn is_nested(self) -> bool {
        matches!(self, Self::Transaction | Self::Script(_))
    }

    #[inline(always)]
    pub(super) fn is_script(self) -> bool {
        matches!(self, Self::Script(_))
    }
}

/// Runs a command that has been admitted, and passes its effects on. If it returns what it waits for, it has
/// written the reply for when that never comes.
#[inline(always)]
pub(super) fn call<H: Host + ?Sized>(
    host: &mut H,
    call: Call,
    args: Args,
    out: &mut Writer,
) -> Option<Box<Wait>> {
    if !matches!(call.command.run, Run::Server(())) {
        return host.as_mut().call_on_keys(call, args, out);
    }
    host.as_mut().clients[call.id].shows_data |= may_show_data(call.command);
    let running = host.as_mut().begin_call(call, args.argv(), out);
    let failure = host.run(call, args, Reply::new(out)).err().map(Box::new);
    let wait = host.as_mut().wait.take();
    host.as_mut().end_call(call, args.argv(), running, failure, wait, out)
}

/// For a server command. Functions count as data, but a script can always be looked at and killed.
fn may_show_data(command: &Command) -> bool {
    command.flags.intersects(Flags::WRITE | Flags::READONLY)
        || (command.group == Group::Scripting && !command.flags.contains(Flags::ALLOW_BUSY))
}

/// Admits and runs a command of a transaction or a script. Returns it if it ran.
#[inline(always)]
pub(super) fn call_nested(
    host: &mut dyn Host,
    id: ClientId,
    request: &Request,
    caller: Caller,
    out: &mut Writer,
) -> Option<&'static Command> {
    let executor = host.as_mut();
    match executor.admit(id, request, caller) {
        Ok(Verdict::Run(command)) if command.is_about_keys() => {
            executor.call_on_keys(Call { id, command, caller }, request.args, out);
            Some(command)
        }
        Ok(Verdict::Run(command)) => {
            call(host, Call { id, command, caller }, request.args, out);
            Some(command)
        }
        Ok(_) => unreachable!("a nested call is run or refused"),
        Err(error) => {
            executor.reject(id, request.command, &error, out);
            None
        }
    }
}

#[derive(Clone, Copy)]
struct Running {
    timer: Timer,
    db: usize,
    reply_start: Mark,
}

impl Executor {
    /// `call` for a command that needs nothing but the keyspace.
    #[inline(always)]
    pub(super) fn call_on_keys(&mut self, call: Call, args: Args, out: &mut Writer) -> Option<Box<Wait>> {
        let running = self.begin_call(call, args.argv(), out);
        let mut cx = self.context(call.id, matches!(call.command.run, Run::Write(_)));
        cx.can_wait = !call.caller.is_nested() && !cx.is_replaying();
        cx.likely_entry = args.likely_entry;
        let (mut cx, mut failure) = (WriteCtx(cx), None);
        // Only an error is moved, since copying a whole `Answer` would wait on the stores that made it.
        let mut keep_error = |answer: Answer| _ = answer.map_err(|error| failure = Some(Box::new(error)));
        match call.command.run {
            Run::Read(handler) => keep_error(handler(&mut cx.0, args, Reply::new(out))),
            Run::Write(handler) => keep_error(handler(&mut cx, args, Reply::new(out))),
            Run::Help | Run::Server(()) => {
                self.names.table().write_help(call.command, out);
                return self.end_call(call, args.argv(), running, None, None, out);
            }
        }
        let wait = cx.0.wait;
        self.end_call(call, args.argv(), running, failure, wait, out)
    }

    /// `call_on_keys` for a command whose handler has run elsewhere since `started_ns`.
    pub(super) fn call_with_outcome(
        &mut self,
        call: Call,
        argv: &[&[u8]],
        Outcome { reply, failure, changes, .. }: Outcome,
        started_ns: u64,
        out: &mut Writer,
    ) {
        let running =
            Running { timer: Timer::since(call.command.id, started_ns), ..self.begin_call(call, argv, out) };
        self.writer(call).apply(changes);
        out.is_overrun |= reply.is_overrun;
        match out.bytes.is_empty() {
            true => out.bytes = reply.bytes,
            false => out.bytes.extend(reply.bytes),
        }
        self.end_call(call, argv, running, failure, None, out);
    }

    #[inline(always)]
    fn begin_call(&mut self, call: Call, argv: &[&[u8]], out: &Writer) -> Running {
        if !self.monitors.is_empty() {
            self.monitors.show_before(call, argv, &mut self.clients);
        }
        if call.caller.is_nested() {
            self.note_observers();
        }
        Running { timer: self.stats.begin(call, argv), db: self.clients[call.id].db, reply_start: out.mark() }
    }

    #[inline(always)]
    fn end_call(
        &mut self,
        call @ Call { id, command, .. }: Call,
        argv: &[&[u8]],
        Running { timer, db, reply_start }: Running,
        failure: Option<Box<CommandError>>,
        wait: Option<Box<Wait>>,
        out: &mut Writer,
    ) -> Option<Box<Wait>> {
        if self.admission.conditions.is_replica && command.flags.contains(Flags::WRITE) {
            self.note_write_on_replica(call, db, argv);
        }
        self.keyspace.effects.finish_command(db, command.first_word, &argv[1..]);
        if let Some(error) = failure {
            out.rewind(reply_start);
            if let CommandError::TooLong { target_db } = *error {
                self.queue_long(call, argv, target_db);
                return None;
            }
            self.write_error(id, Some(command), &error, out);
            self.stats.calls.fail(command.id);
        }
        // A call that blocks ends when it is answered.
        if wait.is_none() {
            let reply_bytes = out.since(reply_start).len();
            if let Some(took) = self.stats.end(timer, reply_bytes) {
                self.stats.record(&self.clients[id], call, argv, took, reply_bytes);
            }
        }
        if !self.monitors.is_empty() {
            self.monitors.show_after(call, argv, &mut self.clients);
        }
        // Within a transaction, an invalidation has to come between the reads before and after it.
        self.deliver_key_events(Some(id));
        if self.tracking.is_active() {
            self.tracking.track_reads(&self.clients[id], id, command, argv);
        }
        wait
    }

    /// A client's view of its database.
    #[inline]
    pub(super) fn context(&mut self, id: ClientId, is_write: bool) -> ReadCtx<'_> {
        self.clients[id].shows_data = true;
        let client = &self.clients[id];
        let on_expired = match client.origin {
            Origin::User if is_write || self.may_expire() => OnExpired::Remove,
            Origin::User => OnExpired::Hide,
            Origin::Primary | Origin::Log => OnExpired::Keep,
        };
        let mut cx = ReadCtx::new(&mut self.keyspace, &self.config, client.db, on_expired);
        (cx.touches, cx.is_from_log) = (!client.no_touch, client.origin == Origin::Log);
        cx
    }

    /// For a server command that changes keys.
    pub fn writer(&mut self, call: Call) -> WriteCtx<'_> {
        WriteCtx(self.context(call.id, true))
    }

    /// Whether the server may remove expired keys of its own accord.
    #[inline]
    pub(super) fn may_expire(&self) -> bool {
        !self.admission.conditions.is_replica && self.may_change_data()
    }

    #[inline]
    pub(super) fn may_change_data(&self) -> bool {
        let conditions = &self.admission.conditions;
        !(self.is_paused() || conditions.is_log_failing || conditions.lacks_quorum)
    }

    /// Answers a request that was not admitted.
    #[cold]
    pub(super) fn reject(
        &mut self,
        id: ClientId,
        command: Option<&'static Command>,
        error: &CommandError,
        out: &mut Writer,
    ) {
        if let Some(command) = command {
            self.stats.calls.reject(command.id);
        }
        self.write_error(id, command, error, out);
    }

    #[cold]
    pub(super) fn write_error(
        &mut self,
        id: ClientId,
        command: Option<&'static Command>,
        error: &CommandError,
        out: &mut Writer,
    ) {
        let (text, client) = (error.to_string(), &mut self.clients[id]);
        self.stats.errors.record(text.as_bytes());
        out.error(&text);
        // What follows quotes the request's values, which belong in no log.
        let text = text.split(", with args beginning with").next().unwrap_or_default();
        if client.origin != Origin::User {
            // A replica passes over the errors of scripts and, if it is writable, any other. This one it must not.
            let lacks_memory = client.origin == Origin::Primary && *error == CommandError::OutOfMemory;
            let is_unknown = command.is_none_or(|command| command.name == "select")
                || matches!(error, CommandError::Arity(_) | CommandError::Syntax)
                || (lacks_memory && !self.config.replica_read_only);
            let is_in_script = !lacks_memory && client.last_command.is_some_and(Command::runs_script);
            // Of a transaction's errors, the first of the gravest counts.
            if client.fault.as_ref().is_none_or(|first| is_unknown && !first.is_unknown) {
                client.fault = Some(Box::new(Fault { text: text.into(), is_unknown, is_in_script }));
            }
        } else if client.is_replica {
            warn!("A replica's command failed: {}", text.escape_debug());
        }
    }
}
