//! A run of entries packed into one allocation.
//!
//! ```text
//! block   names  record  record ...
//! names   count  element ...
//! record  (length, flags)  ms  sequence  [length  names]  element ...  length, backwards
//! ```
//!
//! Every number is a varint. An id is stored as its distance from the block's base, the id of its first
//! entry. A record holds only values when its field names are the block's. Its length stands at both
//! ends, so a search steps over it in either direction without reading its fields. Removal sets a flag,
//! and the memory goes back with the block's last entry.

use super::Id;
use super::packing::{
    element_len, listpack_len, read_varint, take, take_element, take_varint, varint_len, write_element,
    write_varint,
};
use crate::value::list::Element;

const REMOVED: u8 = 1;
const OWN_NAMES: u8 = 2;
const FLAG_BITS: u32 = 2;

/// The fields of an entry that is being added, as names with their values.
pub trait Pairs<'a>: ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + Clone {}

impl<'a, I: ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + Clone> Pairs<'a> for I {}

#[derive(Clone, Copy)]
pub struct StreamEntry<'a> {
    pub id: Id,
    names: &'a [u8],
    values: &'a [u8],
}

impl<'a> StreamEntry<'a> {
    /// Its names with their values, in the order given.
    pub fn fields(self) -> impl ExactSizeIterator<Item = (Element<'a>, Element<'a>)> + Clone {
        let mut values = self.values;
        read_names(self.names).map(move |name| (name, take_element(&mut values)))
    }
}

pub(super) enum Verdict {
    Keep,
    Remove,
    Stop,
}

#[derive(Clone)]
pub(super) struct Block {
    bytes: Vec<u8>,
    /// Where the first entry that is still there starts, so that a queue never walks its removed ones.
    head: u32,
    live: u32,
    removed: u32,
    /// What Redis's listpack of the same entries would take, apart from its two counters.
    listpack_len: u32,
}

impl Block {
    /// No block grows past this, and no entry may, so 32 bits hold every offset.
    pub const MAX_BYTES: usize = 1 << 30;

    pub fn new<'a>(pairs: impl Pairs<'a>, capacity: usize) -> Block {
        const LISTPACK_FRAME_AND_NAMES_END: usize = 7 + 2;
        let names = pairs.map(|(name, _)| Element::new(name));
        let mut bytes = Vec::with_capacity(capacity);
        write_names(&mut bytes, names.clone());
        let listpack_len = LISTPACK_FRAME_AND_NAMES_END + names_listpack_len(names);
        Block { head: bytes.len() as u32, bytes, live: 0, removed: 0, listpack_len: listpack_len as u32 }
    }

    pub fn len(&self) -> usize {
        self.live as usize
    }

    /// How many entries it has ever held.
    pub fn slots(&self) -> usize {
        (self.live + self.removed) as usize
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn listpack_len(&self) -> usize {
        let counters = [self.live, self.removed].map(|count| listpack_len(Element::Integer(count.into())));
        self.listpack_len as usize + counters[0] + counters[1]
    }

    /// Gives back the room that further entries would have used.
    pub fn seal(&mut self) {
        self.bytes.shrink_to_fit();
    }

    pub fn push<'a>(&mut self, base: Id, id: Id, pairs: impl Pairs<'a>) {
        let names = pairs.clone().map(|(name, _)| Element::new(name));
        let values = pairs.map(|(_, value)| Element::new(value));
        let own_names = (!self.has_names(names.clone())).then_some(names);
        let ms = id.ms - base.ms;
        let sequence = if ms == 0 { id.sequence - base.sequence } else { id.sequence };

        let names_len = own_names.clone().map(|names| varint_len(names.len() as u64) + packed_len(names));
        let body_len = varint_len(ms)
            + varint_len(sequence)
            + names_len.map_or(0, |len| varint_len(len as u64) + len)
            + packed_len(values.clone());
        let flags = if own_names.is_some() { OWN_NAMES } else { 0 };
        let header = (body_len as u64) << FLAG_BITS | u64::from(flags);
        let front_len = varint_len(header) + body_len;

        self.listpack_len += record_listpack_len(base, id, own_names.clone(), values.clone()) as u32;
        self.live += 1;
        let out = &mut self.bytes;
        let record_len = front_len + varint_len(front_len as u64);
        // A record that is larger than all before it may well be the last.
        if record_len > out.len() {
            out.reserve_exact(record_len)
        } else {
            out.reserve(record_len)
        }
        for number in [header, ms, sequence] {
            write_varint(out, number);
        }
        if let Some((names, len)) = own_names.zip(names_len) {
            write_varint(out, len as u64);
            write_names(out, names);
        }
        values.for_each(|value| write_element(out, value));
        let end = out.len();
        write_varint(out, front_len as u64);
        out[end..].reverse();
    }

    fn has_names<'a>(&self, names: impl ExactSizeIterator<Item = Element<'a>>) -> bool {
        let shared = read_names(&self.bytes);
        shared.len() == names.len() && shared.zip(names).all(|(shared, name)| shared == name)
    }

    fn records(&self, base: Id) -> Records<'_> {
        Records { base, rest: &self.bytes[self.head as usize..] }
    }

    pub fn entries(&self, base: Id) -> impl DoubleEndedIterator<Item = StreamEntry<'_>> {
        self.records(base).filter(Record::is_live).map(|record| record.entry(&self.bytes))
    }

    /// The last id that it was given, whether or not that entry is still there.
    pub fn last_id(&self, base: Id) -> Id {
        self.records(base).next_back().map_or(base, |record| record.id)
    }

    /// Removes the entries that `judge` condemns, asking in order. Returns how many.
    pub fn sweep(&mut self, base: Id, mut judge: impl FnMut(Id) -> Verdict) -> usize {
        let live_before = self.live;
        let mut start = self.head as usize;
        loop {
            let mut records = Records { base, rest: &self.bytes[start..] };
            let Some(record) = records.next() else { break };
            let end = self.bytes.len() - records.rest.len();
            match record.is_live().then(|| judge(record.id)) {
                Some(Verdict::Stop) => break,
                Some(Verdict::Remove) => {
                    self.bytes[start] |= REMOVED;
                    self.live -= 1;
                    self.removed += 1;
                }
                Some(Verdict::Keep) | None => {}
            }
            if start == self.head as usize && self.bytes[start] & REMOVED != 0 {
                self.head = end as u32;
            }
            start = end;
        }
        (live_before - self.live) as usize
    }
}

