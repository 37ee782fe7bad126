use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{Hashed, Layout, Record, Table};

/// Four bytes of name, then filler.
struct Numbered;

impl Layout for Numbered {
    type Attached = u32;

    fn name(record: Record<'_>) -> &[u8] {
        &record.bytes[..4]
    }
}

fn put(table: &mut Table<Numbered>, number: u32, filler: &[u8]) {
    let bytes = number.to_le_bytes();
    let (name, kind) = (Hashed::new(&bytes), filler.len() as u8 % 2);
    match table.find(name) {
        Some(handle) => _ = table.replace(handle, name.hash, kind, &[&bytes, filler]),
        None => {
            let handle = table.insert(name.hash, kind, &[&bytes, filler]);
            table.attach(handle, number);
        }
    }
}

fn take(table: &mut Table<Numbered>, number: u32) -> Option<u32> {
    let bytes = number.to_le_bytes();
    let name = Hashed::new(&bytes);
    table.remove(table.find(name)?, name.hash)
}

fn number(record: Record) -> u32 {
    u32::from_le_bytes(*record.bytes.first_chunk().unwrap())
}

fn numbered(numbers: impl Iterator<Item = u32>) -> Table<Numbered> {
    let mut table = Table::default();
    numbers.for_each(|number| put(&mut table, number, b""));
    table
}

#[test]
fn matches_a_map_while_it_grows_shrinks_and_compacts() {
    let mut rng = SmallRng::seed_from_u64(1);
    let (mut table, mut model) = (Table::default(), BTreeMap::new());
    for insert_chance in [0.9, 0.5, 0.02, 0.8, 0.0] {
        for step in 0..20_000 {
            let key = rng.random_range(0..5000);
            if rng.random_bool(insert_chance) {
                let len = if step % 500 == 0 { 70_000 } else { [0, 3, 60, 61, 200, 203][step % 6] };
                let filler = vec![step as u8; len];
                put(&mut table, key, &filler);
                model.insert(key, filler);
            } else {
                assert_eq!(take(&mut table, key), model.remove(&key).map(|_| key));
            }
            if step % 3000 == 0 {
                table.compact(50, |_, _, _| {});
            }
        }
        while table.compact(100, |_, _, _| {}) {}
        assert_eq!(table.slab().hole_bytes(), 0);
        let found: BTreeMap<_, _> = table.iter().map(|(_, r)| (number(r), r.bytes[4..].to_vec())).collect();
        assert_eq!((table.len(), &found), (model.len(), &model));
    }
}

#[test]
fn grows_past_one_segment_and_gives_it_all_back() {
    let mut table = numbered(0..400_000);
    let doomed: Vec<_> = table.iter().filter(|&(_, r)| number(r) >= 10).map(|(handle, _)| handle).collect();
    table.remove_all(&doomed);
    while table.compact(100, |_, _, _| {}) {}
    assert!(table.heap_bytes() < 20_000);
    assert!((0..10).all(|number| take(&mut table, number) == Some(number)));
}

#[test]
fn a_scan_misses_nothing_that_stays() {
    let mut rng = SmallRng::seed_from_u64(2);
    for round in 0..40 {
        let mut table = numbered(0..if round % 2 == 0 { 100 } else { 3000 });
        let (mut cursor, mut seen) = (0, BTreeSet::new());
        loop {
            cursor = table.scan(cursor, 1 + round, |handle| _ = seen.insert(number(table.get(handle))));
            if cursor == 0 {
                break;
            }
            for _ in 0..rng.random_range(0..40 * (1 + round)) {
                let passing = rng.random_range(100..3000);
                if round % 2 == 0 { put(&mut table, passing, b"") } else { _ = take(&mut table, passing) }
            }
        }
        assert!((0..100).all(|number| seen.contains(&number)));
    }
}

#[test]
fn draws_are_uniform_halfway_through_a_split() {
    let (table, mut rng) = (numbered(0..620), SmallRng::seed_from_u64(3));
    let mut counts = [0.0_f64; 620];
    (0..124_000).for_each(|_| counts[number(table.get(table.random(&mut rng).unwrap())) as usize] += 1.0);
    let chi_squared: f64 = counts.iter().map(|count| (count - 200.0).powi(2) / 200.0).sum();
    assert!(chi_squared < 850.0, "{chi_squared}");
}

#[test]
fn a_join_pairs_equal_names_at_any_two_sizes() {
    let sizes = [0, 1, 10, 40, 75, 150, 300, 620, 1200, 1250];
    for (ours, theirs) in sizes.into_iter().flat_map(|ours| sizes.map(|theirs| (ours, theirs))) {
        let (left, right) = (numbered(0..ours), numbered((0..theirs).map(|n| n * 2)));
        let twins = left.join(&right, |a, b| a == b);
        let mut common =
            Vec::from_iter(twins.iter().map(|it| (number(left.get(it.0)), number(right.get(it.1)))));
        common.sort_unstable();
        let (expected, rest): (Vec<_>, Vec<_>) =
            (0..ours).partition(|n| n.is_multiple_of(2) && n / 2 < theirs);
        assert_eq!(common, Vec::from_iter(expected.into_iter().map(|n| (n, n))));
        assert_eq!(Vec::from_iter(left.unjoined(&twins).into_iter().map(|it| number(left.get(it)))), rest);
    }
}

#[test]
fn merges_tables_at_every_stage_of_growth() {
    let sizes = [0, 7, 140, 150, 158, 300, 1170, 1200, 2000];
    for (ours, theirs) in sizes.into_iter().flat_map(|ours| sizes.map(|theirs| (ours, theirs))) {
        let (start, mut table) = (ours / 2, numbered(0..ours));
        table.add_missing(&numbered(start..start + theirs));
        let end = ours.max(start + theirs);
        assert_eq!(table.len(), end as usize);
        (0..end).for_each(|number| _ = take(&mut table, number));
        assert!(table.is_empty(), "{ours} and {theirs}");
    }
}

#[test]
fn compaction_sheds_the_buckets_of_a_presized_table_that_stayed_empty() {
    let mut table = Table::<Numbered>::with_capacity(100_000);
    put(&mut table, 7, b"");
    assert!(table.is_sparse());
    while table.compact(100, |_, _, _| {}) {}
    assert!(table.heap_bytes() < 1024);
    assert_eq!(take(&mut table, 7), Some(7));
}
