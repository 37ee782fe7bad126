//! Leaving the data with the replicas and on disk before an exit.

use tracing::{info, warn};

use super::commands::Handler;
use super::{Node, Output};
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Command, Flags, Group};
use crate::config::ShutdownFlags;
use crate::executor::{Call, ClientId, Interruption};
use crate::resp::{CommandError, Reply};

pub const COMMANDS: &[Command<Handler>] =
    &[Command::<Handler>::admin(Group::Server, "shutdown", AtLeast(1), shutdown)
        .docs("[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stores the data and ends the server.")
        .flags(&[Flags::NO_MULTI, Flags::ALLOW_BUSY])];

const FAILED: CommandError = CommandError::Err("Errors trying to SHUTDOWN. Check logs.");

#[derive(Default)]
pub(super) enum Lifecycle {
    #[default]
    Running,
    /// Writes are paused until the replicas have caught up. The callers are answered only if it fails.
    Stopping {
        flags: ShutdownFlags,
        deadline_ms: i64,
        callers: Vec<ClientId>,
    },
    Stopped,
}

impl Lifecycle {
    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.deadline_ms().is_some()
    }

    /// When a shutdown stops waiting for replicas.
    #[inline]
    pub fn deadline_ms(&self) -> Option<i64> {
        if let Self::Stopping { deadline_ms, .. } = self { Some(*deadline_ms) } else { None }
    }
}

fn shutdown(node: &mut Node, call: Call, mut args: Args, reply: Reply) -> Answer {
    let (mut flags, mut aborts) = (ShutdownFlags::empty(), false);
    while let Some(word) = args.keyword() {
        match &*word {
            b"NOSAVE" => flags |= ShutdownFlags::NOSAVE,
            b"SAVE" => flags |= ShutdownFlags::SAVE,
            b"NOW" => flags |= ShutdownFlags::NOW,
            b"FORCE" => flags |= ShutdownFlags::FORCE,
            b"ABORT" => aborts = true,
            _ => return Err(CommandError::Syntax),
        }
    }
    if flags.contains(ShutdownFlags::SAVE | ShutdownFlags::NOSAVE) || (aborts && !flags.is_empty()) {
        return Err(CommandError::Syntax);
    }
    if aborts {
        return node
            .abort_shutdown()
            .then(|| reply.ok())
            .ok_or(CommandError::Err("No shutdown in progress."));
    }
    if let Some(Interruption::Script(busy)) =
        node.executor.interruption().filter(|_| !flags.contains(ShutdownFlags::NOSAVE))
    {
        return Err(CommandError::text(busy));
    }
    node.shut_down(flags);
    match &mut node.lifecycle {
        Lifecycle::Running => Err(FAILED),
        Lifecycle::Stopping { callers, .. } => {
            callers.push(call.id);
            node.executor.session(call).block(None);
            Ok(reply.with(|out| out.error(FAILED)))
        }
        Lifecycle::Stopped => Ok(reply.nothing()),
    }
}

impl Node {
    /// SIGTERM or SIGINT has come. A second SIGINT does not wait for replicas.
    pub fn signal(&mut self, is_interrupt: bool) {
        self.time.synchronize();
        let flags =
            if is_interrupt { self.config.shutdown_on_sigint } else { self.config.shutdown_on_sigterm };
        let insists = is_interrupt && self.lifecycle.is_stopping();
        self.shut_down(if insists { flags | ShutdownFlags::NOW } else { flags });
    }

    #[inline]
    pub fn is_shut_down(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::Stopped)
    }

    #[inline]
    pub(super) fn continue_shutdown(&mut self) {
        let Lifecycle::Stopping { flags, deadline_ms, .. } = self.lifecycle else { return };
        if self.replication.replicas_lag() {
            if self.time.monotonic_ms() < deadline_ms {
                return;
            }
            warn!("A replica still lags after shutdown-timeout");
        }
        self.finish_shutdown(flags);
    }

    /// Ends the server, with nothing more stored.
    pub(super) fn exit(&mut self) {
        self.end_with(Output::Exit);
    }

    pub(super) fn fail(&mut self) {
        self.end_with(Output::Fail);
    }

    fn end_with(&mut self, output: Output) {
        self.lifecycle = Lifecycle::Stopped;
        self.executor.clients_mut().close_all();
        self.outputs.push(output);
    }

    fn shut_down(&mut self, new_flags: ShutdownFlags) {
        let may_wait = !new_flags.contains(ShutdownFlags::NOW)
            && self.config.shutdown_timeout > 0
            && self.executor.interruption().is_none()
            && self.replication.has_replicas();
        match &mut self.lifecycle {
            Lifecycle::Stopped => {}
            _ if !may_wait => self.finish_shutdown(new_flags),
            Lifecycle::Stopping { flags, .. } => *flags = new_flags,
            Lifecycle::Running => {
                info!("Waiting for the replicas before shutting down");
                let deadline_ms = self.time.deadline_ms(1000 * self.config.shutdown_timeout as i64);
                self.lifecycle = Lifecycle::Stopping { flags: new_flags, deadline_ms, callers: Vec::new() };
            }
        }
    }

    /// Returns whether a shutdown was waiting.
    fn abort_shutdown(&mut self) -> bool {
        let Lifecycle::Stopping { callers, .. } = &mut self.lifecycle else { return false };
        warn!("The shutdown is called off");
        for id in std::mem::take(callers) {
            _ = self.executor.clients().get(id).is_some() && self.executor.unblock(id, Some(&FAILED));
        }
        self.lifecycle = Lifecycle::Running;
        true
    }

    fn finish_shutdown(&mut self, flags: ShutdownFlags) {
        info!("Shutting down");
        // What an interrupted script has done so far is neither logged nor saved.
        let is_at_rest = self.executor.interruption().is_none();
        match self.with_data(|durability, data| durability.store_for_exit(flags, is_at_rest.then_some(data)))
        {
            Err(error) if !flags.contains(ShutdownFlags::FORCE) => {
                warn!(
                    "Not shutting down, as the data could not be stored: {error}. SHUTDOWN FORCE exits anyway"
                );
                self.abort_shutdown();
            }
            _ => self.exit(),
        }
    }
}
