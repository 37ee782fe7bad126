//! The table of clients, and the list of those that the server has to attend to.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use super::client::{Client, Closing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClientId {
    /// The id that clients see. It is never used again.
    pub serial: u64,
    /// A small index, which a later client may get.
    pub slot: usize,
}

#[derive(Default)]
pub struct Clients {
    slots: Vec<Option<(u64, Box<Client>)>>,
    free_slots: Vec<usize>,
    slot_by_serial: BTreeMap<u64, usize>,
    last_serial: u64,
    attention: Vec<ClientId>,
}

impl Clients {
    pub fn len(&self) -> usize {
        self.slot_by_serial.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slot_by_serial.is_empty()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (ClientId, &Client)> {
        self.slot_by_serial.iter().map(|(&serial, &slot)| ClientId { serial, slot }).map(|id| (id, &self[id]))
    }

    pub fn find(&self, serial: u64) -> Option<ClientId> {
        self.slot_by_serial.get(&serial).map(|&slot| ClientId { serial, slot })
    }

    #[inline]
    pub fn get(&self, id: ClientId) -> Option<&Client> {
        self.slots[id.slot].as_ref().filter(|(serial, _)| *serial == id.serial).map(|(_, client)| &**client)
    }

    #[inline]
    pub fn get_mut(&mut self, id: ClientId) -> Option<&mut Client> {
        self.slots[id.slot]
            .as_mut()
            .filter(|(serial, _)| *serial == id.serial)
            .map(|(_, client)| &mut **client)
    }

    /// Has the server look at a client at the end of the turn: to send, to close, or to go on with its input.
    #[inline]
    pub fn attend(&mut self, id: ClientId) {
        if self.get_mut(id).is_some_and(|client| !std::mem::replace(&mut client.needs_attention, true)) {
            self.attention.push(id);
        }
    }

    /// The client stays in the table until the server has closed its socket, but runs nothing more.
    pub fn close(&mut self, id: ClientId, closing: Closing) {
        if let Some(client) = self.get_mut(id) {
            client.closing = client.closing.max(Some(closing));
            self.attend(id);
        }
    }

    pub fn needs_attention(&self) -> bool {
        !self.attention.is_empty()
    }

    /// Moves those that need attention to `ids`, in the order in which they came to.
    pub fn take_attention(&mut self, ids: &mut Vec<ClientId>) {
        std::mem::swap(ids, &mut self.attention);
        ids.retain(|&id| self.get_mut(id).map(|client| client.needs_attention = false).is_some());
    }

    pub(super) fn insert(&mut self, client: Client) -> ClientId {
        let slot = self.free_slots.pop().unwrap_or(self.slots.len());
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.last_serial += 1;
        self.slots[slot] = Some((self.last_serial, Box::new(client)));
        self.slot_by_serial.insert(self.last_serial, slot);
        ClientId { serial: self.last_serial, slot }
    }

    pub(super) fn remove(&mut self, id: ClientId) {
        if self.slot_by_serial.remove(&id.serial).is_some() {
            self.slots[id.slot] = None;
            self.free_slots.push(id.slot);
        }
    }
}

/// For a client that is known to be there: the running one, or one in a registry, which it leaves as it goes.
impl Index<ClientId> for Clients {
    type Output = Client;

    #[inline]
    fn index(&self, id: ClientId) -> &Client {
        let (serial, client) = self.slots[id.slot].as_ref().expect("the client is connected");
        debug_assert_eq!(*serial, id.serial);
        client
    }
}

impl IndexMut<ClientId> for Clients {
    #[inline]
    fn index_mut(&mut self, id: ClientId) -> &mut Client {
        let (serial, client) = self.slots[id.slot].as_mut().expect("the client is connected");
        debug_assert_eq!(*serial, id.serial);
        client
    }
}
