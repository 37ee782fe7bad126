//! A stream: entries that are only ever added at the end, the groups that read them, and the producers
//! that wrote them. Unlike other collections it means something when empty, as it remembers its last id.

mod block;
mod blocks;
mod entries;
mod group;
mod id;
mod idempotency;
mod packing;
mod sorted_map;
#[cfg(test)]
mod tests;

use block::Verdict;
pub use block::{Pairs, StreamEntry};
pub use entries::{AppendError, Entries};
pub use group::{Consumer, ConsumerIndex, Delivery, Group};
pub use id::Id;
pub use idempotency::{Idempotency, Retention, content_token};
use sorted_map::SortedMap;

use super::{Collection, PrefetchHint};
use crate::config::Config;

#[derive(Clone, Default)]
pub struct Stream(Box<Parts>);

#[derive(Clone, Default)]
struct Parts {
    entries: Entries,
    groups: SortedMap<Box<[u8]>, Box<Group>>,
    idempotency: Idempotency,
}

/// What removing an entry does about the groups that still want it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum References {
    /// It stays on their pending lists.
    #[default]
    Keep,
    /// It leaves their pending lists.
    Delete,
    /// It is not removed until every group has read and acknowledged it.
    Respect,
}

#[derive(Clone, Copy, Debug)]
pub struct Trim {
    pub goal: Goal,
    /// Whether to stop at the first block that cannot go whole. Only `References::Keep` gains by that.
    pub is_approximate: bool,
    /// No block is begun that could take the number removed past this.
    pub limit: usize,
    pub references: References,
}

#[derive(Clone, Copy, Debug)]
pub enum Goal {
    MaxLen(usize),
    MinId(Id),
}

impl Goal {
    fn is_met(self, len: usize, next_id: Id) -> bool {
        match self {
            Goal::MaxLen(max_len) => len <= max_len,
            Goal::MinId(min_id) => next_id >= min_id,
        }
    }
}

#[derive(Default)]
pub struct Trimmed {
    pub count: usize,
    /// The last entry removed, if an older one was spared.
    pub last_hole: Option<Id>,
    /// What left the pending list of each group, in the order of `Stream::groups`.
    pub acknowledged: Vec<Vec<Id>>,
}

impl Stream {
    pub fn new(config: &Config) -> Stream {
        let mut stream = Stream::default();
        stream.0.idempotency.set_retention(Retention::of(config));
        stream
    }

    pub fn entries(&self) -> &Entries {
        &self.0.entries
    }

    pub fn entries_mut(&mut self) -> &mut Entries {
        &mut self.0.entries
    }

    pub fn idempotency(&self) -> &Idempotency {
        &self.0.idempotency
    }

    pub fn idempotency_mut(&mut self) -> &mut Idempotency {
        &mut self.0.idempotency
    }

    /// Its groups, by name.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (&[u8], &Group)> + Clone {
        self.0.groups.iter().map(|(name, group)| (&**name, &**group))
    }

    pub fn groups_mut(&mut self) -> impl Iterator<Item = (&[u8], &mut Group)> {
        self.0.groups.iter_mut().map(|(name, group)| (&**name, &mut **group))
    }

    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.0.groups.get(name).map(|group| &**group)
    }

    /// A group, with the entries that it reads.
    pub fn group_mut(&mut self, name: &[u8]) -> Option<(&mut Group, &Entries)> {
        self.0.groups.get_mut(name).map(|group| (&mut **group, &self.0.entries))
    }

    /// Returns whether the name was free.
    pub fn add_group(&mut self, name: &[u8], group: Group) -> bool {
        self.group(name).is_none() && self.0.groups.insert(name.into(), Box::new(group)).is_none()
    }

    pub fn remove_group(&mut self, name: &[u8]) -> bool {
        self.0.groups.remove(name).is_some()
    }

    /// Whether some group has yet to read or to acknowledge `id`.
    pub fn is_wanted(&self, id: Id) -> bool {
        self.groups().any(|(_, group)| group.last_delivered_id < id || group.delivery(id).is_some())
    }

    pub fn trim(&mut self, trim: &Trim) -> Trimmed {
        let Parts { entries, groups, .. } = &mut *self.0;
        let mut trimmed = Trimmed::default();
        // Most additions trim nothing, and must not pay for a look at every group.
        if trim.goal.is_met(entries.len(), entries.first_id()) {
            return trimmed;
        }
        trimmed.count = match trim.references {
            References::Keep => entries.trim(trim, None),
            References::Delete => {
                trimmed.acknowledged.resize(groups.len(), Vec::new());
                let mut judge = |id| {
                    for ((_, group), ids) in groups.iter_mut().zip(&mut trimmed.acknowledged) {
                        ids.extend(group.acknowledge(id).then_some(id));
                    }
                    Verdict::Remove
                };
                entries.trim(trim, Some(&mut judge))
            }
            References::Respect => {
                let read_by_all =
                    groups.iter().map(|(_, group)| group.last_delivered_id).min().unwrap_or(Id::MAX);
                let mut has_spared = false;
                let mut judge = |id| {
                    if id > read_by_all {
                        Verdict::Stop
                    } else if groups.iter().any(|(_, group)| group.delivery(id).is_some()) {
                        has_spared = true;
                        Verdict::Keep
                    } else {
                        trimmed.last_hole = has_spared.then_some(id);
                        Verdict::Remove
                    }
                };
                entries.trim(trim, Some(&mut judge))
            }
        };
        trimmed
    }
}

impl Collection for Stream {
    fn len(&self) -> usize {
        self.entries().len()
    }

    fn encoding(&self, _: &Config) -> &'static str {
        "stream"
    }

    fn heap_bytes(&self) -> usize {
        let groups = self.groups().map(|(name, group)| name.len() + size_of::<Group>() + group.heap_bytes());
        size_of::<Parts>()
            + self.entries().heap_bytes()
            + self.0.groups.heap_bytes()
            + groups.sum::<usize>()
            + self.idempotency().heap_bytes()
    }

    /// A stream is used at its ends, which are in the cache if it is busy.
    fn prefetch(&self, _: &mut PrefetchHint, _: usize) -> bool {
        false
    }
}

/// About what a B-tree of `len` items takes. Filling one in order leaves its nodes half empty.
fn tree_bytes<Item>(len: usize) -> usize {
    2 * len * size_of::<Item>()
}
