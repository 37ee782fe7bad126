//! Leaving the data with the replicas and on disk before an exit.

use tracing::{info, warn};

use crate::config::ShutdownFlags;
use crate::executor::{ClientId, Executor};
use crate::resp::CommandError;

pub const SHUTDOWN_FAILED: CommandError = CommandError::Err("Errors trying to SHUTDOWN. Check logs.");

/// A shutdown that waits for replicas to catch up, with writes paused.
pub struct Pending {
    flags: ShutdownFlags,
    deadline_ms: i64,
    /// Those who asked for it. They are answered only if it fails.
    callers: Vec<ClientId>,
}

impl Executor {
    pub fn shut_down_on_signal(&mut self, is_interrupt: bool) {
        let flags =
            if is_interrupt { self.config.shutdown_on_sigint } else { self.config.shutdown_on_sigterm };
        let insists = is_interrupt && self.storage.shutdown.is_some();
        self.shut_down(if insists { flags | ShutdownFlags::NOW } else { flags }, None);
    }

    /// Sets `is_shut_down`, now or once the replicas have caught up. Returns false if it has failed already.
    pub fn shut_down(&mut self, flags: ShutdownFlags, caller: Option<ClientId>) -> bool {
        let may_wait = !flags.contains(ShutdownFlags::NOW) && self.config.shutdown_timeout > 0;
        if !(may_wait && self.interruption.is_none() && self.replicas_lag()) {
            return self.finish_shutdown(flags);
        }
        info!("Waiting for the replicas before shutting down");
        let deadline_ms = self.time.monotonic_ms() + 1000 * self.config.shutdown_timeout as i64;
        let first = Pending { flags, deadline_ms, callers: Vec::new() };
        let pending = self.storage.shutdown.get_or_insert(first);
        pending.flags = flags;
        if let Some(id) = caller {
            pending.callers.push(id);
            self.clients[id].is_postponed = true;
        }
        true
    }

    #[inline]
    pub fn is_shutting_down(&self) -> bool {
        self.storage.shutdown.is_some()
    }

    /// Returns whether a shutdown was waiting.
    pub fn abort_shutdown(&mut self) -> bool {
        let Some(pending) = self.storage.shutdown.take() else { return false };
        warn!("The shutdown is called off");
        for id in pending.callers {
            self.clients.get_mut(id).into_iter().for_each(|client| client.is_postponed = false);
            self.deliver(id, |out| out.error(SHUTDOWN_FAILED));
        }
        true
    }

    pub(super) fn continue_shutdown(&mut self) {
        let Some(Pending { flags, deadline_ms, .. }) = self.storage.shutdown else { return };
        if self.replicas_lag() {
            if self.time.monotonic_ms() < deadline_ms {
                return;
            }
            warn!("A replica still lags after shutdown-timeout");
        }
        self.finish_shutdown(flags);
    }

    fn finish_shutdown(&mut self, flags: ShutdownFlags) -> bool {
        info!("Shutting down");
        match self.store_for_exit(flags) {
            Err(error) if !flags.contains(ShutdownFlags::FORCE) => {
                warn!(
                    "Not shutting down, as the data could not be stored: {error}. SHUTDOWN FORCE exits anyway"
                );
                self.abort_shutdown();
            }
            _ => self.is_shut_down = true,
        }
        self.is_shut_down
    }
}
