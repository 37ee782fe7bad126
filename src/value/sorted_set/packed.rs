//! A small sorted set in one exact allocation.
//!
//! ```text
//! | score, end | score, end | ... | name | name | ... |
//! ```
//!
//! The slots are in rank order and of one size, so ranks are indexes and scores are found by bisection.
//! `end` is where the member's name stops, counted from the first name. The order of the slots is all that
//! there is to know of who came first. While all names are natural numbers, as players' ids often are, each is stored
//! as the bytes of its number.

use std::ops::Range;

use super::score::{Width, leading};
use super::{Score, Settings, Tiebreak};
use crate::collections::simd::{CACHE_LINE, are_equal, leading_word, prefetch};
use crate::config::Config;
use crate::text::parse_integer;
use crate::value::Member;
use crate::value::lookup::MOST_OVERSIZED_BYTES;

type End = u16;

const FITS: &str = "a set of numbers is spelled out before it takes another name";

/// More would crowd out the fetches of the other commands in a batch.
const MAX_PREFETCHED_LINES: usize = 24;

/// With a name too long for a listpack, a set stays packed up to this many members. Then a table is the faster.
const MOST_WITH_LONG_NAMES: usize = 32;

#[derive(Clone, Default)]
pub struct Packed {
    bytes: Box<[u8]>,
    /// The names are distinct and their ends fit 16 bits, so their count does too.
    len: u16,
    /// That of the widest score there has been.
    width: Width,
    settings: Settings,
    /// Whether there has been a name over `zset-max-listpack-value`. To clients it is then a `skiplist`.
    has_long_names: bool,
    has_only_numbers: bool,
}

/// A name as a set of numbers stores it, which is never longer than its text.
struct Number([u8; 8]);

impl Number {
    #[inline]
    fn of(name: &[u8]) -> Option<Self> {
        Some(Self(u64::try_from(parse_integer(name)?).ok()?.to_le_bytes()))
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.0[..self.0.len() - u64::from_le_bytes(self.0).leading_zeros() as usize / 8]
    }
}

impl Packed {
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// Whether this form may hold `len` members with so many bytes of names.
    fn can_hold(len: usize, name_bytes: usize, has_long_names: bool, config: &Config) -> bool {
        len <= config.zset_max_listpack_entries
            && name_bytes <= End::MAX.into()
            && (!has_long_names || (len <= MOST_WITH_LONG_NAMES && name_bytes <= MOST_OVERSIZED_BYTES))
    }

    /// `None` if the members, which are in order, are too many or too long.
    pub fn from_sorted<'a>(
        members: impl ExactSizeIterator<Item = (Member<'a>, Score)> + Clone,
        settings: Settings,
        config: &Config,
    ) -> Option<Self> {
        let (mut name_bytes, mut empty) = (0, Self { has_only_numbers: true, ..Self::new(settings) });
        let fits = members.clone().all(|(name, _)| {
            name.with_text(|name| {
                name_bytes += name.len();
                empty.has_long_names |= name.len() > config.zset_max_listpack_value;
                empty.has_only_numbers = empty.has_only_numbers && Number::of(name).is_some();
            });
            Self::can_hold(members.len(), name_bytes, empty.has_long_names, config)
        });
        fits.then(|| empty.refilled(members, Width::I8))
    }

    /// A set like this one, of other members.
    fn refilled<'a>(
        &self,
        members: impl ExactSizeIterator<Item = (Member<'a>, Score)> + Clone,
        min_width: Width,
    ) -> Self {
        let (width, name_bytes) = members.clone().fold((min_width, 0), |(width, bytes), (name, score)| {
            let len = name.with_text(|name| self.as_stored_name(name, &mut None).map_or(0, <[u8]>::len));
            (width.max(Width::of(self.as_stored(score))), bytes + len)
        });
        let bytes = vec![0; members.len() * (width.bytes() + size_of::<End>()) + name_bytes].into();
        let mut packed = Self { bytes, len: members.len() as u16, width, ..*self };
        for (rank, (name, score)) in members.enumerate() {
            name.with_text(|name| {
                packed.write(rank, self.as_stored_name(name, &mut None).expect(FITS), score)
            });
        }
        packed
    }

