//! The most recent slow commands.

use std::collections::VecDeque;
use std::time::Duration;

use super::Redacted;
use crate::config::Config;

#[derive(Default)]
pub struct Slowlog {
    /// Newest first.
    pub entries: VecDeque<Entry>,
    next_id: u64,
}

pub struct Entry {
    pub id: u64,
    pub unix_seconds: u64,
    pub took_us: u64,
    pub words: Vec<Vec<u8>>,
    pub source: String,
    pub client_name: Vec<u8>,
}

impl Slowlog {
    pub(super) fn record(&mut self, request: &Redacted, took: Duration, config: &Config) {
        let took_us = took.as_micros() as u64;
        self.entries.push_front(Entry {
            id: self.next_id,
            unix_seconds: request.now_us / 1_000_000,
            took_us,
            words: abridge(request, config),
            source: request.source.into(),
            client_name: request.client_name.into(),
        });
        self.next_id += 1;
        self.entries.truncate(config.slowlog_max_len);
    }
}

fn abridge(request: &Redacted, config: &Config) -> Vec<Vec<u8>> {
    let (count, max_count) = (request.words.len(), config.slowlog_entry_max_argc);
    let kept = if count > max_count { max_count - 1 } else { count };
    let shorten = |word: &[u8]| match word.split_at_checked(config.slowlog_entry_max_string_len) {
        Some((head, tail @ [_, ..])) => {
            [head, format!("... ({} more bytes)", tail.len()).as_bytes()].concat()
        }
        _ => word.to_vec(),
    };
    let rest = (kept < count).then(|| format!("... ({} more arguments)", count - kept).into_bytes());
    request.redacted().take(kept).map(shorten).chain(rest).collect()
}
