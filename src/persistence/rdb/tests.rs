use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::format::checksum;
use super::payload::{self, Payload};
use super::{Error, ExpiredKeys, Loaded, Snapshot, load};
use crate::config::Config;
use crate::keyspace::{Database, Key, Usage};
use crate::persistence::digest;
use crate::value::deadlines::MemberExpiry;
use crate::value::hash::Hash;
use crate::value::list::{Element, End, List};
use crate::value::set::Set;
use crate::value::sorted_set::SortedSet;
use crate::value::stream::{Group, Id, Stream};
use crate::value::{Value, ValueRef};

const NOW_MS: i64 = 1_000_000;

/// Every type with `size` members, and then the same with all that older versions cannot hold.
fn values(size: u64, config: &Config) -> [Vec<Value>; 2] {
    let (mut list, mut set, mut sorted_set, mut hash) =
        (List::default(), Set::default(), SortedSet::default(), Hash::default());
    let (mut stream, mut group) = (Stream::new(config), Group::new(Id::new(1, 0), Some(1)));
    let (consumer, _) = group.see_consumer(b"ann", NOW_MS);
    for i in 1..=size {
        let name = [format!("{}", i.pow(5)), format!("m{i}"), format!("{i:040}")][i as usize % 3]
            .clone()
            .into_bytes();
        list.push(End::Back, Element::new(&name), config);
        set.insert(&*name, config);
        sorted_set.insert(&name, (i as f64 / 7.0).try_into().unwrap(), config);
        hash.insert(&name, &name, config);
        let (id, field): (_, &[u8]) = (Id::new(i, size - i), if i % 5 == 0 { b"g" } else { b"f" });
        stream.entries_mut().append(id, [(field, &*name)].into_iter(), config).unwrap();
        group.assign(id, consumer, NOW_MS, i);
    }
    stream.add_group(b"readers", group.clone());
    let all = |set: &Set, sorted_set: &SortedSet, hash: &Hash, stream: &Stream| {
        vec![set.clone().into(), sorted_set.clone().into(), hash.clone().into(), stream.clone().into()]
    };
    let mut plain: Vec<Value> = all(&set, &sorted_set, &hash, &stream);
    plain.extend([list.into(), b"ab".repeat(size as usize * 200).into()]);
    set.set_deadline(b"m1", 2 * NOW_MS);
    sorted_set.set_deadline(b"m1", 3 * NOW_MS);
    hash.set_deadline(b"m1", 4 * NOW_MS);
    group.release(Id::new(1, size - 1), 2);
    stream.add_group(b"others", group);
    stream.idempotency_mut().record(b"producer", b"token", Id::new(1, size - 1));
    [plain, all(&set, &sorted_set, &hash, &stream)]
}

fn keyspace_of(values: Vec<Value>, config: &Config) -> Vec<Database> {
    let mut keyspace = Database::all_empty(config);
    for (i, value) in values.into_iter().enumerate() {
        keyspace[i % 2].load(Key::new(&[i as u8]), value, (i == 0).then_some(NOW_MS + 1), Usage::at(NOW_MS));
    }
    keyspace
}

fn save(databases: &[Database], config: &Config) -> Vec<u8> {
    let (mut bytes, aux) = (Vec::new(), vec![("repl-offset", "7".into())]);
    Snapshot { databases, now_ms: NOW_MS, config, libraries: vec![b"source"], aux }
        .write(&mut bytes)
        .unwrap();
    bytes
}

fn load_at(now_ms: i64, mut bytes: &[u8], expired: ExpiredKeys) -> Result<Loaded, Error> {
    load(&mut bytes, None, expired, now_ms, &Config::default())
}

fn resealed(mut payload: Vec<u8>) -> Vec<u8> {
    let ((summed, sum), mut digest) = (payload.split_last_chunk_mut().unwrap(), checksum());
    digest.update(summed);
    *sum = digest.finalize().to_le_bytes();
    payload
}

