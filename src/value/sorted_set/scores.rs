//! The records of a large sorted set, by name.
//!
//! ```text
//! | score: 4 or 8 | arrival: 0 or 8 | name |
//! ```
//! The skiplist orders ties by all that follows the score. So a set that breaks them by arrival has only to put a
//! big-endian count there, which rises or falls with each new score.
//!
//! A record widens when it must and never narrows, so a member moves at most once however its score changes.

use super::member_batch::Lookup;
use super::score::Width;
use super::{Score, ScoreKind, Settings, Tiebreak};
use crate::collections::simd::{are_equal, prefetch};
use crate::collections::skiplist::{KeyedHandle, Records, Sum, Target, Valued};
use crate::collections::{Handle, Hashed, Layout, Record, Slab, Table, hash};
use crate::value::Member;

/// A record's kind is where its name starts, plus this if its score is an integer.
const INT64: u8 = 1 << 7;

pub type Arrival = [u8; 8];

pub struct ScoreLayout;

impl Layout for ScoreLayout {
    type Attached = ();

    #[inline(always)]
    fn name(record: Record<'_>) -> &[u8] {
        &record.bytes[(record.kind & !INT64).into()..]
    }
}

#[inline(always)]
fn record_kind(score: Score, width: Width, arrival: &[u8]) -> u8 {
    (width.bytes() + arrival.len()) as u8 | if score.kind() == ScoreKind::Int64 { INT64 } else { 0 }
}

#[inline(always)]
fn width_of(record: Record) -> Width {
    if record.kind & Width::I32 as u8 != 0 { Width::I32 } else { Width::Full }
}

#[inline(always)]
fn score_of(record: Record) -> Score {
    let kind = if record.kind & INT64 == 0 { ScoreKind::Double } else { ScoreKind::Int64 };
    width_of(record).read(kind, record.bytes)
}

#[inline(always)]
fn after_score(record: Record<'_>) -> &[u8] {
    &record.bytes[width_of(record).bytes()..]
}

impl Valued for Slab {
    #[inline(always)]
    fn value(&self, handle: Handle) -> Sum {
        score_of(self.get(handle)).into()
    }
}

impl Records for Slab {
    #[inline(always)]
    fn key(&self, handle: Handle) -> u64 {
        score_of(self.get(handle)).key()
    }

    #[inline(always)]
    fn name(&self, handle: Handle) -> &[u8] {
        after_score(self.get(handle))
    }

    #[inline(always)]
    fn prefetch(&self, handle: Handle) {
        Slab::prefetch(self, handle);
    }
}

#[derive(Clone, Default)]
pub struct Scores {
    pub table: Table<ScoreLayout>,
    settings: Settings,
    arrivals: u64,
}

impl Scores {
    pub fn new(settings: Settings, capacity: usize) -> Self {
        Self { table: Table::with_capacity(capacity), settings, arrivals: 0 }
    }

    #[inline]
    pub fn settings(&self) -> Settings {
        self.settings
    }

    #[inline]
    pub fn prefetch_settings(&self) {
        prefetch(&self.settings);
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
    pub fn get(&self, handle: Handle) -> (&[u8], Score) {
        let record = self.table.get(handle);
        (ScoreLayout::name(record), score_of(record))
    }

    #[inline(always)]
    pub fn member(&self, handle: Handle) -> (Member<'_>, Score) {
        let (name, score) = self.get(handle);
        (name.into(), score)
    }

    #[inline(always)]
    pub fn find(&self, name: Hashed) -> Option<(Handle, Score)> {
        self.table.find(name).map(|handle| (handle, self.get(handle).1))
    }

    /// What the skiplist knows a member by.
    #[inline(always)]
    pub fn target(&self, handle: Handle) -> Target<'_> {
        let record = self.table.get(handle);
        Target { key: score_of(record).key(), name: after_score(record), handle }
    }

