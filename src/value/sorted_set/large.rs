//! A large sorted set: a hash table that holds the members, and a skiplist of their handles.

use std::ops::Range;

use super::order::Order;
use super::score::Width;
use super::scores::{Arrival, Scores};
use super::{Direction, Score, Update};
use crate::collections::simd::prefetch;
use crate::collections::skiplist::{Approach, KeyedHandle, Records, Skiplist, Target, sort};
use crate::collections::{Handle, Hashed, hash};
use crate::value::PrefetchHint;

#[derive(Clone, Default)]
pub struct Large {
    scores: Scores,
    order: Order,
}

impl Large {
    /// `entries` are those of `scores`, in any order.
    pub fn new(scores: Scores, mut entries: Vec<KeyedHandle>) -> Self {
        sort(&mut entries, scores.records());
        Self { order: Order::from_sorted(&entries, scores.records()), scores }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.scores.len()
    }

    #[inline]
    pub fn scores(&self) -> &Scores {
        &self.scores
    }

    #[inline]
    pub fn members(&self) -> &Skiplist {
        self.order.members()
    }

    pub fn tiers(&self) -> &Skiplist {
        self.order.tiers(self.scores.records())
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.scores.table.heap_bytes() + self.order.heap_bytes()
    }

    #[inline]
    pub fn rank(&self, name: Hashed) -> Option<(usize, Score)> {
        let (handle, score) = self.scores.find(name)?;
        Some((self.members().rank(self.scores.target(handle), self.scores.records()), score))
    }

    #[inline]
    pub fn update(&mut self, name: Hashed, decide: impl FnOnce(Option<Score>) -> Option<Score>) -> Update {
        let found = self.scores.find(name);
        let update = Update::decided(found.map(|(_, score)| score), decide);
        match (update.written(), found) {
            (None, _) => {}
            (Some(score), None) => self.insert(name, score),
            (Some(score), Some((handle, _))) => {
                self.order.remove(self.scores.target(handle), self.scores.records());
                let handle = self.scores.set_score(handle, score);
                self.order.insert(self.scores.target(handle), self.scores.records());
            }
        }
        update
    }

    /// Adds a member that is absent.
    pub fn insert(&mut self, name: Hashed, score: Score) {
        let handle = self.scores.insert(name, score, Width::I32);
        self.order.insert(self.scores.target(handle), self.scores.records());
    }

    /// Puts a member back in the place that it had among its ties.
    pub fn restore(&mut self, name: Hashed, score: Score, arrival: Arrival) {
        let handle = self.scores.insert_arrived(name, score, Width::I32, Some(arrival));
        self.order.insert(self.scores.target(handle), self.scores.records());
    }

    pub fn remove(&mut self, name: Hashed) -> Option<Score> {
        let (handle, score) = self.scores.find(name)?;
        self.order.remove(self.scores.target(handle), self.scores.records());
        self.scores.table.remove(handle, name.hash);
        Some(score)
    }

