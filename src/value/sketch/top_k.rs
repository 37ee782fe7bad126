//! Gong's HeavyKeeper: an item that meets another in a cell wears its count down, rarely if that is high.
//! A heap names the items that count the most.

use ordered_float::OrderedFloat;

use super::{Grid, Refusal, Room, Sketch, sound_if};
use crate::value::murmur::Hash32;

const FINGERPRINT_SEED: u32 = 1919;
/// A draw has 53 bits, so it cannot tell a smaller chance from none.
const LEAST_CHANCE: f64 = f64::EPSILON / 2.0;
/// Drawing for so many units is as quick as working out what they would do.
const FEW_UNITS: u32 = 16;

#[derive(Clone, Copy, Default, Hash)]
pub struct Cell {
    pub fingerprint: u32,
    pub count: u32,
}

#[derive(Clone, Default, Hash)]
pub struct Leader {
    pub cell: Cell,
    /// None for a place that is yet to be taken.
    pub item: Option<Box<[u8]>>,
}

/// The state of a SplitMix64 generator. It is saved, so that every copy of the sketch goes on alike.
#[derive(Clone, Copy, Default, Hash)]
pub struct Draws(pub u64);

/// The draws that one command may still make. Once they are spent, large increments have their mean effect.
pub struct Budget(u32);

impl Default for Budget {
    /// More than the largest increment can take at the default depth.
    fn default() -> Self {
        Self(1 << 20)
    }
}

#[derive(Clone, Hash)]
pub struct TopK {
    grid: Grid<Cell>,
    /// The lowest count is first.
    heap: Box<[Leader]>,
    decay: OrderedFloat<f64>,
    draws: Draws,
}

impl TopK {
    pub fn new(k: u64, width: u64, depth: u64, decay: f64, room: &mut Room) -> Result<Self, Refusal> {
        room.take([k, size_of::<Leader>() as u64])?;
        let grid = Grid::new(width, depth, room)?;
        Self::from_parts(grid, vec![Leader::default(); k as usize], decay, Draws::default())
    }

    pub fn from_parts(
        grid: Grid<Cell>,
        heap: Vec<Leader>,
        decay: f64,
        draws: Draws,
    ) -> Result<Self, Refusal> {
        sound_if(!heap.is_empty() && decay > 0.0 && decay <= 1.0)?;
        Ok(Self { grid, heap: heap.into(), decay: decay.into(), draws })
    }

    /// Returns the item that this one has put off the list.
    #[inline]
    pub fn add(&mut self, item: &[u8], increment: u32, budget: &mut Budget) -> Option<Box<[u8]>> {
        let (hash, mut count) = (Hash32::of(item), 0);
        let fingerprint = hash.seeded(FINGERPRINT_SEED);
        for place in self.grid.places(hash) {
            let cell = &mut self.grid.cells[place];
            if cell.count == 0 || cell.fingerprint == fingerprint {
                *cell = Cell { fingerprint, count: cell.count.saturating_add(increment) };
            } else if let Some(count) = self.draws.wear_down(&mut cell.count, increment, *self.decay, budget)
            {
                *cell = Cell { fingerprint, count };
            } else {
                continue;
            }
            count = count.max(cell.count);
        }
        (count >= self.heap[0].cell.count).then(|| self.promote(item, Cell { fingerprint, count }))?
    }

    pub fn is_listed(&self, item: &[u8]) -> bool {
        self.position(item, Hash32::of(item).seeded(FINGERPRINT_SEED)).is_some()
    }

    pub fn estimate(&self, item: &[u8]) -> u32 {
        let hash = Hash32::of(item);
        let (fingerprint, cells) = (hash.seeded(FINGERPRINT_SEED), self.grid.places(hash));
        let own = cells.map(|place| self.grid.cells[place]).filter(|cell| cell.fingerprint == fingerprint);
        let count = own.map(|cell| cell.count).fold(0, u32::max);
        if count < self.heap[0].cell.count && self.is_listed(item) { 0 } else { count }
    }

    /// The listed items with their counts, highest first.
    pub fn list(&self) -> Vec<(&[u8], u32)> {
        let counted = self.heap.iter().filter(|leader| leader.cell.count > 0);
        let mut list: Vec<_> = counted.filter_map(|it| Some((it.item.as_deref()?, it.cell.count))).collect();
        list.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        list
    }

    pub fn grid(&self) -> &Grid<Cell> {
        &self.grid
    }

