//! Makes a sorted set from members in any order: they are sorted once, and the skiplist is built bottom-up.
//! Ties come out as if the members had been added one by one.

use std::cmp::Ordering;

use super::large::Large;
use super::member_batch::MemberBatch;
use super::packed::Packed;
use super::score::Width;
use super::scores::Scores;
use super::{Direction, Form, Score, ScoreKind, Settings, SortedSet, Tiebreak};
use crate::collections::skiplist::{Frame, KeyedHandle};
use crate::config::Config;
use crate::value::Collection;

/// Members wait in a list until there are this many, so a small set never pays for a table.
pub const BATCH: usize = 512;
/// An announced size reserves room for no more than this until the members come.
const MOST_RESERVED: usize = 1 << 24;

type Scored<'a> = (&'a [u8], Score);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a sorted set has the same member twice")]
pub struct DuplicateMember;

#[derive(Default)]
pub struct Builder {
    settings: Settings,
    expected: usize,
    waiting: MemberBatch,
    scores: Scores,
    /// Those of `scores`, in the order in which they came, which is often sorted. Empty if it came whole.
    entries: Vec<KeyedHandle>,
    has_duplicate: bool,
}

impl Builder {
    /// `expected` is a hint, and is not trusted.
    pub fn new(settings: Settings, expected: usize) -> Self {
        Self { settings, expected: expected.min(MOST_RESERVED), ..Self::default() }
    }

    pub fn with_capacity(expected: usize) -> Self {
        Self::new(Settings::default(), expected)
    }

    pub(super) fn from_batch(batch: MemberBatch, scores: ScoreKind) -> Self {
        Self { waiting: batch, ..Self::new(Settings { scores, ..Settings::default() }, 0) }
    }

    pub(super) fn from_scores(scores: Scores) -> Self {
        Self { scores, ..Self::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.waiting.len() + self.scores.len()
    }

    /// The score is of the set's kind.
    #[inline]
    pub fn push(&mut self, name: &[u8], score: Score) {
        self.waiting.push(name, score);
        if self.waiting.len() >= BATCH {
            self.flush();
        }
    }

    pub fn finish(mut self, config: &Config) -> Result<SortedSet, DuplicateMember> {
        if self.scores.len() > 0 {
            self.flush();
        }
        let mut names: Vec<_> = self.waiting.iter().map(|(name, _)| (name.hash, name.bytes)).collect();
        names.sort_unstable();
        if self.has_duplicate || names.array_windows().any(|[a, b]| a == b) {
            return Err(DuplicateMember);
        }
        Ok(self.finish_valid(config))
    }

    /// For members that are known to be distinct.
    pub fn finish_valid(self, config: &Config) -> SortedSet {
        let settings = self.settings;
        if self.len() > config.zset_max_listpack_entries {
            return self.finish_large();
        }
        if settings.tiebreak != Tiebreak::Name {
            // Only the large form can sort by arrival.
            let large = self.finish_large();
            return large.packed(0..large.len(), config).unwrap_or(large);
        }
        let sorted = self.page(Direction::Ascending, 0, usize::MAX);
        let packed =
            Packed::from_sorted(sorted.iter().map(|&(name, score)| (name.into(), score)), settings, config);
        packed.map_or_else(|| self.finish_large(), |packed| Form::Packed(packed).into())
    }

    pub(super) fn finish_large(mut self) -> SortedSet {
        self.flush();
        self.scores.table.shrink_to_fit();
        if self.entries.is_empty() {
            self.entries = self.scores.entries();
        }
        Form::Large(Box::new(Large::new(self.scores, self.entries))).into()
    }

    /// In no particular order.
    pub(super) fn iter(&self) -> impl Iterator<Item = Scored<'_>> {
        self.waiting.iter().map(|(name, score)| (name.bytes, score)).chain(self.scores.iter())
    }

    /// The `count` members after the first `offset`, by score and name. Only they are sorted.
    pub fn page(&self, direction: Direction, offset: usize, count: usize) -> Vec<Scored<'_>> {
        let compare = |a: &Scored, b: &Scored| direction.compare((a.1, a.0), (b.1, b.0));
        let end = offset.saturating_add(count).min(self.len());
        if offset >= end {
            return Vec::new();
        }
        let mut leaders = self.leaders(end, compare);
        if offset > 0 {
            leaders.select_nth_unstable_by(offset, compare);
            leaders.drain(..offset);
        }
        // Plain words sort without branches. Each is a prefix of a key and an index, and only ties are compared in full.
        let flip = if direction == Direction::Descending { u64::MAX } else { 0 };
        let keys = leaders.iter().map(|(_, score)| score.key() ^ flip);
        let frame = Frame::around(keys.clone());
        let words = keys.zip(0..).map(|(key, index)| u64::from(frame.prefix_within(key)) << 32 | index);
        let mut order = Vec::from_iter(words);
        order.sort_unstable();
        let member = |word: &u64| &leaders[*word as u32 as usize];
        for ties in order.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|ties| ties.len() > 1) {
            ties.sort_unstable_by(|a, b| compare(member(a), member(b)));
        }
        order.iter().map(member).copied().collect()
    }

    /// The first `count` members, in no particular order.
    fn leaders(
        &self,
        count: usize,
        compare: impl Fn(&Scored, &Scored) -> Ordering + Copy,
    ) -> Vec<Scored<'_>> {
        let mut leaders = Vec::with_capacity(self.len().min(2 * count));
        if self.len() <= 2 * count {
            leaders.extend(self.iter());
        } else {
            // They are culled whenever they double, which leaves a bar that most members fail.
            let mut bar = None;
            self.iter().for_each(|member| {
                if bar.is_none_or(|bar| compare(&member, &bar).is_lt()) {
                    leaders.push(member);
                }
                if leaders.len() == 2 * count {
                    bar = Some(*leaders.select_nth_unstable_by(count - 1, compare).1);
                    leaders.truncate(count);
                }
            });
        }
        if count < leaders.len() {
            leaders.select_nth_unstable_by(count, compare);
            leaders.truncate(count);
        }
        leaders
    }

    fn flush(&mut self) {
        if self.scores.len() == 0 {
            let capacity = self.expected.max(self.waiting.len());
            (self.scores, self.entries) =
                (Scores::new(self.settings, capacity), Vec::with_capacity(capacity));
        }
        self.waiting.drain(&mut self.scores, |scores, name, score| match scores.find(name) {
            Some(_) => self.has_duplicate = true,
            None => self
                .entries
                .push(KeyedHandle { key: score.key(), handle: scores.insert(name, score, Width::I32) }),
        });
    }
}
