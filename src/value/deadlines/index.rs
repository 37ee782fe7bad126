//! Deadlines by member and by time, in O(log n). Both forms store `| deadline: 8 | name |`.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::collections::{Handle, Hashed, Layout, Listpack, Record, Table};

const MOST_PACKED: usize = 32;
const LONGEST_PACKED_NAME: usize = 128;
const DEADLINE_BYTES: usize = size_of::<i64>();
/// Records moved for each removal while the table is sparse. More than one, so that compaction catches up.
const COMPACTION_PACE: usize = 4;

#[derive(Clone)]
pub struct Deadlines(Form);

#[derive(Clone)]
enum Form {
    /// Earliest first.
    Packed(Listpack),
    Indexed(Box<Index>),
}

impl Default for Deadlines {
    fn default() -> Self {
        Self(Form::Packed(Listpack::default()))
    }
}

impl Deadlines {
    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Packed(pack) => pack.heap_bytes(),
            Form::Indexed(index) => index.heap_bytes(),
        }
    }

    pub fn get(&self, name: &[u8]) -> Option<i64> {
        let (deadline_ms, _) = match &self.0 {
            Form::Packed(pack) => pack.iter().map(decode).find(|&(_, found)| found == name)?,
            Form::Indexed(index) => decode(index.by_name.get(index.by_name.find(Hashed::new(name))?).bytes),
        };
        Some(deadline_ms)
    }

    /// The next deadline, and whose it is.
    pub fn earliest(&self) -> Option<(i64, &[u8])> {
        match &self.0 {
            Form::Packed(pack) => pack.iter().next().map(decode),
            Form::Indexed(index) => index.by_time.first().map(|&(_, at)| decode(index.by_name.get(at).bytes)),
        }
    }

    /// Every deadline and whose it is, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &[u8])> {
        let (pack, table) = match &self.0 {
            Form::Packed(pack) => (Some(pack), None),
            Form::Indexed(index) => (None, Some(&index.by_name)),
        };
        let records = table.into_iter().flat_map(Table::iter).map(|(_, record)| record.bytes);
        pack.into_iter().flat_map(Listpack::iter).chain(records).map(decode)
    }

    pub(super) fn insert(&mut self, name: &[u8], deadline_ms: i64) {
        match &mut self.0 {
            Form::Packed(pack) if pack.len() < MOST_PACKED && name.len() <= LONGEST_PACKED_NAME => {
                remove_packed(pack, name);
                let later = span_where(pack, |(other_ms, _)| other_ms > deadline_ms);
                let offset = later.map_or(pack.end(), |span| span.start);
                let entry = &mut [0; DEADLINE_BYTES + LONGEST_PACKED_NAME][..DEADLINE_BYTES + name.len()];
                entry[..DEADLINE_BYTES].copy_from_slice(&deadline_ms.to_ne_bytes());
                entry[DEADLINE_BYTES..].copy_from_slice(name);
                pack.splice(offset..offset, 0, &[entry]);
            }
            Form::Packed(pack) => {
                let mut index = Box::<Index>::default();
                for (deadline_ms, name) in pack.iter().map(decode).chain([(deadline_ms, name)]) {
                    index.insert(Hashed::new(name), deadline_ms);
                }
                self.0 = Form::Indexed(index);
            }
            Form::Indexed(index) => index.insert(Hashed::new(name), deadline_ms),
        }
    }

    /// Returns whether `name` had a deadline.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        match &mut self.0 {
            Form::Packed(pack) => remove_packed(pack, name),
            Form::Indexed(index) => {
                let was_there = index.remove(Hashed::new(name));
                if index.by_time.is_empty() {
                    *self = Self::default();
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
    span_where(pack, |(_, found)| found == name).map(|span| pack.splice(span, 1, &[])).is_some()
}

struct DeadlineFirst;

impl Layout for DeadlineFirst {
    type Attached = ();

    #[inline]
    fn name(record: Record<'_>) -> &[u8] {
        &record.bytes[DEADLINE_BYTES..]
    }
}

#[derive(Clone, Default)]
struct Index {
    by_name: Table<DeadlineFirst>,
    by_time: BTreeSet<(i64, Handle)>,
}

impl Index {
    fn heap_bytes(&self) -> usize {
        // A B-tree's nodes are about two thirds full.
        let tree_bytes = self.by_time.len() * size_of::<(i64, Handle)>() * 3 / 2;
        size_of::<Self>() + self.by_name.heap_bytes() + tree_bytes
    }

    fn insert(&mut self, name: Hashed, deadline_ms: i64) {
        let parts = [&deadline_ms.to_ne_bytes(), name.bytes];
        let handle = match self.by_name.find(name) {
            Some(old) => {
                self.unschedule(old);
                self.by_name.replace(old, name.hash, 0, &parts)
            }
            None => self.by_name.insert(name.hash, 0, &parts),
        };
        self.by_time.insert((deadline_ms, handle));
    }

    fn remove(&mut self, name: Hashed) -> bool {
        let Some(handle) = self.by_name.find(name) else { return false };
        self.unschedule(handle);
        self.by_name.remove(handle, name.hash);
        if self.by_name.is_sparse() {
            self.by_name.compact(COMPACTION_PACE, |slab, from, to| {
                let (deadline_ms, _) = decode(slab.get(to).bytes);
                self.by_time.remove(&(deadline_ms, from));
                self.by_time.insert((deadline_ms, to));
            });
        }
        true
    }

    fn unschedule(&mut self, handle: Handle) {
        let (deadline_ms, _) = decode(self.by_name.get(handle).bytes);
        self.by_time.remove(&(deadline_ms, handle));
    }
}
