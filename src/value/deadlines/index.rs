//! Deadlines by member and by time, in O(log n).

use std::ops::Range;

use super::Expired;
use super::hidden::Hidden;
use super::schedule::{HeapPlace, Schedule};
use crate::collections::{Hashed, Layout, Listpack, Record};
use crate::value::PrefetchHint;
use crate::value::lookup::{is_same_name, prefetch_table};

/// Packed deadlines are searched one by one, which would be felt beside the one probe of a large collection.
const MOST_PACKED: usize = 32;
/// A collection this small is searched one by one itself, and an index would be larger than it is.
const MOST_MEMBERS_UNINDEXED: usize = 128;
const LONGEST_PACKED_NAME: usize = 128;
const DEADLINE_BYTES: usize = size_of::<i64>();
/// Records moved for each removal while the index is sparse. More than one, so that compaction catches up.
const COMPACTION_PACE: usize = 4;

#[derive(Clone)]
struct NameOnly;

impl Layout for NameOnly {
    type Attached = HeapPlace;

    #[inline]
    fn name(record: Record<'_>) -> &[u8] {
        record.bytes
    }
}

#[derive(Clone, Default)]
pub struct Deadlines {
    form: Form,
    /// Never empty. These are not members, and no method but those named for them sees them.
    hidden: Option<Box<Hidden>>,
}

#[derive(Clone)]
enum Form {
    /// Each as `| deadline: 8 | name |`, earliest first.
    Packed(Listpack),
    Indexed(Box<Schedule<NameOnly>>),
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
        match &self.form {
            Form::Packed(pack) => {
                Some(pack.iter().map(decode).find(|&(_, found)| is_same_name(found, name))?.0)
            }
            Form::Indexed(index) => index.deadline_ms(index.find(Hashed::new(name))?),
        }
    }

    /// The next deadline, and whose it is.
    pub fn earliest(&self) -> Option<(i64, &[u8])> {
        match &self.form {
            Form::Packed(pack) => pack.iter().next().map(decode),
            Form::Indexed(index) => index.earliest().map(|(at_ms, handle)| (at_ms, index.get(handle).bytes)),
        }
    }

    /// Every deadline and whose it is, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &[u8])> {
        let (pack, index) = match &self.form {
            Form::Packed(pack) => (Some(pack), None),
            Form::Indexed(index) => (None, Some(index)),
        };
        let records = index.into_iter().flat_map(|index| {
            index.iter().filter_map(|(handle, record)| Some((index.deadline_ms(handle)?, record.bytes)))
        });
        pack.into_iter().flat_map(Listpack::iter).map(decode).chain(records)
    }

    /// How many deadlines are `now_ms` or earlier, counting no further than `most`.
    pub fn count_due(&self, now_ms: i64, most: usize) -> usize {
        match &self.form {
            Form::Packed(_) => self.iter().take_while(|&(at_ms, _)| at_ms <= now_ms).take(most).count(),
            Form::Indexed(index) => index.count_due(now_ms, most),
        }
    }

    /// As `Schedule::are_all_due`.
    pub(super) fn are_all_due(&self, now_ms: i64, count: usize) -> bool {
        match &self.form {
            Form::Packed(_) => self.count_due(now_ms, count) == count,
            Form::Indexed(index) => index.are_all_due(now_ms, count),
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
            Form::Indexed(index) => return prefetch_table(index, hint, step),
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
                let mut index = Box::new(Schedule::with_capacity(pack.len() + 1));
                for (deadline_ms, name) in pack.iter().map(decode).chain([(deadline_ms, name)]) {
                    insert_indexed(&mut index, name, deadline_ms);
                }
                self.form = Form::Indexed(index);
            }
            Form::Indexed(index) => insert_indexed(index, name, deadline_ms),
        }
    }

    /// Returns whether `name` had a deadline.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        match &mut self.form {
            Form::Packed(pack) => remove_packed(pack, name),
            Form::Indexed(index) => {
                let name = Hashed::new(name);
                let Some(handle) = index.find(name) else { return false };
                index.remove(handle, name.hash);
                if index.is_empty() {
                    self.form = Form::default();
                } else if index.is_sparse() {
                    index.compact(COMPACTION_PACE);
                }
                true
            }
        }
    }
}

fn insert_indexed(index: &mut Schedule<NameOnly>, name: &[u8], deadline_ms: i64) {
    let name = Hashed::new(name);
    let handle = index.find(name).unwrap_or_else(|| index.insert(name.hash, 0, &[name.bytes]));
    index.set_deadline(handle, deadline_ms);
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
