//! The dict and the skiplist on their own, with more data than the caches hold.
//!
//! Each operation waits for its own cache misses here, where the server would overlap them, so these
//! figures are for comparing two versions of a structure. Claims of speed come from `compare`.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use zest::collections::skiplist::{Records, Skiplist, Target};
use zest::collections::{Handle, Hashed, Layout, Record, Table};
use zest::server::process::CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

const LEN: u64 = 2_000_000;

/// A record is a number's eight bytes, which are its name and, scrambled, its sort key.
struct Numbers(Table<Numbers>);

impl Layout for Numbers {
    type Attached = ();

    fn name(record: Record<'_>) -> &[u8] {
        record.bytes
    }
}

impl Records for Numbers {
    fn key(&self, handle: Handle) -> u64 {
        u64::from_ne_bytes(self.0.get(handle).bytes.try_into().unwrap()).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn name(&self, handle: Handle) -> &[u8] {
        self.0.get(handle).bytes
    }

    fn prefetch(&self, _: Handle) {}
}

impl Numbers {
    fn filled() -> (Self, Vec<Handle>) {
        let mut numbers = Self(Table::with_capacity(0));
        let handles = (0..LEN).map(|number| numbers.insert(number)).collect();
        (numbers, handles)
    }

    fn insert(&mut self, number: u64) -> Handle {
        let name = number.to_ne_bytes();
        self.0.insert(Hashed::new(&name).hash, 0, &[&name])
    }

    fn find(&self, number: u64) -> Option<Handle> {
        self.0.find(Hashed::new(&number.to_ne_bytes()))
    }

    fn target(&self, handle: Handle) -> Target<'_> {
        Target { key: self.key(handle), name: Records::name(self, handle), handle }
    }
}

fn dict(criterion: &mut Criterion) {
    let ((mut numbers, _), mut rng) = (Numbers::filled(), SmallRng::seed_from_u64(0));
    let mut group = criterion.benchmark_group("dict");
    group.bench_function("hit", |bench| bench.iter(|| numbers.find(rng.random_range(0..LEN))));
    group.bench_function("miss", |bench| bench.iter(|| numbers.find(rng.random_range(LEN..u64::MAX))));
    group.bench_function("sample", |bench| bench.iter(|| numbers.0.random(&mut rng)));
    group.bench_function("scan 100", |bench| {
        bench.iter(|| numbers.0.scan(rng.random(), 100, |handle| _ = black_box(handle)));
    });
    group.bench_function("insert and remove", |bench| {
        bench.iter(|| {
            let number = rng.random_range(LEN..u64::MAX);
            let handle = numbers.insert(number);
            numbers.0.remove(handle, Hashed::new(&number.to_ne_bytes()).hash)
        });
    });
}

fn skiplist(criterion: &mut Criterion) {
    let ((numbers, handles), mut rng) = (Numbers::filled(), SmallRng::seed_from_u64(0));
    let mut list = Skiplist::default();
    handles.iter().for_each(|&handle| list.insert(numbers.target(handle), &numbers));
    let mut any_rank = || rng.random_range(0..handles.len());
    let mut group = criterion.benchmark_group("skiplist");
    group.bench_function("rank", |bench| {
        bench.iter(|| list.rank(numbers.target(handles[any_rank()]), &numbers))
    });
    group.bench_function("at", |bench| bench.iter(|| list.at(any_rank())));
    group.bench_function("remove and insert", |bench| {
        bench.iter(|| {
            let target = numbers.target(handles[any_rank()]);
            list.remove(target, &numbers);
            list.insert(target, &numbers);
        });
    });
}

criterion_group!(structures, dict, skiplist);
criterion_main!(structures);
