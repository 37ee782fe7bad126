//! The large form of a set: its `Naturals`, and a table in which any other integer takes only the bytes that it needs.
//!
//! Every member is hashed as its text, so a hash made for any other table is good here too.

use std::slice;

use rand::rngs::SmallRng;
use rand::{Rng, RngExt, SeedableRng};

use super::naturals::Naturals;
use crate::collections::simd::{leading_word, prefetch, prefetch_slice};
use crate::collections::{Dict, Handle, Layout, Record, Table};
use crate::text::parse_integer;
use crate::value::lookup::prefetch_table;
use crate::value::{AsMember, Member, PrefetchHint};

/// How many lookups a bulk operation keeps in flight.
const WINDOW: usize = 32;

/// Record kinds. A negative number is stored as its complement, which leaves the sign to the kind.
const TEXT: u8 = 0;
const POSITIVE: u8 = 1;
const NEGATIVE: u8 = 2;

pub struct TextOrInteger;

impl Layout for TextOrInteger {
    type Attached = ();

    #[inline(always)]
    fn name(record: Record<'_>) -> &[u8] {
        record.bytes
    }

    #[inline(always)]
    fn hash(record: Record) -> u64 {
        decode(record).text_hash()
    }
}

#[inline(always)]
fn decode(record: Record<'_>) -> Member<'_> {
    let magnitude = || leading_word(record.bytes).cast_signed();
    match record.kind {
        TEXT => Member::Text(record.bytes),
        POSITIVE => Member::Integer(magnitude()),
        _ => Member::Integer(!magnitude()),
    }
}

#[derive(Clone, Copy)]
enum Stored<'a> {
    Natural(u32),
    Record(Record<'a>),
}

#[inline(always)]
fn encode<'a>(member: Member<'a>, scratch: &'a mut [u8; 8]) -> Stored<'a> {
    let value = match member {
        Member::Integer(value) => value,
        Member::Text(bytes) => match parse_integer(bytes) {
            Some(value) => value,
            None => return Stored::Record(Record { kind: TEXT, bytes }),
        },
    };
    if let Ok(number) = value.try_into() {
        return Stored::Natural(number);
    }
    let (kind, magnitude) = if value < 0 { (NEGATIVE, !value) } else { (POSITIVE, value) };
    *scratch = magnitude.to_le_bytes();
    Stored::Record(Record { kind, bytes: &scratch[..=(magnitude | 1).ilog2() as usize / 8] })
}

/// A member together with its hash.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub member: Member<'a>,
    pub hash: u64,
}

impl<'a> Probe<'a> {
    #[inline(always)]
    pub fn new(member: Member<'a>) -> Self {
        Self { member, hash: member.text_hash() }
    }

    #[inline(always)]
    pub fn of(name: &'a impl AsMember) -> Self {
        Self { member: name.member(), hash: name.text_hash() }
    }
}

/// Hashes `members` a window at a time, until `visit` returns false.
#[inline]
pub fn for_each_window<'a>(
    mut members: impl Iterator<Item = Member<'a>>,
    mut visit: impl FnMut(&mut Vec<Probe<'a>>) -> bool,
) {
    let mut window = Vec::with_capacity(WINDOW);
    loop {
        window.extend(members.by_ref().take(WINDOW).map(Probe::new));
        if window.is_empty() || !visit(&mut window) {
            return;
        }
        window.clear();
    }
}

#[derive(Clone, Default)]
pub struct Large {
    pub naturals: Naturals,
    pub table: Table<TextOrInteger>,
    /// How many members to make room for, once the first has shown where.
    expected: usize,
    upcoming: Upcoming,
}

/// The seeds of the next two pops, drawn early so that what they will read can be fetched meanwhile.
/// Nothing reveals them, so each pop is still uniform over the set as it is by then.
#[derive(Default)]
struct Upcoming(Option<[u64; 2]>);

/// A copy of a set must not draw the same members.
impl Clone for Upcoming {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl Large {
    pub fn with_capacity(members: usize) -> Self {
        Self { expected: members, ..Self::default() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.naturals.len() + self.table.len()
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.naturals.heap_bytes() + self.table.heap_bytes()
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle) -> Member<'_> {
        decode(self.table.get(handle))
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Member<'_>> {
        self.naturals.iter().chain(self.table.iter().map(|(_, record)| decode(record)))
    }

    #[inline]
    pub fn contains(&self, probe: Probe) -> bool {
        self.has(encode(probe.member, &mut [0; 8]), probe.hash)
    }

    #[inline(always)]
    fn has(&self, stored: Stored, hash: u64) -> bool {
        match stored {
            Stored::Natural(number) => self.naturals.contains(number, hash),
            Stored::Record(record) => self.find(record, hash).is_some(),
        }
    }

    #[inline(always)]
    fn find(&self, wanted: Record, hash: u64) -> Option<Handle> {
        self.table.find_by(
            hash,
            #[inline(always)]
            |record| record.equals(wanted),
        )
    }

    /// Returns whether the member is new.
    #[inline]
    pub fn insert(&mut self, Probe { member, hash }: Probe) -> bool {
        let scratch = &mut [0; 8];
        let stored = encode(member, scratch);
        let is_new = !self.has(stored, hash);
        if is_new {
            self.insert_new(stored, hash);
        }
        is_new
    }