    #[inline]
    pub fn settings(&self) -> Settings {
        self.settings
    }

    pub fn is_listpack(&self) -> bool {
        !self.has_long_names
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn prefetch(&self) {
        for line in 0..self.bytes.len().div_ceil(CACHE_LINE).min(MAX_PREFETCHED_LINES) {
            prefetch(&self.bytes[line * CACHE_LINE]);
        }
    }

    #[inline]
    pub fn at(&self, rank: usize) -> (Member<'_>, Score) {
        (self.name(rank), self.score(rank))
    }

    #[inline(always)]
    pub fn score(&self, rank: usize) -> Score {
        self.width.read(self.settings.scores, &self.bytes[rank * self.stride()..])
    }

    #[inline]
    pub fn name(&self, rank: usize) -> Member<'_> {
        let stored = &self.names()[self.start(rank)..self.start(rank + 1)];
        match self.has_only_numbers {
            true => Member::Integer(leading_word(stored).cast_signed()),
            false => Member::Text(stored),
        }
    }

    pub fn rank(&self, name: &[u8]) -> Option<usize> {
        let room = &mut None;
        let name = self.as_stored_name(name, room)?;
        let (slots, names) = self.bytes.split_at(self.len() * self.stride());
        let mut start = 0;
        slots.chunks_exact(self.stride()).position(|slot| {
            let end = End::from_le_bytes(leading(&slot[self.width.bytes()..])).into();
            let other = &names[std::mem::replace(&mut start, end)..end];
            are_equal(other, name)
        })
    }

    /// How many different scores the first `len` members have.
    pub fn distinct_scores(&self, len: usize) -> usize {
        (0..len).filter(|&rank| rank == 0 || self.score(rank) != self.score(rank - 1)).count()
    }

    /// The first rank that fails `is_before`.
    pub fn partition_point(&self, is_before: impl Fn(usize) -> bool) -> usize {
        let (mut low, mut size) = (0, self.len());
        while size > 0 {
            let half = size / 2;
            low += usize::from(is_before(low + half)) * (size - half);
            size = half;
        }
        low
    }

    /// Adds a member that is absent, and returns true, if there is room for it.
    pub fn try_insert(&mut self, name: &[u8], score: Score, config: &Config) -> bool {
        let has_long_names = self.has_long_names || name.len() > config.zset_max_listpack_value;
        let has_only_numbers = (self.has_only_numbers || self.len == 0) && Number::of(name).is_some();
        let must_spell = self.has_only_numbers && !has_only_numbers;
        let name_bytes = match must_spell {
            true => self.members().map(|(name, _)| name.with_text(<[u8]>::len)).sum(),
            false => self.names().len(),
        };
        if !Self::can_hold(self.len() + 1, name_bytes + name.len(), has_long_names, config) {
            return false;
        }
        if must_spell {
            *self = Self { bytes: Box::default(), has_only_numbers, ..*self }
                .refilled(self.members(), self.width);
        }
        (self.has_long_names, self.has_only_numbers) = (has_long_names, has_only_numbers);
        self.widen_for(score);
        let (rank, room) = (self.rank_for(name, score), &mut None);
        let name = self.as_stored_name(name, room).expect(FITS);
        let (slot, start) = (rank * self.stride(), self.len() * self.stride() + self.start(rank));
        let blank_slot = &[0; size_of::<f64>() + size_of::<End>()][..self.stride()];
        let pieces = [&self.bytes[..slot], blank_slot, &self.bytes[slot..start], name, &self.bytes[start..]];
        self.bytes = pieces.concat().into();
        self.len += 1;
        self.write(rank, name, score);
        self.move_ends(rank + 1..self.len(), name.len() as End);
        true
    }

