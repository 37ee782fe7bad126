//! A database's keys by slot. Only a node of a cluster keeps this.
//!
//! Each entry has a two-byte label, which lies in the order of the handles. A new key so costs no cache miss, where
//! a set for each slot would cost one, and several times the memory. Listing a slot reads every label instead, but
//! at 32 a cycle or so, and with keys spread evenly that is 16,384 labels for each key found.

use std::cell::Cell;

use super::{SLOTS, Slot, Slots, slot_of};
use crate::collections::Handle;

const CHUNK: usize = 256;
const VACANT: Slot = Slot::MAX;

pub(super) struct SlotIndex {
    /// Present where a key has one of their handles.
    chunks: Vec<Option<Box<[Slot; CHUNK]>>>,
    /// The last chunk to be vacated, as a queue may empty one and want another at once.
    spare: Option<Box<[Slot; CHUNK]>>,
    slots: Box<[Summary]>,
}

#[derive(Clone, Default)]
struct Summary {
    keys: u32,
    /// No earlier chunk has a key of the slot. So moving its keys a few at a time reads the labels only once.
    first_chunk: Cell<u32>,
}

impl Default for SlotIndex {
    fn default() -> Self {
        Self { chunks: Vec::new(), spare: None, slots: vec![Summary::default(); SLOTS].into() }
    }
}

impl SlotIndex {
    pub fn count(&self, slot: Slot) -> usize {
        self.slots[usize::from(slot)].keys as usize
    }

    pub fn handles(&self, slot: Slot) -> impl Iterator<Item = Handle> {
        let (summary, count) = (&self.slots[usize::from(slot)], self.count(slot));
        // Without an early exit, the comparisons are made many at a time.
        let has_slot = move |labels: &[Slot; CHUNK]| labels.iter().fold(false, |any, &it| any | (it == slot));
        let chunks = (summary.first_chunk.get() as usize..self.chunks.len())
            .filter(move |&chunk| self.chunks[chunk].as_deref().is_some_and(has_slot));
        let handles = chunks.enumerate().flat_map(move |(nth, chunk)| {
            if nth == 0 {
                summary.first_chunk.set(chunk as u32);
            }
            self.handles_where(chunk, move |label| label == slot)
        });
        handles.take(count)
    }

    /// The keys of `slots` in the next few chunks from `cursor` on, which goes round and round.
    pub fn next_handles(&self, slots: &Slots, cursor: &mut usize) -> Vec<Handle> {
        let mut chunks = (0..self.chunks.len().min(16)).map(|_| {
            *cursor = (*cursor + 1) % self.chunks.len();
            self.handles_where(*cursor, |label| label != VACANT && slots.contains(label)).collect()
        });
        chunks.find(|handles: &Vec<_>| !handles.is_empty()).unwrap_or_default()
    }

    fn handles_where(&self, chunk: usize, holds: impl Fn(Slot) -> bool) -> impl Iterator<Item = Handle> {
        let labels = self.chunks[chunk].iter().flat_map(|labels| labels.iter()).enumerate();
        labels
            .filter(move |&(_, &label)| holds(label))
            .map(move |(at, _)| Handle((chunk * CHUNK + at) as u32))
    }

    /// Follows a key's entry as it comes, moves and goes.
    #[inline(never)]
    pub fn note(&mut self, key: &[u8], from: Option<Handle>, to: Option<Handle>) {
        let slot = from.map_or_else(|| slot_of(key), |from| self.remove(from));
        if let Some(Handle(to)) = to {
            let (chunk, summary) = (to as usize / CHUNK, &mut self.slots[usize::from(slot)]);
            summary.keys += 1;
            summary.first_chunk.update(|first| first.min(chunk as u32));
            if self.chunks.len() <= chunk {
                self.chunks.resize(chunk + 1, None);
            }
            let vacant = || self.spare.take().unwrap_or_else(|| Box::new([VACANT; CHUNK]));
            self.chunks[chunk].get_or_insert_with(vacant)[to as usize % CHUNK] = slot;
        }
    }

    fn remove(&mut self, Handle(handle): Handle) -> Slot {
        let (chunk, at) = (&mut self.chunks[handle as usize / CHUNK], handle as usize % CHUNK);
        let labels = chunk.as_mut().expect("each key has a label");
        let slot = std::mem::replace(&mut labels[at], VACANT);
        self.slots[usize::from(slot)].keys -= 1;
        // A neighbour, in the same cache line, mostly spares a look at the rest.
        if labels[at ^ 1] == VACANT && **labels == [VACANT; CHUNK] {
            self.spare = chunk.take();
        }
        slot
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::{Handle, SlotIndex, slot_of};

    #[test]
    fn it_lists_what_a_plain_map_would() {
        let (mut rng, mut index, mut model) =
            (SmallRng::seed_from_u64(0), SlotIndex::default(), BTreeMap::new());
        for _ in 0..3000 {
            let [from, to] = [(); 2].map(|()| Handle(100 * rng.random_range(0..60)));
            let old = model.remove(&from);
            let (key, to) =
                (old.unwrap_or([rng.random_range(0..4)]), Some(to).filter(|to| !model.contains_key(to)));
            index.note(&key, old.map(|_| from), to);
            model.extend(to.map(|to| (to, key)));
            let handles = model.iter().filter(|(_, other)| **other == key).map(|(&handle, _)| handle);
            assert!(index.handles(slot_of(&key)).eq(handles));
        }
        model.into_iter().for_each(|(handle, key)| index.note(&key, Some(handle), None));
        assert!(index.chunks.iter().all(Option::is_none));
    }
}
