//! An ordered map for groups and pending lists, which are mostly tiny or else filled in order.
//!
//! A `BTreeMap` suits neither: its first item costs a node for eleven, and filling it in order leaves every
//! node half empty. Here items lie in sorted runs that are no larger than they need be, and only the runs
//! lie in a tree.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::mem;
use std::ops::Bound::{Included, Unbounded};

use super::tree_bytes;

const RUN_LEN: usize = 32;

type Run<K, V> = Vec<(K, V)>;

#[derive(Clone)]
pub struct SortedMap<K, V> {
    /// Each under a bound that none of its keys exceeds, and that all later keys do. None is empty.
    earlier: BTreeMap<K, Run<K, V>>,
    /// Keeps its room when it empties, so that a queue allocates nothing.
    last: Run<K, V>,
    len: usize,
}

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self { earlier: BTreeMap::new(), last: Run::new(), len: 0 }
    }
}

impl<K: Ord + Clone, V> SortedMap<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Not counting what the keys and values own.
    pub fn heap_bytes(&self) -> usize {
        let slots: usize = self.earlier.values().chain([&self.last]).map(Run::capacity).sum();
        slots * size_of::<(K, V)>() + tree_bytes::<(K, Run<K, V>)>(self.earlier.len())
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &(K, V)> + Clone {
        let mut items = self.earlier.values().flatten().chain(&self.last);
        (0..self.len).map(move |_| items.next().expect("`len` counts the items"))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.earlier.values_mut().flatten().chain(&mut self.last).map(|(key, value)| (&*key, value))
    }

    /// The items from `start` on.
    pub fn iter_from(&self, start: K) -> impl DoubleEndedIterator<Item = &(K, V)> {
        let mut runs = self.earlier.range(&start..).map(|(_, run)| run).chain([&self.last]);
        let first = runs.next().unwrap_or(&self.last);
        first[first.partition_point(|(key, _)| *key < start)..].iter().chain(runs.flatten())
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let run = self.earlier.range((Included(key), Unbounded)).next().map_or(&self.last, |(_, run)| run);
        search(run, key).ok().map(|at| &run[at].1)
    }

    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let (_, run) = self.run_for(key);
        search(run, key).ok().map(|at| &mut run[at].1)
    }

    /// Returns the value that it replaces.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let (bound, run) = self.run_for(&key);
        let at = match search(run, &key) {
            Ok(at) => return Some(mem::replace(&mut run[at].1, value)),
            Err(at) => at,
        };
        if run.len() == RUN_LEN {
            // A key beyond all others leaves a full run behind it.
            let moved = if bound.is_none() && at == RUN_LEN { RUN_LEN } else { RUN_LEN / 2 };
            let front: Run<K, V> = run.drain(..moved).collect();
            self.earlier.insert(front[moved - 1].0.clone(), front);
            return self.insert(key, value);
        }
        if run.len() == run.capacity() {
            run.reserve_exact(run.len().clamp(1, RUN_LEN - run.len()));
        }
        run.insert(at, (key, value));
        self.len += 1;
        None
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (bound, run) = self.run_for(key);
        let (_, value) = run.remove(search(run, key).ok()?);
        match bound {
            Some(bound) if run.is_empty() => {
                let bound = bound.clone();
                self.earlier.remove::<K>(&bound);
            }
            Some(_) if run.len() < run.capacity() / 4 => run.shrink_to_fit(),
            _ => {}
        }
        self.len -= 1;
        Some(value)
    }

    /// The run in which `key` belongs, with its bound unless it is the last.
    fn run_for<Q: Ord + ?Sized>(&mut self, key: &Q) -> (Option<&K>, &mut Run<K, V>)
    where
        K: Borrow<Q>,
    {
        if self.last.first().is_some_and(|(first, _)| first.borrow() <= key) {
            return (None, &mut self.last);
        }
        match self.earlier.range_mut((Included(key), Unbounded)).next() {
            Some((bound, run)) => (Some(bound), run),
            None => (None, &mut self.last),
        }
    }
}

/// Lists grow at the back and shrink at the front, so those are tried first.
fn search<K: Borrow<Q>, Q: Ord + ?Sized, V>(run: &[(K, V)], key: &Q) -> Result<usize, usize> {
    match run {
        [(first, _), ..] if first.borrow() == key => Ok(0),
        [.., (last, _)] if last.borrow() < key => Err(run.len()),
        _ => run.binary_search_by(|(other, _)| other.borrow().cmp(key)),
    }
}
