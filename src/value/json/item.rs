//! Reading a value of a document, however it is stored.

use std::cmp::Ordering;

use super::Number;
use super::node::Members;
use super::packed::{self, Tag};
use super::rope::Rope;
use crate::collections::simd::are_equal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Integer,
    Float,
    String,
    Array,
    Object,
}

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Packed(Tag, &'a [u8]),
    Array(&'a Rope),
    Object(&'a Members),
}

impl<'a> Item<'a> {
    #[inline(always)]
    pub(super) fn at(bytes: &'a [u8], at: usize) -> Self {
        let (tag, payload) = packed::locate(bytes, at);
        Self::Packed(tag, &bytes[payload])
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Self::Packed(Tag::Word, b"null") => Kind::Null,
            Self::Packed(Tag::Word, _) => Kind::Boolean,
            Self::Packed(Tag::Integer, _) => Kind::Integer,
            Self::Packed(Tag::Decimal | Tag::Double, _) => Kind::Float,
            Self::Packed(Tag::Plain | Tag::Special, _) => Kind::String,
            Self::Packed(Tag::Array, _) | Self::Array(_) => Kind::Array,
            Self::Packed(Tag::Object, _) | Self::Object(_) => Kind::Object,
        }
    }

    #[inline]
    pub fn is_container(self) -> bool {
        matches!(self.kind(), Kind::Array | Kind::Object)
    }

    pub fn boolean(self) -> Option<bool> {
        (self.kind() == Kind::Boolean).then_some(matches!(self, Self::Packed(_, b"true")))
    }

    #[inline]
    pub fn number(self) -> Option<Number> {
        if let Self::Packed(tag, payload) = self { Number::unpack(tag, payload) } else { None }
    }

    pub fn string(self) -> Option<&'a [u8]> {
        if let Self::Packed(Tag::Plain | Tag::Special, text) = self { Some(text) } else { None }
    }

    /// The elements of an array, the members of an object or the bytes of a string.
    pub fn len(self) -> usize {
        match self {
            Self::Packed(Tag::Array | Tag::Object, _) => self.children().count(),
            Self::Packed(_, payload) => payload.len(),
            Self::Array(rope) => rope.len(),
            Self::Object(members) => members.by_name.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        if let Self::Packed(_, payload) = self { payload.is_empty() } else { self.len() == 0 }
    }

    /// The memory that it takes.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Packed(_, payload) => 1 + payload.len(),
            Self::Array(rope) => rope.heap_bytes(),
            Self::Object(members) => members.heap_bytes(),
        }
    }

    /// The members of an object, or the elements of an array with empty names.
    pub fn children(self) -> Children<'a> {
        let run = if let Self::Packed(Tag::Array | Tag::Object, payload) = self { payload } else { &[] };
        Children { parent: self, position: 0, run }
    }

    pub fn child(self, position: usize) -> Option<Self> {
        Some(self.children().nth(position)?.1)
    }

    /// A member of an object, and its position.
    #[inline]
    pub fn member(self, name: &[u8]) -> Option<(usize, Self)> {
        match self {
            Self::Packed(Tag::Object, members) => {
                let (mut position, mut at) = (0, 0);
                while at < members.len() {
                    let its_name = packed::locate(members, at).1;
                    if its_name.end - its_name.start == name.len()
                        && are_equal(&members[its_name.clone()], name)
                    {
                        return Some((position, Self::at(members, its_name.end)));
                    }
                    (position, at) = (position + 1, packed::locate(members, its_name.end).1.end);
                }
                None
            }
            Self::Object(members) => members.by_name.get_full(name).map(|(at, _, node)| (at, node.item())),
            _ => None,
        }
    }

    /// Members may be in any order. An integer equals no float.
    pub fn equals(self, other: Self) -> bool {
        match self.kind() {
            kind if kind != other.kind() => false,
            Kind::Null | Kind::Boolean => self.boolean() == other.boolean(),
            Kind::Integer | Kind::Float | Kind::String => self.order(other) == Some(Ordering::Equal),
            // Counting stops with the shorter, so a small value is quick to compare with any.
            _ if self.children().map(drop).ne(other.children().map(drop)) => false,
            Kind::Array => self.children().zip(other.children()).all(|((_, own), (_, its))| own.equals(its)),
            Kind::Object => {
                self.children().all(|(name, own)| other.member(name).is_some_and(|(_, its)| own.equals(its)))
            }
        }
    }

    /// Only two numbers or two strings have an order.
    pub fn order(self, other: Self) -> Option<Ordering> {
        match (self.string(), other.string()) {
            (Some(own), Some(its)) => Some(own.cmp(its)),
            _ => self.number()?.order(other.number()?),
        }
    }
}

pub struct Children<'a> {
    parent: Item<'a>,
    position: usize,
    /// The packed values that come next.
    run: &'a [u8],
}

impl<'a> Children<'a> {
    #[inline(always)]
    fn take_packed(&mut self) -> (Tag, &'a [u8]) {
        let (tag, payload) = packed::locate(self.run, 0);
        let (value, rest) = self.run.split_at(payload.end);
        self.run = rest;
        (tag, &value[payload.start..])
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = (&'a [u8], Item<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let position = self.position;
        self.position += 1;
        match self.parent {
            parent if !self.run.is_empty() => {
                let name = if let Item::Packed(Tag::Object, _) = parent { self.take_packed().1 } else { &[] };
                let (tag, payload) = self.take_packed();
                Some((name, Item::Packed(tag, payload)))
            }
            Item::Array(rope) if position < rope.len() => {
                let element;
                (element, self.run) = rope.run_from(position);
                Some((&[], element))
            }
            Item::Object(members) => {
                members.by_name.get_index(position).map(|(name, node)| (&**name, node.item()))
            }
            _ => None,
        }
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        if let Item::Packed(..) = self.parent {
            (0..skipped).try_for_each(|_| self.next().map(drop))?;
        } else if skipped > 0 {
            (self.position, self.run) = (self.position.checked_add(skipped)?.min(usize::MAX / 2), &[]);
        }
        self.next()
    }
}
