//! Deadlines by member and by time, in O(log n). Both forms store `| deadline: 8 | name |`.

use std::ops::Range;

use super::Expired;
use super::hidden::Hidden;
use super::schedule::Schedule;
use crate::collections::{Hashed, Listpack};
use crate::value::PrefetchHint;
use crate::value::lookup::is_same_name;

/// Packed deadlines are searched one by one, which would be felt beside the one probe of a large collection.
const MOST_PACKED: usize = 32;
/// A collection this small is searched one by one itself, and an index would be larger than it is.
const MOST_MEMBERS_UNINDEXED: usize = 128;
const LONGEST_PACKED_NAME: usize = 128;
pub(super) const DEADLINE_BYTES: usize = size_of::<i64>();

#[derive(Clone, Default)]
pub struct Deadlines {
    form: Form,
    /// Never empty. These are not members, and no method but those named for them sees them.
    hidden: Option<Box<Hidden>>,
}

#[derive(Clone)]
enum Form {
    /// Earliest first.
    Packed(Listpack),
    Indexed(Box<Schedule>),
}

impl Default for Form {
    fn default() -> Self {
        Self::Packed(Listpack::default())
    }
}

impl Deadlines {
    pub fn heap_bytes(&self) -> usize {
        self.hidden.as_deref().map_or(0, Hidden::heap_bytes)
            + match &self.form {
                Form::Packed(pack) => pack.heap_bytes(),
                Form::Indexed(index) => index.heap_bytes(),
            }
    }

    pub fn get(&self, name: &[u8]) -> Option<i64> {
        let (deadline_ms, _) = match &self.form {
            Form::Packed(pack) => pack.iter().map(decode).find(|&(_, found)| is_same_name(found, name))?,
            Form::Indexed(index) => decode(index.get(Hashed::new(name))?),
        };
        Some(deadline_ms)
    }

    /// The next deadline, and whose it is.
    pub fn earliest(&self) -> Option<(i64, &[u8])> {
        match &self.form {
            Form::Packed(pack) => pack.iter().next().map(decode),
            Form::Indexed(index) => index.earliest().map(decode),
        }
    }

    /// Every deadline and whose it is, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &[u8])> {
        let (pack, index) = match &self.form {
            Form::Packed(pack) => (Some(pack), None),
            Form::Indexed(index) => (None, Some(index)),
        };
        let records = index.into_iter().flat_map(|index| index.iter());
        pack.into_iter().flat_map(Listpack::iter).chain(records).map(decode)
    }

    /// How many deadlines are `now_ms` or earlier, counting no further than `most`.
    pub fn count_due(&self, now_ms: i64, most: usize) -> usize {
        match &self.form {
            Form::Packed(_) => self.iter().take_while(|&(at_ms, _)| at_ms <= now_ms).take(most).count(),
            Form::Indexed(index) => index.count_due(0, now_ms, most),
        }
    }

    #[inline]
    pub fn hidden_len(&self) -> usize {
        self.hidden.as_deref().map_or(0, Hidden::len)
    }

    pub(super) fn hide(&mut self, members: Vec<Expired>) {
        if !members.is_empty() {
            self.hidden.get_or_insert_default().extend(members);
        }
    }

    /// As `Hidden::take`.
    pub(super) fn take_hidden(&mut self, name: Option<&[u8]>) -> Option<Expired> {
        let member = self.hidden.as_mut()?.take(name);
        self.hidden.take_if(|hidden| hidden.len() == 0);
        member
    }

    /// As `Collection::prefetch`.
    #[inline]
    pub fn prefetch(&self, hint: &PrefetchHint, step: usize) -> bool {
        match &self.form {
            Form::Packed(pack) if step == 0 => pack.prefetch(),
            Form::Packed(_) => {}
            Form::Indexed(index) => return index.prefetch(hint, step),
        }
        false
    }

    /// `members` is the size of the collection.
    pub(super) fn insert(&mut self, name: &[u8], deadline_ms: i64, members: usize) {
        let has_room = |pack: &Listpack| pack.len() < MOST_PACKED || members <= MOST_MEMBERS_UNINDEXED;
        match &mut self.form {
            Form::Packed(pack) if has_room(pack) && name.len() <= LONGEST_PACKED_NAME => {
                remove_packed(pack, name);
                let later = span_where(pack, |(other_ms, _)| other_ms > deadline_ms);
                let offset = later.map_or(pack.end(), |span| span.start);
                let entry = &mut [0; DEADLINE_BYTES + LONGEST_PACKED_NAME][..DEADLINE_BYTES + name.len()];
                entry[..DEADLINE_BYTES].copy_from_slice(&deadline_ms.to_ne_bytes());
                entry[DEADLINE_BYTES..].copy_from_slice(name);
                pack.splice(offset..offset, 0, &[entry]);
            }
            Form::Packed(pack) => {
                let mut index = Box::<Schedule>::default();
                for (deadline_ms, name) in pack.iter().map(decode).chain([(deadline_ms, name)]) {
                    index.insert(Hashed::new(name), deadline_ms);
                }
                self.form = Form::Indexed(index);
            }
            Form::Indexed(index) => index.insert(Hashed::new(name), deadline_ms),
        }
    }

    /// Returns whether `name` had a deadline.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        match &mut self.form {
            Form::Packed(pack) => remove_packed(pack, name),
            Form::Indexed(index) => {
                let was_there = index.remove(Hashed::new(name));
                if index.earliest().is_none() {
                    self.form = Form::default();
                }
                was_there
            }
        }
    }
}

fn decode(entry: &[u8]) -> (i64, &[u8]) {
    let (&deadline, name) = entry.split_first_chunk().expect("an entry starts with its deadline");
    (i64::from_ne_bytes(deadline), name)
}

fn span_where(pack: &Listpack, is_wanted: impl Fn((i64, &[u8])) -> bool) -> Option<Range<usize>> {
    let mut entries = pack.iter();
    loop {
        let start = entries.offset();
        if is_wanted(decode(entries.next()?)) {
            return Some(start..entries.offset());
        }
    }
}

fn remove_packed(pack: &mut Listpack, name: &[u8]) -> bool {
    span_where(pack, |(_, found)| is_same_name(found, name)).map(|span| pack.splice(span, 1, &[])).is_some()
}
