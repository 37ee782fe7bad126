//! The index of a hash table: from a hash to the handles of the records that may have it.
//!
//! The table doubles and halves in place, one bucket a step, so there is never a second table. With `n`
//! buckets, a hash lives at its low bits below the next power of two, or, if that bucket is yet to be
//! split off, at one bit fewer. Buckets chain and never probe, which is what lets a cursor scan them.

mod bucket;
mod join;

use rand::{Rng, RngExt};

use self::bucket::{Bucket, SLOTS, TaggedHandle, tag_of};
use super::segments::Segments;
use super::simd::prefetch;
use super::slab::Handle;

/// Mean entries a bucket above which the table doubles, and below which it halves.
const GROW_LOAD: usize = 9;
const SHRINK_LOAD: usize = 3;

#[derive(Clone, Copy)]
enum Place {
    Home(usize),
    Overflow(usize),
}

/// Methods that may move entries take `hash_of`, which gives the hash of any handle in the dict.
#[derive(Clone, Default)]
pub struct Dict {
    homes: Segments<Bucket>,
    /// Has no gaps, so that it shrinks and can be sampled.
    overflow: Segments<Bucket>,
    /// The bits that number the homes: one less than the next power of two.
    mask: usize,
    len: usize,
}

impl Dict {
    pub fn with_capacity(entries: usize) -> Self {
        let mut dict = Self::default();
        for _ in 0..entries.div_ceil(GROW_LOAD).next_power_of_two() {
            dict.add_home();
        }
        dict
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn heap_bytes(&self) -> usize {
        self.homes.heap_bytes() + self.overflow.heap_bytes()
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        if self.len > 0 {
            prefetch(&self.homes[self.home(hash)]);
        }
    }

    /// The first handle with this hash's tag that `is_wanted` accepts.
    #[inline(always)]
    pub fn find(&self, hash: u64, mut is_wanted: impl FnMut(Handle) -> bool) -> Option<Handle> {
        self.search(
            hash,
            #[inline(always)]
            |bucket| {
                bucket.handles_tagged(tag_of(hash)).find(
                    #[inline(always)]
                    |&handle| is_wanted(handle),
                )
            },
        )
    }

    /// The first handle with this hash's tag. `rival` hears of any others in the same bucket.
    #[inline(always)]
    pub fn guess(&self, hash: u64, mut rival: impl FnMut(Handle)) -> Option<Handle> {
        self.search(
            hash,
            #[inline(always)]
            |bucket| {
                let mut tagged = bucket.handles_tagged(tag_of(hash));
                tagged.next().inspect(|_| tagged.for_each(&mut rival))
            },
        )
    }

    /// Adds a handle whose record is not in the dict yet.
    #[inline]
    pub fn insert(&mut self, hash: u64, handle: Handle, hash_of: impl Fn(Handle) -> u64) {
        self.place(hash, handle);
        if self.is_growing() {
            self.split_one(&hash_of);
        }
    }

    /// Visits handles that the next insertion will ask the hashes of.
    #[inline]
    pub fn foresee_split(&self, mut visit: impl FnMut(Handle)) {
        if self.is_growing() {
            self.homes[buddy_of(self.homes.len())].entries().for_each(|entry| visit(entry.handle));
        }
    }

    #[inline]
    fn is_growing(&self) -> bool {
        self.len > GROW_LOAD << self.homes.len().ilog2()
    }

    /// The same without growing, for a batch that ends with `grow_if_crowded`.
    #[inline]
    pub fn place(&mut self, hash: u64, handle: Handle) {
        if self.homes.len() == 0 {
            self.add_home();
        }
        self.push(self.home(hash), TaggedHandle { tag: tag_of(hash), handle });
        self.len += 1;
    }

    /// Doubles the table if its mean bucket overflows. A lesser excess is left to later insertions.
    pub fn grow_if_crowded(&mut self, hash_of: impl Fn(Handle) -> u64) {
        while self.len > SLOTS * self.homes.len() {
            (self.homes.len()..2 << self.homes.len().ilog2()).for_each(|_| self.split_one(&hash_of));
        }
    }

    /// Every handle, in the order of memory.
    #[inline]
    pub fn handles(&self) -> impl Iterator<Item = Handle> {
        let places =
            (0..self.homes.len()).map(Place::Home).chain((0..self.overflow.len()).map(Place::Overflow));
        places.flat_map(|place| self.bucket(place).entries()).map(|entry| entry.handle)
    }

    #[inline]
    pub fn remove(&mut self, hash: u64, handle: Handle, hash_of: impl Fn(Handle) -> u64) {
        let home = self.home(hash);
        let (place, slot) = self.locate(hash, handle);
        let last = self.last_of_chain(home);
        let last_slot = self.bucket(last).len() - 1;
        let filler = self.bucket(last).entry(last_slot);
        self.bucket_mut(place).set(slot, filler);
        self.bucket_mut(last).set(last_slot, TaggedHandle::default());
        if let (Place::Overflow(index), 0) = (last, last_slot) {
            self.release_overflow(home, index, &hash_of);
        }
        self.len -= 1;
        if self.is_oversized() {
            self.merge_one(&hash_of);
        }
    }

    /// Follows a record that has moved.
    #[inline]
    pub fn repoint(&mut self, hash: u64, from: Handle, to: Handle) {
        let (place, slot) = self.locate(hash, from);
        self.bucket_mut(place).handles[slot] = to;
    }

    /// A copy in which each handle is replaced by what `renumber` makes of it.
    pub fn map(&self, mut renumber: impl FnMut(Handle) -> Handle) -> Self {
        let mut dict = self.clone();
        for buckets in [&mut dict.homes, &mut dict.overflow] {
            for index in 0..buckets.len() {
                let len = buckets[index].len();
                buckets[index].handles[..len].iter_mut().for_each(|handle| *handle = renumber(*handle));
            }
        }
        dict
    }

    /// Sheds up to `budget` buckets that it has no use for, and returns whether there are more.
    pub fn shrink(&mut self, budget: usize, hash_of: impl Fn(Handle) -> u64) -> bool {
        for _ in 0..budget {
            if !self.is_oversized() {
                return false;
            }
            self.merge_one(&hash_of);
        }
        self.is_oversized()
    }

    /// Visits one chain and returns the next cursor, which is 0 at the end.
    ///
    /// The cursor counts up from its high bits down. The buckets that a bucket splits into or merges with
    /// are then neighbours in the order of the scan, so a resize between calls can skip nothing.
    #[inline]
    pub fn scan(&self, cursor: u64, mut visit: impl FnMut(Handle)) -> u64 {
        if self.len == 0 {
            return 0;
        }
        let home = self.home(cursor);
        for bucket in self.chain(home) {
            bucket.entries().for_each(|entry| visit(entry.handle));
        }
        self.cursor_after(cursor)
    }

    #[inline]
    pub fn cursor_after(&self, cursor: u64) -> u64 {
        let hash_bits = self.mask_of(self.home(cursor)) as u64;
        (cursor | !hash_bits).reverse_bits().wrapping_add(1).reverse_bits()
    }

    /// Every slot is drawn with the same chance until a full one comes up, so the draw is exactly uniform.
    pub fn random(&self, rng: &mut impl Rng) -> Option<Handle> {
        if self.len == 0 {
            return None;
        }
        loop {
            let (bucket, slot) = self.random_slot(rng);
            if bucket.is_filled(slot) {
                return Some(bucket.handles[slot]);
            }
        }
    }

    /// Starts fetching the buckets that `random` will try first with this generator.
    #[inline]
    pub fn prefetch_random(&self, rng: &mut impl Rng) {
        const LIKELY_TRIES: usize = 3;
        (0..LIKELY_TRIES.min(self.len)).for_each(|_| prefetch(self.random_slot(rng).0));
    }

    #[inline]
    fn random_slot(&self, rng: &mut impl Rng) -> (&Bucket, usize) {
        let drawn = rng.random_range(0..(self.homes.len() + self.overflow.len()) * SLOTS);
        let (index, slot) = (drawn / SLOTS, drawn % SLOTS);
        (self.bucket(index.checked_sub(self.homes.len()).map_or(Place::Home(index), Place::Overflow)), slot)
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        let index = hash as usize & self.mask;
        if index < self.homes.len() { index } else { index & (self.mask >> 1) }
    }

    /// The low bits that all hashes in a chain share.
    #[inline]
    fn mask_of(&self, home: usize) -> usize {
        let is_split = (home | self.mask.div_ceil(2)) < self.homes.len();
        if is_split { self.mask } else { self.mask >> 1 }
    }

    #[inline(always)]
    fn bucket(&self, place: Place) -> &Bucket {
        match place {
            Place::Home(index) => &self.homes[index],
            Place::Overflow(index) => &self.overflow[index],
        }
    }

    #[inline(always)]
    fn bucket_mut(&mut self, place: Place) -> &mut Bucket {
        match place {
            Place::Home(index) => &mut self.homes[index],
            Place::Overflow(index) => &mut self.overflow[index],
        }
    }

    #[inline(always)]
    fn chain(&self, home: usize) -> impl Iterator<Item = &Bucket> {
        std::iter::successors(Some(&self.homes[home]), |bucket| Some(&self.overflow[bucket.next()?]))
    }

    /// The first bucket of a chain that `stops_at` accepts, or else its last.
    #[inline(always)]
    fn walk(&self, home: usize, mut stops_at: impl FnMut(&Bucket) -> bool) -> Place {
        let mut place = Place::Home(home);
        loop {
            let bucket = self.bucket(place);
            match (stops_at(bucket), bucket.next()) {
                (false, Some(next)) => place = Place::Overflow(next),
                _ => return place,
            }
        }
    }

    #[inline(always)]
    fn last_of_chain(&self, home: usize) -> Place {
        self.walk(home, |_| false)
    }

    #[inline(always)]
    fn search(&self, hash: u64, mut pick: impl FnMut(&Bucket) -> Option<Handle>) -> Option<Handle> {
        if self.len == 0 {
            return None;
        }
        let mut bucket = &self.homes[self.home(hash)];
        loop {
            if let Some(handle) = pick(bucket) {
                return Some(handle);
            }
            bucket = &self.overflow[bucket.next()?];
        }
    }

    #[inline]
    fn locate(&self, hash: u64, handle: Handle) -> (Place, usize) {
        let mut found = None;
        let place = self.walk(self.home(hash), |bucket| {
            found = bucket.slots_tagged(tag_of(hash)).find(|&slot| bucket.handles[slot] == handle);
            found.is_some()
        });
        (place, found.expect("a live handle is in the dict under its hash"))
    }

    #[inline]
    fn push(&mut self, home: usize, entry: TaggedHandle) {
        let last = self.last_of_chain(home);
        match self.bucket(last).len() {
            SLOTS => {
                let (mut fresh, index) = (Bucket::default(), self.overflow.len());
                fresh.set(0, entry);
                self.overflow.push(fresh);
                self.bucket_mut(last).link(Some(index));
            }
            slot => self.bucket_mut(last).set(slot, entry),
        }
    }

    /// Unlinks the last bucket of the chain at `home`, and fills the gap with the last overflow bucket of all.
    fn release_overflow(&mut self, home: usize, index: usize, hash_of: &impl Fn(Handle) -> u64) {
        self.relink(home, index, None);
        let last = self.overflow.len() - 1;
        if index != last {
            let moved = self.overflow[last];
            self.relink(self.home(hash_of(moved.handles[0])), last, Some(index));
            self.overflow[index] = moved;
        }
        self.overflow.pop();
    }

    fn relink(&mut self, home: usize, from: usize, to: Option<usize>) {
        let before = self.walk(home, |bucket| bucket.next() == Some(from));
        self.bucket_mut(before).link(to);
    }

    /// Empties a chain, and returns its home bucket and the entries that had overflowed from it.
    fn take_chain(&mut self, home: usize, hash_of: &impl Fn(Handle) -> u64) -> (Bucket, Vec<TaggedHandle>) {
        let mut overflowed = Vec::new();
        while let Place::Overflow(index) = self.last_of_chain(home) {
            overflowed.extend(self.overflow[index].entries());
            self.release_overflow(home, index, hash_of);
        }
        (std::mem::take(&mut self.homes[home]), overflowed)
    }

    fn add_home(&mut self) {
        self.homes.push(Bucket::default());
        self.mask = self.homes.len().next_power_of_two() - 1;
    }

    fn split_one(&mut self, hash_of: &impl Fn(Handle) -> u64) {
        let (bucket, overflowed) = self.take_chain(buddy_of(self.homes.len()), hash_of);
        self.add_home();
        // Hashing in a loop of its own lets the processor overlap the reads of the records.
        let mut hashes = [0; SLOTS];
        for (hash, entry) in hashes.iter_mut().zip(bucket.entries()) {
            *hash = hash_of(entry.handle);
        }
        let overflowed = overflowed.into_iter().map(|entry| (entry, hash_of(entry.handle)));
        for (entry, hash) in bucket.entries().zip(hashes).chain(overflowed) {
            self.push(self.home(hash), entry);
        }
    }

    #[inline]
    pub fn is_oversized(&self) -> bool {
        self.homes.len() > 1 && self.len < SHRINK_LOAD * (self.mask + 1)
    }

    fn merge_one(&mut self, hash_of: &impl Fn(Handle) -> u64) {
        let last = self.homes.len() - 1;
        let (bucket, overflowed) = self.take_chain(last, hash_of);
        self.homes.pop();
        self.mask = self.homes.len().next_power_of_two() - 1;
        bucket.entries().chain(overflowed).for_each(|entry| self.push(buddy_of(last), entry));
    }
}

/// The bucket that `index` is split off from: the same without its top bit.
fn buddy_of(index: usize) -> usize {
    index - (1 << index.ilog2())
}
