use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::MemberExpiry;
use crate::config::Config;
use crate::value::hash::Hash;
use crate::value::set::Set;

fn expiry_matches_a_model<C: MemberExpiry + Default>(payload: &[u8]) {
    let (mut rng, config) = (SmallRng::seed_from_u64(1), Config::default());
    for universe in [10, 80, 200, 2000] {
        let (mut collection, mut model) = (C::default(), BTreeMap::<Vec<u8>, Option<i64>>::new());
        for now_ms in 0..8000 {
            let name = rng.random_range(0..universe).to_string().into_bytes();
            assert_eq!(collection.deadline_ms(&name), model.get(&name).copied().flatten());
            match (rng.random_range(if now_ms < 5000 { 0 } else { 7 }..10), model.get_mut(&name)) {
                (..7, _) => {
                    let deadline_ms = now_ms + rng.random_range(0..universe * 2);
                    collection.restore_member(&name, payload, &config);
                    collection.set_deadline(&name, deadline_ms);
                    model.insert(name, Some(deadline_ms));
                }
                (7, Some(deadline)) => {
                    assert_eq!(collection.clear_deadline(&name), deadline.take().is_some())
                }
                (8, _) => assert_eq!(collection.take_member(&name).is_some(), model.remove(&name).is_some()),
                _ => {
                    let due = model.values().flatten().filter(|&&at_ms| at_ms <= now_ms).count();
                    assert_eq!(collection.count_due(now_ms, 3), due.min(3));
                    assert!(model.is_empty() || collection.has_all_expired(now_ms) == (due == model.len()));
                    collection.hide_expired(now_ms);
                    assert_eq!(collection.len(), model.len() - due);
                    collection.unhide((now_ms % 2 == 0).then_some(&[&name[..]][..]), &config);
                    for expired in collection.remove_expired(now_ms, usize::MAX) {
                        assert!(expired.deadline_ms <= now_ms && *expired.payload == *payload);
                        assert_eq!(model.remove(&*expired.name), Some(Some(expired.deadline_ms)));
                    }
                    assert_eq!(collection.next_deadline_ms(), model.values().flatten().min().copied());
                    assert!(collection.next_deadline_ms().is_none_or(|next_ms| next_ms > now_ms));
                }
            }
            assert_eq!(collection.len(), model.len());
        }
    }
}

#[test]
fn a_set_expires_like_a_model() {
    expiry_matches_a_model::<Set>(b"");
}

#[test]
fn a_hash_expires_like_a_model() {
    expiry_matches_a_model::<Hash>(b"value");
}
