//! Streams against plain ordered maps.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::sorted_map::SortedMap;
use super::{Goal, Group, Id, Idempotency, References, Retention, Stream, StreamEntry, Trim, content_token};
use crate::config::Config;
use crate::value::Collection;

/// Each pending id with its owner and time, in the order of the last change.
type PendingModel = Vec<(Id, Option<([u8; 1], i64)>)>;
type Fields = Vec<(Vec<u8>, Vec<u8>)>;

fn append(stream: &mut Stream, id: Id, fields: &Fields, config: &Config) {
    let pairs = fields.iter().map(|(name, value)| (&name[..], &value[..]));
    stream.entries_mut().append(id, pairs, config).unwrap();
}

fn numbered(len: u64, value: &[u8], config: &Config) -> Stream {
    let mut stream = Stream::default();
    for ms in 1..=len {
        append(&mut stream, Id::new(ms, 0), &vec![(b"f".to_vec(), value.to_vec())], config);
    }
    stream
}

fn unpack(entry: StreamEntry) -> (Id, Fields) {
    (entry.id, entry.fields().map(|(name, value)| (name.to_vec(), value.to_vec())).collect())
}

fn random_fields(rng: &mut StdRng) -> Fields {
    let odd = ["", "-0", "007", "-1", "18014398509481983", "18014398509481984", "-9223372036854775808"];
    let field = |rng: &mut StdRng| {
        let value = match rng.random_range(0..4) {
            0 => odd.choose(rng).unwrap().to_string(),
            1 => (rng.random::<i64>() >> rng.random_range(0..64)).to_string(),
            _ => "x".repeat(1 << rng.random_range(0..9)),
        };
        (["name", "7"].choose(rng).unwrap().as_bytes().to_vec(), value.into_bytes())
    };
    (0..rng.random_range(1..3)).map(|_| field(rng)).collect()
}

fn exactly(goal: Goal, references: References) -> Trim {
    Trim { goal, is_approximate: false, limit: usize::MAX, references }
}

#[test]
fn entries_match_a_model() {
    for seed in 0..30 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut config = Config::default();
        config.stream_node_max_entries = rng.random_range(0..12);
        let (mut stream, mut model) = (Stream::default(), BTreeMap::new());
        for _ in 0..400 {
            let last = stream.entries().last_id();
            let mut near =
                || Id::new(last.ms.saturating_sub(rng.random_range(0..30)), rng.random_range(0..3));
            let (id, other) = (near(), near());
            match rng.random_range(0..40) {
                0 => {
                    stream.trim(&exactly(Goal::MinId(id), References::Keep));
                    model = model.split_off(&id);
                }
                1 => {
                    let max_len = rng.random_range(0..60);
                    let trimmed = stream.trim(&exactly(Goal::MaxLen(max_len), References::Keep));
                    assert_eq!(trimmed.count, model.len().saturating_sub(max_len));
                    (0..trimmed.count).for_each(|_| drop(model.pop_first()));
                }
                2 => assert_eq!(stream.entries_mut().set_last_id(id), model.keys().all(|&key| key <= id)),
                3..20 => assert_eq!(stream.entries_mut().delete(id), model.remove(&id).is_some()),
                step => {
                    let id = if step < 28 { last.successor().unwrap() } else { Id::new(last.ms + 1, 0) };
                    let fields = random_fields(rng);
                    append(&mut stream, id, &fields, &config);
                    model.insert(id, fields);
                }
            }
            let entries = stream.entries();
            let within = || model.clone().into_iter().filter(|(key, _)| (id..=other).contains(key));
            assert!(entries.range(id..=other).map(unpack).eq(within()));
            assert!(entries.range_reversed(id..=other).map(unpack).eq(within().rev()));
            assert!(
                entries.after(id).map(|entry| entry.id).eq(model.keys().copied().filter(|&key| key > id))
            );
            assert_eq!(entries.get(id).map(|entry| unpack(entry).1).as_ref(), model.get(&id));
            assert_eq!(entries.first_id(), model.keys().next().copied().unwrap_or_default());
            assert_eq!(entries.len(), model.len());
        }
        stream.trim(&exactly(Goal::MaxLen(0), References::Keep));
        assert_eq!(stream.heap_bytes(), Stream::default().heap_bytes());
    }
}

