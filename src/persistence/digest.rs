//! A fingerprint of the data that does not depend on encodings, on hash order, or on what has expired.
//!
//! It tells whether a snapshot and a log agree. So it leaves out what a log does not record exactly: when a
//! stream's consumers were last seen, and the like.

use std::hash::Hash;

use xxhash_rust::xxh3::Xxh3Default;

use crate::keyspace::{Database, Entry};
use crate::value::deadlines::MemberExpiry;
use crate::value::sorted_set::{Direction, Score, SortedSet};
use crate::value::stream::{Id, Stream};
use crate::value::{ValueRef, hyperloglog};

pub fn of_data(databases: &[Database], libraries: impl IntoIterator<Item: AsRef<[u8]>>, now_ms: i64) -> u128 {
    let keys = databases.iter().enumerate().flat_map(|(db, database)| {
        database.iter().filter_map(move |entry| {
            Some(of((db, database.is_blessed(entry.key()), of_entry(entry, now_ms)?)))
        })
    });
    unordered(keys.chain(libraries.into_iter().map(|source| of(source.as_ref())))).unwrap_or(0)
}

fn of_entry(entry: Entry, now_ms: i64) -> Option<u128> {
    let contents = of_value(entry, now_ms)?;
    Some(of((entry.key(), entry.deadline_ms(), entry.value().kind().name(), contents)))
}

/// None if all of it has expired.
pub fn of_value(entry: Entry, now_ms: i64) -> Option<u128> {
    let whole = entry.value().with_hidden_members();
    match whole.as_ref().map_or(entry.value(), |whole| whole.as_ref()) {
        _ if entry.is_expired(now_ms) => None,
        // Servers may lay the same HyperLogLog out differently.
        ValueRef::String(string) => Some(hyperloglog::count(string).map_or_else(|_| of(string), of)),
        ValueRef::List(list) => {
            unordered(list.iter().enumerate().map(|(at, it)| it.with_bytes(|it| of((at, it)))))
        }
        ValueRef::Set(set) => unordered(
            set.iter().filter_map(|member| member.with_text(|name| of_member(set, name, (), now_ms))),
        ),
        ValueRef::SortedSet(set) => of_sorted_set(set, now_ms),
        ValueRef::Hash(hash) => unordered(
            hash.iter()
                .filter_map(|(name, value)| value.with_text(|value| of_member(hash, name, value, now_ms))),
        ),
        ValueRef::Stream(stream) => of_stream(stream),
        ValueRef::Array(array) => Some(of(array)),
        ValueRef::Json(json) => Some(of(json)),
        ValueRef::Bloom(filter) => Some(of(filter)),
        ValueRef::Cuckoo(filter) => Some(of(filter)),
        ValueRef::CountMin(sketch) => Some(of(sketch)),
        ValueRef::TopK(sketch) => Some(of(sketch)),
        ValueRef::TDigest(sketch) => Some(of(sketch)),
    }
}

fn of_member(collection: &impl MemberExpiry, name: &[u8], payload: impl Hash, now_ms: i64) -> Option<u128> {
    let deadline_ms = collection.deadline_ms(name);
    deadline_ms.is_none_or(|deadline_ms| deadline_ms > now_ms).then(|| of((name, payload, deadline_ms)))
}

fn of_sorted_set(set: &SortedSet, now_ms: i64) -> Option<u128> {
    let members = set.iter(Direction::Ascending).filter_map(|(name, score)| {
        let bits = match score {
            // Adding zero turns -0 into 0, as some of Redis's encodings do.
            Score::Double(number) => (*number + 0.0).to_bits(),
            Score::Int64(number) => number as u64,
        };
        name.with_text(|name| of_member(set, name, bits, now_ms))
    });
    unordered(members.enumerate().map(|ranked| of((set.settings(), ranked))))
}

fn of_stream(stream: &Stream) -> Option<u128> {
    let fields = stream.entries().iter().flat_map(|entry| {
        let elements = entry.fields().flat_map(<[_; 2]>::from).enumerate();
        elements.map(move |(at, element)| element.with_bytes(|bytes| of((u128::from(entry.id), at, bytes))))
    });
    let groups = stream.groups().map(|(name, group)| {
        let pending =
            group.pending_from(Id::MIN).map(|(id, last)| of((u128::from(id), group.owner_name(&last))));
        of((name, u128::from(group.last_delivered_id), unordered(pending)))
    });
    unordered(fields.chain(groups).chain([of(u128::from(stream.entries().last_id()))]))
}

fn of(item: impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    item.hash(&mut hasher);
    hasher.digest128()
}

fn unordered(digests: impl Iterator<Item = u128>) -> Option<u128> {
    digests.reduce(u128::wrapping_add)
}
