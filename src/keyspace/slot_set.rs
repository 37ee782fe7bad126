//! A set of hash slots.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use super::{SLOTS, Slot};
use crate::collections::simd::set_bits;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slots(Box<[u64; SLOTS / 64]>);

impl Default for Slots {
    fn default() -> Self {
        Self(Box::new([0; _]))
    }
}

impl Slots {
    pub const WIRE_BYTES: usize = SLOTS / 8;

    pub fn all() -> Self {
        Self(Box::new([u64::MAX; _]))
    }

    pub fn from_wire(bytes: &[u8; Self::WIRE_BYTES]) -> Self {
        Self(Box::new(std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]))))
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.0.iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
    }

    #[inline]
    pub fn contains(&self, slot: Slot) -> bool {
        self.0[usize::from(slot) / 64] >> (slot % 64) & 1 == 1
    }

    /// Returns whether the slot is new.
    pub fn insert(&mut self, slot: Slot) -> bool {
        let is_new = !self.contains(slot);
        self.0[usize::from(slot) / 64] |= 1 << (slot % 64);
        is_new
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        *self.0 == [0; _]
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&*other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(Box::new(std::array::from_fn(|word| self.0[word] & !other.0[word])))
    }

    pub fn shared_with(&self, other: &Self) -> Self {
        Self(Box::new(std::array::from_fn(|word| self.0[word] & other.0[word])))
    }

    pub fn iter(&self) -> impl Iterator<Item = Slot> {
        (0..).zip(&*self.0).flat_map(|(word, &bits)| set_bits(bits).map(move |bit| 64 * word + bit as Slot))
    }

    /// The runs of consecutive slots.
    pub fn ranges(&self) -> Vec<RangeInclusive<Slot>> {
        let slots: Vec<_> = self.iter().collect();
        slots.chunk_by(|slot, next| slot + 1 == *next).map(|run| run[0]..=run[run.len() - 1]).collect()
    }
}

impl FromIterator<Slot> for Slots {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        slots.into_iter().for_each(|slot| _ = set.insert(slot));
        set
    }
}

/// As in `0-99 200-200`.
impl Display for Slots {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ranges = self.ranges().into_iter().map(|range| format!("{}-{}", range.start(), range.end()));
        out.write_str(&ranges.collect::<Vec<_>>().join(" "))
    }
}
