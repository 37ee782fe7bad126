//! A running script's side of the server: its commands go through dispatch, and it yields once it is slow.

use tracing::{debug, warn};

use super::Busy;
use crate::command::{Answer, Args, Flags};
use crate::executor::dispatch::{ScriptState, call_nested};
use crate::executor::{Call, Caller, ClientId, Host, Interruption, Origin};
use crate::keyspace::Targets;
use crate::resp::{CommandError, Reply, Writer};
use crate::script::{self, Failure, Script};

struct Running<'a> {
    host: &'a mut dyn Host,
    id: ClientId,
    script: &'a Script,
    argv: &'a [&'a [u8]],
    started_ns: u64,
    state: ScriptState,
    is_killed: bool,
}

/// Runs `script`. What is left of `args` is its ARGV.
pub fn run_script(
    host: &mut dyn Host,
    Call { id, command, .. }: Call,
    script: &Script,
    keys: &[&[u8]],
    args: Args,
    reply: Reply,
) -> Answer {
    let declares = |flag| script.flags.is_some_and(|flags| flags.contains(flag));
    let is_read_only_command = command.flags.contains(Flags::READONLY);
    if is_read_only_command && script.flags.is_some() && !declares(script::Flags::NO_WRITES) {
        return Err(CommandError::Err("Can not execute a script with write flag using *_ro command."));
    }
    let state = ScriptState {
        is_read_only: is_read_only_command || declares(script::Flags::NO_WRITES),
        allows_oom: declares(script::Flags::ALLOW_OOM),
        has_written: false,
    };
    let executor = host.as_mut();
    let (db, started_ns) = (executor.clients[id].db, executor.time.monotonic_ns());
    reply.try_with(|out| {
        let start = out.mark();
        let mut running =
            Running { host, id, script, argv: args.argv(), started_ns, state, is_killed: false };
        let outcome = script.run(&mut running, keys, args.rest(), out);
        let executor = host.as_mut();
        executor.clients[id].db = db;
        executor.keyspace.effects.muted = Targets::empty();
        executor.scripts.busy = None;
        let is_from_log = executor.clients[id].origin == Origin::Log;
        match outcome {
            Err(Failure { error, .. }) if is_from_log && !is_own_failing(&error) => {
                debug!("A script in the log failed, as it may have when it first ran");
                Ok(())
            }
            Err(Failure { error, is_counted: true }) => {
                out.rewind(start);
                out.error(error);
                executor.stats.calls.fail(command.id);
                Ok(())
            }
            _ => outcome.map_err(|failure| failure.error),
        }
    })
}

/// Redis up to 4 logged any script that had written, however it ended. But these errors may be Zest's alone.
fn is_own_failing(error: &CommandError) -> bool {
    let text = error.to_string();
    ["nonexistent global variable", "not enough memory"].iter().any(|sign| text.contains(sign))
}

const KILLED: &str = "ERR Script killed by user with SCRIPT KILL...";

impl Running<'_> {
    #[cold]
    fn serve_others(&mut self, elapsed_ms: u64) {
        let (executor, script) = (self.host.as_mut(), self.script);
        // From its first write on, it would be left half done.
        let is_killable = !self.state.has_written && executor.clients[self.id].origin == Origin::User;
        let busy = executor.scripts.busy.get_or_insert_with(|| {
            warn!("Slow script detected: {} is still running after {elapsed_ms} milliseconds", script.name);
            let argv = self.argv.iter().map(|word| word.to_vec()).collect();
            Busy {
                kind: script.kind(),
                name: script.name.clone(),
                argv,
                elapsed_ms,
                is_killable,
                is_killed: false,
            }
        });
        (busy.elapsed_ms, busy.is_killable) = (elapsed_ms, is_killable);
        let interruption = Interruption::Script(busy.reply());
        self.host.serve_meanwhile(interruption);
        self.is_killed = self.host.as_mut().scripts.busy.as_ref().is_some_and(|busy| busy.is_killed);
    }
}

impl script::Host for Running<'_> {
    fn poll(&mut self) -> Result<(), &'static str> {
        let executor = self.host.as_mut();
        let (elapsed_ms, threshold_ms) =
            (executor.time.since(self.started_ns).as_millis() as u64, executor.config.busy_reply_threshold);
        if !self.is_killed && threshold_ms > 0 && elapsed_ms >= threshold_ms {
            self.serve_others(elapsed_ms);
        }
        if self.is_killed { Err(KILLED) } else { Ok(()) }
    }

    fn call(&mut self, argv: &[&[u8]], out: &mut Writer) {
        let executor = self.host.as_mut();
        let request = executor.resolve(Origin::User, argv);
        // A script can catch the error that kills it, and must not write before the next one.
        if self.is_killed {
            return executor.reject(self.id, request.command, &CommandError::text(KILLED), out);
        }
        let had_fault = executor.clients[self.id].fault.is_some();
        let ran = call_nested(self.host, self.id, &request, Caller::Script(self.state), out);
        self.state.has_written |= ran.is_some_and(|command| command.flags.contains(Flags::WRITE));
        // The script has been told of the error, as it was when it first ran.
        let client = &mut self.host.as_mut().clients[self.id];
        client.fault.take_if(|fault| client.origin == Origin::Log && !fault.is_unknown && !had_fault);
    }

    fn permits(&mut self, argv: &[&[u8]]) -> Result<bool, CommandError> {
        let executor = self.host.as_mut();
        let command = executor
            .names
            .find(argv)
            .ok_or(CommandError::Err("Invalid command passed to redis.acl_check_cmd()"))?;
        if !command.arity.allows(argv.len()) {
            return Err(CommandError::Err("Wrong number of args for redis.acl_check_cmd()"));
        }
        let client = &executor.clients[self.id];
        Ok(client.origin != Origin::User || client.login.user().check(command, argv).is_ok())
    }

    fn send_effects_to(&mut self, targets: Targets) {
        self.host.as_mut().keyspace.effects.muted = !targets;
    }
}
