//! Whether a start believes the log or the snapshot. Neither may silently hide newer data in the other.
//!
//! The log's receipt names the snapshot that it has taken in. A folder from another server has none. There the
//! files' dates decide, but only if they fit the times that the snapshots record inside: a plain copy or a
//! checkout dates every file anew, in any order. When in doubt, both are read and have to agree.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tracing::warn;

use super::log::POSITION;
use crate::config::Config;
use crate::persistence::log::{Fingerprint, Receipt};
use crate::persistence::rdb;

/// A snapshot that is dated later than this after it was begun has been copied, for all that a start can tell.
const LONGEST_SAVE_SECONDS: u64 = 600;

#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Log,
    /// The log, if the snapshot holds the same data. Otherwise there is no start.
    LogIfEqual,
    Snapshot,
}

/// A snapshot and a log that are both there.
pub struct Rivals<'a> {
    pub snapshot: &'a Path,
    pub snapshot_date: SystemTime,
    /// The log's files, in order.
    pub log: &'a [PathBuf],
    pub log_date: Option<SystemTime>,
}

impl Rivals<'_> {
    pub fn choose(&self, receipt: Option<Receipt>, config: &Config) -> Choice {
        let (is_log_off, is_newer) = (!config.appendonly, Some(self.snapshot_date) > self.log_date);
        let Some(receipt) = receipt else {
            return match is_newer {
                true if is_log_off && (self.was_saved_without_log() || self.are_dates_kept()) => {
                    Choice::Snapshot
                }
                false if self.is_base_later() || self.are_dates_kept() => {
                    warn!("{} is not loaded, as it is older than the log", self.snapshot.display());
                    Choice::Log
                }
                _ => Choice::LogIfEqual,
            };
        };
        // A date that has moved on while the receipt's has not means that the snapshot was put back on purpose.
        let is_put_back = is_newer && receipt.date.is_some_and(|date| self.snapshot_date > date);
        if receipt.covers(Fingerprint::of(self.snapshot)) && !is_put_back {
            Choice::Log
        } else if is_log_off && (is_newer || self.was_saved_without_log()) {
            Choice::Snapshot
        } else {
            Choice::LogIfEqual
        }
    }

    fn was_saved_without_log(&self) -> bool {
        rdb::read_aux(self.snapshot).is_some_and(|aux| aux.is_own() && aux.get(POSITION).is_none())
    }

    /// Whether the log was rewritten after the snapshot was taken.
    fn is_base_later(&self) -> bool {
        taken_at(self.snapshot).is_some_and(|snapshot| self.base_taken_at() > Some(snapshot))
    }

    fn base_taken_at(&self) -> Option<u64> {
        taken_at(self.log.first()?)
    }

    /// A copy is made after the snapshot was taken, so a log that dates from before then has its own dates.
    fn are_dates_kept(&self) -> bool {
        let first_file = self.log.first().and_then(|path| path.metadata().ok());
        let (Some(taken), Some(first_file)) = (taken_at(self.snapshot), first_file) else { return false };
        let (created, modified) = (first_file.created().ok(), first_file.modified().ok());
        let is_earlier = |date: SystemTime| {
            seconds(date) < taken || (seconds(date) == taken && self.base_taken_at() == Some(taken))
        };
        // A log in one file has no old date to show. A copy that keeps dates leaves it older than its creation.
        let is_faithful_copy = self.log.len() == 1
            && modified < created
            && seconds(self.snapshot_date).saturating_sub(taken) <= LONGEST_SAVE_SECONDS;
        [created, modified].into_iter().flatten().any(is_earlier) || is_faithful_copy
    }
}

/// The Unix time that a snapshot gives for its data.
fn taken_at(snapshot: &Path) -> Option<u64> {
    rdb::read_aux(snapshot)?.parsed("ctime")
}

fn seconds(date: SystemTime) -> u64 {
    date.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}
