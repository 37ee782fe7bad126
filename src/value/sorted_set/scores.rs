//! The records of a large sorted set, by name.
//!
//! ```text
//! | score: 4 or 8 | name |
//! ```
//! The record's kind is the width of its score. A record widens when it must and never narrows, so a
//! member moves at most once however its score changes.

use super::member_batch::Lookup;
use super::score::{Width, key_of};
use crate::collections::simd::are_equal;
use crate::collections::skiplist::{KeyedHandle, Records};
use crate::collections::{Handle, Hashed, Layout, Record, Slab, Table, hash};

pub struct ScoreLayout;

impl Layout for ScoreLayout {
    type Attached = ();

    #[inline(always)]
    fn name(record: Record<'_>) -> &[u8] {
        &record.bytes[record.kind.into()..]
    }
}

#[inline(always)]
fn width_of(record: Record) -> Width {
    if record.kind == Width::I32 as u8 { Width::I32 } else { Width::F64 }
}

#[inline(always)]
pub fn score_of(record: Record) -> f64 {
    width_of(record).read(record.bytes)
}

impl Records for Slab {
    #[inline(always)]
    fn key(&self, handle: Handle) -> u64 {
        key_of(score_of(self.get(handle)))
    }

    #[inline(always)]
    fn name(&self, handle: Handle) -> &[u8] {
        ScoreLayout::name(self.get(handle))
    }

    #[inline(always)]
    fn prefetch(&self, handle: Handle) {
        Slab::prefetch(self, handle);
    }
}

#[derive(Clone, Default)]
pub struct Scores {
    pub table: Table<ScoreLayout>,
}

impl Scores {
    pub fn with_capacity(members: usize) -> Self {
        Self { table: Table::with_capacity(members) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.table.len()
    }

    #[inline(always)]
    pub fn records(&self) -> &Slab {
        self.table.slab()
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle) -> (&[u8], f64) {
        let record = self.table.get(handle);
        (ScoreLayout::name(record), score_of(record))
    }

    #[inline]
    pub fn find(&self, name: Hashed) -> Option<(Handle, f64)> {
        self.table.find(name).map(|handle| (handle, self.get(handle).1))
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], f64)> {
        self.table.iter().map(|(_, record)| (ScoreLayout::name(record), score_of(record)))
    }

    pub fn entries(&self) -> Vec<KeyedHandle> {
        let mut entries = Vec::with_capacity(self.len());
        self.table
            .iter()
            .for_each(|(handle, record)| entries.push(KeyedHandle { key: key_of(score_of(record)), handle }));
        entries
    }

    /// A copy with other scores, made without hashing.
    pub fn rescored(&self, rescore: impl Fn(f64) -> f64) -> Self {
        let table = self.table.rewritten(|record, slab| {
            slab.insert(
                Width::F64 as u8,
                &[&rescore(score_of(record)).to_le_bytes(), ScoreLayout::name(record)],
            )
        });
        Self { table }
    }

    /// Visits every member, along with its handle in `other`.
    pub fn join(&self, other: &Self, mut visit: impl FnMut(Handle, Option<Handle>)) {
        self.table.join(
            &other.table,
            |ours, theirs| are_equal(ScoreLayout::name(ours), ScoreLayout::name(theirs)),
            &mut visit,
        );
    }

    /// Adds a member that is absent. `min_width` is `I32` or `F64`.
    #[inline]
    pub fn insert(&mut self, name: Hashed, score: f64, min_width: Width) -> Handle {
        let (width, mut stored) = (Width::of(score).max(min_width), [0; size_of::<f64>()]);
        width.write(score, &mut stored);
        self.table.insert(name.hash, width as u8, &[&stored[..width.bytes()], name.bytes])
    }

    /// Returns the member's handle, which is a new one if its record had to widen.
    #[inline]
    pub fn set_score(&mut self, handle: Handle, score: f64) -> Handle {
        let width = width_of(self.table.get(handle));
        if Width::of(score) <= width {
            width.write(score, self.table.bytes_mut(handle));
            return handle;
        }
        let name = self.get(handle).0.to_vec();
        self.table.replace(handle, hash(&name), Width::F64 as u8, &[&score.to_le_bytes(), &name])
    }
}

impl Lookup for Scores {
    #[inline]
    fn prefetch_bucket(&self, name: Hashed) {
        self.table.prefetch_bucket(name.hash);
    }

    #[inline]
    fn prefetch_record(&self, name: Hashed) {
        self.table.prefetch_record(name.hash);
    }
}
