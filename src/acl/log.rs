//! The recent refusals, for ACL LOG, and the counts of all of them, for INFO.

use std::collections::VecDeque;

/// A refusal joins a like one among this many of the latest, if that is recent enough.
const GROUPING_DEPTH: usize = 10;
const GROUPING_WINDOW_MS: u64 = 60_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Auth,
    Command,
    Key,
    Channel,
    Certificate,
}

impl Reason {
    pub fn name(self) -> &'static str {
        ["auth", "command", "key", "channel", "tls-cert"][self as usize]
    }
}

#[derive(PartialEq, Eq)]
pub struct Refusal {
    pub reason: Reason,
    pub context: &'static str,
    pub object: Vec<u8>,
    pub username: Vec<u8>,
}

pub struct Entry {
    pub id: u64,
    pub refusal: Refusal,
    pub count: usize,
    pub created_ms: i64,
    pub updated_ms: i64,
    /// Of the latest client to be refused so.
    pub client_info: String,
}

#[derive(Default)]
pub struct Log {
    /// Newest first.
    pub entries: VecDeque<Entry>,
    next_id: u64,
    counts: [u64; 5],
}

impl Log {
    pub(super) fn record(&mut self, refusal: Refusal, client_info: String, now_ms: i64, max_len: usize) {
        self.counts[refusal.reason as usize] += 1;
        let is_like = |entry: &Entry| {
            entry.refusal == refusal && now_ms.abs_diff(entry.updated_ms) <= GROUPING_WINDOW_MS
        };
        let like = self.entries.iter().take(GROUPING_DEPTH).position(is_like);
        let entry = match like.and_then(|position| self.entries.remove(position)) {
            Some(entry) => Entry { count: entry.count + 1, updated_ms: now_ms, client_info, ..entry },
            None => {
                self.next_id += 1;
                Entry {
                    id: self.next_id - 1,
                    refusal,
                    count: 1,
                    created_ms: now_ms,
                    updated_ms: now_ms,
                    client_info,
                }
            }
        };
        self.entries.push_front(entry);
        self.entries.truncate(max_len);
    }

    pub fn count(&self, reason: Reason) -> u64 {
        self.counts[reason as usize]
    }

    pub fn reset_counts(&mut self) {
        self.counts = [0; 5];
    }
}
