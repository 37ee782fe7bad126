//! A flat list of members with their hashes, so that bulk work can look ahead and overlap its misses.

use std::ops::Range;

use super::Score;
use crate::collections::Hashed;

/// How many lookups are in flight at once.
const WINDOW: usize = 32;

#[derive(Default)]
pub struct MemberBatch {
    names: Vec<u8>,
    members: Vec<Listed>,
}

struct Listed {
    name: Range<usize>,
    hash: u64,
    score: Score,
}

/// Something that names are looked up in.
pub trait Lookup {
    /// The first of two steps that fetch what a lookup will read.
    fn prefetch_bucket(&self, name: Hashed);
    fn prefetch_record(&self, name: Hashed);
}

impl MemberBatch {
    pub fn with_capacity(members: usize) -> Self {
        const USUAL_NAME_BYTES: usize = 16;
        Self { names: Vec::with_capacity(members * USUAL_NAME_BYTES), members: Vec::with_capacity(members) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.members.len()
    }

    #[inline(always)]
    pub fn push(&mut self, name: &[u8], score: Score) {
        let start = self.names.len();
        self.names.extend_from_slice(name);
        self.members.push(Listed { name: start..self.names.len(), hash: Hashed::new(name).hash, score });
    }

    pub fn iter(&self) -> impl Iterator<Item = (Hashed<'_>, Score)> {
        self.members.iter().map(|member| (member.name_in(&self.names), member.score))
    }

    /// Keeps the members to which `rescore` gives a score. It will look each of them up in `lookup`.
    #[inline]
    pub fn sift<L: Lookup>(
        &mut self,
        lookup: &mut L,
        mut rescore: impl FnMut(&mut L, Hashed, Score) -> Option<Score>,
    ) {
        let mut kept = 0;
        for index in 0..self.len() {
            if index % WINDOW == 0 {
                let window =
                    self.members[index..].iter().take(WINDOW).map(|member| member.name_in(&self.names));
                window.clone().for_each(|name| lookup.prefetch_bucket(name));
                window.for_each(|name| lookup.prefetch_record(name));
            }
            let member = &self.members[index];
            if let Some(score) = rescore(lookup, member.name_in(&self.names), member.score) {
                self.members[kept] = Listed { name: member.name.clone(), hash: member.hash, score };
                kept += 1;
            }
        }
        self.members.truncate(kept);
    }

    /// Hands over every member, to be looked up in `lookup`.
    #[inline]
    pub fn drain<L: Lookup>(&mut self, lookup: &mut L, mut take: impl FnMut(&mut L, Hashed, Score)) {
        self.sift(lookup, |lookup, name, score| {
            take(lookup, name, score);
            None
        });
        self.names.clear();
    }
}

impl Listed {
    #[inline]
    fn name_in<'a>(&self, names: &'a [u8]) -> Hashed<'a> {
        Hashed { hash: self.hash, bytes: &names[self.name.clone()] }
    }
}
