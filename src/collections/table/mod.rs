//! The hash table of the keyspace and of every large set, hash and sorted set: records in a `Slab`, found
//! through a `Dict`.

#[cfg(test)]
mod tests;

use rand::Rng;

use super::dict::Dict;
use super::hash::{Hashed, hash};
use super::simd::are_equal;
use super::slab::{Handle, Record, Slab};

/// How many lookups a bulk operation keeps in flight.
const WINDOW: usize = 16;

/// How a table's owner lays out its records.
pub trait Layout {
    type Attached;

    /// The part of a record that it is looked up by.
    fn name(record: Record<'_>) -> &[u8];

    #[inline(always)]
    fn hash(record: Record) -> u64 {
        hash(Self::name(record))
    }
}

pub struct Table<L: Layout> {
    dict: Dict,
    slab: Slab<L::Attached>,
}

impl<L: Layout> Default for Table<L> {
    fn default() -> Self {
        Self { dict: Dict::default(), slab: Slab::default() }
    }
}

/// A clone has the same handles.
impl<L: Layout<Attached: Clone>> Clone for Table<L> {
    fn clone(&self) -> Self {
        Self { dict: self.dict.clone(), slab: self.slab.clone() }
    }
}

impl<L: Layout> Table<L> {
    pub fn with_capacity(records: usize) -> Self {
        Self { dict: Dict::with_capacity(records), slab: Slab::default() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.dict.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn heap_bytes(&self) -> usize {
        self.dict.heap_bytes() + self.slab.heap_bytes()
    }

    #[inline(always)]
    pub fn slab(&self) -> &Slab<L::Attached> {
        &self.slab
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle) -> Record<'_> {
        self.slab.get(handle)
    }

    /// The caller leaves the name as it is.
    #[inline(always)]
    pub fn bytes_mut(&mut self, handle: Handle) -> &mut [u8] {
        self.slab.bytes_mut(handle)
    }

    /// As `Slab::edit`. The caller leaves the name as it is.
    #[inline(always)]
    pub fn edit(
        &mut self,
        handle: Handle,
        edit: impl FnOnce(&mut [u8]),
    ) -> (Record<'_>, Option<&L::Attached>) {
        self.slab.edit(handle, edit)
    }

    #[inline(always)]
    pub fn attached_mut(&mut self, handle: Handle) -> Option<&mut L::Attached> {
        self.slab.attached_mut(handle)
    }

    pub fn attach(&mut self, handle: Handle, item: L::Attached) {
        self.slab.attach(handle, item);
    }

    #[inline]
    pub fn detach(&mut self, handle: Handle) -> Option<L::Attached> {
        self.slab.detach(handle)
    }

    #[inline(always)]
    pub fn find(&self, name: Hashed) -> Option<Handle> {
        self.find_by(
            name.hash,
            #[inline(always)]
            |record| are_equal(L::name(record), name.bytes),
        )
    }

    #[inline(always)]
    pub fn find_by(&self, hash: u64, is_wanted: impl Fn(Record) -> bool) -> Option<Handle> {
        self.dict.find(
            hash,
            #[inline(always)]
            |handle| is_wanted(self.slab.get(handle)),
        )
    }

    /// Whether `handle`, which may be any number, is that of the record with this name.
    #[inline(always)]
    pub fn holds(&self, handle: Handle, name: &[u8]) -> bool {
        self.slab.is_live(handle) && are_equal(L::name(self.get(handle)), name)
    }

    /// The first step of a lookup that does not wait for memory.
    #[inline(always)]
    pub fn prefetch_bucket(&self, hash: u64) {
        self.dict.prefetch(hash);
    }

    /// The second step. Returns the record that the lookup will most likely find.
    #[inline(always)]
    pub fn prefetch_record(&self, hash: u64) -> Option<Handle> {
        self.guess(hash).inspect(|&handle| self.slab.prefetch(handle))
    }

    /// The first record with this hash's tag. One time in thirty it has a rival, which is then fetched.
    #[inline(always)]
    pub fn guess(&self, hash: u64) -> Option<Handle> {
        self.dict.guess(hash, |rival| self.slab.prefetch(rival))
    }

    /// Adds the concatenation of `parts`, whose name has this hash and is not in the table yet.
    #[inline]
    pub fn insert(&mut self, hash: u64, kind: u8, parts: &[&[u8]]) -> Handle {
        let handle = self.slab.insert(kind, parts);
        self.dict.insert(hash, handle, |handle| L::hash(self.slab.get(handle)));
        self.dict.foresee_split(|handle| self.slab.prefetch(handle));
        handle
    }

    /// Rewrites a record under the same name, and returns its handle, which may be a new one.
    #[inline]
    pub fn replace(&mut self, handle: Handle, hash: u64, kind: u8, parts: &[&[u8]]) -> Handle {
        let new = self.slab.replace(handle, kind, parts);
        if new != handle {
            self.dict.repoint(hash, handle, new);
        }
        new
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle, hash: u64) -> Option<L::Attached> {
        self.dict.remove(hash, handle, |handle| L::hash(self.slab.get(handle)));
        self.slab.remove(handle)
    }

    /// Removes distinct records, overlapping their cache misses.
    pub fn remove_all(&mut self, handles: &[Handle]) {
        handles.iter().take(WINDOW).for_each(|&handle| self.slab.prefetch(handle));
        for (index, window) in handles.chunks(WINDOW).enumerate() {
            let upcoming = handles.iter().skip((index + 1) * WINDOW).take(WINDOW);
            upcoming.for_each(|&handle| self.slab.prefetch(handle));
            let hashes = self.hash_window(window, self);
            for (&handle, hash) in window.iter().zip(hashes) {
                self.remove(handle, hash);
            }
        }
    }

    /// Every record, in the order of memory, which is the fastest.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Handle, Record<'_>)> {
        self.slab.handles().map(|handle| (handle, self.slab.get(handle)))
    }

