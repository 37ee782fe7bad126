//! A sorted set: distinct names, ordered by score and then by name.
//!
//! Every query first becomes a run of ranks, by score, by name or by index. Counting, reading, copying and
//! removing are then written once, on ranks.

mod builder;
mod large;
mod members;
mod order;
mod packed;
mod roster;
mod score;
mod scores;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rand::{Rng, RngExt};

pub use self::builder::{BuildError, Builder};
use self::large::Large;
pub use self::members::{Direction, Members};
use self::packed::Packed;
pub use self::score::ScoreRange;
use self::score::key_of;
use super::{Collection, Touch};
use crate::collections::Hashed;
use crate::collections::skiplist::Records;
use crate::config::Config;

/// Below this many members, removing them one by one is quick enough.
const MIN_LEN_TO_REBUILD: usize = 512;

#[derive(Clone, Default)]
pub struct SortedSet {
    form: Form,
}

const _: () = assert!(size_of::<SortedSet>() <= 24);

#[derive(Clone)]
enum Form {
    Packed(Packed),
    Large(Box<Large>),
}

impl Default for Form {
    fn default() -> Self {
        Self::Packed(Packed::default())
    }
}

/// What became of a member that `update` was asked about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Update {
    Declined,
    Same(f64),
    Added(f64),
    Rescored(f64),
}

impl Update {
    #[inline]
    fn decided(old: Option<f64>, decide: impl FnOnce(Option<f64>) -> Option<f64>) -> Self {
        match (old, decide(old)) {
            (_, None) => Self::Declined,
            (None, Some(new)) => Self::Added(new),
            (Some(old), Some(new)) if old == new => Self::Same(new),
            (Some(_), Some(new)) => Self::Rescored(new),
        }
    }

    /// The new score, if the set changed.
    #[inline]
    pub fn written(self) -> Option<f64> {
        match self {
            Self::Added(score) | Self::Rescored(score) => Some(score),
            Self::Declined | Self::Same(_) => None,
        }
    }
}

/// A place among names, where a range by name starts or ends.
#[derive(Clone, Copy, Debug)]
pub enum NameEdge<'a> {
    Lowest,
    Before(&'a [u8]),
    After(&'a [u8]),
    Highest,
}

/// How members with one score are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    /// By the members that are strictly ahead: 0, 1, 1, 3.
    Shared,
    /// By the distinct scores that are strictly ahead: 0, 1, 1, 2.
    Dense,
}

impl SortedSet {
    #[inline]
    pub fn score(&self, name: &[u8]) -> Option<f64> {
        match &self.form {
            Form::Packed(packed) => packed.rank(name).map(|rank| packed.score(rank)),
            Form::Large(large) => large.scores().find(Hashed::new(name)).map(|(_, score)| score),
        }
    }

    /// A member's rank, counted from 0 in `direction`, and its score.
    #[inline]
    pub fn rank(&self, name: &[u8], direction: Direction) -> Option<(usize, f64)> {
        let (rank, score) = match &self.form {
            Form::Packed(packed) => packed.rank(name).map(|rank| (rank, packed.score(rank)))?,
            Form::Large(large) => large.rank(Hashed::new(name))?,
        };
        Some((if direction == Direction::Ascending { rank } else { self.len() - 1 - rank }, score))
    }

    /// The rank that all members with `score` share.
    pub fn tied_rank(&self, score: f64, ties: Ties, direction: Direction) -> usize {
        let is_ascending = direction == Direction::Ascending;
        let edge = key_of(score) + u64::from(!is_ascending);
        let (below, total) = match (ties, &self.form) {
            (Ties::Shared, _) => (self.count_below(edge), self.len()),
            (Ties::Dense, Form::Large(large)) => {
                (large.tiers().count_below(edge, large.scores().records()), large.tiers().len())
            }
            (Ties::Dense, Form::Packed(packed)) => {
                (packed.distinct_scores(self.count_below(edge)), packed.distinct_scores(packed.len()))
            }
        };
        if is_ascending { below } else { total - below }
    }

