//! Fan's cuckoo filter, in layers. An item is one byte in either of two buckets, so it can be removed again.

use std::ops::Range;

use super::chunks::{Chunked, field};
use super::{Refusal, Room, Sketch, sound_if};
use crate::collections::simd::prefetch;
use crate::value::murmur;

const FREE: u8 = 0;
const MAX_LAYERS: usize = 1 << 16;
/// An addition stops moving items once the buckets that it has tried have so many slots.
const MOST_SLOTS_TRIED: usize = 1 << 13;

#[derive(Clone, Copy, Hash)]
pub struct Shape {
    /// Those of the first layer.
    pub buckets: u64,
    pub bucket_size: u8,
    /// How many items an addition may move before the filter grows.
    pub iterations: u16,
    /// How many times more buckets each layer has than the last. With 0 there is only one.
    pub expansion: u16,
}

#[derive(Clone, Hash)]
pub struct Cuckoo {
    shape: Shape,
    pub items: u64,
    /// Since it was last compacted.
    pub deletions: u64,
    /// Oldest first. There is at least one.
    layers: Vec<Layer>,
}

#[derive(Clone, Hash)]
struct Layer {
    slots: Box<[u8]>,
    bucket_size: usize,
    /// One less than the number of buckets, which is a power of two.
    mask: u64,
}

#[derive(Clone, Copy)]
struct Item {
    hash: u64,
    fingerprint: u8,
}

impl Item {
    #[inline]
    fn of(bytes: &[u8]) -> Self {
        let hash = murmur::hash_64a(bytes, 0);
        Self { hash, fingerprint: (hash % 255) as u8 + 1 }
    }

    /// Either bucket leads to the other, so an item can move without its name.
    #[inline]
    fn moved(self) -> Self {
        Self { hash: self.hash ^ (u64::from(self.fingerprint) * 0x5bd1_e995), ..self }
    }
}

impl Shape {
    pub fn buckets_of(self, layer: usize) -> u64 {
        self.buckets.saturating_mul(u64::from(self.expansion).saturating_pow(layer as u32))
    }

    /// A filter that can grow has to do so at the same item on every node.
    fn moves(self, is_replayed: bool) -> usize {
        let most = MOST_SLOTS_TRIED / usize::from(self.bucket_size);
        if is_replayed && self.expansion == 0 {
            self.iterations.into()
        } else {
            most.min(self.iterations.into())
        }
    }

    fn take_room(self, layer: usize, room: &mut Room) -> Result<usize, Refusal> {
        room.take([self.buckets_of(layer), self.bucket_size.into()])
    }
}

impl Cuckoo {
    pub fn new(shape: Shape, room: &mut Room) -> Result<Self, Refusal> {
        Self::from_parts(shape, 0, 0, vec![vec![FREE; shape.take_room(0, room)?].into()])
    }

    pub fn from_parts(
        shape: Shape,
        items: u64,
        deletions: u64,
        tables: Vec<Box<[u8]>>,
    ) -> Result<Self, Refusal> {
        sound_if((1..=MAX_LAYERS).contains(&tables.len()))?;
        sound_if(shape.bucket_size > 0 && shape.iterations > 0)?;
        sound_if(shape.expansion == 0 || shape.expansion.is_power_of_two())?;
        let mut filter = Self { shape, items, deletions, layers: Vec::with_capacity(tables.len()) };
        tables.into_iter().try_for_each(|slots| filter.push(slots))?;
        Ok(filter)
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn layers(&self) -> usize {
        self.layers.len()
    }

    #[inline]
    pub fn contains(&self, item: &[u8]) -> bool {
        let item = Item::of(item);
        self.layers.iter().any(|layer| layer.find(item, item.fingerprint).is_some())
    }

    pub fn count(&self, item: &[u8]) -> usize {
        let item = Item::of(item);
        let in_layer = |layer: &Layer| {
            let slots = layer.bucket(item).chain(layer.bucket(item.moved()));
            slots.filter(|&slot| layer.slots[slot] == item.fingerprint).count()
        };
        self.layers.iter().map(in_layer).sum()
    }

    /// An item that `is_replayed` may be one that a Redis has found a place for, by making every move it may.
    #[inline]
    pub fn add(&mut self, item: &[u8], is_replayed: bool, room: &mut Room) -> Result<(), Refusal> {
        let (item, shape) = (Item::of(item), self.shape);
        while !self.layers.iter_mut().rev().any(|layer| layer.put(item))
            && !self.layers.last_mut().is_some_and(|newest| newest.force(item, shape.moves(is_replayed)))
        {
            self.grow(room)?;
        }
        self.items = self.items.saturating_add(1);
        Ok(())
    }

    /// Returns whether the item was there.
    pub fn remove(&mut self, item: &[u8]) -> bool {
        let item = Item::of(item);
        if !self.layers.iter_mut().rev().any(|layer| layer.replace(item, item.fingerprint, FREE)) {
            return false;
        }
        (self.items, self.deletions) = (self.items.saturating_sub(1), self.deletions.saturating_add(1));
        if self.layers.len() > 1 && self.deletions > self.items / 10 {
            self.compact(false);
        }
        true
    }

    /// Moves items to older layers, and drops the newest while they are emptied. Unless it `is_thorough`, it
    /// stops at the first that is not.
    pub fn compact(&mut self, is_thorough: bool) {
        for index in (1..self.layers.len()).rev() {
            let (older, newer) = self.layers.split_at_mut(index);
            match newer[0].drain_into(older) {
                true if newer.len() == 1 => self.layers.truncate(index),
                false if !is_thorough => break,
                _ => {}
            }
        }
        self.deletions = 0;
    }

    #[cold]
    fn grow(&mut self, room: &mut Room) -> Result<(), Refusal> {
        if self.shape.expansion == 0 || self.layers.len() == MAX_LAYERS {
            return Err(Refusal::Full);
        }
        self.push(vec![FREE; self.shape.take_room(self.layers.len(), room)?].into())
    }

    fn push(&mut self, slots: Box<[u8]>) -> Result<(), Refusal> {
        let (buckets, size) = (self.shape.buckets_of(self.layers.len()), self.shape.bucket_size);
        sound_if(buckets.is_power_of_two() && buckets.checked_mul(size.into()) == Some(slots.len() as u64))?;
        self.layers.push(Layer { slots, bucket_size: size.into(), mask: buckets - 1 });
        Ok(())
    }
}

impl Layer {
    #[inline]
    fn bucket(&self, item: Item) -> Range<usize> {
        let start = (item.hash & self.mask) as usize * self.bucket_size;
        start..start + self.bucket_size
    }

