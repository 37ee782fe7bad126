//! The three forms that a set's members take, and the moves between them. A set only ever moves up.

use std::ops::Range;

use rand::{Rng, RngExt};

use super::large::{Large, Probe};
use super::{AsMember, Member};
use crate::collections::Listpack;
use crate::collections::intset::IntSet;
use crate::config::Config;
use crate::value::lookup::{MOST_OVERSIZED_BYTES, is_same_name};

/// How many members stay packed when `set-max-listpack-entries` is 0, and that form is called a hashtable.
const MOST_PACKED_BY_DEFAULT: usize = 128;

#[derive(Clone)]
pub enum Form {
    Integers(IntSet),
    /// Marked once it has held a member that is too long for `set-max-listpack-value`.
    Packed(Listpack),
    Large(Box<Large>),
}

impl Default for Form {
    fn default() -> Self {
        Self::Integers(IntSet::default())
    }
}

/// The most members that any form but a table holds.
pub fn most_small(config: &Config) -> usize {
    config.set_max_intset_entries.max(most_packed(config))
}

fn most_packed(config: &Config) -> usize {
    match config.set_max_listpack_entries {
        0 => MOST_PACKED_BY_DEFAULT,
        entries => entries,
    }
}

fn text_len(member: Member) -> usize {
    member.with_text(<[u8]>::len)
}

fn pack_all(members: &[Member], config: &Config) -> Option<Listpack> {
    let lengths =
        Some(members.iter().copied().map(text_len)).filter(|all| all.len() <= most_packed(config))?;
    let is_oversized = lengths.clone().any(|len| len > config.set_max_listpack_value);
    if is_oversized && lengths.sum::<usize>() > MOST_OVERSIZED_BYTES {
        return None;
    }
    let mut pack: Listpack = members.iter().map(|member| member.to_text()).collect();
    if is_oversized {
        pack.mark();
    }
    Some(pack)
}

/// Returns false, and adds nothing, if the member takes a table.
#[inline]
fn push_packed(pack: &mut Listpack, text: &[u8], config: &Config) -> bool {
    let is_oversized = pack.is_marked() || text.len() > config.set_max_listpack_value;
    if pack.len() >= most_packed(config) || (is_oversized && pack.end() + text.len() > MOST_OVERSIZED_BYTES) {
        return false;
    }
    pack.push(&[text]);
    if is_oversized {
        pack.mark();
    }
    true
}

impl Form {
    /// The smallest form that holds these distinct members.
    pub fn from_distinct(members: &[Member], config: &Config) -> Self {
        if members.len() <= config.set_max_intset_entries
            && let Some(integers) = members.iter().map(|member| member.as_integer()).collect()
        {
            return Self::Integers(integers);
        }
        if let Some(pack) = pack_all(members, config) {
            return Self::Packed(pack);
        }
        let mut large = Large::with_capacity(members.len());
        large.extend_new(members.iter().copied());
        large.shrink_to_fit();
        Self::Large(Box::new(large))
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Integers(integers) => integers.len(),
            Self::Packed(pack) => pack.len(),
            Self::Large(large) => large.len(),
        }
    }

    #[inline]
    pub fn as_integers(&self) -> Option<&IntSet> {
        if let Self::Integers(integers) = self { Some(integers) } else { None }
    }

    #[inline]
    pub fn as_large(&self) -> Option<&Large> {
        if let Self::Large(large) = self { Some(large) } else { None }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Member<'_>> {
        let pack = if let Self::Packed(pack) = self { Some(pack) } else { None };
        (self.as_integers().into_iter().flat_map(IntSet::iter).map(Member::Integer))
            .chain(pack.into_iter().flat_map(Listpack::iter).map(Member::Text))
            .chain(self.as_large().into_iter().flat_map(Large::iter))
    }

    #[inline]
    pub fn contains(&self, name: impl AsMember) -> bool {
        let member = name.member();
        match self {
            Self::Integers(integers) => member.as_integer().is_some_and(|value| integers.contains(value)),
            Self::Packed(pack) => find_packed(pack, member).is_some(),
            Self::Large(large) => large.contains(Probe::of(&name)),
        }
    }

    #[inline]
    pub fn insert(&mut self, name: impl AsMember, config: &Config) -> bool {
        let member = name.member();
        match self {
            Self::Large(large) => large.insert(Probe::of(&name)),
            Self::Integers(none) if none.is_empty() => {
                *self = Self::from_distinct(&[member], config);
                true
            }
            Self::Integers(integers) => match member.as_integer() {
                Some(value) => {
                    let is_new = integers.insert(value);
                    if is_new && integers.len() > config.set_max_intset_entries {
                        self.make_large(0);
                    }
                    is_new
                }
                None => {
                    *self = Self::from_distinct(&Vec::from_iter(self.iter().chain([member])), config);
                    true
                }
            },
            Self::Packed(pack) if find_packed(pack, member).is_some() => false,
            Self::Packed(pack) => {
                member.with_text(|text| push_packed(pack, text, config))
                    || self.make_large(1).insert(Probe::of(&name))
            }
        }
    }

    /// Moves at once to the form that a batch of `count` members, from `first` on, most likely needs.
    pub fn prepare_for(&mut self, first: Member, count: usize, config: &Config) {
        let suits_integers = count <= config.set_max_intset_entries;
        match self {
            Self::Integers(some) if suits_integers && (!some.is_empty() || first.as_integer().is_some()) => {}
            Self::Integers(none) if none.is_empty() && count <= most_packed(config) => {
                *self = Self::Packed(Listpack::default());
            }
            Self::Packed(_) if count <= most_packed(config) => {}
            _ => _ = self.make_large(count),
        }
    }

    /// Moves to the large form, if it is not there yet, with room for `additional` members.
    pub fn make_large(&mut self, additional: usize) -> &mut Large {
        if let Self::Large(large) = self {
            return large;
        }
        let mut large = Large::with_capacity(self.len() + additional);
        large.extend_new(self.iter());
        *self = Self::Large(Box::new(large));
        self.make_large(additional)
    }

    #[inline]
    pub fn remove(&mut self, name: impl AsMember) -> bool {
        let member = name.member();
        match self {
            Self::Integers(integers) => member.as_integer().is_some_and(|value| integers.remove(value)),
            Self::Packed(pack) => find_packed(pack, member).map(|span| pack.splice(span, 1, &[])).is_some(),
            Self::Large(large) => large.remove(Probe::of(&name)),
        }
    }

    #[inline]
    pub fn random(&self, rng: &mut impl Rng) -> Option<Member<'_>> {
        let mut index = || rng.random_range(0..self.len().max(1));
        match self {
            Self::Integers(integers) => integers.get(index()).map(Member::Integer),
            Self::Packed(pack) => pack.iter().nth(index()).map(Member::Text),
            Self::Large(large) => large.random(rng),
        }
    }
}

#[inline]
fn find_packed(pack: &Listpack, member: Member) -> Option<Range<usize>> {
    let mut entries = pack.iter();
    member
        .with_text(|text| {
            std::iter::from_fn(|| entries.next_with_span()).find(|(found, _)| is_same_name(found, text))
        })
        .map(|(_, span)| span)
}
