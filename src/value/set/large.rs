//! The large form of a set: a table in which an integer takes only the bytes that its magnitude needs.
//!
//! Every member is hashed as its text, so a hash made for any other table is good here too.

use rand::rngs::SmallRng;
use rand::{Rng, RngExt, SeedableRng};

use super::{AsMember, Member};
use crate::collections::simd::are_equal;
use crate::collections::{Handle, Layout, Record, Table};
use crate::text::parse_integer;

/// How many lookups a bulk operation keeps in flight.
const WINDOW: usize = 32;

/// Record kinds. A negative number is stored as its complement, which leaves the sign to the kind.
const TEXT: u8 = 0;
const NATURAL: u8 = 1;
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
    let magnitude = || record.bytes.iter().rev().fold(0, |value, &byte| value << 8 | i64::from(byte));
    match record.kind {
        TEXT => Member::Text(record.bytes),
        NATURAL => Member::Integer(magnitude()),
        _ => Member::Integer(!magnitude()),
    }
}

#[inline(always)]
fn encode<'a>(member: Member<'a>, scratch: &'a mut [u8; 8]) -> Record<'a> {
    let value = match member {
        Member::Integer(value) => value,
        Member::Text(bytes) => match parse_integer(bytes) {
            Some(value) => value,
            None => return Record { kind: TEXT, bytes },
        },
    };
    let (kind, magnitude) = if value < 0 { (NEGATIVE, !value) } else { (NATURAL, value) };
    *scratch = magnitude.to_le_bytes();
    Record { kind, bytes: &scratch[..=(magnitude | 1).ilog2() as usize / 8] }
}

#[inline(always)]
pub fn are_same(a: Record, b: Record) -> bool {
    a.kind == b.kind && are_equal(a.bytes, b.bytes)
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
    pub table: Table<TextOrInteger>,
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
        Self { table: Table::with_capacity(members), upcoming: Upcoming::default() }
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle) -> Member<'_> {
        decode(self.table.get(handle))
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Member<'_>> {
        self.table.iter().map(|(_, record)| decode(record))
    }

    #[inline]
    pub fn find(&self, probe: Probe) -> Option<Handle> {
        let scratch = &mut [0; 8];
        let wanted = encode(probe.member, scratch);
        self.table.find_by(
            probe.hash,
            #[inline(always)]
            |record| are_same(record, wanted),
        )
    }

    /// Returns whether the member is new.
    #[inline]
    pub fn insert(&mut self, probe: Probe) -> bool {
        let is_new = self.find(probe).is_none();
        if is_new {
            self.insert_new(probe);
        }
        is_new
    }

    #[inline]
    fn insert_new(&mut self, probe: Probe) {
        let scratch = &mut [0; 8];
        let Record { kind, bytes } = encode(probe.member, scratch);
        self.table.insert(probe.hash, kind, &[bytes]);
    }

    #[inline]
    pub fn remove(&mut self, probe: Probe) -> bool {
        self.find(probe).map(|handle| self.table.remove(handle, probe.hash)).is_some()
    }

    #[inline]
    pub fn pop_random<T>(&mut self, rng: &mut impl Rng, read: impl FnOnce(Member) -> T) -> Option<T> {
        let ([now, next], after_next) = (self.upcoming.0.unwrap_or_else(|| rng.random()), rng.random());
        self.upcoming.0 = Some([next, after_next]);
        let handle = self.table.random(&mut SmallRng::seed_from_u64(now))?;
        let Probe { member, hash } = Probe::new(self.get(handle));
        let answer = read(member);
        self.table.remove(handle, hash);
        self.table.prefetch_random(&mut SmallRng::seed_from_u64(after_next));
        self.table
            .random(&mut SmallRng::seed_from_u64(next))
            .inspect(|&handle| self.table.slab().prefetch(handle));
        Some(answer)
    }

    /// Starts fetching what the lookups of a window will read.
    #[inline]
    pub fn prefetch(&self, window: &[Probe]) {
        window.iter().for_each(|probe| self.table.prefetch_bucket(probe.hash));
        window.iter().for_each(|probe| _ = self.table.prefetch_record(probe.hash));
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
            window.iter().for_each(|probe| self.table.prefetch_bucket(probe.hash));
            window.iter().for_each(|&probe| self.insert_new(probe));
            true
        });
    }
}
