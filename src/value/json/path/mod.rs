//! Paths, which select values of a document.
//!
//! A JSONPath starts with `$`. A legacy path is the same without it, and differs only in how commands answer.

mod budget;
mod parse;
mod select;

use std::borrow::Cow;

pub use budget::Budget;
use smallvec::SmallVec;

use super::{Error, Fragment, Item, Json, Place};

pub struct Path<'a> {
    steps: SmallVec<[Step<'a>; 4]>,
    pub is_legacy: bool,
}

enum Step<'a> {
    Member(Cow<'a, [u8]>),
    /// Counts from the end if it is negative.
    Index(i64),
    /// Members or indexes.
    Union(Vec<Step<'a>>),
    Slice {
        start: i64,
        end: i64,
        stride: usize,
    },
    Children,
    /// The value and all that lies inside it.
    Descendants,
    /// The children that pass a test.
    Filter(Box<Test<'a>>),
}

enum Test<'a> {
    Any(Vec<Test<'a>>),
    All(Vec<Test<'a>>),
    Exists(Operand<'a>),
    Compare(Operand<'a>, Comparison, Operand<'a>),
}

enum Operand<'a> {
    Literal(Fragment),
    FromCurrent(Vec<Step<'a>>),
    FromRoot(Vec<Step<'a>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Matches,
}

pub struct Match<'a> {
    pub place: Place,
    pub item: Item<'a>,
}

pub type Matches<'a> = SmallVec<[Match<'a>; 1]>;

/// What setting a path would add to a document, if it selects nothing.
pub enum Addition<'a> {
    Member(&'a [u8]),
    Element,
    /// The path does not name one place.
    Unclear,
}

impl Path<'_> {
    pub fn is_root(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn select<'j>(&self, json: &'j Json, budget: &mut Budget) -> Result<Matches<'j>, Error> {
        let mut matches = Matches::new();
        self.select_into(json, budget, &mut matches).map(|()| matches)
    }

    /// `matches` is empty.
    #[inline(always)]
    pub fn select_into<'j>(
        &self,
        json: &'j Json,
        budget: &mut Budget,
        matches: &mut Matches<'j>,
    ) -> Result<(), Error> {
        let root = json.root();
        budget.extend_to(root);
        select::select(&self.steps, root, root, budget, matches)?;
        budget.spend_on(matches, root)
    }

    /// What all but the last step select.
    pub fn select_parents<'j>(&self, json: &'j Json, budget: &mut Budget) -> Result<Matches<'j>, Error> {
        let (steps, mut matches) = (&self.steps[..self.steps.len().saturating_sub(1)], Matches::new());
        select::select(steps, json.root(), json.root(), budget, &mut matches).map(|()| matches)
    }

    pub fn addition(&self) -> Addition<'_> {
        let is_definite = self.steps.iter().all(|step| matches!(step, Step::Member(_) | Step::Index(_)));
        match self.steps.last().filter(|_| is_definite) {
            Some(Step::Member(name)) => Addition::Member(name),
            Some(_) => Addition::Element,
            None => Addition::Unclear,
        }
    }
}
