//! Almeida's scalable Bloom filter: when a layer is full, a larger and stricter one is added.

use std::f64::consts::LN_2;

use ordered_float::OrderedFloat;

use super::chunks::{Chunked, field};
use super::modulus::Modulus;
use super::{Refusal, Room, Sketch, sound_if};
use crate::collections::simd::prefetch;
use crate::value::murmur;

/// (ln 2)², rounded as the stored form has it.
const LN_2_SQUARED: f64 = 0.480_453_013_918_201;
const MAX_ERROR: f64 = 0.25;
/// More than the least error that a double can hold would need.
const MAX_HASHES: u32 = 1100;

/// The only two values of the stored flags since the hash has had 64 bits.
const SCALING: u32 = 5;
const NOT_SCALING: u32 = 13;

#[derive(Clone, Copy)]
pub struct Options {
    pub capacity: u64,
    pub error: f64,
    pub expansion: u32,
    pub scales: bool,
}

#[derive(Clone, Hash)]
pub struct Bloom {
    /// Oldest first. There is at least one.
    layers: Box<[Layer]>,
    expansion: u32,
    scales: bool,
}

#[derive(Clone, Hash)]
pub struct Layer {
    pub plan: Plan,
    pub items: u64,
    bitmap: Box<[u8]>,
    bits: Modulus,
}

/// What a layer was made for.
#[derive(Clone, Copy, Hash)]
pub struct Plan {
    pub capacity: u64,
    pub error: OrderedFloat<f64>,
    pub bits_per_item: OrderedFloat<f64>,
    pub hashes: u32,
}

/// The first of an item's hashes, and the step to each next one.
#[derive(Clone, Copy)]
struct Hashes(u64, u64);

impl Hashes {
    #[inline]
    fn of(item: &[u8]) -> Self {
        let first = murmur::hash_64a(item, 0xc6a4_a793_5bd1_e995);
        Self(first, murmur::hash_64a(item, first))
    }
}

impl Bloom {
    pub fn new(
        Options { capacity, error, expansion, scales }: Options,
        room: &mut Room,
    ) -> Result<Self, Refusal> {
        // The errors of all the layers that there may ever be add up to the one that is asked for.
        let error = error.min(MAX_ERROR) / if scales { 2.0 } else { 1.0 };
        Ok(Self { layers: [Layer::new(capacity, error, room)?].into(), expansion, scales })
    }

    pub fn from_parts(layers: Vec<Layer>, items: u64, flags: u32, expansion: u32) -> Result<Self, Refusal> {
        sound_if(flags == NOT_SCALING || (flags == SCALING && expansion > 0))?;
        let filter = Self { layers: layers.into(), expansion, scales: flags == SCALING };
        sound_if(!filter.layers.is_empty() && filter.items() == items).map(|()| filter)
    }

    #[inline]
    pub fn contains(&self, item: &[u8]) -> bool {
        let hashes = Hashes::of(item);
        self.layers.iter().rev().any(|layer| layer.has(hashes))
    }

    /// Returns whether the item is new.
    #[inline]
    pub fn add(&mut self, item: &[u8], room: &mut Room) -> Result<bool, Refusal> {
        let hashes = Hashes::of(item);
        let is_full = self.newest().items >= self.newest().plan.capacity;
        // A layer with room is asked by setting the bits.
        if self.layers.iter().rev().skip(usize::from(!is_full)).any(|layer| layer.has(hashes)) {
            return Ok(false);
        } else if is_full {
            self.grow(room)?;
        }
        let (layer, mut is_new) = (self.newest(), false);
        for (byte, mask) in layer.places(hashes) {
            is_new |= layer.bitmap[byte] & mask == 0;
            layer.bitmap[byte] |= mask;
        }
        layer.items += u64::from(is_new);
        Ok(is_new)
    }

    pub fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.items).fold(0, u64::saturating_add)
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub fn expansion(&self) -> u32 {
        self.expansion
    }

    pub fn scales(&self) -> bool {
        self.scales
    }

    pub fn flags(&self) -> u32 {
        if self.scales { SCALING } else { NOT_SCALING }
    }

    #[inline]
    fn newest(&mut self) -> &mut Layer {
        &mut self.layers[self.layers.len() - 1]
    }

    #[cold]
    fn grow(&mut self, room: &mut Room) -> Result<(), Refusal> {
        if !self.scales {
            return Err(Refusal::Full);
        }
        let Plan { capacity, error, .. } = self.newest().plan;
        let layer = Layer::new(capacity.saturating_mul(self.expansion.into()), *error / 2.0, room)?;
        self.layers = std::mem::take(&mut self.layers).into_iter().chain([layer]).collect();
        Ok(())
    }
}

