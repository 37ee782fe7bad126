//! CLUSTER MIGRATION, in Redis's protocol: whole slots move, and clients see them only on one node or the other.
//!
//! ```text
//!   target                                       source
//!   AUTH, SYNCSLOTS CONF, SYNCSLOTS SYNC   ──▶                    first connection
//!   AUTH, SYNCSLOTS RDBCHANNEL             ──▶   forks            second
//!   applies                                ◀──   the keys as commands, then SNAPSHOT-EOF
//!   applies                                ◀──   the writes since the fork, on the first
//!   SYNCSLOTS ACK offset                   ──▶   holds its writes once little is left
//!   claims the slots with a new epoch      ◀──   STREAM-EOF
//!                                                hears of that on the bus, and trims its keys
//! ```
//! A node has one task at a time. A failed import starts again until it is cancelled.

mod export;
mod import;
mod snapshot;
mod trim;

use std::collections::{BTreeMap, VecDeque};

pub(super) use export::{Export, Offer};
pub use import::Position;
pub(super) use import::{CAPABILITY, Import};
pub use snapshot::write_slots;
use tracing::{info, warn};

use super::Cluster;
use super::member::Id;
use crate::command::Report;
use crate::executor::{ClientId, Clients};
use crate::keyspace::{Dialect, Slots};

const RETRY_MS: i64 = 1000;
/// Replicas are told of a task or a trim this often, as one may have synced since it began.
const NEWS_PERIOD_MS: i64 = 1000;

#[derive(Default)]
pub(super) struct Migrations {
    pub task: Option<Task>,
    /// The newest first.
    pub ended: VecDeque<Task>,
    /// The task's attempt, if one is under way.
    pub import: Option<Import>,
    pub export: Option<Export>,
    /// What connections have said before they ask for slots.
    pub offers: BTreeMap<ClientId, Offer>,
    pub trim: trim::Trim,
    /// Slots whose last write has been sent, and when. Even if the task is cancelled, the target may yet claim them.
    handed_over: Option<(Slots, i64)>,
    news: Option<String>,
    news_ms: i64,
    peak_input_bytes: usize,
}

#[derive(Clone)]
pub(super) struct Task {
    pub id: Id,
    pub slots: Slots,
    pub source: Id,
    pub target: Id,
    pub is_import: bool,
    pub outcome: Option<Outcome>,
    pub error: String,
    pub retries: u64,
    pub created_ms: i64,
    pub started_ms: Option<i64>,
    /// When it came to its outcome.
    pub ended_ms: i64,
    pub pause_ms: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Failed,
    /// It has failed over a key that the target could not hold.
    Refused,
    Cancelled,
    Completed,
}

/// What a migration has to know of the rest of the node, after a commit.
pub struct Surroundings<'a> {
    pub clients: &'a mut Clients,
    /// By CLIENT PAUSE, or for a shutdown.
    pub is_paused: bool,
    /// Why the node could not keep new data.
    pub obstacle: Option<String>,
    /// The least that the node and its replicas understand.
    pub dialect: Dialect,
    /// How far the log and the stream have got, and how much of that the disk and all replicas have.
    pub written: Position,
    pub kept: Position,
    /// For `min-replicas-to-ack`: the offset that replicas are yet to confirm, and that which they have.
    pub unconfirmed: Option<u64>,
    pub confirmed: Option<u64>,
}

impl Task {
    pub fn new(id: Id, slots: Slots, (source, target): (Id, Id), is_import: bool, created_ms: i64) -> Self {
        let (outcome, error, retries, started_ms, ended_ms, pause_ms) = Default::default();
        Self {
            id,
            slots,
            source,
            target,
            is_import,
            outcome,
            error,
            retries,
            created_ms,
            started_ms,
            ended_ms,
            pause_ms,
        }
    }

    pub fn operation(&self) -> &'static str {
        if self.is_import { "import" } else { "migrate" }
    }
}

