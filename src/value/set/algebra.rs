//! Intersection, difference and union. All three come down to sifting one set through others.
//!
//! A result borrows its members, so a reply or a count builds no set. Two tables of similar size are joined
//! bucket by bucket with no hashing; otherwise a member is hashed once for all the sets that it meets.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::form::{Form, most_small};
use super::large::{Large, for_each_window};
use super::{Member, Set};
use crate::config::Config;
use crate::value::deadlines::Expiring;

/// A union of up to this many sets sifts each through the larger ones. More are poured into one table.
const MOST_SIFTED: usize = 4;
/// About how many packed members are compared in the time of one table lookup.
const PACKED_PER_LOOKUP: usize = 8;
/// About how many lookups take the time of one insertion.
const LOOKUPS_PER_INSERTION: usize = 3;

/// The result of an operation: all of one set, and more members that are not in it.
/// An operation may stop as soon as it has `enough` members.
#[derive(Default)]
pub struct Combined<'a> {
    whole: Cow<'a, Form>,
    more: Vec<Member<'a>>,
}

impl<'a> Combined<'a> {
    pub fn intersection(sets: &mut [&'a Set], enough: usize) -> Self {
        sets.sort_by_key(|set| set.form().len());
        let [smallest, others @ ..] = sets else { return Self::default() };
        let [next, rest @ ..] = others else { return Self::all_of(smallest) };
        if let (Some(ours), Some(theirs)) = (smallest.as_integers(), next.as_integers())
            && let Some(common) = (rest.iter()).try_fold(ours.intersection(theirs), |common, set| {
                Some(common.intersection(set.as_integers()?))
            })
        {
            return Self::owning(Form::Integers(common));
        }
        Self::listing(sift(smallest, others, Keep::Common, enough))
    }

    pub fn difference(first: &'a Set, others: &[&Set], enough: usize) -> Self {
        match others {
            [] => Self::all_of(first),
            _ => Self::listing(subtract(first, others, enough)),
        }
    }

    pub fn union(sets: &mut [&'a Set], enough: usize) -> Self {
        sets.sort_by_key(|set| Reverse(set.form().len()));
        let [largest, others @ ..] = &*sets else { return Self::default() };
        let mut union = Self::all_of(largest);
        if union.len() >= enough {
            return union;
        }
        if sets.iter().all(|set| set.as_integers().is_some()) {
            let values = sets.iter().filter_map(|set| set.as_integers()).flat_map(|integers| integers.iter());
            return Self::owning(Form::Integers(values.collect()));
        }
        if sets.len() > MOST_SIFTED {
            return Self::owning(pour(sets, enough));
        }
        for (index, set) in others.iter().enumerate() {
            union.more.append(&mut subtract(set, &sets[..=index], enough.saturating_sub(union.len())));
        }
        union
    }

    /// The union, for `into_set`. That needs a table anyway, so large sets are poured straight into it.
    pub fn union_to_store(sets: &mut [&'a Set]) -> Self {
        sets.sort_by_key(|set| Reverse(set.form().len()));
        match sets.first().and_then(|largest| largest.form().as_large()) {
            Some(_) => Self::owning(pour(sets, usize::MAX)),
            None => Self::union(sets, usize::MAX),
        }
    }

    fn all_of(set: &'a Set) -> Self {
        Self { whole: Cow::Borrowed(set.form()), more: Vec::new() }
    }

    fn owning(members: Form) -> Self {
        Self { whole: Cow::Owned(members), more: Vec::new() }
    }

    fn listing(more: Vec<Member<'a>>) -> Self {
        Self { whole: Cow::default(), more }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.whole.len() + self.more.len()
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Member<'_>> {
        self.whole.iter().chain(self.more.iter().copied())
    }

    /// A set of these members, none of which expires.
    pub fn into_set(self, config: &Config) -> Set {
        let members = match &*self.whole {
            // A table is copied page by page, with nothing hashed.
            Form::Large(large) if self.len() > most_small(config) && !large.is_sparse() => {
                let mut members = self.whole.into_owned();
                members.make_large(0).extend_new(self.more.into_iter());
                members
            }
            Form::Integers(integers) if integers.is_empty() => Form::from_distinct(&self.more, config),
            Form::Integers(_) if self.more.is_empty() && self.len() <= config.set_max_intset_entries => {
                self.whole.into_owned()
            }
            _ => Form::from_distinct(&Vec::from_iter(self.iter()), config),
        };
        Set(Expiring::Plain(members))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::value) enum Keep {
    /// Members that every other set has.
    Common,
    /// Members that no other set has.
    Unique,
}

impl Keep {
    #[inline(always)]
    pub fn admits(self, is_in_other: bool) -> bool {
        is_in_other == (self == Self::Common)
    }
}

/// Whether `len` members are sifted sooner through one table of all `others` than through each of them. Of each, this
/// takes the length and whether it is packed, and so slow to search.
pub fn is_worth_pouring(len: usize, others: impl Iterator<Item = (usize, bool)> + Clone) -> bool {
    let lookups =
        |(len, is_packed): (usize, bool)| if is_packed { len.div_ceil(PACKED_PER_LOOKUP) } else { 1 };
    let sifting = len.saturating_mul(others.clone().map(lookups).sum());
    sifting > len + LOOKUPS_PER_INSERTION * others.map(|(len, _)| len).sum::<usize>()
}

fn subtract<'a>(first: &'a Set, others: &[&Set], enough: usize) -> Vec<Member<'a>> {
    if !is_worth_pouring(first.form().len(), others.iter().map(|set| (set.form().len(), set.is_packed()))) {
        return sift(first, others, Keep::Unique, enough);
    }
    sift(first, &[&Set(Expiring::Plain(pour(others, usize::MAX)))], Keep::Unique, enough)
}

/// One table with the members of all `sets`.
fn pour(sets: &[&Set], enough: usize) -> Form {
    let mut union = sets.first().map(|first| first.form().clone()).unwrap_or_default();
    let large = union.make_large(0);
    for set in sets.iter().skip(1) {
        match set.form().as_large() {
            _ if large.len() >= enough => break,
            Some(other) if other.table.len() <= large.table.len() => {
                large.table.add_missing(&other.table);
                large.edit_all(other.naturals.iter(), Large::insert);
            }
            _ => large.edit_all(set.iter(), Large::insert),
        }
    }
    union
}

fn sift<'a>(first: &'a Set, others: &[&Set], keep: Keep, enough: usize) -> Vec<Member<'a>> {
    if others.iter().all(|other| other.form().as_large().is_none()) {
        let is_kept = |&member: &Member| others.iter().all(|other| keep.admits(other.contains(member)));
        return first.iter().filter(is_kept).take(enough).collect();
    }
    // A join cannot stop early.
    if let (Some(ours), Some(theirs)) = (first.form().as_large(), others[0].form().as_large())
        && enough >= ours.len()
        && let Some(kept) = join(ours, theirs, keep)
    {
        return match &others[1..] {
            [] => kept,
            rest => probe(kept.into_iter(), rest, keep, enough),
        };
    }
    probe(first.iter(), others, keep, enough)
}

fn join<'a>(ours: &'a Large, theirs: &Large, keep: Keep) -> Option<Vec<Member<'a>>> {
    let mut members = ours.naturals.sift(&theirs.naturals, keep == Keep::Common)?;
    let twins = ours.table.join(&theirs.table, |a, b| a.equals(b));
    match keep {
        Keep::Common => members.extend(twins.iter().map(|pair| ours.get(pair.0))),
        Keep::Unique => {
            members.extend(ours.table.unjoined(&twins).into_iter().map(|handle| ours.get(handle)))
        }
    }
    Some(members)
}

fn probe<'a>(
    members: impl Iterator<Item = Member<'a>>,
    others: &[&Set],
    keep: Keep,
    enough: usize,
) -> Vec<Member<'a>> {
    let mut kept = Vec::new();
    for_each_window(members, |window| {
        for other in others {
            match other.form() {
                _ if window.is_empty() => break,
                Form::Large(large) => {
                    large.prefetch(window);
                    window.retain(|&probe| keep.admits(large.contains(probe)));
                }
                small => window.retain(|probe| keep.admits(small.contains(probe.member))),
            }
        }
        kept.extend(window.iter().map(|probe| probe.member));
        kept.len() < enough
    });
    kept
}
