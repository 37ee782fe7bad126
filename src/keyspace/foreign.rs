//! Keys of slots that a node of a cluster does not serve: they are on their way in, or have gone elsewhere.
//!
//! No client sees them. They neither expire nor are evicted, as their source may yet send changes to them.

use super::{Entry, Event, Key, Keyspace, Slots, slot_of};

#[inline(always)]
pub(super) fn is_foreign(foreign_slots: Option<&Slots>, entry: Entry) -> bool {
    foreign_slots.is_some_and(|slots| slots.contains(slot_of(entry.key())))
}

impl Keyspace {
    /// Without the foreign ones.
    pub fn key_count(&self, db: usize) -> usize {
        let database = &self.databases[db];
        database.len() - self.foreign_slots.as_ref().map_or(0, |slots| database.count_in(slots))
    }

    #[inline]
    pub(super) fn is_foreign(&self, entry: Entry) -> bool {
        is_foreign(self.foreign_slots.as_ref(), entry)
    }

    /// Takes one short step towards removing the keys of `slots`, and returns how many it has removed. Each is logged,
    /// so that a log or a replica never has less or more than the node.
    pub fn trim_step(&mut self, slots: &Slots) -> usize {
        let handles = self.databases[0].next_in_slots(slots, &mut self.trim_cursor);
        for &handle in &handles {
            let name = self.databases[0].entry(handle).key().to_vec();
            self.drop_entry(0, handle, Key::new(&name));
            self.effects.record_own(0, &name, Event::UNNAMED, "DEL", &[]);
        }
        handles.len()
    }
}
