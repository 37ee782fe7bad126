//! Keys that clients give a deadline on a writable replica. No primary will remove those, so the replica does.

use std::collections::BTreeSet;

use crate::command::Command;
use crate::executor::Executor;
use crate::keyspace::{Key, OnExpired, ReadCtx};

const MOST_REMOVED_A_TICK: usize = 4096;

/// The deadline, the database and the name. An entry may be out of date, as it only says when to look.
pub(super) type LocalKeys = BTreeSet<(i64, usize, Box<[u8]>)>;

impl Executor {
    #[cold]
    pub(in crate::executor) fn note_local_write(&mut self, db: usize, command: &Command, argv: &[&[u8]]) {
        for (position, _) in command.keys_in(argv) {
            let entry = self.keyspace.databases()[db].get(Key::new(argv[position]));
            if let Some(deadline_ms) = entry.and_then(|entry| entry.deadline_ms()) {
                self.replication.local_keys.insert((deadline_ms, db, argv[position].into()));
            }
        }
    }

    pub(super) fn expire_local_keys(&mut self) {
        for _ in 0..MOST_REMOVED_A_TICK {
            let first = self.replication.local_keys.first();
            if first.is_none_or(|&(deadline_ms, ..)| deadline_ms >= self.now_ms()) || !self.may_change_data()
            {
                break;
            }
            let Some((_, db, name)) = self.replication.local_keys.pop_first() else { break };
            ReadCtx::new(&mut self.keyspace, &self.config, db, OnExpired::Remove).peek(Key::new(&name));
            self.keyspace.effects.journal.seal();
            self.spread_news(None);
        }
    }
}
