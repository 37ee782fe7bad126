use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::{Handle, KeyedHandle, Leaf, Records, Skiplist, Sum, Target, Valued, sort};

/// A sorted vector, and records that panic if they are read after their removal.
#[derive(Default)]
struct Model {
    records: Vec<Option<(u64, Vec<u8>)>>,
    order: Vec<Handle>,
}

impl Records for Model {
    fn key(&self, handle: Handle) -> u64 {
        self.records[handle.0 as usize].as_ref().unwrap().0
    }

    fn name(&self, handle: Handle) -> &[u8] {
        &self.records[handle.0 as usize].as_ref().unwrap().1
    }

    fn prefetch(&self, _: Handle) {}
}

impl Valued for Model {
    fn value(&self, handle: Handle) -> Sum {
        Sum::of_integer(1 + (self.key(handle) % 1000) as i64)
    }
}

impl Model {
    fn target(&self, handle: Handle) -> Target<'_> {
        Target { key: self.key(handle), name: self.name(handle), handle }
    }

    fn add(&mut self, key: u64) -> Handle {
        let handle = Handle(self.records.len() as u32);
        // Some names differ early, and some only after the head that a branch keeps.
        let shared = vec![0; handle.0 as usize % 3 * 10];
        let name = [&shared[..], &handle.0.wrapping_mul(0x9e37_79b1).to_be_bytes()].concat();
        let rank = self.order.partition_point(|&other| (self.key(other), self.name(other)) < (key, &name));
        self.records.push(Some((key, name)));
        self.order.insert(rank, handle);
        handle
    }

    fn assert_matches(&self, list: &Skiplist, rng: &mut StdRng) {
        list.check(self);
        assert!(list.runs(0..list.len()).flatten().eq(&self.order));
        for _ in 0..self.order.len().min(50) {
            let rank = rng.random_range(0..self.order.len());
            let target = self.target(self.order[rank]);
            assert_eq!((list.rank(target, self), list.at(rank)), (rank, target.handle));
            for key in [target.key.saturating_sub(1), target.key, target.key.saturating_add(1)] {
                let below = self.order.partition_point(|&handle| self.key(handle) < key);
                assert_eq!(list.count_below(key, self), below);
            }
            if self.key(self.order[0]) == self.key(self.order[self.order.len() - 1]) {
                let counts =
                    [false, true].map(|is_included| list.count_names_before(target.name, is_included, self));
                assert_eq!(counts, [rank, rank + 1]);
            }
            let summed = rank..rng.random_range(rank + 1..=self.order.len());
            let sum: i128 = self.order[summed.clone()].iter().map(|&it| self.value(it).integer()).sum();
            assert_eq!(list.sum(summed.clone(), self).integer(), sum);
            let reached = list.rank_reaching(rank..list.len(), self, |so_far| so_far.integer() >= sum);
            assert_eq!(reached, summed.last());
            let ranks = rank..self.order.len().min(rank + 200);
            assert!(list.runs(ranks.clone()).flatten().rev().eq(self.order[ranks].iter().rev()));
        }
    }
}

type Keys = fn(&mut StdRng, u64) -> u64;

const SHAPES: [(&str, Keys); 7] = [
    ("uniform", |rng, _| rng.random()),
    ("equal", |_, _| 7),
    ("few", |rng, _| rng.random_range(0..20) << 50),
    ("rising", |_, step| (1 << 62) + step * 4096),
    ("falling", |_, step| u64::MAX - step * step),
    ("clustered", |rng, _| (rng.random_range(0..8) << 60) + rng.random_range(0..5000)),
    ("every magnitude", |rng, _| u64::MAX >> rng.random_range(0..64)),
];

#[test]
fn follows_a_sorted_vector_as_it_grows_and_empties() {
    for (_, keys) in SHAPES {
        let (mut list, mut model, mut rng) =
            (Skiplist::default(), Model::default(), StdRng::seed_from_u64(1));
        for step in 0..14_000 {
            if model.order.is_empty() || rng.random_bool(if step < 6000 { 0.85 } else { 0.2 }) {
                let handle = model.add(keys(&mut rng, step));
                list.insert(model.target(handle), &model);
            } else {
                let handle = model.order.remove(rng.random_range(0..model.order.len()));
                let (key, name) = model.records[handle.0 as usize].take().unwrap();
                list.remove(Target { key, name: &name, handle }, &model);
            }
            if step % 1000 == 0 {
                model.assert_matches(&list, &mut rng);
            }
        }
    }
}

#[test]
fn sorts_builds_and_removes_ranges() {
    for (shape, keys) in SHAPES {
        let (mut model, mut rng) = (Model::default(), StdRng::seed_from_u64(2));
        let mut entry = |step| {
            let key = keys(&mut rng, step);
            KeyedHandle { key, handle: model.add(key) }
        };
        let mut entries: Vec<KeyedHandle> = (0..8000).map(&mut entry).collect();
        entries.shuffle(&mut rng);
        sort(&mut entries, &model);
        let mut list = Skiplist::from_sorted(&entries, &model);
        while !list.is_empty() {
            model.assert_matches(&list, &mut rng);
            let len = rng.random_range(1..=list.len().div_ceil(2));
            let start = [0, list.len() - len, rng.random_range(0..=list.len() - len)][rng.random_range(0..3)];
            model.order.drain(start..start + len).for_each(|handle| model.records[handle.0 as usize] = None);
            list.remove_range(start..start + len, &model);
        }
        assert!(model.order.is_empty(), "{shape}");
    }
}

#[test]
fn blocks_stay_well_filled() {
    for (shape, keys) in SHAPES {
        let (mut list, mut model, mut rng) =
            (Skiplist::default(), Model::default(), StdRng::seed_from_u64(3));
        for step in 0..10_000 {
            let handle = model.add(keys(&mut rng, step));
            list.insert(model.target(handle), &model);
        }
        let fill = list.len() as f64 / (list.runs(0..list.len()).count() * Leaf::CAPACITY) as f64;
        assert!(fill > 0.8, "{shape}: {fill}");
    }
}