    /// Visits about `count` records from `cursor` on, and returns the next cursor, which is 0 at the end.
    /// A record that is present from the first call to the last is visited at least once.
    pub fn scan(&self, mut cursor: u64, count: usize, mut visit: impl FnMut(Handle)) -> u64 {
        const BUCKETS_AHEAD: usize = 8;
        let mut scout = cursor;
        let mut scout_ahead = || {
            scout = self.dict.cursor_after(scout);
            self.dict.prefetch(scout);
        };
        (0..BUCKETS_AHEAD.min(count / 4)).for_each(|_| scout_ahead());
        let (mut fetching, mut visited) = (Vec::with_capacity(4 * WINDOW), 0);
        loop {
            scout_ahead();
            cursor = self.dict.scan(cursor, |handle| {
                self.slab.prefetch(handle);
                fetching.push(handle);
            });
            if cursor == 0 || visited + fetching.len() >= count {
                fetching.into_iter().for_each(visit);
                return cursor;
            }
            if fetching.len() >= 3 * WINDOW {
                fetching.drain(..WINDOW).for_each(&mut visit);
                visited += WINDOW;
            }
        }
    }

    /// An exactly uniform draw.
    #[inline]
    pub fn random(&self, rng: &mut impl Rng) -> Option<Handle> {
        self.dict.random(rng)
    }

    /// The first step of a draw that does not wait for memory, given a copy of its generator.
    #[inline]
    pub fn prefetch_random(&self, rng: &mut impl Rng) {
        self.dict.prefetch_random(rng);
    }

    /// Each record that has the same name as one of `other`, by `are_twins`, together with that one.
    /// Both layouts must give a name the same hash.
    #[inline]
    pub fn join<M: Layout>(
        &self,
        other: &Table<M>,
        are_twins: impl Fn(Record, Record) -> bool,
    ) -> Vec<(Handle, Handle)> {
        let mut twins = Vec::new();
        if self.dict.joins_cheaply(&other.dict) {
            self.dict.join(&other.dict, |pairs| {
                for &(ours, theirs) in pairs {
                    self.slab.prefetch(ours);
                    other.slab.prefetch(theirs);
                }
                twins.extend(pairs.iter().filter(|pair| are_twins(self.get(pair.0), other.get(pair.1))));
            });
            return twins;
        }
        for window in Vec::from_iter(self.slab.handles()).chunks(WINDOW) {
            let hashes = self.hash_window(window, other);
            for &hash in &hashes[..window.len()] {
                other.prefetch_record(hash);
            }
            for (&ours, hash) in window.iter().zip(hashes) {
                let twin = other.find_by(hash, |theirs| are_twins(self.get(ours), theirs));
                twins.extend(twin.map(|theirs| (ours, theirs)));
            }
        }
        twins
    }

    /// The records that a `join` has found no twin for.
    pub fn unjoined(&self, twins: &[(Handle, Handle)]) -> Vec<Handle> {
        self.slab.handles_but(twins.iter().map(|pair| pair.0))
    }

    /// A copy whose records `rewrite` stores under the same names, so that nothing is hashed.
    pub fn rewritten(&self, mut rewrite: impl FnMut(Record, &mut Slab<L::Attached>) -> Handle) -> Self {
        let mut slab = Slab::default();
        let dict = self.dict.map(self.slab.renumbered(|record| rewrite(record, &mut slab)));
        Self { dict, slab }
    }

    /// Copies the records of `other` that have no equal here. It is about as large as this table at the most.
    pub fn add_missing(&mut self, other: &Self) {
        for window in other.unjoined(&other.join(self, |a, b| a.equals(b))).chunks(WINDOW) {
            for (&handle, hash) in window.iter().zip(other.hash_window(window, self)) {
                let Record { kind, bytes } = other.get(handle);
                self.dict.place(hash, self.slab.insert(kind, &[bytes]));
            }
        }
        self.dict.grow_if_crowded(|handle| L::hash(self.slab.get(handle)));
    }

    /// Sheds the buckets of a table that was presized for more than it got.
    pub fn shrink_to_fit(&mut self) {
        self.dict.shrink(usize::MAX, |handle| L::hash(self.slab.get(handle)));
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.slab.is_sparse() || self.dict.is_oversized()
    }

    /// Sheds up to `budget` spare buckets, or else moves as many records into holes. `moved` hears of each
    /// record's old handle, which is dead by then, and its new one. Returns whether there is more to do.
    pub fn compact(
        &mut self,
        budget: usize,
        mut moved: impl FnMut(&Slab<L::Attached>, Handle, Handle),
    ) -> bool {
        self.dict.shrink(budget, |handle| L::hash(self.slab.get(handle)))
            || self.slab.compact(budget, |slab, from, to| {
                self.dict.repoint(L::hash(slab.get(to)), from, to);
                moved(slab, from, to);
            })
    }

    /// Hashes up to a window of records, and starts fetching their buckets in `target`.
    #[inline]
    fn hash_window<M: Layout>(&self, window: &[Handle], target: &Table<M>) -> [u64; WINDOW] {
        let mut hashes = [0; WINDOW];
        for (hash, &handle) in hashes.iter_mut().zip(window) {
            *hash = L::hash(self.get(handle));
            target.prefetch_bucket(*hash);
        }
        hashes
    }
}
