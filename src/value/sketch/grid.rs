//! Rows of cells, in each of which an item has one cell. It underlies count-min and Top-K.

use super::modulus::Modulus;
use super::{Refusal, Room, sound_if};
use crate::collections::simd::prefetch;
use crate::value::murmur::Hash32;

/// A smaller grid is likely to be in the cache, so hashing an item twice would not pay.
const PREFETCHED_BYTES: usize = 256 << 10;

#[derive(Clone, Hash)]
pub struct Grid<T> {
    pub(super) cells: Box<[T]>,
    width: Modulus,
    depth: u32,
}

impl<T: Copy + Default> Grid<T> {
    pub fn new(width: u64, depth: u64, room: &mut Room) -> Result<Self, Refusal> {
        let bytes = room.take([width, depth, size_of::<T>() as u64])?;
        Self::from_parts(width, depth, vec![T::default(); bytes / size_of::<T>()].into())
    }

    /// `cells` go row by row.
    pub fn from_parts(width: u64, depth: u64, cells: Box<[T]>) -> Result<Self, Refusal> {
        sound_if(!cells.is_empty() && width.checked_mul(depth) == Some(cells.len() as u64))?;
        let depth = depth.try_into().map_err(|_| Refusal::TooLarge)?;
        Ok(Self { cells, width: Modulus::new(width as usize), depth })
    }

    pub fn width(&self) -> usize {
        self.width.get()
    }

    pub fn depth(&self) -> usize {
        self.depth as usize
    }

    pub fn cells(&self) -> &[T] {
        &self.cells
    }

    /// Where the item's cells are among `cells`.
    #[inline]
    pub(super) fn places<'a>(&self, item: Hash32<'a>) -> impl Iterator<Item = usize> + use<'a, T> {
        let width = self.width;
        (0..self.depth).map(move |row| row as usize * width.get() + width.reduce(item.seeded(row).into()))
    }

    pub(super) fn prefetch(&self, item: &[u8]) {
        if size_of_val(self.cells()) >= PREFETCHED_BYTES {
            self.places(Hash32::of(item)).for_each(|place| prefetch(&self.cells[place]));
        }
    }
}