struct Record<'a> {
    id: Id,
    flags: u8,
    fields: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline(always)]
    fn read(base: Id, input: &mut &'a [u8]) -> Self {
        let header = take_varint(input);
        let mut fields = take(input, (header >> FLAG_BITS) as usize);
        let (ms, sequence) = (take_varint(&mut fields), take_varint(&mut fields));
        let id = Id::new(base.ms + ms, if ms == 0 { base.sequence + sequence } else { sequence });
        Record { id, flags: header as u8, fields }
    }

    fn is_live(&self) -> bool {
        self.flags & REMOVED == 0
    }

    fn entry(self, mut names: &'a [u8]) -> StreamEntry<'a> {
        let mut values = self.fields;
        if self.flags & OWN_NAMES != 0 {
            let len = take_varint(&mut values) as usize;
            names = take(&mut values, len);
        }
        StreamEntry { id: self.id, names, values }
    }
}

struct Records<'a> {
    base: Id,
    rest: &'a [u8],
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline]
    fn next(&mut self) -> Option<Record<'a>> {
        let len_before = self.rest.len();
        if len_before == 0 {
            return None;
        }
        let record = Record::read(self.base, &mut self.rest);
        self.rest = &self.rest[varint_len((len_before - self.rest.len()) as u64)..];
        Some(record)
    }
}

impl DoubleEndedIterator for Records<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let (front_len, back_len) = read_varint(self.rest.iter().rev());
        let (rest, mut last) = self.rest.split_at(self.rest.len() - back_len - front_len as usize);
        self.rest = rest;
        Some(Record::read(self.base, &mut last))
    }
}

fn read_names(mut names: &[u8]) -> impl ExactSizeIterator<Item = Element<'_>> + Clone {
    (0..take_varint(&mut names) as usize).map(move |_| take_element(&mut names))
}

fn write_names<'a>(out: &mut Vec<u8>, names: impl ExactSizeIterator<Item = Element<'a>>) {
    write_varint(out, names.len() as u64);
    names.for_each(|name| write_element(out, name));
}

fn packed_len<'a>(elements: impl Iterator<Item = Element<'a>>) -> usize {
    elements.map(element_len).sum()
}

fn names_listpack_len<'a>(names: impl ExactSizeIterator<Item = Element<'a>>) -> usize {
    listpack_len(Element::Integer(names.len() as i64)) + names.map(listpack_len).sum::<usize>()
}

/// Redis stores flags, the two parts of the id, any names, the values, and how many items those were.
fn record_listpack_len<'a>(
    base: Id,
    id: Id,
    own_names: Option<impl ExactSizeIterator<Item = Element<'a>>>,
    values: impl ExactSizeIterator<Item = Element<'a>>,
) -> usize {
    let items = 3 + values.len() + own_names.as_ref().map_or(0, |names| 1 + names.len());
    let numbers = [0, id.ms - base.ms, id.sequence.wrapping_sub(base.sequence), items as u64];
    let elements = numbers.into_iter().map(|number| Element::Integer(number as i64)).chain(values);
    elements.map(listpack_len).sum::<usize>() + own_names.map_or(0, names_listpack_len)
}
