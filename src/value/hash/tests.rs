use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::Hash;
use crate::config::Config;
use crate::value::Collection;

#[test]
fn edits_match_a_model() {
    let (mut rng, config) = (SmallRng::seed_from_u64(1), Config::default());
    for (universe, longest, encoding) in
        [(50, 64, "listpack"), (1500, 9, "hashtable"), (300, 400, "hashtable")]
    {
        let (mut hash, mut model) = (Hash::default(), BTreeMap::<Vec<u8>, Vec<u8>>::new());
        for step in 0..6000 {
            let n = rng.random_range(0..universe);
            let name = format!("{n:x>width$}", width = n % longest).into_bytes();
            // A value that equals a name must not be taken for one.
            let value = if step % 5 == 0 { b"x2".to_vec() } else { vec![step as u8; step % longest] };
            assert_eq!(hash.get(&name), model.get(&name).map(Vec::as_slice));
            match rng.random_range(0..if step < 4000 { 6 } else { 2 }) {
                0 => assert_eq!(hash.remove(&name, <[u8]>::to_vec), model.remove(&name)),
                1 => _ = hash.compact(3),
                _ => assert_eq!(hash.insert(&name, &value, &config), model.insert(name, value).is_none()),
            }
        }
        let mut pairs: Vec<_> = hash.iter().collect();
        pairs.sort();
        assert!(pairs.into_iter().eq(model.iter().map(|(name, value)| (&**name, &**value))));
        assert_eq!((hash.len(), hash.encoding(&config)), (model.len(), encoding));
    }
}
