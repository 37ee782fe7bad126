//! Which slots' keys a primary has to remove, as they are another node's, or the remains of a failed import.

use crate::cluster::Cluster;
use crate::command::Report;
use crate::keyspace::{Database, Slots};

#[derive(Default)]
pub struct Trim {
    /// No client may use them meanwhile, even if the node is given them again.
    pub slots: Option<Slots>,
    /// On a replica: those that its primary may not get to trim, and those of them that are still on the move.
    inherited: Slots,
    moving: Slots,
    due_ms: i64,
    /// Of the running job, or the last.
    keys: usize,
    keys_left: usize,
    started: u64,
    completed: u64,
    cancelled: u64,
}

impl Trim {
    pub fn is_idle(&self) -> bool {
        self.slots.is_none()
    }

    pub fn overlaps(&self, slots: &Slots) -> bool {
        self.slots.as_ref().is_some_and(|own| !own.shared_with(slots).is_empty())
    }

    pub fn due_ms(&self) -> Option<i64> {
        self.slots.as_ref().map(|_| self.due_ms)
    }

    /// The node's keys are now its primary's to remove.
    pub fn cancel(&mut self) {
        self.cancelled += u64::from(self.slots.take().is_some() && self.keys_left > 0);
        (self.inherited, self.moving, self.keys_left) = Default::default();
    }

    /// Takes the word of the primary on its task.
    pub fn inherit(&mut self, slots: Slots, operation: &[u8], state: &[u8]) {
        match (operation, state) {
            (b"import", b"completed") | (b"migrate", b"failed") => {
                self.inherited = self.inherited.without(&slots)
            }
            _ => self.inherited.add(&slots),
        }
        self.moving = if matches!(state, b"completed" | b"failed") { Slots::default() } else { slots };
    }

    pub fn report(&self, report: &mut Report) {
        report.fields([
            ("cluster_slot_migration_active_trim_running", usize::from(self.keys_left > 0)),
            ("cluster_slot_migration_active_trim_current_job_keys", self.keys),
            ("cluster_slot_migration_active_trim_current_job_trimmed", self.keys - self.keys_left),
        ]);
        report.fields([
            ("cluster_slot_migration_stats_active_trim_started", self.started),
            ("cluster_slot_migration_stats_active_trim_completed", self.completed),
            ("cluster_slot_migration_stats_active_trim_cancelled", self.cancelled),
        ]);
    }
}

impl Cluster {
    pub(in crate::cluster) fn trim(&mut self, slots: &Slots) {
        if !self.is_replica() && !slots.is_empty() {
            self.migrations.trim.slots.get_or_insert_default().add(slots);
            self.are_routes_stale = true;
        }
    }

    /// Lets go of the slots that the primary has emptied, as keys that come to them later may be the only copies.
    pub fn review_inherited(&mut self, keys: &Database, is_link_down: bool) {
        let Trim { inherited, moving, .. } = &mut self.migrations.trim;
        if is_link_down {
            *moving = Slots::default();
        }
        if inherited != moving {
            *inherited =
                inherited.iter().filter(|&it| moving.contains(it) || keys.count_in_slot(it) > 0).collect();
        }
    }

    /// Follows a promotion.
    pub(in crate::cluster) fn trim_inherited(&mut self) {
        let Trim { inherited, moving, .. } = &mut self.migrations.trim;
        let (slots, _) = (std::mem::take(inherited), std::mem::take(moving));
        self.trim(&slots.without(&self.me().slots));
    }

    /// The slots of which a slice is to be trimmed now.
    pub fn due_trim(&self) -> Option<&Slots> {
        self.migrations.trim.slots.as_ref().filter(|_| self.migrations.trim.due_ms <= self.now_ms())
    }

    /// Takes how many keys those slots had before the slice, and have now.
    pub fn note_trimmed(&mut self, before: usize, left: usize) {
        let trim = &mut self.migrations.trim;
        if trim.keys_left == 0 && before > 0 {
            (trim.keys, trim.started) = (0, trim.started + 1);
        }
        trim.keys += before.saturating_sub(trim.keys_left);
        trim.completed += u64::from(left == 0 && before + trim.keys_left > 0);
        (trim.keys_left, trim.due_ms) = (left, self.time.monotonic_ms() + 1);
        self.are_routes_stale |= trim.slots.take_if(|_| left == 0).is_some();
    }
}