    #[inline]
    fn insert_new(&mut self, stored: Stored, hash: u64) {
        match (std::mem::take(&mut self.expected), stored) {
            (0, _) => {}
            (expected, Stored::Natural(_)) => self.naturals = Naturals::with_capacity(expected),
            (expected, Stored::Record(_)) => self.table = Table::with_capacity(expected),
        }
        match stored {
            Stored::Natural(number) => self.naturals.insert(number, hash),
            Stored::Record(Record { kind, bytes }) => _ = self.table.insert(hash, kind, &[bytes]),
        }
    }

    #[inline]
    pub fn remove(&mut self, Probe { member, hash }: Probe) -> bool {
        match encode(member, &mut [0; 8]) {
            Stored::Natural(number) => {
                self.naturals.contains(number, hash).then(|| self.naturals.remove(number, hash)).is_some()
            }
            Stored::Record(record) => {
                self.find(record, hash).map(|handle| self.table.remove(handle, hash)).is_some()
            }
        }
    }

    /// The first step of a uniform draw.
    #[inline]
    fn draws_natural(&self, rng: &mut impl Rng) -> bool {
        self.table.is_empty()
            || (self.naturals.len() > 0 && rng.random_range(0..self.len()) < self.naturals.len())
    }

    #[inline]
    pub fn random(&self, rng: &mut impl Rng) -> Option<Member<'_>> {
        match self.draws_natural(rng) {
            true => self.naturals.random(rng).map(|number| Member::Integer(number.into())),
            false => self.table.random(rng).map(|handle| self.get(handle)),
        }
    }

    #[inline]
    pub fn pop_random<T>(&mut self, rng: &mut impl Rng, read: impl FnOnce(Member) -> T) -> Option<T> {
        let ([now, next], after_next) = (self.upcoming.0.unwrap_or_else(|| rng.random()), rng.random());
        self.upcoming.0 = Some([next, after_next]);
        let [now, next, after_next] = &mut [now, next, after_next].map(SmallRng::seed_from_u64);
        let answer = if self.draws_natural(now) {
            let member = Member::Integer(self.naturals.random(now)?.into());
            self.remove(Probe::new(member));
            read(member)
        } else {
            let handle = self.table.random(now)?;
            let Probe { member, hash } = Probe::new(self.get(handle));
            let answer = read(member);
            self.table.remove(handle, hash);
            answer
        };
        match self.draws_natural(after_next) {
            true => self.naturals.dict().into_iter().for_each(|dict| dict.prefetch_random(after_next)),
            false => self.table.prefetch_random(after_next),
        }
        if !self.draws_natural(next) {
            self.table.random(next).inspect(|&handle| self.table.slab().prefetch(handle));
        }
        Some(answer)
    }

    /// Scans the naturals, and then the table. The cursor's lowest bit says which.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(Member<'a>)) -> u64 {
        if cursor & 1 == 0
            && let next @ 1.. = self.naturals.scan(cursor >> 1, count, &mut visit)
        {
            return next << 1;
        }
        let cursor = if cursor & 1 == 0 { 0 } else { cursor >> 1 };
        match self.table.scan(cursor, count, |handle| visit(self.get(handle))) {
            0 => 0,
            next => next << 1 | 1,
        }
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.table.is_sparse() || self.naturals.dict().is_some_and(Dict::is_oversized)
    }

    pub fn compact(&mut self, budget: usize) -> bool {
        self.naturals.shrink(budget) || self.table.compact(budget, |_, _, _| {})
    }

    /// Sheds the room that was made for members that never came, or went to the other part.
    pub fn shrink_to_fit(&mut self) {
        self.naturals.shrink(usize::MAX);
        self.table.shrink_to_fit();
    }

    /// As `Collection::prefetch`.
    #[inline]
    pub fn prefetch_step(&self, hint: &PrefetchHint, step: usize) -> bool {
        match (step, hint) {
            (0, _) => prefetch(&self.naturals),
            (1, _) => self.naturals.dict().map(slice::from_ref).into_iter().for_each(prefetch_slice),
            (_, PrefetchHint::Member(name)) => {
                _ = self.naturals.dict().inspect(|dict| dict.prefetch(name.hash))
            }
            _ => {}
        }
        prefetch_table(&self.table, hint, step)
    }

    /// Starts fetching what the lookups of a window will read.
    #[inline]
    pub fn prefetch(&self, window: &[Probe]) {
        self.prefetch_buckets(window);
        window.iter().for_each(|probe| _ = self.table.prefetch_record(probe.hash));
    }

    #[inline]
    fn prefetch_buckets(&self, window: &[Probe]) {
        window.iter().for_each(|probe| self.table.prefetch_bucket(probe.hash));
        if let Some(dict) = self.naturals.dict() {
            window.iter().for_each(|probe| dict.prefetch(probe.hash));
        }
    }

    /// Inserts or removes each of `members`, overlapping their cache misses.
    #[inline]
    pub fn edit_all<'a>(
        &mut self,
        members: impl Iterator<Item = Member<'a>>,
        edit: impl Fn(&mut Self, Probe) -> bool,
    ) {
        for_each_window(members, |window| {
            self.prefetch(window);
            window.iter().for_each(|&probe| _ = edit(self, probe));
            true
        });
    }

    /// Adds members that are known to be distinct and absent.
    pub fn extend_new<'a>(&mut self, members: impl Iterator<Item = Member<'a>>) {
        for_each_window(members, |window| {
            self.prefetch_buckets(window);
            window.iter().for_each(|probe| self.insert_new(encode(probe.member, &mut [0; 8]), probe.hash));
            true
        });
    }
}
