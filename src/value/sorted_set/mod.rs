//! A sorted set: distinct names, ordered by score and then as its `Settings` say.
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
mod settings;
mod sums;
#[cfg(test)]
mod tests;

use rand::{Rng, RngExt};
use smallvec::SmallVec;

pub use self::builder::{Builder, DuplicateMember};
pub use self::edit::Update;
use self::large::Large;
pub use self::members::{Direction, Members};
use self::packed::Packed;
pub use self::ranks::{NameEdge, Ties};
use self::score::Width;
pub use self::score::{Inexact, Score, ScoreEdge, ScoreRange};
pub use self::settings::{ScoreKind, Settings, Tiebreak};
pub use self::sums::Lottery;
use super::deadlines::{Expiring, MemberExpiry, keeps_deadlines};
use super::{Collection, Member, PrefetchHint};
use crate::collections::{Hashed, Name};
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
    pub fn new(settings: Settings) -> Self {
        Form::Packed(Packed::new(settings)).into()
    }

    #[inline]
    pub fn settings(&self) -> Settings {
        match self.form() {
            Form::Packed(packed) => packed.settings(),
            Form::Large(large) => large.scores().settings(),
        }
    }

    #[inline(always)]
    fn form(&self) -> &Form {
        &self.0
    }

    #[inline(always)]
    fn form_mut(&mut self) -> &mut Form {
        &mut self.0
    }

    #[inline]
    pub fn score<'a>(&self, name: impl Name<'a>) -> Option<Score> {
        match self.form() {
            Form::Packed(packed) => packed.rank(name.bytes()).map(|rank| packed.score(rank)),
            Form::Large(large) => large.scores().find(name.hashed()).map(|(_, score)| score),
        }
    }

    /// Overlaps the cache misses of several lookups that are about to be made.
    #[inline]
    pub fn prefetch_all<'a>(&'a self, hints: impl ExactSizeIterator<Item = PrefetchHint<'a>>) {
        if hints.len() > 1 && matches!(self.form(), Form::Large(_)) {
            let (mut hints, mut step): (SmallVec<[_; 16]>, _) = (hints.collect(), 1);
            while self.prefetch_each(&mut hints, step) {
                step += 1;
            }
        }
    }

    pub fn iter(&self, direction: Direction) -> Members<'_> {
        self.range(0..self.len(), direction)
    }

    /// The member at `rank`, which is less than the length.
    pub fn at(&self, rank: usize) -> (Member<'_>, Score) {
        match self.form() {
            Form::Packed(packed) => packed.at(rank),
            Form::Large(large) => large.scores().member(large.members().at(rank)),
        }
    }

    /// An exactly uniform draw.
    pub fn random(&self, rng: &mut impl Rng) -> Option<(Member<'_>, Score)> {
        match self.form() {
            Form::Packed(packed) => (packed.len() > 0).then(|| packed.at(rng.random_range(0..packed.len()))),
            Form::Large(large) => {
                large.scores().table.random(rng).map(|handle| large.scores().member(handle))
            }
        }
    }

    /// Visits about `count` members from `cursor` on, and returns the next cursor, which is 0 at the end.
    pub fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8], Score)) -> u64 {
        let Form::Large(large) = self.form() else {
            self.iter(Direction::Ascending)
                .for_each(|(name, score)| name.with_text(|name| visit(name, score)));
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
            Form::Packed(packed) if packed.is_listpack() => "listpack",
            _ => "skiplist",
        }
    }

    fn heap_bytes(&self) -> usize {
        self.0.deadline_bytes()
            + match self.form() {
                Form::Packed(packed) => packed.heap_bytes(),
                Form::Large(large) => large.heap_bytes(),
            }
    }

    #[inline(always)]
    fn prefetch<'a>(&'a self, hint: &mut PrefetchHint<'a>, step: usize) -> bool {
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

    /// A hidden member has to find its way back among its ties, and only the large form numbers arrivals.
    fn prepare_to_hide(&mut self) {
        if self.settings().tiebreak != Tiebreak::Name {
            self.make_large();
        }
    }

    /// The payload is the kind of score, the score, and the member's arrival if it has one.
    fn take_member(&mut self, name: &[u8]) -> Option<Box<[u8]>> {
        let name = Hashed::new(name);
        let arrival = match self.form() {
            Form::Packed(_) => None,
            Form::Large(large) => large.scores().arrival(large.scores().find(name)?.0),
        };
        let score = self.remove(name)?;
        Some(
            [&[score.kind() as u8][..], &score.to_le_bytes(), arrival.as_slice().as_flattened()]
                .concat()
                .into(),
        )
    }

    fn restore_member(&mut self, name: &[u8], payload: &[u8], config: &Config) {
        let (name, (stored, arrival)) = (Hashed::new(name), payload[1..].split_at(Width::Full.bytes()));
        // The user of a writable replica may have converted the set meanwhile.
        let Settings { tiebreak, scores } = self.settings();
        let score = Width::Full.read(ScoreKind::ALL[usize::from(payload[0])], stored).rounded_to(scores);
        match (self.form_mut(), arrival.try_into()) {
            (Form::Large(large), Ok(arrival))
                if tiebreak != Tiebreak::Name && large.scores().find(name).is_none() =>
            {
                large.restore(name, score, arrival);
            }
            _ => _ = self.insert(name, score, config),
        }
    }
}
