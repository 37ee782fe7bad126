//! The members of a large set that are numbers below 2^32, as most ids are. Each lies in a dict in the place of a
//! handle, so it takes no record, and one cache miss finds it.

use rand::Rng;

use crate::collections::{Dict, Handle};
use crate::value::{AsMember, Member};

/// A set that has never had one pays only for the pointer.
#[derive(Clone, Default)]
pub struct Naturals(Option<Box<Dict>>);

#[inline(always)]
fn member_of(handle: Handle) -> Member<'static> {
    Member::Integer(handle.0.into())
}

#[inline(always)]
fn hash_of(handle: Handle) -> u64 {
    member_of(handle).text_hash()
}

impl Naturals {
    pub fn with_capacity(numbers: usize) -> Self {
        Self(Some(Box::new(Dict::with_capacity(numbers))))
    }

    #[inline(always)]
    pub fn dict(&self) -> Option<&Dict> {
        self.0.as_deref()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.dict().map_or(0, Dict::len)
    }

    pub fn heap_bytes(&self) -> usize {
        self.dict().map_or(0, |dict| size_of::<Dict>() + dict.heap_bytes())
    }

    #[inline]
    pub fn iter<'a>(&self) -> impl Iterator<Item = Member<'a>> {
        self.dict().into_iter().flat_map(Dict::handles).map(|handle| member_of(handle))
    }

    #[inline(always)]
    pub fn contains(&self, number: u32, hash: u64) -> bool {
        self.dict().is_some_and(|dict| dict.find(hash, |handle| handle.0 == number).is_some())
    }

    /// For a number that is absent.
    #[inline]
    pub fn insert(&mut self, number: u32, hash: u64) {
        self.0.get_or_insert_default().insert(hash, Handle(number), hash_of);
    }

    /// For a number that is present.
    #[inline]
    pub fn remove(&mut self, number: u32, hash: u64) {
        self.0.iter_mut().for_each(|dict| dict.remove(hash, Handle(number), hash_of));
    }

    #[inline]
    pub fn random(&self, rng: &mut impl Rng) -> Option<u32> {
        Some(self.dict()?.random(rng)?.0)
    }

    /// As `Table::scan`.
    pub fn scan<'a>(&self, mut cursor: u64, count: usize, mut visit: impl FnMut(Member<'a>)) -> u64 {
        let (Some(dict), mut visited) = (self.dict(), 0) else { return 0 };
        loop {
            cursor = dict.scan(cursor, |handle| {
                visit(member_of(handle));
                visited += 1;
            });
            if cursor == 0 || visited >= count {
                return cursor;
            }
        }
    }

    /// The numbers that `other` has too, or else those that it lacks, if they can be found without hashing.
    pub fn sift<'a>(&self, other: &Self, keeps_common: bool) -> Option<Vec<Member<'a>>> {
        let mut kept = Vec::new();
        match (self.dict(), other.dict()) {
            (Some(ours), Some(theirs)) if keeps_common && ours.joins_cheaply(theirs) => ours
                .join(theirs, |pairs| {
                    kept.extend(pairs.iter().filter(|(a, b)| a == b).map(|pair| member_of(pair.0)))
                }),
            (Some(_), Some(_)) => return None,
            _ => kept.extend(self.iter().filter(|_| !keeps_common)),
        }
        Some(kept)
    }

    /// As `Dict::shrink`.
    pub fn shrink(&mut self, budget: usize) -> bool {
        self.0.as_mut().is_some_and(|dict| dict.shrink(budget, hash_of))
    }
}
