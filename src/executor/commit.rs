//! The rule that makes a crash lose nothing: the log has a write before any client hears of it.

use super::Executor;
use super::client::Closing;

impl Executor {
    /// Turns the journal on or off, after the log or replication has started or stopped.
    pub fn update_journal(&mut self) {
        self.keyspace.effects.journal.is_enabled =
            self.storage.is_logging() || self.replication.is_streaming();
    }

    /// Whether replies may go out without a `commit`.
    pub fn is_committed(&self) -> bool {
        self.keyspace.effects.journal.sealed().is_empty()
    }

    /// Hands the effects of the finished calls to the log and to replicas. No reply goes out before this.
    pub fn commit(&mut self) {
        let journal = &mut self.keyspace.effects.journal;
        if !journal.sealed().is_empty() {
            let is_logged = self.storage.append(journal.sealed(), &self.config).is_ok();
            self.replication.feed(journal.sealed(), &mut self.clients, &self.config);
            journal.clear_sealed();
            // A write that may be lost must not be acknowledged, and cannot be undone.
            for &id in self.writers.iter().filter(|_| !is_logged) {
                self.clients.close(id, Closing::Now);
            }
        }
        self.writers.clear();
    }
}
