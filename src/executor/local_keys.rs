//! Keys that clients give a deadline on a writable replica. No primary will remove those, so the replica does.

use std::collections::{BTreeMap, BTreeSet};

use super::Executor;
use super::client::Origin;
use super::dispatch::Call;
use crate::keyspace::{Key, OnExpired, ReadCtx};

const MOST_REMOVED_A_TICK: usize = 4096;

/// A database and a name.
type LocalKey = (usize, Box<[u8]>);

/// A deadline may be out of date, as it only says when to look.
#[derive(Default)]
pub(super) struct LocalKeys {
    deadlines_ms: BTreeMap<LocalKey, i64>,
    by_deadline: BTreeSet<(i64, LocalKey)>,
}

impl LocalKeys {
    fn set(&mut self, key: LocalKey, deadline_ms: Option<i64>) {
        if let Some(old_ms) = self.deadlines_ms.remove(&key) {
            self.by_deadline.remove(&(old_ms, key.clone()));
        }
        if let Some(deadline_ms) = deadline_ms {
            self.by_deadline.insert((deadline_ms, key.clone()));
            self.deadlines_ms.insert(key, deadline_ms);
        }
    }

    fn pop_due(&mut self, now_ms: i64) -> Option<LocalKey> {
        let (_, key) = self.by_deadline.first().filter(|&&(deadline_ms, _)| deadline_ms < now_ms)?.clone();
        self.set(key.clone(), None);
        Some(key)
    }
}

impl Executor {
    #[inline]
    pub(super) fn note_write_on_replica(&mut self, call: Call, db: usize, argv: &[&[u8]]) {
        if self.clients[call.id].origin == Origin::User {
            for (position, _) in call.command.keys_in(argv) {
                let entry = self.keyspace.databases()[db].get(Key::new(argv[position]));
                self.local_keys.set((db, argv[position].into()), entry.and_then(|it| it.deadline_ms()));
            }
        }
    }

    pub(super) fn expire_local_keys(&mut self) {
        if !self.may_change_data() {
            return;
        }
        self.own_unit(|Self { local_keys, keyspace, config, time, .. }| {
            for (db, name) in
                std::iter::from_fn(|| local_keys.pop_due(time.unix_ms())).take(MOST_REMOVED_A_TICK)
            {
                ReadCtx::new(keyspace, config, db, OnExpired::Remove).peek(Key::new(&name));
            }
        });
    }
}
