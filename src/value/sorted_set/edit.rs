//! Adding, rescoring, removing, copying and converting members. A set that has become large stays so.

use std::ops::Range;

use super::large::Large;
use super::packed::Packed;
use super::{Builder, Direction, Form, Inexact, Score, Settings, SortedSet};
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
    Same(Score),
    Added(Score),
    Rescored(Score),
}

impl Update {
    #[inline(always)]
    pub(super) fn decided(old: Option<Score>, decide: impl FnOnce(Option<Score>) -> Option<Score>) -> Self {
        match (old, decide(old)) {
            (_, None) => Self::Declined,
            (None, Some(new)) => Self::Added(new),
            (Some(old), Some(new)) if old == new => Self::Same(new),
            (Some(_), Some(new)) => Self::Rescored(new),
        }
    }

    /// The new score, if the set changed.
    #[inline]
    pub fn written(self) -> Option<Score> {
        match self {
            Self::Added(score) | Self::Rescored(score) => Some(score),
            Self::Declined | Self::Same(_) => None,
        }
    }
}

impl SortedSet {
    /// A new set of the members at `ranks`, with the same settings and order, but without their deadlines.
    pub fn slice(&self, ranks: Range<usize>, config: &Config) -> Self {
        if let Some(packed) = self.packed(ranks.clone(), config) {
            return packed;
        }
        match self.form() {
            // Copying pages is so much cheaper than inserting that it pays even with a part to remove.
            Form::Large(large) if ranks.len() > self.len() / 3 * 2 => {
                let mut copy = Self::from(Form::Large(large.clone()));
                copy.remove_in_place(ranks.end..self.len());
                copy.remove_in_place(0..ranks.start);
                copy
            }
            _ => self.large(ranks, 0..0),
        }
    }

    /// The members at `ranks` in the small form, if it can hold them.
    pub(super) fn packed(&self, ranks: Range<usize>, config: &Config) -> Option<Self> {
        let members = self.range(ranks, Direction::Ascending);
        Packed::from_sorted(members, self.settings(), config).map(|packed| Form::Packed(packed).into())
    }

    /// The members of two runs, in the large form.
    fn large(&self, low: Range<usize>, high: Range<usize>) -> Self {
        let (settings, order) = (self.settings(), self.settings().tiebreak.arrival_order());
        let mut builder = Builder::new(settings, low.len() + high.len());
        for ranks in if order == Direction::Ascending { [low, high] } else { [high, low] } {
            self.range(ranks, order)
                .for_each(|(name, score)| name.with_text(|name| builder.push(name, score)));
        }
        builder.finish_large()
    }

    /// Takes the members of `other`, and gives it those that were here. Deadlines stay where they are.
    fn exchange_members(&mut self, mut other: Self) -> Self {
        std::mem::swap(self.form_mut(), other.form_mut());
        other
    }

    /// Keeps every score and deadline, and the order unless ties are to go by name. Returns the old members for
    /// the caller to free at leisure.
    pub fn convert(&mut self, settings: Settings, config: &Config) -> Result<Self, Inexact> {
        let mut builder = Builder::new(settings, self.len());
        for (name, score) in self.iter(settings.tiebreak.arrival_order()) {
            let score = score.exactly_as(settings.scores)?;
            name.with_text(|name| builder.push(name, score));
        }
        let is_large = matches!(self.form(), Form::Large(_));
        Ok(self.exchange_members(if is_large {
            builder.finish_large()
        } else {
            builder.finish_valid(config)
        }))
    }

    /// Leaves the small form at once if `additional` members alone would not fit it.
    #[inline]
    pub fn reserve(&mut self, additional: usize, config: &Config) {
        if additional > config.zset_max_listpack_entries {
            self.make_large();
        }
    }

    pub(super) fn make_large(&mut self) -> &mut Large {
        if let Form::Packed(_) = self.form() {
            self.exchange_members(self.large(0..self.len(), 0..0));
        }
        match self.form_mut() {
            Form::Large(large) => large,
            Form::Packed(_) => unreachable!("the set was just made large"),
        }
    }

    pub fn insert<'a>(&mut self, name: impl Name<'a>, score: Score, config: &Config) -> Update {
        self.update(name, config, |_| Some(score))
    }

    /// Gives `decide` the member's score, if it has one, and stores the one it returns, which is of the set's kind.
    #[inline]
    pub fn update<'a>(
        &mut self,
        name: impl Name<'a>,
        config: &Config,
        decide: impl FnOnce(Option<Score>) -> Option<Score>,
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
            (Some(score), None) => {
                if !packed.try_insert(name.bytes(), score, config) {
                    self.make_large().insert(name.hashed(), score);
                }
            }
        }
        update
    }

    pub fn remove<'a>(&mut self, name: impl Name<'a>) -> Option<Score> {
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
        Some(self.exchange_members(self.large(0..ranks.start, ranks.end..self.len())))
    }

    #[inline]
    fn clear_deadlines(&mut self, ranks: Range<usize>) {
        if self.next_deadline_ms().is_some() {
            let mut deadlines = std::mem::take(self.deadlines_mut());
            self.range(ranks, Direction::Ascending)
                .for_each(|(name, _)| name.with_text(|name| _ = deadlines.remove(name)));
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