    /// Moves the member `name` from `rank` to where `score` puts it, in place.
    pub fn rescore(&mut self, rank: usize, name: &[u8], score: Score) {
        self.widen_for(score);
        let (stride, names) = (self.stride(), self.len() * self.stride());
        let (mut new_rank, room) = (self.rank_for(name, score), &mut None);
        let name = self.as_stored_name(name, room).expect(FITS);
        if new_rank > rank {
            let passed = names + self.start(rank + 1)..names + self.start(new_rank);
            self.bytes.copy_within(passed.clone(), passed.start - name.len());
            self.bytes.copy_within((rank + 1) * stride..new_rank * stride, rank * stride);
            new_rank -= 1;
            self.move_ends(rank..new_rank, (name.len() as End).wrapping_neg());
        } else {
            let passed = names + self.start(new_rank)..names + self.start(rank);
            self.bytes.copy_within(passed.clone(), passed.start + name.len());
            self.bytes.copy_within(new_rank * stride..rank * stride, (new_rank + 1) * stride);
            self.move_ends(new_rank + 1..rank + 1, name.len() as End);
        }
        self.write(new_rank, name, score);
    }

    pub fn remove_range(&mut self, ranks: Range<usize>) {
        let (stride, names) = (self.stride(), self.len() * self.stride());
        let (start, end) = (self.start(ranks.start), self.start(ranks.end));
        let middle = &self.bytes[ranks.end * stride..names + start];
        self.bytes =
            [&self.bytes[..ranks.start * stride], middle, &self.bytes[names + end..]].concat().into();
        self.len -= ranks.len() as u16;
        self.move_ends(ranks.start..self.len(), ((end - start) as End).wrapping_neg());
    }

    fn rank_for(&self, name: &[u8], score: Score) -> usize {
        let key = score.key();
        self.partition_point(|rank| match (self.score(rank).key(), self.settings.tiebreak) {
            (other, _) if other != key => other < key,
            (_, Tiebreak::Name) => self.name(rank).with_text(|other| other < name),
            (_, tiebreak) => tiebreak == Tiebreak::FirstLow,
        })
    }

    /// `None` if no such name can be in the set as it is.
    #[inline]
    fn as_stored_name<'a>(&self, name: &'a [u8], room: &'a mut Option<Number>) -> Option<&'a [u8]> {
        if self.has_only_numbers { Some(room.insert(Number::of(name)?).bytes()) } else { Some(name) }
    }

    fn members(&self) -> impl ExactSizeIterator<Item = (Member<'_>, Score)> + Clone {
        (0..self.len()).map(|rank| self.at(rank))
    }

    /// A listpack in Redis forgets the sign of -0, and clients can see that.
    #[inline]
    fn as_stored(&self, score: Score) -> Score {
        match score {
            Score::Double(number) if self.is_listpack() => Score::double(*number + 0.0),
            _ => score,
        }
    }

    fn widen_for(&mut self, score: Score) {
        let width = Width::of(self.as_stored(score));
        if width > self.width {
            *self = self.refilled(self.members(), width);
        }
    }

    #[inline]
    fn stride(&self) -> usize {
        self.width.bytes() + size_of::<End>()
    }

    #[inline]
    fn names(&self) -> &[u8] {
        &self.bytes[self.len() * self.stride()..]
    }

    /// Where the name at `rank` starts: the end of the one before.
    #[inline]
    fn start(&self, rank: usize) -> usize {
        let end = (rank * self.stride()).checked_sub(size_of::<End>());
        end.map_or(0, |at| End::from_le_bytes(leading(&self.bytes[at..])).into())
    }

    /// Fills in `rank` with a stored name, given that the slot before it is right.
    fn write(&mut self, rank: usize, name: &[u8], score: Score) {
        let (start, stride, score) = (self.start(rank), self.stride(), self.as_stored(score));
        let (slots, names) = self.bytes.split_at_mut(usize::from(self.len) * stride);
        let (stored_score, end) = slots[rank * stride..][..stride].split_at_mut(self.width.bytes());
        self.width.write(score, stored_score);
        end.copy_from_slice(&((start + name.len()) as End).to_le_bytes());
        names[start..][..name.len()].copy_from_slice(name);
    }

    fn move_ends(&mut self, ranks: Range<usize>, wrapping_by: End) {
        let stride = self.stride();
        for slot in self.bytes[ranks.start * stride..ranks.end * stride].chunks_exact_mut(stride) {
            let end = slot.last_chunk_mut().expect("a slot ends with an end");
            *end = End::from_le_bytes(*end).wrapping_add(wrapping_by).to_le_bytes();
        }
    }
}
