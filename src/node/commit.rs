//! The rule that makes a crash lose nothing: the log has a write before any client hears of it.
//!
//! Output leaves a node only between steps, and each step commits. So does whoever wants to see the data beside
//! the log or the stream, by way of `with_data`.

use std::rc::Rc;

use super::{Node, Output};
use crate::cluster::Cluster;
use crate::config::Config;
use crate::durability::{Dataset, Durability};
use crate::executor::{Conditions, Data};
use crate::keyspace::Targets;
use crate::replication::{Action, LogProgress, Replication};
use crate::resp::CommandError;

impl Node {
    /// Hands the records of the finished units of work to the log and to replicas.
    #[inline]
    pub(super) fn commit(&mut self) {
        let (journal, clients) = self.executor.journal();
        if let Some(outcome) = journal.log().drain(|records| self.durability.append(records)) {
            clients.release_writers(outcome.is_ok());
        }
        let (db, dialect) = (journal.stream_database(), journal.take_dialect());
        journal.stream().drain(|records| {
            self.replication.feed(records, db, dialect, clients);
            if let Some(membership) = self.membership.as_mut().filter(|it| it.cluster.is_exporting()) {
                membership.records.extend_from_slice(records);
            }
        });
        journal.trim();
    }

    /// Lends durability the data, which then stands where the log and the stream do, but for a running
    /// transaction's changes.
    pub(super) fn with_data<T>(&mut self, work: impl FnOnce(&mut Durability, &Dataset) -> T) -> T {
        self.commit();
        let outcome = work(&mut self.durability, &dataset(self.executor.data().0, &self.replication));
        self.align_parts();
        outcome
    }

    /// Tells each part what it has to know of the others. It follows whatever may have changed that.
    pub(super) fn align_parts(&mut self) {
        for action in self.replication.take_actions() {
            self.carry_out(action);
        }
        self.report_changes();
        let Self { executor, durability, replication, .. } = self;
        let (journal, clients) = executor.journal();
        let (mut targets, cluster) = (Targets::empty(), self.membership.as_ref().map(|it| &it.cluster));
        let is_streaming = replication.is_streaming() || cluster.is_some_and(Cluster::is_exporting);
        targets.set(Targets::LOG, durability.is_logging());
        targets.set(Targets::REPLICAS, is_streaming && !durability.is_loading());
        journal.set_readers(targets, replication.replica_dialect());
        if durability.take_new_file() {
            journal.log().forget_database();
        }
        let conditions = Conditions {
            disk_error: durability.check_writable().err(),
            is_log_failing: durability.aof_error().is_some(),
            is_replica: replication.is_replica(),
            is_link_down: replication.is_link_down(),
            lacks_replicas: replication.lacks_replicas(),
            lacks_quorum: replication.lacks_quorum(),
            are_writes_held: replication.is_failing_over()
                || self.lifecycle.is_stopping()
                || cluster.is_some_and(Cluster::holds_writes),
            is_forked: durability.is_forked()
                || replication.is_transferring()
                || cluster.is_some_and(Cluster::is_forked),
            log_buffer_bytes: durability.buffered_bytes(),
            replica_buffer_bytes: replication.replica_buffer_bytes(clients)
                + cluster.map_or(0, |it| it.migration_buffer_bytes(clients)),
            stream_offset: replication.offset(),
        };
        executor.set_conditions(conditions);
        if let Some(took) = durability.take_fork_latency() {
            executor.record_latency("fork", took);
        }
    }

    #[inline]
    pub(super) fn report_changes(&mut self) {
        let effects = &self.executor.keyspace().effects;
        self.replication.note_changes(effects.changes_made, effects.journal.pending_bytes(Targets::REPLICAS));
    }

    /// Tells replication how far the log has got. It follows a commit.
    #[inline]
    pub(super) fn report_log_progress(&mut self) {
        let Self { executor, durability, replication, .. } = self;
        let (appended, synced) = (durability.appended_bytes(), durability.synced_bytes());
        let is_behind = self.config.appendonly && (synced.is_none() || durability.aof_error().is_some());
        replication.note_log(
            LogProgress { is_on: durability.is_logging(), is_behind, appended, synced },
            executor.clients_mut(),
        );
    }

    #[cold]
    fn carry_out(&mut self, action: Action) {
        match action {
            Action::Connect(request) => {
                self.outputs
                    .push(Output::Connect(Box::new(request.copying_to(self.durability.dir_for_sync()))));
            }
            Action::StopConnecting => self.outputs.push(Output::StopConnecting),
            Action::Follow(primary) => {
                if primary.is_some() {
                    self.executor.dismiss_waiters(&CommandError::text(
                        "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)",
                    ));
                }
                // A cluster keeps its roles in a file of its own.
                if self.membership.is_none() {
                    let mut config = Config::clone(&self.config);
                    config.replicaof = primary;
                    self.share_config(Rc::new(config));
                }
            }
        }
    }
}

pub(super) fn dataset<'a>(data: Data<'a>, replication: &Replication) -> Dataset<'a> {
    let Data { databases, libraries, changes, is_ahead_of_log } = data;
    Dataset {
        databases,
        libraries,
        replication: replication.aux(),
        changes,
        is_ahead_of_aof: is_ahead_of_log,
    }
}
