//! A table of connections, by their clients' slots.

use crate::executor::ClientId;

pub struct ByClient<T>(Vec<Option<(ClientId, T)>>);

impl<T> Default for ByClient<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> ByClient<T> {
    pub fn insert(&mut self, id: ClientId, item: T) {
        if self.0.len() <= id.slot {
            self.0.resize_with(id.slot + 1, || None);
        }
        self.0[id.slot] = Some((id, item));
    }

    #[inline]
    pub fn get_mut(&mut self, id: ClientId) -> Option<&mut T> {
        self.0.get_mut(id.slot)?.as_mut().filter(|(owner, _)| *owner == id).map(|(_, item)| item)
    }

    pub fn remove(&mut self, id: ClientId) -> Option<T> {
        self.0.get_mut(id.slot)?.take_if(|(owner, _)| *owner == id).map(|(_, item)| item)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (ClientId, &mut T)> {
        self.0.iter_mut().flatten().map(|(id, item)| (*id, item))
    }
}
