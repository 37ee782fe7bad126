//! Adding, rescoring, removing and copying members. A set that has become large stays so.

use std::ops::Range;

use super::large::Large;
use super::packed::Packed;
use super::{Builder, Direction, Form, Score, SortedSet};
use crate::collections::Name;
use crate::config::Config;
use crate::value::Collection;
use crate::value::deadlines::MemberExpiry;

/// Below this many members, removing them one by one is quick enough.
const MIN_LEN_TO_REBUILD: usize = 512;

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
    pub(super) fn decided(old: Option<f64>, decide: impl FnOnce(Option<f64>) -> Option<Score>) -> Self {
        match (old, decide(old).map(f64::from)) {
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

impl SortedSet {
    /// A new set of the members at `ranks`, without their deadlines.
    pub fn slice(&self, ranks: Range<usize>, config: &Config) -> Self {
        let members = self.range(ranks.clone(), Direction::Ascending);
        if let Some(packed) = Packed::from_sorted(members.clone(), config) {
            return Form::Packed(packed).into();
        }
        match self.form() {
            // Copying pages is so much cheaper than inserting that it pays even with a part to remove.
            Form::Large(large) if ranks.len() > self.len() / 3 * 2 => {
                let mut copy = Self::from(Form::Large(large.clone()));
                copy.remove_in_place(ranks.end..self.len());
                copy.remove_in_place(0..ranks.start);
                copy
            }
            _ => Self::large(members, ranks.len()).into(),
        }
    }

    fn large<'a>(members: impl Iterator<Item = (&'a [u8], f64)>, capacity: usize) -> Form {
        let mut builder = Builder::with_capacity(capacity);
        members.for_each(|(name, score)| builder.push_stored(name, score));
        Form::Large(Box::new(builder.into_large()))
    }

    /// Leaves the small form at once if `additional` members alone would not fit it.
    #[inline]
    pub fn reserve(&mut self, additional: usize, config: &Config) {
        if additional > config.zset_max_listpack_entries {
            self.make_large();
        }
    }

    fn make_large(&mut self) -> &mut Large {
        if let Form::Packed(_) = self.form() {
            *self.form_mut() = Self::large(self.iter(Direction::Ascending), self.len());
        }
        match self.form_mut() {
            Form::Large(large) => large,
            Form::Packed(_) => unreachable!("the set was just made large"),
        }
    }

    pub fn insert<'a>(&mut self, name: impl Name<'a>, score: Score, config: &Config) -> Update {
        self.update(name, config, |_| Some(score))
    }

    /// Gives `decide` the member's score, if it has one, and stores the score it returns.
    #[inline]
    pub fn update<'a>(
        &mut self,
        name: impl Name<'a>,
        config: &Config,
        decide: impl FnOnce(Option<f64>) -> Option<Score>,
    ) -> Update {
        let packed = match self.form_mut() {
            Form::Packed(packed) => packed,
            Form::Large(large) => return large.update(name.hashed(), decide),
        };
        let rank = packed.rank(name.bytes());
        let update = Update::decided(rank.map(|rank| packed.score(rank)), decide);
        match (update.written(), rank) {
            (None, _) => {}
            (Some(score), Some(rank)) => packed.rescore(rank, name.bytes(), score),
            (Some(score), None) if packed.has_room_for(name.bytes(), config) => {
                packed.insert(name.bytes(), score)
            }
            (Some(score), None) => self.make_large().insert(name.hashed(), score),
        }
        update
    }

    pub fn remove<'a>(&mut self, name: impl Name<'a>) -> Option<f64> {
        self.clear_deadline(name.bytes());
        match self.form_mut() {
            Form::Packed(packed) => {
                let rank = packed.rank(name.bytes())?;
                let score = packed.score(rank);
                packed.remove_range(rank..rank + 1);
                Some(score)
            }
            Form::Large(large) => large.remove(name.hashed()),
        }
    }

    /// Removes the members at `ranks`. If that is most of a big set, the rest are moved to a new one, and the
    /// old one is returned for the caller to free at leisure.
    #[must_use]
    pub fn remove_range(&mut self, ranks: Range<usize>) -> Option<Self> {
        self.clear_deadlines(ranks.clone());
        let kept = self.len() - ranks.len();
        if ranks.len() < MIN_LEN_TO_REBUILD.max(2 * kept) || matches!(self.form(), Form::Packed(_)) {
            self.remove_in_place(ranks);
            return None;
        }
        let [before, after] =
            [0..ranks.start, ranks.end..self.len()].map(|kept| self.range(kept, Direction::Ascending));
        let rest = Self::large(before.chain(after), kept);
        Some(std::mem::replace(self.form_mut(), rest).into())
    }

    #[inline]
    fn clear_deadlines(&mut self, ranks: Range<usize>) {
        if self.next_deadline_ms().is_some() {
            let mut deadlines = std::mem::take(self.deadlines_mut());
            self.range(ranks, Direction::Ascending).for_each(|(name, _)| _ = deadlines.remove(name));
            *self.deadlines_mut() = deadlines;
        }
    }

    fn remove_in_place(&mut self, ranks: Range<usize>) {
        match self.form_mut() {
            _ if ranks.is_empty() => {}
            Form::Packed(packed) => packed.remove_range(ranks),
            Form::Large(large) => large.remove_range(ranks),
        }
    }
}
