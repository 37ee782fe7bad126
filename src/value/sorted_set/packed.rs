//! A small sorted set in one exact allocation, which OBJECT ENCODING calls `listpack`.
//!
//! ```text
//! | score, end | score, end | ... | name | name | ... |
//! ```
//!
//! The slots are in rank order and of one size, so ranks are indexes and scores are found by bisection.
//! `end` is where the member's name stops, counted from the first name.

use std::ops::Range;

use super::score::{Width, leading};
use crate::collections::simd::{CACHE_LINE, are_equal, prefetch};
use crate::config::Config;

type End = u16;

/// More would crowd out the fetches of the other commands in a batch.
const MAX_PREFETCHED_LINES: usize = 24;

#[derive(Clone, Default)]
pub struct Packed {
    bytes: Box<[u8]>,
    len: u32,
    /// That of the widest score there has been.
    width: Width,
}

impl Packed {
    /// Whether this form may hold `len` members with names of these sizes.
    pub fn can_hold(len: usize, longest_name: usize, name_bytes: usize, config: &Config) -> bool {
        len <= config.zset_max_listpack_entries
            && longest_name <= config.zset_max_listpack_value
            && name_bytes <= End::MAX.into()
    }

    pub fn has_room_for(&self, name: &[u8], config: &Config) -> bool {
        Self::can_hold(self.len() + 1, name.len(), self.names().len() + name.len(), config)
    }

    /// `None` if the members, which are in order, are too many or too long.
    pub fn from_sorted<'a>(
        members: impl ExactSizeIterator<Item = (&'a [u8], f64)> + Clone,
        config: &Config,
    ) -> Option<Self> {
        let mut name_bytes = 0;
        let fits = members.clone().all(|(name, _)| {
            name_bytes += name.len();
            Self::can_hold(members.len(), name.len(), name_bytes, config)
        });
        fits.then(|| Self::build(members, Width::I8))
    }

    fn build<'a>(members: impl ExactSizeIterator<Item = (&'a [u8], f64)> + Clone, min_width: Width) -> Self {
        let (width, name_bytes) = members.clone().fold((min_width, 0), |(width, bytes), (name, score)| {
            (width.max(Width::of(unsigned_zero(score))), bytes + name.len())
        });
        let bytes = vec![0; members.len() * (width.bytes() + size_of::<End>()) + name_bytes].into();
        let mut packed = Self { bytes, len: members.len() as u32, width };
        for (rank, (name, score)) in members.enumerate() {
            packed.write(rank, name, score);
        }
        packed
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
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
    pub fn at(&self, rank: usize) -> (&[u8], f64) {
        (self.name(rank), self.score(rank))
    }

    #[inline]
    pub fn score(&self, rank: usize) -> f64 {
        self.width.read(&self.bytes[rank * self.stride()..])
    }

    #[inline]
    pub fn name(&self, rank: usize) -> &[u8] {
        &self.names()[self.start(rank)..self.start(rank + 1)]
    }

    pub fn rank(&self, name: &[u8]) -> Option<usize> {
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

    /// Adds a member that is absent, and for which there is room.
    pub fn insert(&mut self, name: &[u8], score: f64) {
        self.widen_for(score);
        let rank = self.rank_for(name, score);
        let (slot, start) = (rank * self.stride(), self.len() * self.stride() + self.start(rank));
        let blank_slot = &[0; size_of::<f64>() + size_of::<End>()][..self.stride()];
        let pieces = [&self.bytes[..slot], blank_slot, &self.bytes[slot..start], name, &self.bytes[start..]];
        self.bytes = pieces.concat().into();
        self.len += 1;
        self.write(rank, name, score);
        self.move_ends(rank + 1..self.len(), name.len() as End);
    }

    /// Moves the member `name` from `rank` to where `score` puts it, in place.
    pub fn rescore(&mut self, rank: usize, name: &[u8], score: f64) {
        self.widen_for(score);
        let (stride, names) = (self.stride(), self.len() * self.stride());
        let mut new_rank = self.rank_for(name, score);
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
        self.len -= ranks.len() as u32;
        self.move_ends(ranks.start..self.len(), ((end - start) as End).wrapping_neg());
    }

    fn rank_for(&self, name: &[u8], score: f64) -> usize {
        self.partition_point(|rank| {
            let other = self.score(rank);
            if other == score { self.name(rank) < name } else { other < score }
        })
    }

    fn widen_for(&mut self, score: f64) {
        let width = Width::of(unsigned_zero(score));
        if width > self.width {
            *self = Self::build((0..self.len()).map(|rank| self.at(rank)), width);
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

    /// Fills in `rank`, given that the slot before it is right.
    fn write(&mut self, rank: usize, name: &[u8], score: f64) {
        let (start, stride) = (self.start(rank), self.stride());
        let (slots, names) = self.bytes.split_at_mut(self.len as usize * stride);
        let (stored_score, end) = slots[rank * stride..][..stride].split_at_mut(self.width.bytes());
        self.width.write(unsigned_zero(score), stored_score);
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

/// A small set in Redis forgets the sign of -0, and clients can see that.
#[inline]
fn unsigned_zero(score: f64) -> f64 {
    score + 0.0
}
