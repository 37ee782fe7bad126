//! The rule that makes a crash lose nothing: the log has a write before any client hears of it.

use super::Executor;
use super::client::Closing;
use crate::keyspace::Targets;

impl Executor {
    /// Turns the journal on or off, after the log or replication has started or stopped.
    pub fn update_journal(&mut self) {
        let mut targets = Targets::empty();
        targets.set(Targets::LOG, self.durability.is_logging());
        targets.set(Targets::REPLICAS, self.replication.is_streaming());
        let replica_dialect = self.replica_dialect();
        self.keyspace.effects.journal.set_readers(targets, replica_dialect);
    }

    /// Whether replies may go out without a `commit`.
    pub fn is_committed(&self) -> bool {
        self.keyspace.effects.journal.pending_bytes(Targets::LOG) == 0
    }

    /// Hands the effects of the finished calls to the log and to replicas. No reply goes out before this.
    pub fn commit(&mut self) {
        let journal = &mut self.keyspace.effects.journal;
        if let Some(Err(_)) = journal.log().drain(|records| self.durability.append(records)) {
            // A write that may be lost must not be acknowledged, and cannot be undone.
            self.writers.iter().for_each(|&id| self.clients.close(id, Closing::Now));
        }
        self.writers.clear();
        let dialect = journal.take_dialect();
        journal
            .stream()
            .drain(|records| self.replication.stream(records, dialect, &mut self.clients, &self.config));
    }
}
