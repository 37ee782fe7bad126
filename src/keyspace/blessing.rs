//! Keys that are exempt from eviction. A blessing lasts until it is cleared or its key goes: a new value keeps it.

use super::effects::Event;
use super::{Database, Key, ReadCtx, WriteCtx};
use crate::config::Config;
use crate::value::{Collection, Set};

/// Their names. Most databases have none, and pay for one test when a key is removed.
#[derive(Default)]
pub(super) struct Blessed(Option<Box<Set>>);

impl Blessed {
    /// Returns whether the key was blessed.
    #[inline(always)]
    pub fn remove(&mut self, key: &[u8]) -> bool {
        self.0.is_some() && self.remove_among_some(key)
    }

    #[cold]
    fn remove_among_some(&mut self, key: &[u8]) -> bool {
        let was_blessed = self.0.as_mut().is_some_and(|names| names.remove(key));
        self.0.take_if(|names| names.is_empty());
        was_blessed
    }
}

impl Database {
    #[inline]
    pub fn is_blessed(&self, key: &[u8]) -> bool {
        self.blessed.0.as_ref().is_some_and(|names| names.contains(key))
    }

    pub fn blessed_len(&self) -> usize {
        self.blessed.0.as_ref().map_or(0, |names| names.len())
    }

    /// For a key that is there. Returns whether that changed anything.
    pub fn set_blessed(&mut self, key: Key, is_blessed: bool, config: &Config) -> bool {
        match is_blessed {
            true => self.blessed.0.get_or_insert_default().insert(key.bytes, config),
            false => self.blessed.remove(key.bytes),
        }
    }
}

impl ReadCtx<'_> {
    /// For a key that the command has found.
    #[inline]
    pub fn is_blessed(&self, key: Key) -> bool {
        self.keyspace.databases[self.db].is_blessed(key.bytes)
    }

    /// One step of a cursor scan, as `Table::scan`.
    pub fn scan_blessed(&mut self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8])) -> u64 {
        let database = &self.keyspace.databases[self.db];
        let Some(names) = &database.blessed.0 else { return 0 };
        names.scan(cursor, count, |name| {
            name.with_text(|name| {
                if database.get(Key::new(name)).is_some_and(|entry| self.is_visible(entry)) {
                    visit(name);
                }
            })
        })
    }
}

impl WriteCtx<'_> {
    /// For a key that the command has found or stored. Returns whether that changed anything.
    pub fn set_blessed(&mut self, key: Key, is_blessed: bool) -> bool {
        let ReadCtx { keyspace, config, db, .. } = &mut self.0;
        let is_changed = keyspace.databases[*db].set_blessed(key, is_blessed, config);
        if is_changed {
            keyspace.effects.record(*db, key.bytes, Event::UNNAMED);
        }
        is_changed
    }
}