    /// The first slot of the item's two buckets that holds `wanted`.
    #[inline]
    fn find(&self, item: Item, wanted: u8) -> Option<usize> {
        let within = |item| self.bucket(item).find(|&slot| self.slots[slot] == wanted);
        within(item).or_else(|| within(item.moved()))
    }

    #[inline]
    fn replace(&mut self, item: Item, old: u8, new: u8) -> bool {
        self.find(item, old).map(|slot| self.slots[slot] = new).is_some()
    }

    #[inline]
    fn put(&mut self, item: Item) -> bool {
        self.replace(item, FREE, item.fingerprint)
    }

    /// Has the item push another to its other bucket, and so on. If none finds a place, all are put back.
    fn force(&mut self, mut item: Item, iterations: usize) -> bool {
        for step in 0..iterations {
            item = self.swap(item, step).moved();
            // The bucket that it has left is full.
            if self.put(item) {
                return true;
            }
        }
        (0..iterations).rev().fold(item, |item, step| self.swap(item.moved(), step));
        false
    }

    fn swap(&mut self, item: Item, step: usize) -> Item {
        let slot = self.bucket(item).start + step % self.bucket_size;
        Item { fingerprint: std::mem::replace(&mut self.slots[slot], item.fingerprint), ..item }
    }

    /// Returns whether all of its items have found a place.
    fn drain_into(&mut self, older: &mut [Self]) -> bool {
        for (hash, bucket) in (0..).zip(self.slots.chunks_mut(self.bucket_size)) {
            for slot in bucket.iter_mut().filter(|slot| **slot != FREE) {
                if older.iter_mut().any(|layer| layer.put(Item { hash, fingerprint: *slot })) {
                    *slot = FREE;
                }
            }
        }
        self.slots.iter().all(|&slot| slot == FREE)
    }
}

impl Chunked for Cuckoo {
    fn header(&self) -> Vec<u8> {
        let Shape { buckets, bucket_size, iterations, expansion } = self.shape;
        let wide = [self.items, buckets, self.deletions, self.layers.len() as u64].map(u64::to_le_bytes);
        [wide.concat(), [bucket_size.into(), iterations, expansion].map(u16::to_le_bytes).concat()].concat()
    }

    fn from_header(mut header: &[u8], mut room: Room) -> Result<Self, Refusal> {
        let header = &mut header;
        let [items, buckets, deletions, layers] =
            [field(header)?, field(header)?, field(header)?, field(header)?].map(u64::from_le_bytes);
        let [bucket_size, iterations, expansion] =
            [field(header)?, field(header)?, field(header)?].map(u16::from_le_bytes);
        sound_if(header.is_empty() && layers <= MAX_LAYERS as u64 && buckets.is_power_of_two())?;
        let bucket_size = bucket_size.try_into().map_err(|_| Refusal::Damaged)?;
        let shape = Shape { buckets, bucket_size, iterations, expansion };
        let sizes: Vec<_> =
            (0..layers as usize).map(|layer| shape.take_room(layer, &mut room)).collect::<Result<_, _>>()?;
        Self::from_parts(
            shape,
            items,
            deletions,
            sizes.into_iter().map(|bytes| vec![FREE; bytes].into()).collect(),
        )
    }

    fn tables(&self) -> impl Iterator<Item = &[u8]> {
        self.layers.iter().map(|layer| &*layer.slots)
    }

    fn tables_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.layers.iter_mut().map(|layer| &mut *layer.slots)
    }
}

impl Sketch for Cuckoo {
    fn total(&self) -> u64 {
        self.items
    }

    fn table_bytes(&self) -> usize {
        self.tables().map(|slots| size_of::<Layer>() + slots.len()).sum()
    }

    fn prefetch_item(&self, item: &[u8]) {
        let item = Item::of(item);
        for layer in &self.layers {
            [item, item.moved()]
                .into_iter()
                .for_each(|item| prefetch(&layer.slots[layer.bucket(item).start]));
        }
    }
}
