//! Keys that clients give a deadline on a writable replica. No primary will remove those, so the replica does.

use std::collections::{BTreeMap, BTreeSet};

use crate::command::Command;
use crate::executor::Executor;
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
    #[cold]
    pub(in crate::executor) fn note_local_write(&mut self, db: usize, command: &Command, argv: &[&[u8]]) {
        for (position, _) in command.keys_in(argv) {
            let entry = self.keyspace.databases()[db].get(Key::new(argv[position]));
            self.replication
                .local_keys
                .set((db, argv[position].into()), entry.and_then(|it| it.deadline_ms()));
        }
    }

    pub(super) fn expire_local_keys(&mut self) {
        for _ in 0..if self.may_change_data() { MOST_REMOVED_A_TICK } else { 0 } {
            let Some((db, name)) = self.replication.local_keys.pop_due(self.now_ms()) else { break };
            ReadCtx::new(&mut self.keyspace, &self.config, db, OnExpired::Remove).peek(Key::new(&name));
            self.keyspace.effects.journal.seal();
            self.spread_news(None);
        }
    }
}
