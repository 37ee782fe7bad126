//! A large array: a counted tree whose leaves are short runs of packed elements.

use std::mem::{replace, take};
use std::ops::Range;

use super::node::Node;
use super::packed::{self, Tag};
use super::{Change, Fragment, Item};
use crate::collections::size_class;

/// The sizes at which runs and groups are made. Each is split once it has doubled, and dropped once it is empty.
const RUN_BYTES: usize = 500;
const GROUP_PARTS: usize = 16;

#[derive(Clone)]
pub struct Rope {
    len: usize,
    /// What the parts take.
    bytes: usize,
    parts: Vec<Part>,
}

#[derive(Clone)]
enum Part {
    /// So many elements, as a packed array.
    Run(usize, Box<[u8]>),
    /// An element that is too large for a run.
    One(Node),
    Group(Rope),
}

/// The parts that take the place of one, unless it stays.
type Replacement = Option<Vec<Part>>;

impl Rope {
    pub fn new(elements: &[u8]) -> Self {
        Self::of(leaves(elements))
    }

    fn of(mut parts: Vec<Part>) -> Self {
        while parts.len() > 2 * GROUP_PARTS {
            parts = grouped(parts);
        }
        Self { len: parts.iter().map(Part::len).sum(), bytes: parts.iter().map(Part::size).sum(), parts }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.bytes
    }

    /// The element at a position below `len`, and those that follow it in its run.
    pub fn run_from(&self, position: usize) -> (Item<'_>, &[u8]) {
        let (at, position) = self.find(position);
        match &self.parts[at] {
            Part::Group(group) => group.run_from(position),
            Part::One(node) => (node.item(), &[]),
            Part::Run(_, run) => {
                let at = packed::skip(run, packed::locate(run, 0).1.start, position);
                (Item::at(run, at), &run[packed::skip(run, at, 1)..])
            }
        }
    }

    pub fn apply(&mut self, place: &[usize], change: &Change) {
        match (place, change) {
            (&[position, ref rest @ ..], _) => self.rework(position, |part, position| match part {
                Part::One(node) => {
                    node.apply(rest, change);
                    None
                }
                run => run.apply(&super::Place::from_iter([position].iter().chain(rest).copied()), change),
            }),
            (_, &Change::Insert(position, elements)) => {
                self.rework(position, |part, position| part.insert(position, elements))
            }
            (_, Change::Remove(positions)) => self.remove(positions.clone()),
            (_, Change::Keep(positions)) => {
                self.remove(positions.end..self.len);
                self.remove(0..positions.start);
            }
            _ => debug_assert!(false, "the change is not for an array"),
        }
        if self.parts.len() > 2 * GROUP_PARTS {
            *self = Self::of(take(&mut self.parts));
        }
    }

    fn remove(&mut self, positions: Range<usize>) {
        let final_len = self.len - positions.len();
        while let excess @ 1.. = self.len - final_len {
            self.rework(positions.start, |part, first| match first..part.len().min(first + excess) {
                positions if positions.len() == part.len() => Some(Vec::new()),
                positions => part.apply(&[], &Change::Remove(positions)),
            });
        }
    }

    /// The part that holds a position, or the last, and the position within it.
    fn find(&self, mut position: usize) -> (usize, usize) {
        let mut at = 0;
        while at + 1 < self.parts.len() && position >= self.parts[at].len() {
            position -= self.parts[at].len();
            at += 1;
        }
        (at, position)
    }

    /// Changes the leaf that holds a position.
    fn rework(&mut self, position: usize, work: impl FnOnce(&mut Part, usize) -> Replacement) {
        let (at, position) = self.find(position);
        let part = &mut self.parts[at];
        self.len -= part.len();
        self.bytes -= part.size();
        let replacement = match part {
            Part::Group(group) => {
                group.rework(position, work);
                (!(1..=2 * GROUP_PARTS).contains(&group.parts.len())).then(|| grouped(take(&mut group.parts)))
            }
            leaf => work(leaf, position),
        };
        let count = replacement.as_ref().map_or(1, Vec::len);
        if let Some(parts) = replacement {
            self.parts.splice(at..=at, parts);
        }
        for part in &self.parts[at..at + count] {
            self.len += part.len();
            self.bytes += part.size();
        }
    }
}

impl Part {
    fn len(&self) -> usize {
        match self {
            Self::Run(len, _) | Self::Group(Rope { len, .. }) => *len,
            Self::One(_) => 1,
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Run(_, run) => size_class(run.len()),
                Self::One(node) => node.heap_bytes(),
                Self::Group(group) => group.bytes,
            }
    }

    fn insert(&mut self, position: usize, elements: &Fragment) -> Replacement {
        if matches!(self, Self::Run(..)) {
            return self.apply(&[], &Change::Insert(position, elements));
        }
        let mut parts = leaves(packed::payload(&elements.bytes));
        parts
            .insert(if position == 0 { parts.len() } else { 0 }, replace(self, Self::Run(0, Box::default())));
        Some(parts)
    }

    /// For a run.
    fn apply(&mut self, place: &[usize], change: &Change) -> Replacement {
        let Self::Run(len, run) = self else { return None };
        packed::apply(run, place, change);
        match (place, change) {
            ([], Change::Insert(_, elements)) => *len += elements.item().len(),
            ([], Change::Remove(positions)) => *len -= positions.len(),
            _ => {}
        }
        (run.len() > 2 * RUN_BYTES).then(|| leaves(packed::payload(run)))
    }
}

fn leaves(mut elements: &[u8]) -> Vec<Part> {
    let mut parts = Vec::new();
    while !elements.is_empty() {
        let (mut len, mut end) = (1, packed::skip(elements, 0, 1));
        while end < elements.len()
            && let next @ ..=RUN_BYTES = packed::skip(elements, end, 1)
        {
            (len, end) = (len + 1, next);
        }
        parts.push(match end {
            ..=RUN_BYTES => Part::Run(len, packed::pack(Tag::Array, &elements[..end]).into()),
            _ => Part::One(Node::new(&elements[..end])),
        });
        elements = &elements[end..];
    }
    parts
}

/// Shares parts evenly among groups.
fn grouped(parts: Vec<Part>) -> Vec<Part> {
    let (groups, mut parts) = (parts.len().div_ceil(GROUP_PARTS), parts.into_iter());
    let group = |groups_left| {
        let share = parts.len() / groups_left;
        Part::Group(Rope::of(parts.by_ref().take(share).collect()))
    };
    (1..=groups).rev().map(group).collect()
}