    pub fn arrival(&self, handle: Handle) -> Option<Arrival> {
        self.next_arrival().and(self.target(handle).name.first_chunk().copied())
    }

    /// That of the next member to get a score, unless ties go by name.
    #[inline(always)]
    fn next_arrival(&self) -> Option<Arrival> {
        match self.settings.tiebreak {
            Tiebreak::Name => None,
            Tiebreak::FirstHigh => Some((!self.arrivals).to_be_bytes()),
            Tiebreak::FirstLow => Some(self.arrivals.to_be_bytes()),
        }
    }

    /// What orders among ties as a member would that got its score now.
    #[inline(always)]
    pub fn place_among_ties<'a>(&self, name: &'a [u8]) -> &'a [u8] {
        match self.settings.tiebreak {
            Tiebreak::Name => name,
            Tiebreak::FirstHigh => b"",
            Tiebreak::FirstLow => &[u8::MAX; size_of::<Arrival>()],
        }
    }

    #[inline(always)]
    fn arrive(&mut self) -> Option<Arrival> {
        self.next_arrival().inspect(|_| self.arrivals += 1)
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Score)> {
        self.table.iter().map(|(_, record)| (ScoreLayout::name(record), score_of(record)))
    }

    pub fn entries(&self) -> Vec<KeyedHandle> {
        let mut entries = Vec::with_capacity(self.len());
        self.table
            .iter()
            .for_each(|(handle, record)| entries.push(KeyedHandle { key: score_of(record).key(), handle }));
        entries
    }

    /// A copy with other scores and the default settings, made without hashing.
    pub fn rescored(&self, rescore: impl Fn(Score) -> f64) -> Self {
        let table = self.table.rewritten(|record, slab| {
            slab.insert(
                Width::Full as u8,
                &[&rescore(score_of(record)).to_le_bytes(), ScoreLayout::name(record)],
            )
        });
        Self { table, ..Self::default() }
    }

    /// The handles of the members that `other` has too, here and there.
    pub fn join(&self, other: &Self) -> Vec<(Handle, Handle)> {
        self.table
            .join(&other.table, |ours, theirs| are_equal(ScoreLayout::name(ours), ScoreLayout::name(theirs)))
    }

    /// Adds a member that is absent. `min_width` is `I32` or `Full`.
    #[inline]
    pub fn insert(&mut self, name: Hashed, score: Score, min_width: Width) -> Handle {
        let arrival = self.arrive();
        self.insert_arrived(name, score, min_width, arrival)
    }

    #[inline(always)]
    pub fn insert_arrived(
        &mut self,
        name: Hashed,
        score: Score,
        min_width: Width,
        arrival: Option<Arrival>,
    ) -> Handle {
        let (width, mut stored) = (Width::of(score).max(min_width), [0; 16]);
        width.write(score, &mut stored);
        let arrival = arrival.as_slice().as_flattened();
        stored[width.bytes()..][..arrival.len()].copy_from_slice(arrival);
        let header = &stored[..width.bytes() + arrival.len()];
        self.table.insert(name.hash, record_kind(score, width, arrival), &[header, name.bytes])
    }

    /// Returns the member's handle, which is a new one if its record had to widen.
    #[inline]
    pub fn set_score(&mut self, handle: Handle, score: Score) -> Handle {
        let (width, arrival) = (width_of(self.table.get(handle)), self.arrive());
        if Width::of(score) <= width {
            let bytes = self.table.bytes_mut(handle);
            width.write(score, bytes);
            if let Some(arrival) = arrival {
                bytes[width.bytes()..][..arrival.len()].copy_from_slice(&arrival);
            }
            return handle;
        }
        let (name, arrival) = (self.get(handle).0.to_vec(), arrival.as_slice().as_flattened());
        let kind = record_kind(score, Width::Full, arrival);
        self.table.replace(handle, hash(&name), kind, &[&score.to_le_bytes(), arrival, &name])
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
