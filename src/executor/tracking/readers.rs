//! The keys that tracking clients have read, and who read each. A key is forgotten once it is invalidated.
//!
//! A client that leaves is not looked for here, which could take long: its id is dropped when next met.

use indexmap::IndexMap;

use crate::executor::ClientId;

#[derive(Default)]
pub struct Readers {
    /// Each list is sorted.
    by_key: IndexMap<Box<[u8]>, Vec<ClientId>>,
    items: usize,
    /// Sweeps round the table to choose what to forget.
    hand: usize,
}

impl Readers {
    pub fn key_count(&self) -> usize {
        self.by_key.len()
    }

    /// How many pairs of a key and a reader there are.
    pub fn item_count(&self) -> usize {
        self.items
    }

    pub fn add(&mut self, key: &[u8], client: ClientId, is_tracking: impl Fn(ClientId) -> bool) {
        let Some(readers) = self.by_key.get_mut(key) else {
            self.by_key.insert(key.into(), vec![client]);
            self.items += 1;
            return;
        };
        if readers.binary_search(&client).is_ok() {
            return;
        }
        self.items -= readers.len();
        // Without this, a key that never changes would gather the id of every connection that ever read it.
        if readers.len() == readers.capacity() {
            readers.retain(|&reader| is_tracking(reader));
        }
        readers.insert(readers.partition_point(|&reader| reader < client), client);
        self.items += readers.len();
    }

    pub fn take(&mut self, key: &[u8]) -> Vec<ClientId> {
        let readers = self.by_key.swap_remove(key).unwrap_or_default();
        self.items -= readers.len();
        readers
    }

    /// Forgets some key, to make room.
    pub fn take_any(&mut self) -> Option<(Box<[u8]>, Vec<ClientId>)> {
        self.hand = (self.hand + 1).checked_rem(self.by_key.len())?;
        let (key, readers) = self.by_key.swap_remove_index(self.hand)?;
        self.items -= readers.len();
        Some((key, readers))
    }
}
