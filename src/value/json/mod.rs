//! A JSON document.
//!
//! Up to a few kilobytes, a document is one packed allocation, about as large as its text. An array or an object
//! that outgrows that is opened up, so that an edit costs the same whatever its size. What it holds stays packed.
//!
//! A command first finds values with a `Path`, and then changes them by their `Place`.

mod builder;
mod error;
mod item;
mod node;
mod number;
mod packed;
mod parse;
mod path;
mod precision;
mod print;
mod rope;
#[cfg(test)]
mod tests;

use std::hash::{Hash, Hasher};
use std::ops::Range;

pub use builder::{Builder, Fragment};
pub use error::Error;
pub use item::{Item, Kind};
use node::Node;
pub use number::{Number, Operation};
pub use path::{Addition, Budget, Match, Matches, Path};
pub use precision::Precision;
pub use print::Layout;
use smallvec::SmallVec;

use super::{Collection, PrefetchHint};
use crate::collections::simd::prefetch_slice;
use crate::config::Config;

/// How many arrays and objects may lie one inside another.
pub const MAX_DEPTH: usize = 127;

/// Where a value is: its position in each array or object on the way from the root.
pub type Place = SmallVec<[usize; 4]>;

/// A change to one value, which has to be of the kind that the change is for.
pub enum Change<'a> {
    Replace(&'a Fragment),
    /// Replaces a number.
    Number(Number),
    /// Replaces a boolean.
    Boolean(bool),
    /// Adds text to the end of a string.
    Append(&'a [u8]),
    /// Puts the elements of another array before a position.
    Insert(usize, &'a Fragment),
    /// Removes elements of an array.
    Remove(Range<usize>),
    /// Removes all the other elements of an array.
    Keep(Range<usize>),
    /// Adds a member that an object lacks.
    AddMember(&'a [u8], &'a Fragment),
    /// The last member takes its position.
    RemoveMember(usize),
}

impl Change<'_> {
    /// About how much it may add to a document.
    pub fn added_bytes(&self) -> usize {
        match self {
            Self::Replace(value) => value.size(),
            Self::Append(text) => text.len(),
            Self::Insert(_, elements) => elements.size(),
            Self::AddMember(name, value) => name.len() + value.size(),
            _ => 0,
        }
    }
}

#[derive(Clone)]
pub struct Json(Node);

impl Default for Json {
    fn default() -> Self {
        Self::from(&Fragment::empty(Kind::Null))
    }
}

impl From<&Fragment> for Json {
    fn from(fragment: &Fragment) -> Self {
        Self(Node::new(&fragment.bytes))
    }
}

impl Json {
    #[inline]
    pub fn root(&self) -> Item<'_> {
        self.0.item()
    }

    pub fn at(&self, place: &[usize]) -> Option<Item<'_>> {
        place.iter().try_fold(self.root(), |item, &position| item.child(position))
    }

    #[inline]
    pub fn apply(&mut self, place: &[usize], change: &Change) {
        self.0.apply(place, change);
    }

    /// Removes the value at a place other than the root. Those at earlier places stay where they are.
    pub fn remove(&mut self, place: &[usize]) {
        let Some((&position, parent)) = place.split_last() else { return };
        match self.at(parent).map(Item::kind) {
            Some(Kind::Object) => self.apply(parent, &Change::RemoveMember(position)),
            _ => self.apply(parent, &Change::Remove(position..position + 1)),
        }
    }

    /// Applies a merge patch, as in RFC 7396.
    pub fn merge(&mut self, place: &[usize], patch: Item) {
        if patch.kind() != Kind::Object {
            return self.apply(place, &Change::Replace(&Fragment::copy_of(patch)));
        }
        let empty = Fragment::empty(Kind::Object);
        if self.at(place).map(Item::kind) != Some(Kind::Object) {
            self.apply(place, &Change::Replace(&empty));
        }
        for (name, patch) in patch.children() {
            let Some(object) = self.at(place) else { return };
            let position = match (object.member(name), patch.kind()) {
                (None, Kind::Null) => continue,
                (Some((position, _)), Kind::Null) => {
                    self.apply(place, &Change::RemoveMember(position));
                    continue;
                }
                (Some((position, _)), _) => position,
                (None, _) => {
                    let position = object.len();
                    self.apply(place, &Change::AddMember(name, &empty));
                    position
                }
            };
            self.merge(&Place::from_iter(place.iter().copied().chain([position])), patch);
        }
    }
}

/// Its part of the digest, which must not depend on how it is stored.
impl Hash for Json {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.root().to_text().hash(state);
    }
}

impl Collection for Json {
    fn len(&self) -> usize {
        self.root().len()
    }

    fn encoding(&self, _: &Config) -> &'static str {
        "raw"
    }

    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn prefetch(&self, _: &mut PrefetchHint, _: usize) -> bool {
        if let Node::Packed(bytes) = &self.0 {
            bytes.chunks(512).take(3).for_each(prefetch_slice);
        }
        false
    }
}