impl Layer {
    fn new(capacity: u64, error: f64, room: &mut Room) -> Result<Self, Refusal> {
        if error == 0.0 {
            return Err(Refusal::TooLarge);
        }
        let bits_per_item = -error.ln() / LN_2_SQUARED;
        let words = ((capacity as f64 * bits_per_item) as u64).div_ceil(64).max(1);
        let hashes = (LN_2 * bits_per_item).ceil() as u32;
        let plan = Plan { capacity, error: error.into(), bits_per_item: bits_per_item.into(), hashes };
        Self::from_parts(plan, 0, 64_u64.saturating_mul(words), 0, vec![0; room.take([words, 8])?].into())
    }

    /// `shift` is a field of the stored form that only early versions used.
    pub fn from_parts(
        plan: Plan,
        items: u64,
        bits: u64,
        shift: u8,
        bitmap: Box<[u8]>,
    ) -> Result<Self, Refusal> {
        sound_if(bits > 0 && bits == 8 * bitmap.len() as u64 && shift == 0)?;
        sound_if(plan.capacity > 0 && *plan.error > 0.0 && *plan.error < 1.0)?;
        sound_if((1..=MAX_HASHES).contains(&plan.hashes))?;
        Ok(Self { plan, items, bitmap, bits: Modulus::new(bits as usize) })
    }

    pub fn bitmap(&self) -> &[u8] {
        &self.bitmap
    }

    #[inline]
    fn has(&self, hashes: Hashes) -> bool {
        self.places(hashes).all(|(byte, mask)| self.bitmap[byte] & mask != 0)
    }

    /// Each of an item's bits, as a byte's position and a mask.
    #[inline]
    fn places(&self, Hashes(first, step): Hashes) -> impl Iterator<Item = (usize, u8)> + use<> {
        let bits = self.bits;
        (0..self.plan.hashes.into()).map(move |round| {
            let bit = bits.reduce(first.wrapping_add(step.wrapping_mul(round)));
            (bit / 8, 1 << (bit % 8))
        })
    }
}

impl Chunked for Bloom {
    fn header(&self) -> Vec<u8> {
        let mut header = self.items().to_le_bytes().to_vec();
        header
            .extend([self.layers.len() as u32, self.flags(), self.expansion].map(u32::to_le_bytes).concat());
        for Layer { plan, items, bitmap, bits } in &self.layers {
            header.extend([bitmap.len() as u64, bits.get() as u64, *items].map(u64::to_le_bytes).concat());
            header.extend([*plan.error, *plan.bits_per_item].map(f64::to_le_bytes).concat());
            header.extend(plan.hashes.to_le_bytes());
            header.extend(plan.capacity.to_le_bytes());
            header.push(0);
        }
        header
    }

    fn from_header(mut header: &[u8], mut room: Room) -> Result<Self, Refusal> {
        let header = &mut header;
        let items = u64::from_le_bytes(field(header)?);
        let [count, flags, expansion] =
            [field(header)?, field(header)?, field(header)?].map(u32::from_le_bytes);
        let mut planned = Vec::new();
        for _ in 0..count {
            let [bytes, bits, items] =
                [field(header)?, field(header)?, field(header)?].map(u64::from_le_bytes);
            let [error, bits_per_item] =
                [field(header)?, field(header)?].map(f64::from_le_bytes).map(OrderedFloat);
            let (hashes, capacity) = (u32::from_le_bytes(field(header)?), u64::from_le_bytes(field(header)?));
            let ([shift], plan) = (field(header)?, Plan { capacity, error, bits_per_item, hashes });
            sound_if(bits / 8 == bytes)?;
            planned.push((plan, items, bits, shift, room.take([bytes])?));
        }
        sound_if(header.is_empty())?;
        let layers = planned.into_iter().map(|(plan, items, bits, shift, bytes)| {
            Layer::from_parts(plan, items, bits, shift, vec![0; bytes].into())
        });
        Self::from_parts(layers.collect::<Result<_, _>>()?, items, flags, expansion)
    }

    fn tables(&self) -> impl Iterator<Item = &[u8]> {
        self.layers.iter().map(Layer::bitmap)
    }

    fn tables_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.layers.iter_mut().map(|layer| &mut *layer.bitmap)
    }
}

impl Sketch for Bloom {
    fn total(&self) -> u64 {
        self.items()
    }

    fn table_bytes(&self) -> usize {
        self.tables().map(|bitmap| size_of::<Layer>() + bitmap.len()).sum()
    }

    fn prefetch_item(&self, item: &[u8]) {
        let hashes = Hashes::of(item);
        for (age, layer) in self.layers.iter().rev().enumerate() {
            // Half the bits of a full layer are clear, so most searches of one end early.
            let places = layer.places(hashes).take(if age == 0 { usize::MAX } else { 3 });
            places.for_each(|(byte, _)| prefetch(&layer.bitmap[byte]));
        }
    }
}