    #[inline]
    pub fn ranks_by_score(&self, range: ScoreRange) -> Range<usize> {
        let [start, end] = range.edges().map(|edge| edge.map(|key| self.count_below(key)));
        let start = start.unwrap_or(0);
        start..end.unwrap_or(self.len()).max(start)
    }

    /// Meaningful only if all scores are equal.
    pub fn ranks_by_name(&self, start: NameEdge, end: NameEdge) -> Range<usize> {
        let [start, end] = [start, end].map(|edge| match edge {
            NameEdge::Lowest => 0,
            NameEdge::Before(edge) => self.count_names(|name| name < edge),
            NameEdge::After(edge) => self.count_names(|name| name <= edge),
            NameEdge::Highest => self.len(),
        });
        start..end.max(start)
    }

    #[inline]
    fn count_below(&self, key: u64) -> usize {
        match &self.form {
            Form::Packed(packed) => packed.partition_point(|rank| key_of(packed.score(rank)) < key),
            Form::Large(large) => large.members().count_below(key, large.scores().records()),
        }
    }

    fn count_names(&self, is_before: impl Fn(&[u8]) -> bool) -> usize {
        match &self.form {
            Form::Packed(packed) => packed.partition_point(|rank| is_before(packed.name(rank))),
            Form::Large(large) => {
                let records = large.scores().records();
                large.members().partition_point(records, |handle| is_before(records.name(handle)))
            }
        }
    }

