//! A value that is packed if it is small, and opened up if it is a large array or object.

use indexmap::IndexMap;

use super::packed::{self, Tag};
use super::rope::Rope;
use super::{Change, Item};
use crate::collections::size_class;
use crate::memory;

pub const MAX_PACKED_BYTES: usize = 4 << 10;

/// A member of a large object has its hash beside it, and its position in a table that is partly empty.
const ENTRY_BYTES: usize = size_of::<(u64, Box<[u8]>, Node)>() + 12;
/// With the least that its name and its value allocate.
pub const MEMBER_BYTES: usize = ENTRY_BYTES + 32;

#[derive(Clone)]
pub enum Node {
    Packed(Box<[u8]>),
    /// Never empty.
    Array(Box<Rope>),
    Object(Box<Members>),
}

#[derive(Clone, Default)]
pub struct Members {
    pub by_name: IndexMap<Box<[u8]>, Node>,
    /// What the names and the values own.
    bytes: usize,
}

impl Node {
    pub fn new(value: &[u8]) -> Self {
        Self::opened(value).unwrap_or_else(|| Self::Packed(value.into()))
    }

    #[inline]
    fn opened(value: &[u8]) -> Option<Self> {
        match packed::locate(value, 0) {
            _ if value.len() <= MAX_PACKED_BYTES => None,
            (Tag::Array, elements) => Some(Self::Array(Box::new(Rope::new(&value[elements])))),
            (Tag::Object, members) => Members::new(&value[members]).map(Box::new).map(Self::Object),
            _ => None,
        }
    }

    #[inline]
    pub fn item(&self) -> Item<'_> {
        match self {
            Self::Packed(value) => Item::at(value, 0),
            Self::Array(rope) => Item::Array(rope),
            Self::Object(members) => Item::Object(members),
        }
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Packed(value) => size_class(value.len()),
            Self::Array(rope) => rope.heap_bytes(),
            Self::Object(members) => members.heap_bytes(),
        }
    }

    pub fn apply(&mut self, place: &[usize], change: &Change) {
        match (&mut *self, place, change) {
            (_, [], Change::Replace(value)) => *self = Self::new(&value.bytes),
            (Self::Packed(value), ..) => {
                packed::apply(value, place, change);
                if let Some(opened) = Self::opened(value) {
                    *self = opened;
                }
            }
            (Self::Array(rope), ..) => {
                rope.apply(place, change);
                if rope.len() == 0 {
                    *self = Self::new(&packed::header(Tag::Array, 0));
                }
            }
            (Self::Object(members), ..) => members.apply(place, change),
        }
    }
}

impl Members {
    /// One byte more may open an object up to twenty times its size, which no command foresees. So it stays packed,
    /// and is only slower, while memory is short.
    fn new(payload: &[u8]) -> Option<Self> {
        let (mut members, len) = (Self::default(), packed::members(payload).count());
        if !memory::has_room_for_data(len * MEMBER_BYTES) {
            return None;
        }
        members.by_name.reserve_exact(len);
        packed::members(payload).for_each(|(name, value)| members.add(name, value));
        Some(members)
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.bytes + self.by_name.capacity() * ENTRY_BYTES
    }

    fn add(&mut self, name: &[u8], value: &[u8]) {
        let node = Node::new(value);
        self.bytes += size_class(name.len()) + node.heap_bytes();
        self.by_name.insert(name.into(), node);
    }

    fn apply(&mut self, place: &[usize], change: &Change) {
        match (place, change) {
            (&[position, ref rest @ ..], _) => {
                let node = &mut self.by_name[position];
                self.bytes -= node.heap_bytes();
                node.apply(rest, change);
                self.bytes += node.heap_bytes();
            }
            (_, Change::AddMember(name, value)) => self.add(name, &value.bytes),
            (_, &Change::RemoveMember(position)) => {
                if let Some((name, node)) = self.by_name.swap_remove_index(position) {
                    self.bytes -= size_class(name.len()) + node.heap_bytes();
                }
                if self.by_name.len() < self.by_name.capacity() / 4 {
                    self.by_name.shrink_to_fit();
                }
            }
            _ => debug_assert!(false, "the change is not for an object"),
        }
    }
}
