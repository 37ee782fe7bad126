//! Members that have expired on a server that may not remove them: a replica, or one that is paused.
//!
//! They are taken out of their collection once, so that no read has to know of them, and lie here until they
//! may go or the primary turns out to need them.

use indexmap::IndexMap;

use super::Expired;

type PayloadAndDeadline = (Box<[u8]>, i64);

/// By name.
#[derive(Clone, Default)]
pub struct Hidden(IndexMap<Box<[u8]>, PayloadAndDeadline>);

impl Hidden {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Not counting the members' own bytes.
    pub fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<Expired>()
    }

    pub fn extend(&mut self, members: impl IntoIterator<Item = Expired>) {
        self.0.extend(members.into_iter().map(|it| (it.name, (it.payload, it.deadline_ms))));
    }

    /// Takes out the member with this name, or without one any member.
    pub fn take(&mut self, name: Option<&[u8]>) -> Option<Expired> {
        let (name, (payload, deadline_ms)) = match name {
            Some(name) => self.0.swap_remove_entry(name),
            None => self.0.pop(),
        }?;
        Some(Expired { name, payload, deadline_ms })
    }
}