impl Migrations {
    pub fn state_of(&self, task: &Task) -> &'static str {
        match task.outcome {
            Some(Outcome::Failed | Outcome::Refused) => "failed",
            Some(Outcome::Cancelled) => "canceled",
            Some(Outcome::Completed) => "completed",
            None => self
                .import
                .as_ref()
                .map(Import::state)
                .or(self.export.as_ref().map(Export::state))
                .unwrap_or("none"),
        }
    }

    pub fn holds_writes(&self) -> bool {
        self.handed_over.is_some()
    }

    pub fn is_idle(&self) -> bool {
        !self.is_active() && self.handed_over.is_none() && self.offers.is_empty() && self.trim.is_idle()
    }

    /// A source does nothing about a task that has failed.
    fn is_active(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.is_import || task.outcome.is_none())
    }

    pub fn report(&self, report: &mut Report) {
        report.flag("cluster_slot_migration_active_tasks", self.is_active());
        self.trim.report(report);
    }
}

impl Cluster {
    /// The node that has all of `slots`, if they can be moved now.
    pub(super) fn source_of(&self, slots: &Slots) -> Result<Id, String> {
        if self.is_replica() {
            return Err("slot migration not allowed on replica.".into());
        }
        if self.is_abdicating {
            return Err("this node has started with no data, and a replica may yet take over".into());
        }
        if !(self.importing.is_empty() && self.migrating.is_empty()) {
            return Err("all slot states must be STABLE to start a slot migration task.".into());
        }
        match (
            self.free_among(slots).iter().next(),
            self.members.values().find(|it| slots.without(&it.slots).is_empty()),
        ) {
            (Some(slot), _) => Err(format!("slot has no owner: {slot}")),
            (None, owner) => {
                owner.map(|owner| owner.id).ok_or("slots belong to different source nodes".into())
            }
        }
    }

    /// Ends a task that the cluster's changes have overtaken. It comes before any more of an import is applied.
    pub fn review_migration(&mut self, is_paused: bool) {
        let Some(task) = &self.migrations.task else { return };
        let has_all = |id| self.members.get(&id).is_some_and(|it| task.slots.without(&it.slots).is_empty());
        let is_running = task.outcome.is_none() && (!task.is_import || self.migrations.import.is_some());
        if !task.is_import && self.migrations.holds_writes() && has_all(task.target) {
            self.complete_migration();
        } else if self.is_replica() {
            self.cancel_migration("switching to replica");
        } else if self.heir().is_some() {
            self.cancel_migration("manual failover");
        } else if !self.knows(task.source) || !self.knows(task.target) {
            self.cancel_migration("node deleted");
        } else if is_running && is_paused {
            self.cancel_migration("client pause requested");
        } else if !has_all(task.source) && !task.is_import {
            self.cancel_migration("slots configuration updated");
        } else if !has_all(task.source) && is_running {
            self.fail_migration("the slots have a new owner");
        }
    }

    pub fn advance_migration(&mut self, around: Surroundings) {
        let (now_ms, migrations) = (self.now_ms(), &mut self.migrations);
        migrations.offers.retain(|&id, _| around.clients.get(id).is_some());
        let outcome = match &migrations.task {
            Some(task) if task.is_import && migrations.import.is_none() => {
                if task.outcome.is_none() || now_ms - task.ended_ms >= RETRY_MS {
                    self.start_import(&around);
                }
                Ok(())
            }
            Some(task) if task.is_import => self.advance_import(&around),
            _ => self.advance_export(around.clients),
        };
        outcome.unwrap_or_else(|why| self.fail_migration(&why));
        self.advance_handoff();
        if now_ms - self.migrations.news_ms < NEWS_PERIOD_MS {
            return;
        }
        if self.migrations.import.is_some() || self.migrations.export.is_some() {
            self.tell_replicas();
        } else if let Some(slots) = &self.migrations.trim.slots
            && around.dialect == Dialect::Zest
        {
            // Whatever its cause, a trim is what a finished migration leaves to do. A Redis would tell its modules.
            let id = self.myself;
            self.migrations.news = Some(format!("{id}:{id}:{id}:migrate:completed:{slots}"));
            self.migrations.news_ms = now_ms;
        }
    }