#[test]
fn ids_keep_their_extremes() {
    let mut stream = Stream::default();
    let ids = [Id::new(0, u64::MAX), Id::new(1, 0), Id::new(u64::MAX, 0), Id::MAX];
    for id in ids {
        append(&mut stream, id, &vec![(vec![], vec![])], &Config::default());
    }
    assert!(stream.entries().iter().rev().map(|entry| entry.id).eq(ids.into_iter().rev()));
    assert_eq!((ids[0].successor(), Id::MAX.successor(), Id::MIN.predecessor()), (Some(ids[1]), None, None));
    assert_eq!(&*Id::MAX.text(), b"18446744073709551615-18446744073709551615");
}

#[test]
fn an_approximate_trim_takes_whole_blocks_within_its_limit() {
    let mut stream = numbered(1050, b"v", &Config::default());
    let mut trim = Trim { is_approximate: true, limit: 250, ..exactly(Goal::MaxLen(420), References::Keep) };
    assert_eq!(stream.trim(&trim).count, 200);
    trim.limit = usize::MAX;
    assert_eq!(stream.trim(&trim).count, 400);
    trim.goal = Goal::MinId(Id::new(800, 0));
    assert_eq!(stream.trim(&trim).count, 100);
}

#[test]
fn a_small_entry_takes_less_than_the_ten_bytes_of_a_listpack() {
    assert!(numbered(10_000, b"7", &Config::default()).heap_bytes() < 7 * 10_000);
}

#[test]
fn trimming_respects_or_deletes_references() {
    let mut stream = numbered(300, b"v", &Config::default());
    let mut group = Group::new(Id::new(250, 0), None);
    group.release(Id::new(2, 0), 1);
    stream.add_group(b"g", group);

    let trimmed = stream.trim(&exactly(Goal::MaxLen(0), References::Respect));
    assert_eq!((trimmed.count, trimmed.last_hole), (249, Some(Id::new(250, 0))));
    assert!(stream.entries().iter().all(|entry| stream.is_wanted(entry.id)));

    let trimmed = stream.trim(&exactly(Goal::MaxLen(10), References::Delete));
    assert_eq!((trimmed.count, trimmed.acknowledged), (41, vec![vec![Id::new(2, 0)]]));
    assert_eq!(stream.group(b"g").unwrap().pending_len(), 0);
}

#[test]
fn a_known_lag_is_the_number_of_unread_entries() {
    for seed in 0..100 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (mut stream, mut group) = (numbered(40, b"v", &Config::default()), Group::default());
        assert_eq!(group.lag(stream.entries()), Some(40));
        loop {
            if rng.random_ratio(1, 8) {
                stream.entries_mut().delete(Id::new(rng.random_range(1..40), 0));
            }
            let entries = stream.entries();
            let unread = entries.after(group.last_delivered_id).count() as i64;
            assert!(group.lag(entries).is_none_or(|lag| lag == unread));
            let Some(next) = entries.after(group.last_delivered_id).next() else { break };
            group.advance(next.id, entries);
        }
        assert_eq!(group.lag(stream.entries()), Some(0));
    }
}

#[test]
fn pending_lists_match_a_model() {
    for seed in 0..30 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut group = Group::default();
        let mut model = PendingModel::new();
        for step in 0..300 {
            // Ids and times both drift upwards, so that some deliveries are in order.
            let (id, name) = (Id::new(step / 2 + rng.random_range(0..8), 0), [rng.random_range(0..5)]);
            let len_before = model.len();
            if rng.random_ratio(1, 20) {
                model.retain(|(_, owner)| owner.is_none_or(|(owner, _)| owner != name));
                assert_eq!(group.remove_consumer(&name).unwrap_or(0), len_before - model.len());
                continue;
            }
            model.retain(|&(other, _)| other != id);
            let was_pending = model.len() < len_before;
            match rng.random_range(0..5) {
                0 => assert_eq!(group.acknowledge(id), was_pending),
                1 => {
                    assert_eq!(group.release(id, 1), was_pending);
                    model.push((id, None));
                }
                delay_ms => {
                    let time_ms = delay_ms + step as i64 / 3;
                    let (owner, _) = group.see_consumer(&name, 0);
                    assert_eq!(group.assign(id, owner, time_ms, 1), was_pending);
                    model.push((id, Some((name, time_ms))));
                }
            }
            check_pending(&mut group, model.clone());
        }
    }
}

