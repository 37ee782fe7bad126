//! The forms of Redis 8.10 and later and of Valkey 9.2, built here from their public descriptions.

use std::io::Write;

use roaring::RoaringTreemap;

use super::{ExpiredKeys, Loaded, load};
use crate::config::Config;
use crate::persistence::digest;

fn file(header: &[u8], records: &[&[u8]]) -> Vec<u8> {
    [header, &records.concat(), b"\xff", &[0; 8]].concat()
}

fn read(bytes: &[u8]) -> Result<Loaded, String> {
    load(&mut &*bytes, Some(bytes.len() as u64), ExpiredKeys::Keep, 0, &Config::default())
        .map_err(|it| it.to_string())
}

/// Also tries every cut and a change to every byte, none of which may panic.
fn assert_same(later: &[u8], classic: &[&[u8]]) {
    let digest = |bytes| digest::of_data(&read(bytes).unwrap().databases, [""; 0], 0);
    assert_eq!(digest(later), digest(&file(b"REDIS0011", classic)));
    for at in 0..later.len() {
        assert!(read(&later[..at]).is_err(), "cut at {at}");
        _ = read(&[&later[..at], &[later[at] ^ 0x11], &later[at + 1..]].concat());
    }
}

/// Of numbers below 128, as an RDB string.
fn listpack(numbers: &[u8]) -> Vec<u8> {
    let len = 7 + 2 * numbers.len() as u8;
    let elements = numbers.iter().flat_map(|&number| [number, 1]);
    [len, len, 0, 0, 0, numbers.len() as u8, 0].into_iter().chain(elements).chain([0xff]).collect()
}

#[test]
fn hashes_take_their_names_from_templates() {
    let (template, values) = (b"\xf2\x07\x02\x011\x012", &listpack(&[7, 3, 4]));
    for records in [
        &[&template[..], b"\x20\x01h\x07\x013\x014"][..],
        &[template, b"\x1e\x01h", values],
        &[b"\x1f\x01h\x01\x02\x011\x012\x013\x014"],
        &[b"\x1d\x01h\x00", &listpack(&[1, 2]), values],
    ] {
        assert_same(&file(b"REDIS0015", records), &[b"\x04\x01h\x02\x011\x013\x012\x014"]);
    }
    assert!(read(&file(b"REDIS0015", &[b"\x1e\x01h", values])).is_err());
    assert!(read(&file(b"REDIS0015", &[template, b"\x1e\x01h", &listpack(&[7, 3])])).is_err());
}

#[test]
fn members_of_sets_keep_their_deadlines() {
    let earliest = &100_i64.to_le_bytes();
    let own: &[&[u8]] = &[b"\xa0\x01s\x02\x011\x012\x01", earliest, b"\x012"];
    assert_same(&file(b"REDIS0017", &[b"\x22\x01s", earliest, &listpack(&[1, 0, 2, 100])]), own);
    assert_same(&file(b"REDIS0017", &[b"\x23\x01s", earliest, b"\x02\x00\x011\x01\x012"]), own);
}

#[test]
fn a_key_stays_exempt_from_eviction() {
    let later = file(b"REDIS0017", &[b"\xf1\x00\x01a\x01v\x00\x01b\x01v"]);
    assert_same(&later, &[b"\xfa\x0dzest-no-evict\x00\x00\x01a\x01v\x00\x01b\x01v"]);
    assert_eq!([b"a", b"b"].map(|key| read(&later).unwrap().databases[0].is_blessed(key)), [true, false]);
}

#[test]
fn a_roaring_bitmap_becomes_a_string() {
    let mut bits = Vec::new();
    RoaringTreemap::from_iter([0].into_iter().chain(6..=17)).serialize_into(&mut bits).unwrap();
    let of_length = |length| file(b"REDIS0017", &[b"\x21\x01b", &[length, bits.len() as u8], &bits]);
    assert_same(&of_length(4), &[b"\x00\x01b\x04\x83\xff\xc0\x00"]);
    assert!(read(&of_length(2)).is_err());
}

#[test]
fn a_compressed_snapshot_loads_and_valkeys_own_types_are_refused_by_key() {
    let records: &[&[u8]] = &[b"\x00\x01k\x01v"];
    let plain = file(b"VALKEY081", records);
    let info = lz4_flex::frame::FrameInfo::new().content_checksum(true);
    let mut lz4 = lz4_flex::frame::FrameEncoder::with_frame_info(info, Vec::new());
    lz4.write_all(&plain).unwrap();
    let zstandard = ruzstd::encoding::compress_to_vec(&*plain, ruzstd::encoding::CompressionLevel::Fastest);
    for frame in [lz4.finish().unwrap(), zstandard] {
        let mut stored = [b"VCS\x01\x01\x00\x01", &*frame].concat();
        assert_eq!(read(&stored).unwrap().bytes, stored.len() as u64);
        assert_same(&stored, records);
        *stored.last_mut().unwrap() ^= 1;
        assert!(read(&stored).is_err());
    }
    assert!(read(&file(b"VALKEY081", &[b"\x17\x04tree"])).err().unwrap().contains("\"tree\": Zest does not"));
}