    /// `ranks` is not empty.
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        if ranks.len() == 1 {
            return self.remove_at(ranks.start);
        }
        let handles: Vec<Handle> = self.members().runs(ranks.clone()).flatten().copied().collect();
        self.order.remove_range(ranks, self.scores.records());
        self.scores.table.remove_all(&handles);
    }

    fn remove_at(&mut self, rank: usize) {
        let all = self.members().runs(0..self.len()).flatten().copied();
        let handle = match rank {
            0 => self.anticipate_pops(all),
            _ if rank == self.len() - 1 => self.anticipate_pops(all.rev()),
            _ => self.members().at(rank),
        };
        let hash = hash(self.scores.get(handle).0);
        self.order.remove_range(rank..rank + 1, self.scores.records());
        self.scores.table.remove(handle, hash);
    }

    /// Returns the first. A batch cannot prefetch for its pops, as each depends on the one before, so each
    /// prepares the next two.
    #[inline]
    fn anticipate_pops(&self, mut from_end: impl Iterator<Item = Handle>) -> Handle {
        let (first, records) = (from_end.next().expect("the set has an end"), self.scores.records());
        if let (Some(next), Some(after_next)) = (from_end.next(), from_end.next()) {
            records.prefetch(after_next);
            records.prefetch_for_removal(next);
            self.scores.table.prefetch_bucket(hash(self.scores.get(next).0));
        }
        first
    }

    pub fn compact(&mut self, budget: usize) -> bool {
        self.scores.table.compact(budget, |records, from, to| {
            let moved = Target { key: records.key(to), name: records.name(to), handle: to };
            self.order.remove(Target { handle: from, ..moved }, records);
            self.order.insert(moved, records);
        })
    }

    /// After the set itself come a member's bucket and its record, and then the last branches on the way to the
    /// scores that are known by then, their leaves, and the records that settle a tie.
    #[inline(always)]
    pub fn prefetch<'a>(&'a self, hint: &mut PrefetchHint<'a>, step: usize) -> bool {
        use PrefetchHint::{Increment, Index, Member, Places, Rank, Rescore, Scores, TiedPlace, Ties};
        match (step, &*hint) {
            (0, _) => self.prefetch_self(),
            (1, Member(name) | Rank(name) | Rescore(name, _) | Increment(name, _)) => {
                self.scores.table.prefetch_bucket(name.hash);
            }
            (2, Member(name) | Rank(name) | Rescore(name, _) | Increment(name, _)) => {
                let may_be_there = self.scores.table.prefetch_record(name.hash).is_some();
                return !matches!(hint, Member(_)) && (may_be_there || !matches!(hint, Rank(_)));
            }
            (_, Rank(_) | Rescore(..) | Increment(..) | Scores(_)) => self.approach(hint),
            (_, Places([old, new])) => {
                old.inspect(|place| _ = place.prefetch_leaf());
                match new.as_ref().and_then(Approach::prefetch_leaf) {
                    Some(place) if !place.name().is_empty() => *hint = TiedPlace(place),
                    _ => return false,
                }
            }
            (_, TiedPlace(_) | Ties(..)) => return self.approach_among_ties(hint),
            (2, &Index(index, direction)) => {
                let rank = rank_at(index, direction, self.len());
                rank.into_iter().for_each(|rank| self.members().prefetch_rank(rank));
                return false;
            }
            _ => {
                self.members().prefetch_top();
                return matches!(hint, Index(..));
            }
        }
        true
    }

    #[inline(never)]
    fn approach<'a>(&'a self, hint: &mut PrefetchHint<'a>) {
        let (members, kind) = (self.members(), self.scores.settings().scores);
        let (name, given) = match *hint {
            PrefetchHint::Rank(name) => (name, None),
            PrefetchHint::Rescore(name, score) | PrefetchHint::Increment(name, score) => (name, Some(score)),
            PrefetchHint::Scores(range) => {
                let keys = [range.start.key(kind), range.end.key(kind)];
                let approach = |key: Option<u64>| Some(members.approach(key.filter(|&key| key > 0)?, b""));
                return *hint = PrefetchHint::Places(keys.map(approach));
            }
            _ => return,
        };
        let (mut old, mut score) = (None, given);
        if let Some(handle) = self.scores.table.guess(name.hash) {
            let present = self.scores.target(handle);
            old = Some(members.approach(present.key, present.name));
            if let PrefetchHint::Increment(_, by) = *hint {
                score = self.scores.get(handle).1.checked_add(by);
            }
        }
        let among_ties = self.scores.place_among_ties(name.bytes);
        let new = score.map(|score| members.approach(score.rounded_to(kind).key(), among_ties));
        *hint = PrefetchHint::Places([old, new]);
    }

    #[inline(never)]
    fn approach_among_ties(&self, hint: &mut PrefetchHint) -> bool {
        let records = self.scores.records();
        match hint {
            PrefetchHint::TiedPlace(place) => {
                *hint = PrefetchHint::Ties(place.prefetch_ties(records), place.name())
            }
            PrefetchHint::Ties(ties, name) => {
                ties.narrow(records, |handle| records.name(handle) < *name);
                return false;
            }
            _ => return false,
        }
        true
    }

    #[inline]
    fn prefetch_self(&self) {
        prefetch(&self.scores.table);
        self.scores.prefetch_settings();
        prefetch(self.scores.records());
        prefetch(&self.order);
    }
}

fn rank_at(index: i64, direction: Direction, len: usize) -> Option<usize> {
    let (distance, from) = if index < 0 { (!index, direction.reversed()) } else { (index, direction) };
    from.window(0..len, distance as usize, 1).next()
}