fn check_pending(group: &mut Group, mut model: PendingModel) {
    model.sort_by_key(|(_, owner)| owner.map(|(_, time_ms)| time_ms));
    let released: Vec<_> = model.iter().filter(|(_, owner)| owner.is_none()).map(|&(id, _)| id).collect();
    assert_eq!((group.released_len(), group.released()), (released.len(), released));
    assert!(group.pending_by_age(Id::MIN, |_| true).map(|(id, _)| id).eq(model.iter().map(|&(id, _)| id)));
    model.sort();
    for (name, consumer) in group.consumers() {
        let owned = model.iter().filter(|(_, owner)| owner.is_some_and(|(owner, _)| owner == name));
        let found = group.pending_of(consumer, Id::MIN).map(|(id, last)| (id, group.owner_name(&last)));
        assert!(found.eq(owned.map(|&(id, _)| (id, Some(name)))));
    }
}

#[test]
fn a_claim_steps_over_a_deleted_entry_only_once() {
    let mut group = Group::default();
    let (owner, _) = group.see_consumer(b"c", 0);
    (1..=100).for_each(|ms| _ = group.assign(Id::new(ms, 0), owner, 0, 1));
    let mut first = |is_in_stream: fn(Id) -> bool| {
        group.pending_by_age(Id::MIN, is_in_stream).next().map(|(id, _)| id.ms)
    };
    assert_eq!(first(|id| id.ms > 90), Some(91));
    assert_eq!(first(|_| true), Some(91));
    assert_eq!(group.pending_len(), 100);
    assert!(group.acknowledge(Id::new(1, 0)));
}

#[test]
fn a_sorted_map_matches_a_tree() {
    let rng = &mut StdRng::seed_from_u64(1);
    let (mut map, mut model) = (SortedMap::default(), BTreeMap::new());
    for step in 0..12_000 {
        let key = if rng.random_ratio(1, 3) { step / 10 } else { rng.random_range(0..=step / 10) };
        if rng.random_ratio(if step / 2000 % 2 == 0 { 9 } else { 1 }, 10) {
            assert_eq!(map.insert(key, step), model.insert(key, step));
        } else {
            assert_eq!(map.remove(&key), model.remove(&key));
        }
        let key = rng.random_range(0..=step / 10);
        assert_eq!((map.len(), map.get(&key)), (model.len(), model.get(&key)));
        if step % 50 == 0 {
            assert!(map.iter().map(|(key, value)| (key, value)).eq(&model));
            assert!(map.iter_from(key).rev().map(|(key, value)| (key, value)).eq(model.range(key..).rev()));
        }
    }
}

#[test]
fn a_sorted_map_takes_little_more_than_its_items() {
    for len in [1, 10_000] {
        let mut map = SortedMap::<u128, u128>::default();
        (0..len).for_each(|key| _ = map.insert(key, key));
        assert!(map.heap_bytes() <= 36 * map.len());
    }
}

#[test]
fn tokens_are_forgotten_by_count_and_by_age() {
    let mut memory = Idempotency::default();
    memory.set_retention(Retention { duration_s: 10, max_tokens: 2 });
    for (token, ms) in [(b"a", 1000), (b"b", 2000), (b"c", 5000)] {
        memory.record(b"p", token, Id::new(ms, 0));
    }
    assert_eq!(memory.find(b"p", b"a", 5000), None);
    assert_eq!(memory.find(b"p", b"b", 5000), Some(Id::new(2000, 0)));
    assert_eq!(memory.find(b"q", b"b", 5000), None);
    assert_eq!(memory.producers(12_000).map(|(_, tokens)| tokens.len()).sum::<usize>(), 1);
    assert_eq!(memory.find(b"p", b"b", 12_000), None);
    assert_eq!(memory.producers(15_000).count(), 0);
}

#[test]
fn a_content_token_ignores_order_but_not_where_a_name_ends() {
    let token =
        |pairs: &[(&str, &str)]| content_token(pairs.iter().map(|(a, b)| (a.as_bytes(), b.as_bytes())));
    assert_eq!(token(&[("a", "1"), ("b", "2")]), token(&[("b", "2"), ("a", "1")]));
    assert_ne!(token(&[("ab", "c")]), token(&[("a", "bc")]));
}
