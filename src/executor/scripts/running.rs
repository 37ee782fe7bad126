//! A running script's side of the server: its commands go through dispatch, and it yields once it is slow.

use tracing::warn;

use super::Busy;
use crate::command::{Answer, Args, Command, Flags};
use crate::executor::{Caller, Interruption, Origin, Session};
use crate::keyspace::Targets;
use crate::resp::{CommandError, Reply, Writer};
use crate::script::{self, Failure, Host, Script};

struct Running<'a, 'e> {
    session: &'a mut Session<'e>,
    script: &'a Script,
    argv: &'a [&'a [u8]],
    started_ns: u64,
    is_read_only: bool,
    /// From its first write on, a script is neither refused nor killed, or it would be left half done.
    has_written: bool,
}

impl Session<'_> {
    /// Runs `script`. What is left of `args` is its ARGV.
    pub fn run_script(
        &mut self,
        script: &Script,
        keys: &[&[u8]],
        args: Args,
        read_only: bool,
        reply: Reply,
    ) -> Answer {
        let declares_no_writes = script.flags.map(|flags| flags.contains(script::Flags::NO_WRITES));
        if read_only && declares_no_writes == Some(false) {
            return Err(CommandError::Err("Can not execute a script with write flag using *_ro command."));
        }
        let is_read_only = read_only || declares_no_writes == Some(true);
        let (db, started_ns) = (self.client().db, self.time.monotonic_ns());
        reply.try_with(|out| {
            let start = out.mark();
            let mut running = Running {
                session: self,
                script,
                argv: args.argv(),
                started_ns,
                is_read_only,
                has_written: false,
            };
            let outcome = script.run(&mut running, keys, args.rest(), out);
            self.client_mut().db = db;
            self.keyspace.effects.muted = Targets::empty();
            self.scripts.busy = None;
            match outcome {
                Err(Failure { error, is_counted: true }) => {
                    out.rewind(start);
                    out.error(error);
                    Command::named(args.name.as_bytes())
                        .into_iter()
                        .for_each(|command| self.stats.calls.fail(command.id));
                    Ok(())
                }
                _ => outcome.map_err(|failure| failure.error),
            }
        })
    }
}

impl Running<'_, '_> {
    fn is_from_user(&self) -> bool {
        self.session.client().origin == Origin::User
    }

    #[inline]
    fn admit(
        &mut self,
        command: Option<&'static Command>,
        argv: &[&[u8]],
    ) -> Result<&'static Command, CommandError> {
        let command = command.ok_or(CommandError::Err("Unknown Redis command called from script"))?;
        if !command.arity.allows(argv.len()) {
            return Err(CommandError::Err("Wrong number of args calling Redis command from script"));
        }
        if command.flags.contains(Flags::NOSCRIPT) {
            return Err(CommandError::Err("This Redis command is not allowed from script"));
        }
        let is_from_user = self.is_from_user();
        if is_from_user {
            if !command.flags.contains(Flags::STALE) && self.session.check_fresh().is_err() {
                return Err(CommandError::Err("Can not execute the command on a stale replica"));
            }
            self.session.executor.check_access(self.session.id, command, argv, Caller::Script)?;
        }
        if self.is_read_only && command.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE) {
            return Err(CommandError::Err("Write commands are not allowed from read-only scripts."));
        }
        if command.flags.contains(Flags::WRITE) && !self.has_written {
            if is_from_user {
                self.admit_first_write(command)?;
            }
            self.has_written = true;
        }
        Ok(command)
    }

    fn admit_first_write(&self, command: &Command) -> Result<(), CommandError> {
        self.session.check_writable()?;
        let allows_oom = self.script.flags.is_some_and(|flags| flags.contains(script::Flags::ALLOW_OOM));
        if self.session.is_out_of_memory && command.flags.contains(Flags::DENYOOM) && !allows_oom {
            return Err(CommandError::OutOfMemory);
        }
        Ok(())
    }

    #[cold]
    fn serve_others(&mut self, elapsed_ms: u64) {
        let (script, is_killable) = (self.script, !self.has_written && self.is_from_user());
        let busy = self.session.scripts.busy.get_or_insert_with(|| {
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
        self.session.serve_meanwhile(interruption);
    }

    fn verdict(&self) -> Result<(), &'static str> {
        let is_killed = self.session.scripts.busy.as_ref().is_some_and(|busy| busy.is_killed);
        if is_killed { Err("ERR Script killed by user with SCRIPT KILL...") } else { Ok(()) }
    }
}

impl Host for Running<'_, '_> {
    fn poll(&mut self) -> Result<(), &'static str> {
        self.verdict()?;
        let elapsed_ms = self.session.time.since(self.started_ns).as_millis() as u64;
        if (1..=elapsed_ms).contains(&self.session.config.busy_reply_threshold) {
            self.serve_others(elapsed_ms);
        }
        self.verdict()
    }

    fn call(&mut self, argv: &[&[u8]], out: &mut Writer) {
        let (request, id) = (self.session.resolve(Origin::User, argv), self.session.id);
        // A script can catch the error that kills it, and must not write before the next one.
        match self.verdict().map_err(CommandError::text).and_then(|()| self.admit(request.command, argv)) {
            Ok(command) => _ = self.session.call(id, command, request.args, Caller::Script, out),
            Err(error) => self.session.reject(id, request.command, &error, out),
        }
    }

    fn permits(&mut self, argv: &[&[u8]]) -> Result<bool, CommandError> {
        let command = self
            .session
            .names
            .find(argv)
            .ok_or(CommandError::Err("Invalid command passed to redis.acl_check_cmd()"))?;
        if !command.arity.allows(argv.len()) {
            return Err(CommandError::Err("Wrong number of args for redis.acl_check_cmd()"));
        }
        Ok(!self.is_from_user() || self.session.client().login.user.check(command, argv).is_ok())
    }

    fn send_effects_to(&mut self, targets: Targets) {
        self.session.keyspace.effects.muted = !targets;
    }
}