    fn advance_handoff(&mut self) {
        let Some((slots, since_ms)) = &self.migrations.handed_over else { return };
        let timeout_ms = self.config.cluster_slot_migration_write_pause_timeout;
        if self.me().slots.shared_with(slots).is_empty() {
            self.migrations.handed_over = None;
        } else if self.now_ms() - since_ms >= timeout_ms {
            self.migrations.handed_over = None;
            if self.migrations.export.is_some() {
                self.fail_migration(&format!(
                    "Write pause timeout during slot handoff: the target did not take over within {timeout_ms} ms"
                ));
            }
        }
    }

    /// The task, as replicas are told of it. If one takes over, it has to know which keys to trim.
    pub fn take_news_for_replicas(&mut self) -> Option<String> {
        self.migrations.news.take()
    }

    pub(super) fn tell_replicas(&mut self) {
        let Some(task @ Task { id, source, target, slots, .. }) = &self.migrations.task else { return };
        let state =
            if task.outcome == Some(Outcome::Cancelled) { "failed" } else { self.migrations.state_of(task) };
        self.migrations.news = Some(format!("{id}:{source}:{target}:{}:{state}:{slots}", task.operation()));
        self.migrations.news_ms = self.now_ms();
    }

    pub(super) fn fail_migration(&mut self, why: &str) {
        self.end_attempt(Outcome::Failed, why);
    }

    /// Returns whether there was a task.
    pub fn cancel_migration(&mut self, cause: &str) -> bool {
        self.end_attempt(Outcome::Cancelled, &format!("Cancelled due to {cause}"));
        self.archive_task()
    }

    fn complete_migration(&mut self) {
        let paused_ms =
            self.migrations.handed_over.take().map_or(0, |(_, since_ms)| self.now_ms() - since_ms);
        self.migrations.task.iter_mut().for_each(|task| task.pause_ms = paused_ms);
        self.end_attempt(Outcome::Completed, "");
        self.archive_task();
    }

    fn end_attempt(&mut self, outcome: Outcome, error: &str) {
        let Some(mut task) = self.migrations.task.take() else { return };
        task.error = match outcome {
            Outcome::Completed => String::new(),
            _ => format!("{error} (state: {})", self.migrations.state_of(&task)),
        };
        (task.outcome, task.ended_ms) = (Some(outcome), self.now_ms());
        match outcome {
            Outcome::Completed => info!("Slots {} have moved to node {}", task.slots, task.target),
            _ => warn!("The migration of slots {} has stopped: {}", task.slots, task.error),
        }
        if let Some(import) = self.migrations.import.take() {
            import.close(&mut self.links);
            if outcome != Outcome::Completed {
                self.trim(&task.slots);
            }
        }
        self.actions.extend(self.migrations.export.take().into_iter().flat_map(Export::close));
        self.migrations.task = Some(task);
        self.are_routes_stale = true;
        self.tell_replicas();
    }

    fn archive_task(&mut self) -> bool {
        let Some(task) = self.migrations.task.take() else { return false };
        self.migrations.ended.push_front(task);
        self.migrations.ended.truncate(self.config.cluster_slot_migration_max_archived_tasks);
        true
    }

    /// Memory that a migration holds, which eviction could not free.
    pub fn migration_buffer_bytes(&self, clients: &Clients) -> usize {
        self.input_buffer_bytes() + self.output_buffer_bytes(clients)
    }

    fn input_buffer_bytes(&self) -> usize {
        self.migrations.import.as_ref().map_or(0, |import| import.buffer_bytes(&self.links))
    }

    fn output_buffer_bytes(&self, clients: &Clients) -> usize {
        self.migrations.export.as_ref().map_or(0, |export| export.buffer_bytes(clients))
    }

    pub fn report_memory(&self, clients: &Clients, report: &mut Report) {
        report.fields([
            ("mem_cluster_slot_migration_output_buffer", self.output_buffer_bytes(clients)),
            ("mem_cluster_slot_migration_input_buffer", self.input_buffer_bytes()),
            ("mem_cluster_slot_migration_input_buffer_peak", self.migrations.peak_input_bytes),
            ("mem_cluster_links", self.links.heap_bytes()),
        ]);
    }
}
