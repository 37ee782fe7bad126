//! The clients that have an interest in each key, in the order of a ticket.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::clients::ClientId;
use crate::keyspace::Change;

pub type Queue = BTreeMap<u64, ClientId>;

#[derive(Default)]
pub struct KeyQueues {
    by_database: BTreeMap<usize, IndexMap<Box<[u8]>, Queue>>,
}

impl KeyQueues {
    /// About what a key takes beside its name. Most of it is the first node of its queue.
    pub(super) const BYTES_PER_KEY: usize = 384;

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_database.is_empty()
    }

    pub fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.by_database.values().flat_map(IndexMap::values)
    }

    pub(super) fn get(&self, db: usize, key: &[u8]) -> Option<&Queue> {
        self.by_database.get(&db)?.get(key)
    }

    /// Returns whether the ticket is new to this key.
    pub(super) fn join(&mut self, db: usize, key: &[u8], ticket: u64, id: ClientId) -> bool {
        self.by_database.entry(db).or_default().entry(key.into()).or_default().insert(ticket, id).is_none()
    }

    pub(super) fn leave(&mut self, db: usize, key: &[u8], ticket: u64) {
        let Some(keys) = self.by_database.get_mut(&db) else { return };
        if keys.get_mut(key).is_some_and(|queue| queue.remove(&ticket).is_some() && queue.is_empty()) {
            keys.swap_remove(key);
        }
        if keys.is_empty() {
            self.by_database.remove(&db);
        }
    }

    /// Visits the keys that a change may concern.
    pub(super) fn concerned(&self, change: &Change, mut visit: impl FnMut(usize, &[u8], &Queue)) {
        let includes = |db: usize| match *change {
            Change::Key(_) => false,
            Change::Flushed(ref dbs) => dbs.contains(&db),
            Change::Swapped(first, second) => first != second && (db == first || db == second),
        };
        if let Change::Key(change) = change {
            self.get(change.db, &change.key)
                .into_iter()
                .for_each(|queue| visit(change.db, &change.key, queue));
        }
        for (&db, keys) in self.by_database.iter().filter(|&(&db, _)| includes(db)) {
            keys.iter().for_each(|(key, queue)| visit(db, key, queue));
        }
    }
}