#[test]
fn a_snapshot_reads_back_from_the_oldest_version_that_holds_it() {
    let config = Config::default();
    for size in [4, 1500] {
        for (values, header) in values(size, &config).into_iter().zip([b"REDIS0011", b"REDIS0014"]) {
            let keyspace = keyspace_of(values, &config);
            let bytes = save(&keyspace, &config);
            let loaded = load_at(NOW_MS, &bytes, ExpiredKeys::Drop).unwrap();
            assert!(bytes.starts_with(header));
            assert_eq!((loaded.aux.get("repl-offset"), loaded.bytes), (Some(&b"7"[..]), bytes.len() as u64));
            assert_eq!(
                digest::of_data(&loaded.databases, loaded.libraries, 0),
                digest::of_data(&keyspace, ["source"], 0)
            );
        }
    }
}

#[test]
fn expired_keys_are_dropped_only_on_request() {
    let config = Config::default();
    let bytes = save(&keyspace_of(vec![vec![1].into(), vec![2].into()], &config), &config);
    let counts = |expired| load_at(NOW_MS + 2, &bytes, expired).map(|it| (it.keys, it.expired_keys)).unwrap();
    assert_eq!([counts(ExpiredKeys::Drop), counts(ExpiredKeys::Keep)], [(1, 1), (2, 0)]);
}

#[test]
fn a_snapshot_that_is_cut_or_changed_anywhere_is_refused() {
    let config = Config::default();
    let bytes = save(&keyspace_of(values(3, &config).concat(), &config), &config);
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        assert!(load_at(NOW_MS, &bytes[..at], ExpiredKeys::Keep).is_err(), "cut at {at}");
        assert!(load_at(NOW_MS, &changed, ExpiredKeys::Keep).is_err(), "changed at {at}");
    }
}

#[test]
fn a_damaged_payload_with_a_good_checksum_is_refused_or_sound() {
    let (config, mut rng) = (Config::default(), SmallRng::seed_from_u64(5));
    for value in values(6, &config).concat() {
        let sound = payload::of_value(value.as_ref(), &config);
        for _ in 0..1500 {
            let mut damaged = sound.clone();
            for _ in 0..rng.random_range(1..3) {
                damaged[rng.random_range(0..sound.len() - 10)] = rng.random();
            }
            assert!(damaged == sound || Payload::verify(&damaged).is_none());
            if let Ok(value) = Payload::verify(&resealed(damaged)).unwrap().value(&config) {
                let again = payload::of_value(value.as_ref(), &config);
                assert!(Payload::verify(&again).unwrap().value(&config).is_ok());
            }
        }
    }
}

#[test]
fn a_huge_count_in_a_small_payload_is_refused() {
    for kind in 0..=u8::MAX {
        let payload = resealed([&[kind, 0x81, 0x7f][..], &[0xff; 7], &[11, 0], &[0; 8]].concat());
        assert!(Payload::verify(&payload).unwrap().value(&Config::default()).is_err());
    }
}

#[test]
fn valkeys_field_deadlines_are_told_from_redis_s_by_the_version() {
    let bytes = b"\x16\x02\x01a\xc0\x01\0@\x94R\xa3\x03\0\0\x01b\xc0\x02\xff\xff\xff\xff\xff\xff\xff\xffP\0\xd7\xc8\xef\xadKc+\xce";
    let value = Payload::verify(bytes).unwrap().value(&Config::default()).unwrap();
    let ValueRef::Hash(hash) = value.as_ref() else { panic!("not a hash") };
    assert_eq!([hash.deadline_ms(b"a"), hash.deadline_ms(b"b")], [Some(4_000_000_000_000), None]);
}

#[test]
fn libraries_read_back_from_their_payload() {
    let config = Config::default();
    let bytes = payload::of_libraries(["one", "two"], &config);
    assert_eq!(Payload::verify(&bytes).unwrap().libraries(&config).unwrap(), [b"one", b"two"]);
}
