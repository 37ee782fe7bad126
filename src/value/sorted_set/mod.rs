//! A sorted set: distinct names, ordered by score and then by name.
//!
//! Every query first becomes a run of ranks, by score, by name or by index. Counting, reading, copying and
//! removing are then written once, on ranks.

pub mod algebra;
mod builder;
mod edit;
mod large;
mod member_batch;
mod members;
mod order;
mod packed;
mod ranks;
mod score;
mod scores;
#[cfg(test)]
mod tests;

use rand::{Rng, RngExt};

pub use self::builder::{Builder, DuplicateMember};
pub use self::edit::Update;
use self::large::Large;
pub use self::members::{Direction, Members};
use self::packed::Packed;
pub use self::ranks::{NameEdge, Ties};
use self::score::Width;
pub use self::score::{Score, ScoreRange};
use super::deadlines::{Expiring, MemberExpiry, keeps_deadlines};
use super::{Collection, PrefetchHint};
use crate::collections::Name;
use crate::config::Config;

#[derive(Clone, Default)]
pub struct SortedSet(Expiring<Form>);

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

impl From<Form> for SortedSet {
    fn from(form: Form) -> Self {
        Self(Expiring::Plain(form))
    }
}

impl SortedSet {
    #[inline(always)]
    fn form(&self) -> &Form {
        &self.0
    }

    #[inline(always)]
    fn form_mut(&mut self) -> &mut Form {
        &mut self.0
    }

    #[inline]
    pub fn score<'a>(&self, name: impl Name<'a>) -> Option<f64> {
        match self.form() {
            Form::Packed(packed) => packed.rank(name.bytes()).map(|rank| packed.score(rank)),
            Form::Large(large) => large.scores().find(name.hashed()).map(|(_, score)| score),
        }
    }

    /// Overlaps the cache misses of several lookups that are about to be made.
    #[inline]
    pub fn prefetch_all<'a>(&self, hints: impl ExactSizeIterator<Item = PrefetchHint<'a>> + Clone) {
        if let Form::Large(large) = self.form()
            && hints.len() > 1
        {
            let mut step = 0;
            while hints.clone().filter(|hint| large.prefetch(hint, step)).count() > 0 {
                step += 1;
            }
        }
    }

    pub fn iter(&self, direction: Direction) -> Members<'_> {
        self.range(0..self.len(), direction)
    }

    /// The member at `rank`, which is less than the length.
    pub fn at(&self, rank: usize) -> (&[u8], f64) {
        match self.form() {
            Form::Packed(packed) => packed.at(rank),
            Form::Large(large) => large.scores().get(large.members().at(rank)),
        }
    }

    /// An exactly uniform draw.
    pub fn random(&self, rng: &mut impl Rng) -> Option<(&[u8], f64)> {
        match self.form() {
            Form::Packed(packed) => (packed.len() > 0).then(|| packed.at(rng.random_range(0..packed.len()))),
            Form::Large(large) => large.scores().table.random(rng).map(|handle| large.scores().get(handle)),
        }
    }

    /// Visits about `count` members from `cursor` on, and returns the next cursor, which is 0 at the end.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(&'a [u8], f64)) -> u64 {
        let Form::Large(large) = self.form() else {
            self.iter(Direction::Ascending).for_each(|(name, score)| visit(name, score));
            return 0;
        };
        large.scores().table.scan(cursor, count, |handle| {
            let (name, score) = large.scores().get(handle);
            visit(name, score);
        })
    }
}

impl Collection for SortedSet {
    #[inline]
    fn len(&self) -> usize {
        match self.form() {
            Form::Packed(packed) => packed.len(),
            Form::Large(large) => large.len(),
        }
    }

    fn encoding(&self, _: &Config) -> &'static str {
        match self.form() {
            Form::Packed(_) => "listpack",
            Form::Large(_) => "skiplist",
        }
    }

    fn heap_bytes(&self) -> usize {
        self.0.deadline_bytes()
            + match self.form() {
                Form::Packed(packed) => packed.heap_bytes(),
                Form::Large(large) => large.heap_bytes(),
            }
    }

    #[inline]
    fn prefetch(&self, hint: &mut PrefetchHint, step: usize) -> bool {
        match self.form() {
            Form::Packed(packed) => {
                packed.prefetch();
                false
            }
            Form::Large(large) => large.prefetch(hint, step),
        }
    }

    #[inline]
    fn is_sparse(&self) -> bool {
        matches!(self.form(), Form::Large(large) if large.scores().table.is_sparse())
    }

    fn compact(&mut self, budget: usize) -> bool {
        match self.form_mut() {
            Form::Packed(_) => false,
            Form::Large(large) => large.compact(budget),
        }
    }
}

impl MemberExpiry for SortedSet {
    keeps_deadlines!();

    fn has_member(&self, name: &[u8]) -> bool {
        self.score(name).is_some()
    }

    fn take_member(&mut self, name: &[u8]) -> Option<Box<[u8]>> {
        self.remove(name).map(|score| score.to_le_bytes().into())
    }

    fn restore_member(&mut self, name: &[u8], payload: &[u8], config: &Config) {
        self.insert(name, Score::new(Width::F64.read(payload)).expect("it was a score"), config);
    }
}
