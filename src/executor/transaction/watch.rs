//! The keys that a client watches.

use crate::executor::key_queues::KeyQueues;
use crate::executor::{ClientId, Executor};
use crate::keyspace::{Change, Entry, Key};
use crate::memory::Allowance;
use crate::resp::CommandError;

#[derive(Default)]
pub struct Watched {
    keys: Vec<WatchedKey>,
    pub heap_bytes: usize,
    pub is_disturbed: bool,
}

struct WatchedKey {
    db: usize,
    key: Box<[u8]>,
    existed: bool,
    /// A replica or a paused server keeps expired members. Those from before the watch are no change.
    was_due: bool,
}

impl Watched {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// If there is no room for more keys, EXEC fails too, as it would otherwise run unguarded.
    pub(super) fn check_room(&mut self, keys: &[&[u8]]) -> Result<(), CommandError> {
        let bytes = self.heap_bytes + keys.iter().map(|key| Self::bytes_for(key)).sum::<usize>();
        Allowance::now().check_derived(bytes).inspect_err(|_| self.is_disturbed = true)
    }

    fn bytes_for(key: &[u8]) -> usize {
        2 * key.len() + size_of::<WatchedKey>() + KeyQueues::BYTES_PER_KEY
    }
}

/// A watcher's ticket also says whether the key existed, which decides if a flush concerns it.
fn ticket(id: ClientId, existed: bool) -> u64 {
    id.serial << 1 | u64::from(existed)
}

impl Executor {
    pub(super) fn watch(&mut self, id: ClientId, key: Key) {
        // What has expired by now is no change to this watcher.
        if self.interruption().is_none() && self.may_expire() {
            self.context(id, false).peek(key);
            self.deliver_key_events(None);
        }
        let db = self.clients[id].db;
        let entry = self.unexpired(db, key);
        let (existed, was_due) = (entry.is_some(), entry.is_some_and(|entry| entry.is_due(&self.time)));
        let watched = &mut self.clients[id].watched;
        if !watched.is_disturbed && self.watchers.join(db, key.bytes, ticket(id, existed), id) {
            watched.keys.push(WatchedKey { db, key: key.bytes.into(), existed, was_due });
            watched.heap_bytes += Watched::bytes_for(key.bytes);
        }
    }

    pub(in crate::executor) fn unwatch(&mut self, id: ClientId) {
        for WatchedKey { db, key, existed, .. } in std::mem::take(&mut self.clients[id].watched).keys {
            self.watchers.leave(db, &key, ticket(id, existed));
        }
    }

    /// Unwatches, and returns whether a key changed or expired while it was watched.
    pub(super) fn finish_watching(&mut self, id: ClientId) -> bool {
        let watched = &self.clients[id].watched;
        let has_expired = |watched: &WatchedKey| {
            let entry = self.unexpired(watched.db, Key::new(&watched.key));
            watched.existed && entry.is_none_or(|entry| entry.is_due(&self.time) && !watched.was_due)
        };
        let is_disturbed = watched.is_disturbed || watched.keys.iter().any(has_expired);
        self.unwatch(id);
        is_disturbed
    }

    /// A watcher that is disturbed stops watching, so later changes cost nothing on its account.
    pub(in crate::executor) fn disturb_watchers(&mut self, change: &Change) {
        let mut disturbed = Vec::new();
        self.watchers.concerned(change, |db, key, queue| {
            let is_changed = matches!(change, Change::Key(_)) || self.unexpired(db, Key::new(key)).is_some();
            let concerned = queue.iter().filter(|&(&held, &id)| is_changed || held == ticket(id, true));
            disturbed.extend(concerned.map(|(_, &id)| id));
        });
        for id in disturbed {
            self.unwatch(id);
            self.clients[id].watched.is_disturbed = true;
        }
    }

    fn unexpired(&self, db: usize, key: Key) -> Option<Entry<'_>> {
        self.keyspace.databases()[db].get(key).filter(|entry| !entry.is_expired(self.time.unix_ms()))
    }
}