    pub fn iter(&self, direction: Direction) -> Members<'_> {
        self.range(0..self.len(), direction)
    }

    /// The member at `rank`, which is less than the length.
    pub fn at(&self, rank: usize) -> (&[u8], f64) {
        match &self.form {
            Form::Packed(packed) => packed.at(rank),
            Form::Large(large) => large.scores().get(large.members().at(rank)),
        }
    }

    /// An exactly uniform draw.
    pub fn random(&self, rng: &mut impl Rng) -> Option<(&[u8], f64)> {
        match &self.form {
            Form::Packed(packed) => (packed.len() > 0).then(|| packed.at(rng.random_range(0..packed.len()))),
            Form::Large(large) => large.scores().table.random(rng).map(|handle| large.scores().get(handle)),
        }
    }

    /// Visits about `count` members from `cursor` on, and returns the next cursor, which is 0 at the end.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(&'a [u8], f64)) -> u64 {
        let Form::Large(large) = &self.form else {
            self.iter(Direction::Ascending).for_each(|(name, score)| visit(name, score));
            return 0;
        };
        large.scores().table.scan(cursor, count, |handle| {
            let (name, score) = large.scores().get(handle);
            visit(name, score);
        })
    }

    /// A new set of the members at `ranks`.
    pub fn slice(&self, ranks: Range<usize>, config: &Config) -> Self {
        let members = self.range(ranks.clone(), Direction::Ascending);
        if let Some(packed) = Packed::from_sorted(members.clone(), config) {
            return Self { form: Form::Packed(packed) };
        }
        match &self.form {
            // Copying pages is so much cheaper than inserting that it pays even with a part to remove.
            Form::Large(large) if ranks.len() > self.len() / 3 * 2 => {
                let mut copy = Self { form: Form::Large(large.clone()) };
                copy.remove_in_place(ranks.end..self.len());
                copy.remove_in_place(0..ranks.start);
                copy
            }
            _ => Self::large(members, ranks.len()),
        }
    }

    fn large<'a>(members: impl Iterator<Item = (&'a [u8], f64)>, capacity: usize) -> Self {
        let mut builder = Builder::with_capacity(capacity);
        members.for_each(|(name, score)| builder.push(name, score));
        Self { form: Form::Large(Box::new(builder.into_large())) }
    }

    /// Leaves the small form at once if `additional` members alone would not fit it.
    #[inline]
    pub fn reserve(&mut self, additional: usize, config: &Config) {
        if additional > config.zset_max_listpack_entries {
            self.make_large();
        }
    }

    fn make_large(&mut self) -> &mut Large {
        if let Form::Packed(_) = self.form {
            *self = Self::large(self.iter(Direction::Ascending), self.len());
        }
        match &mut self.form {
            Form::Large(large) => large,
            Form::Packed(_) => unreachable!("the set was just made large"),
        }
    }

    pub fn insert(&mut self, name: &[u8], score: f64, config: &Config) -> Update {
        self.update(name, config, |_| Some(score))
    }

    /// Gives `decide` the member's score, if it has one, and stores the score it returns, which is not NaN.
    #[inline]
    pub fn update(
        &mut self,
        name: &[u8],
        config: &Config,
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> Update {
        let packed = match &mut self.form {
            Form::Packed(packed) => packed,
            Form::Large(large) => return large.update(Hashed::new(name), decide),
        };
        let rank = packed.rank(name);
        let update = Update::decided(rank.map(|rank| packed.score(rank)), decide);
        match (update.written(), rank) {
            (None, _) => {}
            (Some(score), Some(rank)) => packed.rescore(rank, name, score),
            (Some(score), None) if packed.has_room_for(name, config) => packed.insert(name, score),
            (Some(score), None) => self.make_large().insert(Hashed::new(name), score),
        }
        update
    }

    pub fn remove(&mut self, name: &[u8]) -> Option<f64> {
        match &mut self.form {
            Form::Packed(packed) => {
                let rank = packed.rank(name)?;
                let score = packed.score(rank);
                packed.remove_range(rank..rank + 1);
                Some(score)
            }
            Form::Large(large) => large.remove(Hashed::new(name)),
        }
    }

    /// Removes the members at `ranks`. If that is most of a big set, the rest are moved to a new one, and the
    /// old one is returned for the caller to free at leisure.
    #[must_use]
    pub fn remove_range(&mut self, ranks: Range<usize>) -> Option<Self> {
        let kept = self.len() - ranks.len();
        if ranks.len() < MIN_LEN_TO_REBUILD.max(2 * kept) {
            self.remove_in_place(ranks);
            return None;
        }
        let [before, after] =
            [0..ranks.start, ranks.end..self.len()].map(|kept| self.range(kept, Direction::Ascending));
        let rest = Self::large(before.chain(after), kept);
        Some(std::mem::replace(self, rest))
    }

    fn remove_in_place(&mut self, ranks: Range<usize>) {
        match &mut self.form {
            _ if ranks.is_empty() => {}
            Form::Packed(packed) => packed.remove_range(ranks),
            Form::Large(large) => large.remove_range(ranks),
        }
    }
}

impl Collection for SortedSet {
    #[inline]
    fn len(&self) -> usize {
        match &self.form {
            Form::Packed(packed) => packed.len(),
            Form::Large(large) => large.len(),
        }
    }

    fn encoding(&self, _: &Config) -> &'static str {
        match self.form {
            Form::Packed(_) => "listpack",
            Form::Large(_) => "skiplist",
        }
    }

    fn heap_bytes(&self) -> usize {
        match &self.form {
            Form::Packed(packed) => packed.heap_bytes(),
            Form::Large(large) => large.heap_bytes(),
        }
    }

    #[inline]
    fn prefetch(&self, touch: &mut Touch, step: usize) -> bool {
        match &self.form {
            Form::Packed(packed) => {
                packed.prefetch();
                false
            }
            Form::Large(large) => large.prefetch(touch, step),
        }
    }

    #[inline]
    fn is_sparse(&self) -> bool {
        matches!(&self.form, Form::Large(large) if large.scores().table.is_sparse())
    }

    fn compact(&mut self, budget: usize) -> bool {
        match &mut self.form {
            Form::Packed(_) => false,
            Form::Large(large) => large.compact(budget),
        }
    }
}