    pub fn heap(&self) -> &[Leader] {
        &self.heap
    }

    pub fn decay(&self) -> f64 {
        *self.decay
    }

    pub fn draws(&self) -> Draws {
        self.draws
    }

    /// Searches from the end, where the items that come most often are.
    #[inline]
    fn position(&self, item: &[u8], fingerprint: u32) -> Option<usize> {
        self.heap
            .iter()
            .rposition(|it| it.cell.fingerprint == fingerprint && it.item.as_deref() == Some(item))
    }

    fn promote(&mut self, item: &[u8], cell: Cell) -> Option<Box<[u8]>> {
        let (at, expelled) = match self.position(item, cell.fingerprint) {
            Some(at) => (at, None),
            None => (0, self.heap[0].item.replace(item.into())),
        };
        self.heap[at].cell = cell;
        self.sink(at);
        expelled
    }

    /// Only the first step is taken on a tie, as in Redis. That decides which of equals is put off the list.
    fn sink(&mut self, start: usize) {
        let (mut at, count) = (start, self.heap[start].cell.count);
        while let Some(child) =
            (2 * at + 1..self.heap.len()).take(2).min_by_key(|&it| self.heap[it].cell.count)
            && let lower = self.heap[child].cell.count
            && (lower < count || (lower == count && at == start))
        {
            self.heap.swap(at, child);
            at = child;
        }
    }
}

impl Draws {
    /// Each of `units` lowers `count` by 1, with a chance of `decay` to the power of the count. If it reaches
    /// 0, returns the units that are left, with the one that did it.
    #[inline]
    fn wear_down(&mut self, count: &mut u32, units: u32, decay: f64, budget: &mut Budget) -> Option<u32> {
        let mut chance = power(decay, *count);
        if budget.0 == 0 && units > FEW_UNITS && chance >= LEAST_CHANCE {
            return self.wear_down_at_once(count, units, decay);
        }
        for left in (1..=units).rev() {
            if chance < LEAST_CHANCE {
                break;
            }
            budget.0 = budget.0.saturating_sub(1);
            let is_hit = self.next() < chance;
            *count -= u32::from(is_hit);
            if *count == 0 {
                return Some(left);
            }
            chance = if is_hit && left > 1 { chance / decay } else { chance };
        }
        None
    }

    /// The same with one draw. Each hit takes the units that it would on average, and the rest may win one more.
    #[cold]
    fn wear_down_at_once(&mut self, count: &mut u32, units: u32, decay: f64) -> Option<u32> {
        let (chance, all) = (power(decay, *count), f64::from(units));
        let cost = |hits: u32| match decay < 1.0 {
            true => (1.0 - power(decay, hits)) / (1.0 - decay) / chance,
            false => hits.into(),
        };
        let tries = (0..=units.ilog2()).rev().map(|bit| 1 << bit);
        let hits =
            tries.fold(
                0,
                |hits, more| {
                    if hits + more <= *count && cost(hits + more) <= all { hits + more } else { hits }
                },
            );
        *count -= hits;
        if *count == 0 {
            return Some(units - (cost(hits) as u32).max(1) + 1);
        }
        *count -= u32::from(self.next() < (all - cost(hits)) * power(decay, *count));
        (*count == 0).then_some(1)
    }

    /// At least 0 and below 1.
    #[inline]
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ bits >> 31) >> 11) as f64 * LEAST_CHANCE
    }
}

/// Unlike `powi`, this gives the same on every machine.
#[inline]
fn power(mut base: f64, mut exponent: u32) -> f64 {
    let mut product = 1.0;
    while exponent > 0 {
        if base < LEAST_CHANCE {
            return 0.0;
        }
        // Most counts are small, and then the processor can foresee the number of steps.
        for _ in 0..3 {
            product *= [1.0, base][exponent as usize % 2];
            (base, exponent) = (base * base, exponent / 2);
        }
    }
    product
}

impl Sketch for TopK {
    fn total(&self) -> u64 {
        self.heap.iter().map(|leader| u64::from(leader.cell.count)).sum()
    }

    fn table_bytes(&self) -> usize {
        let names: usize = self.heap.iter().flat_map(|leader| &leader.item).map(|item| item.len()).sum();
        size_of_val(self.grid.cells()) + size_of_val(self.heap()) + names
    }

    fn prefetch_item(&self, item: &[u8]) {
        self.grid.prefetch(item);
    }
}
