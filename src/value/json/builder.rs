//! Making a value that is yet to be put in a document.

use std::ops::Range;

use indexmap::IndexMap;
use xxhash_rust::xxh3::xxh3_64;

use super::node::{MAX_PACKED_BYTES, MEMBER_BYTES};
use super::packed::{self, Tag};
use super::{Item, Kind, MAX_DEPTH, Number};

/// A value that is all packed, whatever its size.
#[derive(Clone)]
pub struct Fragment {
    pub(super) bytes: Vec<u8>,
    /// How many arrays and objects lie one inside another in it.
    depth: usize,
    /// The members of its objects that are too large to stay packed.
    loose_members: usize,
}

impl Fragment {
    #[inline]
    pub fn build(fill: impl FnOnce(&mut Builder)) -> Self {
        let mut builder = Builder::with_capacity(32);
        fill(&mut builder);
        builder.finish()
    }

    /// `[]`, `{}`, 0 for either kind of number, or else null.
    pub fn empty(kind: Kind) -> Self {
        Self::build(|builder| match kind {
            Kind::Array | Kind::Object => {
                let container = builder.open(kind);
                builder.close(container);
            }
            Kind::Integer | Kind::Float => builder.number(Number::Integer(0)),
            _ => builder.null(),
        })
    }

    pub fn copy_of(item: Item) -> Self {
        Self::build(|builder| builder.item(item))
    }

    #[inline]
    pub fn item(&self) -> Item<'_> {
        Item::at(&self.bytes, 0)
    }

    /// About what it will take in a document.
    pub fn size(&self) -> usize {
        self.bytes.len() + self.loose_members * MEMBER_BYTES
    }

    /// About the least that it can take.
    pub fn packed_size(&self) -> usize {
        self.bytes.len()
    }

    /// Whether it may lie inside so many arrays and objects.
    pub fn fits_at(&self, depth: usize) -> bool {
        self.depth == 0 || depth + self.depth <= MAX_DEPTH
    }
}

/// Takes values in the order of their text. In an object, a string comes before each as its name.
pub struct Builder {
    value: Fragment,
    depth: usize,
}

/// An array or an object that has to be closed.
#[must_use]
pub struct Open(Tag, usize);

impl Builder {
    #[inline]
    pub fn with_capacity(bytes: usize) -> Self {
        Self { value: Fragment { bytes: Vec::with_capacity(bytes), depth: 0, loose_members: 0 }, depth: 0 }
    }

    #[inline]
    pub fn finish(self) -> Fragment {
        self.value
    }

    /// How many arrays and objects are open.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The most that it allocates for one more value, with so much text.
    #[inline]
    pub fn growth_bytes(&self, text_bytes: usize) -> usize {
        let (bytes, more) = (&self.value.bytes, 32 + text_bytes);
        if bytes.len() + more <= bytes.capacity() {
            0
        } else {
            (2 * bytes.capacity()).max(bytes.len() + more)
        }
    }

    pub fn null(&mut self) {
        self.push(Tag::Word, b"null");
    }

    pub fn boolean(&mut self, holds: bool) {
        self.push(Tag::Word, packed::boolean(holds));
    }

    pub fn number(&mut self, number: Number) {
        number.with_packed(|tag, payload| self.push(tag, payload));
    }

    /// `text` is UTF-8.
    pub fn string(&mut self, text: &[u8]) {
        self.push(Tag::of_string(text), text);
    }

    pub fn item(&mut self, item: Item) {
        match item {
            Item::Packed(tag, payload) if !item.is_container() => self.push(tag, payload),
            _ => {
                let container = self.open(item.kind());
                for (name, child) in item.children() {
                    if item.kind() == Kind::Object {
                        self.string(name);
                    }
                    self.item(child);
                }
                self.close(container);
            }
        }
    }

    #[inline]
    pub fn open(&mut self, kind: Kind) -> Open {
        self.depth += 1;
        self.value.depth = self.value.depth.max(self.depth);
        self.value.bytes.extend_from_slice(&[0; 3]);
        Open(if kind == Kind::Object { Tag::Object } else { Tag::Array }, self.value.bytes.len())
    }

    /// Of members with one name, the last value stays, in the place of the first.
    pub fn close(&mut self, Open(tag, start): Open) {
        self.depth -= 1;
        let bytes = &mut self.value.bytes;
        if tag == Tag::Object && may_repeat_names(&bytes[start..]) {
            drop_repeats(bytes, start);
        }
        let (header, len) = (start - 3..start, bytes.len() - start);
        if tag == Tag::Object && len > MAX_PACKED_BYTES {
            self.value.loose_members += packed::members(&bytes[start..]).count();
        }
        match len.try_into() {
            Ok(len) => bytes[header].copy_from_slice(&packed::medium_header(tag, len)),
            Err(_) => drop(bytes.splice(header, packed::header(tag, len))),
        }
    }

    fn push(&mut self, tag: Tag, payload: &[u8]) {
        self.push_part(tag, payload, 0..payload.len());
    }

    #[inline(always)]
    pub(super) fn push_part(&mut self, tag: Tag, source: &[u8], payload: Range<usize>) {
        packed::push(&mut self.value.bytes, tag, source, payload);
    }
}

/// A quick test by the hashes of names, which errs only towards yes.
fn may_repeat_names(members: &[u8]) -> bool {
    const SLOTS: usize = 128;
    let hashes = || packed::members(members).map(|(name, _)| xxh3_64(name));
    let (mut table, mut rest) = ([0u32; SLOTS], hashes());
    for hash in rest.by_ref().take(SLOTS / 2) {
        let (mut slot, mark) = (hash as usize % SLOTS, (hash >> 32) as u32 | 1);
        while table[slot] != 0 {
            if table[slot] == mark {
                return true;
            }
            slot = (slot + 1) % SLOTS;
        }
        table[slot] = mark;
    }
    rest.next().is_some() && {
        let mut hashes: Vec<_> = hashes().collect();
        hashes.sort_unstable();
        hashes.windows(2).any(|pair| pair[0] == pair[1])
    }
}

#[cold]
fn drop_repeats(bytes: &mut Vec<u8>, start: usize) {
    let members = bytes.split_off(start);
    for (name, value) in packed::members(&members).collect::<IndexMap<_, _>>() {
        packed::push(bytes, Tag::of_string(name), name, 0..name.len());
        bytes.extend_from_slice(value);
    }
}
