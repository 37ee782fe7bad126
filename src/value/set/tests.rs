use std::collections::BTreeSet;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{Combined, Member, Set};
use crate::config::Config;
use crate::value::Collection;

type Model = BTreeSet<Vec<u8>>;

/// The `n`th name of one of five families, which between them reach every form and record kind.
fn name(family: usize, n: i64) -> Vec<u8> {
    match family {
        0 => n.to_string(),
        1 => ((n - 20) << (n % 7 * 8)).to_string(),
        2 => format!("user:{n}"),
        3 => [n.to_string(), format!("0{n}"), String::new(), i64::MIN.to_string()][n as usize % 4].clone(),
        _ => format!("{n:x>width$}", width = n as usize % 90),
    }
    .into_bytes()
}

/// Also checks that no member comes twice.
fn contents<'a>(members: impl Iterator<Item = Member<'a>>) -> Model {
    let mut seen = Model::new();
    members.for_each(|member| assert!(seen.insert(member.to_text().into_owned())));
    seen
}

fn scanned(set: &Set) -> Model {
    let (mut members, mut cursor) = (Vec::new(), 0);
    loop {
        cursor = set.scan(cursor, 7, |member| members.push(member));
        if cursor == 0 {
            return contents(members.into_iter());
        }
    }
}

#[test]
fn edits_match_a_model() {
    let (mut rng, config) = (SmallRng::seed_from_u64(1), Config::default());
    for (family, universe) in (0..5).flat_map(|family| [(family, 60), (family, 2000)]) {
        let (mut set, mut model) = (Set::default(), Model::new());
        for step in 0..6000 {
            let member = name(if step < 50 { 0 } else { family }, rng.random_range(0..universe));
            assert_eq!(set.contains(&*member), model.contains(&member));
            match rng.random_range(0..if step < 4000 { 10 } else { 3 }) {
                0 => assert_eq!(set.remove(&*member), model.remove(&member)),
                1 => match set.pop_random(&mut rng, <[u8]>::to_vec) {
                    Some(popped) => assert!(model.remove(&popped)),
                    None => assert!(model.is_empty()),
                },
                2 => _ = set.compact(3),
                _ => assert_eq!(set.insert(&*member, &config), model.insert(member)),
            }
            assert_eq!(set.len(), model.len());
            if step % 1000 == 0 {
                assert_eq!(scanned(&set), model);
            }
        }
        assert_eq!(contents(set.iter()), model);
    }
}

#[test]
fn algebra_matches_a_model_across_forms() {
    let (mut rng, config) = (SmallRng::seed_from_u64(2), Config::default());
    let pool: Vec<(Set, Model)> = (0..50)
        .map(|index| {
            let len = [0, 5, 100, 400, 1500][index / 10];
            let model: Model = (0..len).map(|_| name(index % 5, rng.random_range(0..len * 3 / 2))).collect();
            let mut set = Set::default();
            assert_eq!(set.insert_all(model.iter().map(Vec::as_slice), &config), model.len());
            (set, model)
        })
        .collect();
    for round in 0..240 {
        let kin = rng.random_range(0..5);
        let mut pick = || &pool[rng.random_range(0..10) * 5 + if rng.random_bool(0.7) { kin } else { 0 }];
        let (mut sets, models): (Vec<&Set>, Vec<&Model>) =
            (0..[1, 2, 2, 3, 7][round % 5]).map(|_| pick()).map(|(set, model)| (set, model)).unzip();
        let enough = if round % 4 == 0 { 40 } else { usize::MAX };
        let (result, operation): (_, fn(&Model, &Model) -> Model) = match round % 3 {
            0 => (Combined::intersection(&mut sets, enough), |a, b| a & b),
            1 if round % 2 == 1 => (Combined::union_to_store(&mut sets), |a, b| a | b),
            1 => (Combined::union(&mut sets, enough), |a, b| a | b),
            _ => (Combined::difference(sets[0], &sets[1..], enough), |a, b| a - b),
        };
        let expected = models[1..].iter().fold(models[0].clone(), |so_far, next| operation(&so_far, next));
        let found = contents(result.iter());
        assert!(found.is_subset(&expected) && found.len() >= expected.len().min(enough), "round {round}");
        let stored = result.into_set(&config);
        assert!(stored.len() == found.len() && found.iter().all(|member| stored.contains(&**member)));
    }
}

#[test]
fn an_integer_in_a_table_takes_the_bytes_that_it_needs() {
    let config = Config::default();
    let bytes = |base: i64| Set::from_integers(base..base + 10_000, &config).heap_bytes() as f64 / 10_000.0;
    let extra = bytes(1 << 55) - bytes(u32::MAX as i64 - 10_000);
    assert!((extra - 7.0).abs() < 0.5, "seven bytes against none, not {extra}");
}

#[test]
fn numbers_and_texts_are_drawn_alike() {
    let (mut rng, config) = (SmallRng::seed_from_u64(3), Config::default());
    let mut set = Set::from_integers(0..3000, &config);
    (0..1000).for_each(|n| _ = set.insert(&*name(2, n), &config));
    let drawn = (0..2000).filter(|_| set.random(&mut rng).unwrap().as_integer().is_none()).count();
    let popped = (0..2000).filter(|_| set.pop_random(&mut rng, |name| name[0] == b'u').unwrap()).count();
    assert!(drawn.abs_diff(500) < 70 && popped.abs_diff(500) < 70, "{drawn}, {popped}");
}

#[test]
fn a_long_member_changes_the_encoding_for_good_but_takes_no_table() {
    let (mut set, config, long) = (Set::default(), Config::default(), [b'x'; 65]);
    set.insert_all([&b"short"[..], &long].into_iter(), &config);
    assert!(set.heap_bytes() < 80 && set.remove(&long[..]));
    assert_eq!(set.encoding(&config), "hashtable");
}

impl Set {
    pub fn from_integers(values: std::ops::Range<i64>, config: &Config) -> Self {
        let mut set = Self::default();
        values.for_each(|value| _ = set.insert(super::Member::Integer(value), config));
        set
    }
}
