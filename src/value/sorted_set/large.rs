//! A large sorted set: a hash table that holds the members, and a skiplist of their handles.

use std::ops::Range;

use super::order::Order;
use super::score::Width;
use super::scores::{Arrival, Scores};
use super::{Direction, Score, Update};
use crate::collections::simd::prefetch;
use crate::collections::skiplist::{KeyedHandle, Records, Skiplist, Target, sort};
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

    /// Step 0 fetches the set itself. Steps 1 and 2 fetch a member's bucket and record, or the way to a
    /// score that the command gives. Steps 3 and 4 fetch the way to the score that the record turned out to hold.
    #[inline]
    pub fn prefetch(&self, hint: &PrefetchHint, step: usize) -> bool {
        if step == 0 {
            self.prefetch_self();
            return true;
        }
        let (members, kind) = (self.members(), self.scores.settings().scores);
        let towards = |key, name: &[u8]| match step % 2 {
            1 => members.prefetch_approach(key, name),
            _ => members.prefetch_place(key, name),
        };
        let towards_new = |score: Score, name: Hashed| {
            let arrival = self.scores.next_arrival();
            towards(score.rounded_to(kind).key(), arrival.as_ref().map_or(name.bytes, |arrival| arrival));
        };
        match (step, *hint) {
            (1 | 2, PrefetchHint::Member(name)) => _ = self.prefetch_member(name, step),
            (1 | 2, PrefetchHint::Rank(name) | PrefetchHint::Increment(name, _)) => {
                return self.prefetch_member(name, step);
            }
            (1 | 2, PrefetchHint::Rescore(name, score)) => {
                towards_new(score, name);
                return self.prefetch_member(name, step);
            }
            (
                _,
                PrefetchHint::Rank(name) | PrefetchHint::Rescore(name, _) | PrefetchHint::Increment(name, _),
            ) => {
                let Some(handle) = self.scores.table.prefetch_record(name.hash) else { return false };
                let present = self.scores.target(handle);
                towards(present.key, present.name);
                if let PrefetchHint::Increment(_, by) = *hint
                    && let Some(score) = self.scores.get(handle).1.checked_add(by)
                {
                    towards_new(score, name);
                }
                return step < 4;
            }
            (_, PrefetchHint::Scores(range)) => {
                let keys = [range.start, range.end].into_iter().filter_map(|edge| edge.key(kind));
                keys.filter(|&key| key > 0).for_each(|key| towards(key, b""));
            }
            (2, PrefetchHint::Index(index, direction)) => {
                rank_at(index, direction, self.len())
                    .into_iter()
                    .for_each(|rank| members.prefetch_rank(rank));
            }
            _ => members.prefetch_top(),
        }
        step < 2
    }

    #[inline]
    fn prefetch_self(&self) {
        prefetch(&self.scores.table);
        self.scores.prefetch_settings();
        prefetch(self.scores.records());
        prefetch(&self.order);
    }

    /// Returns whether the member may be there.
    #[inline]
    fn prefetch_member(&self, name: Hashed, step: usize) -> bool {
        if step == 1 {
            self.scores.table.prefetch_bucket(name.hash);
        }
        step == 1 || self.scores.table.prefetch_record(name.hash).is_some()
    }
}

fn rank_at(index: i64, direction: Direction, len: usize) -> Option<usize> {
    let (distance, from) = if index < 0 { (!index, direction.reversed()) } else { (index, direction) };
    from.window(0..len, distance as usize, 1).next()
}
