use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::modulus::Modulus;
use super::top_k::Budget;
use super::*;

const ROOM: Room = Room(1 << 20);

fn name(number: u32) -> [u8; 4] {
    number.to_le_bytes()
}

fn through_chunks<F: Chunked>(filter: &F) -> F {
    let (mut copy, mut cursor) = (F::from_header(&filter.header(), ROOM).unwrap(), 1);
    while let Some(chunk) = filter.chunk_after(cursor) {
        cursor += chunk.len();
        copy.load_chunk(cursor, chunk).unwrap();
    }
    copy
}

#[test]
fn a_modulus_gives_the_remainder() {
    let mut rng = SmallRng::seed_from_u64(1);
    for _ in 0..20_000 {
        let divisor = (rng.random::<u64>() >> rng.random_range(1..64)).max(1);
        for number in [0, divisor, rng.random(), u64::MAX] {
            assert_eq!(Modulus::new(divisor as usize).reduce(number) as u64, number % divisor);
        }
    }
}

#[test]
fn a_bloom_filter_forgets_nothing_and_keeps_to_its_error() {
    let options = bloom::Options { capacity: 100, error: 0.02, expansion: 2, scales: true };
    let mut filter = Bloom::new(options, &mut { ROOM }).unwrap();
    (0..5000).for_each(|number| _ = filter.add(&name(number), &mut { ROOM }).unwrap());
    let filter = through_chunks(&filter);
    assert!((0..5000).all(|number| filter.contains(&name(number))));
    assert!((5000..15_000).filter(|&number| filter.contains(&name(number))).count() < 250);
}

#[test]
fn a_cuckoo_filter_forgets_only_what_is_removed() {
    for expansion in [0, 1] {
        let shape = cuckoo::Shape { buckets: 32, bucket_size: 3, iterations: 10, expansion };
        let mut filter = Cuckoo::new(shape, &mut { ROOM }).unwrap();
        let (mut rng, mut model) = (SmallRng::seed_from_u64(2), Vec::new());
        for round in 0..4000 {
            let number = rng.random_range(0..1000);
            if !model.is_empty() && rng.random_bool(if round < 2000 { 0.4 } else { 0.6 }) {
                assert!(filter.remove(&name(model.swap_remove(number as usize % model.len()))));
            } else if filter.add(&name(number), false, &mut { ROOM }).is_ok() {
                model.push(number);
            }
        }
        let filter = through_chunks(&filter);
        assert!(model.iter().all(|&number| filter.contains(&name(number))));
        assert_eq!(filter.items, model.len() as u64);
    }
}

#[test]
fn a_cuckoo_filter_gives_up_early_unless_the_item_is_replayed() {
    let shape = cuckoo::Shape { buckets: 512, bucket_size: 255, iterations: u16::MAX, expansion: 0 };
    let mut filter = Cuckoo::new(shape, &mut { ROOM }).unwrap();
    let refused = (0..).map(name).find(|item| filter.add(item, false, &mut { ROOM }).is_err()).unwrap();
    assert!(filter.items > 512 * 250);
    assert_eq!(filter.add(&refused, true, &mut { ROOM }), Ok(()));
}

#[test]
fn a_top_k_wears_down_about_as_far_once_its_budget_is_spent() {
    const ROWS: u32 = 200;
    let new = |decay, count| {
        let mut sketch = TopK::new(1, 1, ROWS.into(), decay, &mut { ROOM }).unwrap();
        sketch.add(b"old", count, &mut Budget::default());
        sketch
    };
    let spent = &mut Budget::default();
    new(1.0, 100_000).add(b"new", 100_000, spent);
    let cases = [(1.0, 900, 500), (1.0, 500, 900), (0.9, 30, 2000), (0.9, 80, 2000), (0.999, 2000, 3000)];
    for (decay, count, increment) in cases {
        let [drawn, reckoned] = [&mut Budget::default(), &mut *spent].map(|budget| {
            let mut sketch = new(decay, count);
            sketch.add(b"new", increment, budget);
            (sketch.grid().cells().iter().map(|cell| cell.count).sum::<u32>(), sketch.draws().0)
        });
        let margin = if decay < 1.0 { drawn.0 / 100 } else { 0 };
        assert!(drawn.0.abs_diff(reckoned.0) <= margin && drawn.1 != reckoned.1, "{drawn:?} {reckoned:?}");
    }
}

#[test]
fn counts_are_bounded_from_either_side() {
    let mut above = CountMin { counters: Grid::new(200, 4, &mut { ROOM }).unwrap(), total: 0 };
    let mut below = TopK::new(3, 50, 4, 0.9, &mut { ROOM }).unwrap();
    let (mut rng, mut model) = (SmallRng::seed_from_u64(3), BTreeMap::new());
    for _ in 0..20_000 {
        let (item, increment) = (name(1000 / rng.random_range(1..1000)), rng.random_range(1..4));
        above.add(&item, increment.into());
        below.add(&item, increment, &mut Budget::default());
        *model.entry(item).or_default() += increment;
    }
    assert!(model.iter().all(|(item, count)| (below.estimate(item)..=above.estimate(item)).contains(count)));
    assert!(below.list().iter().map(|&(item, _)| item).eq([1, 2, 3].map(name)));
}

#[test]
fn a_t_digest_is_close_and_answers_alike_once_stored() {
    let (mut rng, mut digest) = (SmallRng::seed_from_u64(4), TDigest::new(100, ROOM).unwrap());
    let mut copy = digest.clone();
    for round in 0..20_000 {
        let value = rng.random_range(0..1000).into();
        [&mut digest, &mut copy].into_iter().for_each(|digest| digest.add(value));
        if round % 777 == 0 {
            copy = TDigest::from_parts(copy.stored()).unwrap();
        }
    }
    let (values, copied) = (digest.distribution().unwrap(), copy.distribution().unwrap());
    for share in [0.0, 0.01, 0.3, 0.5, 0.99, 1.0] {
        assert_eq!(values.quantile(share), copied.quantile(share));
        assert!((values.quantile(share) - 1000.0 * share).abs() < 15.0);
        assert!((values.share_below(1000.0 * share) - share).abs() < 0.015);
    }
}
