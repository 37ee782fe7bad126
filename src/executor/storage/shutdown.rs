//! Leaving the data on disk before an exit.

use std::io;

use tracing::{info, warn};

use super::Executor;
use crate::config::ShutdownFlags;

impl Executor {
    pub fn shut_down_on_signal(&mut self, is_interrupt: bool) {
        self.shut_down(if is_interrupt {
            self.config.shutdown_on_sigint
        } else {
            self.config.shutdown_on_sigterm
        });
    }

    /// Sets `is_shut_down`, unless the data could not be stored and `flags` do not force it.
    pub fn shut_down(&mut self, flags: ShutdownFlags) {
        info!("Shutting down");
        match self.store_for_exit(flags) {
            Err(error) if !flags.contains(ShutdownFlags::FORCE) => {
                warn!(
                    "Not shutting down, as the data could not be stored: {error}. SHUTDOWN FORCE exits anyway"
                );
            }
            _ => self.is_shut_down = true,
        }
    }

    fn store_for_exit(&mut self, flags: ShutdownFlags) -> io::Result<()> {
        if self.storage.loading.is_some() {
            return Ok(());
        }
        self.storage.job = None;
        self.storage.log.take_if(|log| !log.has_base());
        // What an interrupted script has done so far is neither logged nor saved.
        let is_at_rest = self.interruption.is_none();
        self.commit();
        let synced = self.storage.sync_log();
        let logged = if self.awaits_log() && is_at_rest { self.restart_log() } else { synced };
        let has_rules = !self.config.save.is_empty() && !flags.contains(ShutdownFlags::NOSAVE);
        if is_at_rest && (has_rules || flags.contains(ShutdownFlags::SAVE)) {
            self.save()?;
        }
        logged
    }
}
