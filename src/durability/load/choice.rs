//! Whether a start believes the AOF or the snapshot. Neither may silently hide newer data in the other.
//!
//! The AOF's receipt names the snapshot that it has taken in. A folder from another server has none. There the
//! files' dates decide, but only if they fit the times that the snapshots record inside: a plain copy or a
//! checkout dates every file anew, in any order. When in doubt, both are read and have to agree.

use std::time::SystemTime;

use tracing::warn;

use crate::durability::DataDir;
use crate::durability::aof::{Fingerprint, Folder, GIVEN_UP_FIELD, POSITION_FIELD, Receipt};
use crate::persistence::rdb::Aux;

/// A snapshot that is dated later than this after it was begun has been copied, for all that a start can tell.
const LONGEST_SAVE_SECONDS: u64 = 600;

#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Aof,
    /// The AOF, if the snapshot holds the same data. Otherwise there is no start.
    AofIfEqual,
    Snapshot,
}

/// A snapshot and an AOF that are both there.
pub struct Rivals<'a> {
    dir: &'a DataDir,
    aof: &'a Folder,
    snapshot: Aux,
    snapshot_date: SystemTime,
}

impl<'a> Rivals<'a> {
    pub fn new(dir: &'a DataDir, aof: &'a Folder, snapshot_date: SystemTime) -> Self {
        Self { dir, aof, snapshot: dir.read_aux(&dir.snapshot), snapshot_date }
    }

    pub fn choose(&self, appendonly: bool) -> Choice {
        if self.was_aof_given_up() {
            return Choice::Snapshot;
        }
        let is_newer = Some(self.snapshot_date) > self.aof.modified();
        let Some(receipt) = Receipt::read(self.dir).filter(|_| !self.aof.is_single_file()) else {
            return match is_newer {
                true if !appendonly && (self.was_saved_without_aof() || self.are_dates_kept()) => {
                    Choice::Snapshot
                }
                false if self.is_base_later() || self.are_dates_kept() => {
                    warn!("{} is not loaded, as it is older than the log", self.dir.snapshot.display());
                    Choice::Aof
                }
                _ => Choice::AofIfEqual,
            };
        };
        // A date that has moved on while the receipt's has not means that the snapshot was put back on purpose.
        let is_put_back = is_newer && receipt.date.is_some_and(|date| self.snapshot_date > date);
        if receipt.covers(Fingerprint::of(self.dir, &self.dir.snapshot)) && !is_put_back {
            Choice::Aof
        } else if !appendonly && (is_newer || self.was_saved_without_aof()) {
            Choice::Snapshot
        } else {
            Choice::AofIfEqual
        }
    }

    /// Whether the snapshot was saved after this AOF had failed, and nothing has been added to that since.
    fn was_aof_given_up(&self) -> bool {
        self.snapshot.get(GIVEN_UP_FIELD).is_some()
            && self.aof.position_in(&self.snapshot) >= Some(self.aof.position())
    }

    fn was_saved_without_aof(&self) -> bool {
        self.snapshot.is_own() && self.snapshot.get(POSITION_FIELD).is_none()
    }

    /// Whether the AOF was rewritten after the snapshot was taken.
    fn is_base_later(&self) -> bool {
        taken_at(&self.snapshot).is_some_and(|snapshot| self.base_taken_at() > Some(snapshot))
    }

    fn base_taken_at(&self) -> Option<u64> {
        taken_at(&self.dir.read_aux(self.aof.files().first()?))
    }

    /// A copy is made after the snapshot was taken, so an AOF that dates from before then has its own dates.
    fn are_dates_kept(&self) -> bool {
        let files = self.aof.files();
        let first_file = files.first().and_then(|path| self.dir.disk.metadata(path).ok());
        let (Some(taken), Some(first_file)) = (taken_at(&self.snapshot), first_file) else { return false };
        let (created, modified) = (first_file.created, Some(first_file.modified));
        let is_earlier = |date: SystemTime| {
            seconds(date) < taken || (seconds(date) == taken && self.base_taken_at() == Some(taken))
        };
        // An AOF in one file has no old date to show. A copy that keeps dates leaves it older than its creation.
        let is_faithful_copy = files.len() == 1
            && modified < created
            && seconds(self.snapshot_date).saturating_sub(taken) <= LONGEST_SAVE_SECONDS;
        [created, modified].into_iter().flatten().any(is_earlier) || is_faithful_copy
    }
}

/// The Unix time that a snapshot gives for its data.
fn taken_at(snapshot: &Aux) -> Option<u64> {
    snapshot.parsed("ctime")
}

fn seconds(date: SystemTime) -> u64 {
    date.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}
