use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{FieldValue, Hash};
use crate::config::Config;
use crate::value::Collection;
use crate::value::deadlines::MemberExpiry;

fn text(value: FieldValue) -> Vec<u8> {
    value.to_text().into()
}

#[test]
fn edits_match_a_model() {
    let (mut rng, config) = (SmallRng::seed_from_u64(1), Config::default());
    for (universe, longest, encoding) in
        [(50, 64, "listpack"), (1500, 9, "hashtable"), (300, 400, "hashtable"), (20, 400, "hashtable")]
    {
        let (mut hash, mut model) = (Hash::default(), BTreeMap::<Vec<u8>, Vec<u8>>::new());
        for step in 0..6000 {
            let n = rng.random_range(0..universe);
            let name = format!("{n:x>width$}", width = n % longest).into_bytes();
            // A value that equals a name must not be taken for one.
            let value = match step % 5 {
                0 => b"x2".to_vec(),
                1 => (rng.random::<i64>() >> (step % 64)).to_string().into(),
                2 => ["-0", "007", "-9223372036854775808", "9223372036854775808"][step % 4].into(),
                _ => vec![step as u8; step % longest],
            };
            assert_eq!(hash.get(&name).map(text).as_ref(), model.get(&name));
            match rng.random_range(0..if step < 4000 { 6 } else { 2 }) {
                0 => assert_eq!(hash.remove(&name, text), model.remove(&name)),
                1 => _ = hash.compact(3),
                _ => assert_eq!(hash.insert(&name, &value, &config), model.insert(name, value).is_none()),
            }
        }
        let mut pairs: Vec<_> = hash.iter().map(|(name, value)| (name.to_vec(), text(value))).collect();
        pairs.sort();
        assert!(pairs.into_iter().eq(model.clone()));
        assert_eq!((hash.len(), hash.encoding(&config)), (model.len(), encoding));
    }
}

#[test]
fn hashes_with_like_names_match_their_models() {
    let (mut rng, config) = (SmallRng::seed_from_u64(2), Config::default());
    for round in 0..300 {
        let (mut hash, mut model) = (Hash::default(), Vec::<(Vec<u8>, Vec<u8>, Option<i64>)>::new());
        for step in 0..40 {
            let name = vec![b'a' + rng.random_range(0..3 + round as u8 % 3)];
            let value =
                vec![b'0' + step; if rng.random_ratio(1, 10) { 300 * (round % 2) } else { round % 7 }];
            match (rng.random_range(0..5), model.iter().position(|(other, ..)| *other == name)) {
                (0, Some(at)) => assert_eq!(hash.remove(&name, text), Some(model.remove(at).1)),
                (1 | 2, Some(at)) => hash.set_deadline(&name, *model[at].2.insert(rng.random_range(0..4))),
                (_, Some(at)) => {
                    assert!(!hash.overwrite(&name, &value, &config));
                    model[at].1 = value;
                }
                (_, None) => {
                    assert!(hash.insert(&name, &value, &config));
                    model.push((name, value, None));
                }
            }
            assert!(
                hash.iter_timed()
                    .map(|((name, value), at_ms)| (name.to_vec(), text(value), at_ms))
                    .eq(model.clone())
            );
            assert_eq!(hash.next_deadline_ms(), model.iter().filter_map(|field| field.2).min());
        }
    }
}

#[test]
fn a_record_stores_only_its_values_and_deadlines() {
    let record = || {
        let mut hash = Hash::default();
        ["name", "role", "seen"].iter().for_each(|name| _ = hash.insert(name, b"abcde", &Config::default()));
        hash.set_deadline(b"seen", 1);
        hash
    };
    let sizes = Vec::from_iter((0..5).map(|_| record().heap_bytes()));
    assert_eq!((sizes[0], sizes[4]), (3 * (5 + 6) + 8, 3 * 5 + 8));
}

#[test]
fn a_number_takes_only_the_bytes_that_it_needs() {
    let mut hash = Hash::default();
    hash.insert(&b"at"[..], b"1700000000", &Config::default());
    assert_eq!(hash.heap_bytes(), (1 + 2) + (1 + 4));
}

#[test]
fn deadlines_follow_fields_into_a_table_and_through_its_moves() {
    let (mut hash, config) = (Hash::default(), Config::default());
    for n in 0..3000 {
        hash.insert(&n.to_string(), b"value", &config);
        hash.set_deadline(n.to_string().as_bytes(), n);
    }
    for n in 0..3000 {
        match n % 4 {
            0 => _ = hash.overwrite(&n.to_string(), &vec![0; n % 90], &config),
            1 => {}
            _ => _ = hash.remove(&n.to_string(), |_| ()),
        }
    }
    while hash.compact(7) {}
    let expired = hash.remove_expired(3000, usize::MAX).into_iter().map(|field| field.name.into_vec());
    assert!(expired.eq((0..3000).filter(|n| n % 4 < 2).map(|n| n.to_string().into_bytes())));
}
