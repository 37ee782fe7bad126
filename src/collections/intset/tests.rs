use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{IntSet, intersect};

/// Centres at which nearby values need 16, 32 and 64 bits, or straddle two widths.
const CENTRES: [i64; 7] =
    [0, i16::MAX as i64, i16::MIN as i64, 1 << 20, i32::MAX as i64, i32::MIN as i64, i64::MAX - 5000];

#[test]
fn edits_match_a_model() {
    for (seed, centre) in CENTRES.into_iter().enumerate() {
        let mut rng = StdRng::seed_from_u64(seed as u64);
        let (mut set, mut model) = (IntSet::default(), BTreeSet::new());
        for step in 0..1500 {
            let value = rng.random_range(-60..60) + if step > 300 && rng.random() { centre } else { 0 };
            assert_eq!(set.contains(value), model.contains(&value));
            if rng.random_bool(0.6) {
                assert_eq!(set.insert(value), model.insert(value));
            } else {
                assert_eq!(set.remove(value), model.remove(&value));
            }
            assert_eq!(set.get(step % 100), model.iter().nth(step % 100).copied());
        }
        assert!(set.iter().eq(model));
    }
}

#[test]
fn takes_the_narrowest_width() {
    let bytes = |values: [i64; 2]| IntSet::from_iter(values).heap_bytes();
    assert_eq!(bytes([-32768, 32767]), 4);
    assert_eq!(bytes([0, 32768]), 8);
    assert_eq!(bytes([i64::from(i32::MIN) - 1, 0]), 16);
}

#[test]
fn intersections_match_a_model() {
    let mut rng = StdRng::seed_from_u64(1);
    for round in 0..1500 {
        let (centre, spread) = (CENTRES[round % CENTRES.len()], [20, 200, 2000][round % 3]);
        let mut draw = || -> BTreeSet<i64> {
            let most = [3, 20, 40, 400][rng.random_range(0..4)];
            (0..rng.random_range(0..most)).map(|_| centre + rng.random_range(-spread..spread)).collect()
        };
        let (a, b) = (draw(), draw());
        let expected: Vec<i64> = a.intersection(&b).copied().collect();
        let (a, b) = (Vec::from_iter(a), Vec::from_iter(b));
        assert_eq!(intersect::merge_scalar(&a, &b), expected);
        assert_eq!(intersect::gallop(a.iter().copied(), &b), expected);
        assert!(IntSet::from_iter(a).intersection(&IntSet::from_iter(b)).iter().eq(expected));
    }
}
