//! The numbers of the RDB format.

use crc_fast::{CrcAlgorithm, Digest};

/// The field of a snapshot that names the version of Zest that wrote it.
pub const OWN_VERSION: &str = "zest-ver";
/// A field that blesses the key after it. Redis's own record for that would close the file to all but its latest.
pub const BLESSING: &str = "zest-no-evict";

pub fn checksum_of(bytes: &[u8]) -> u64 {
    crc_fast::checksum(CrcAlgorithm::Crc64Redis, bytes)
}

pub fn checksum() -> Digest {
    Digest::new(CrcAlgorithm::Crc64Redis)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16);

impl Version {
    pub const CHECKSUMS: Self = Self(5);
    /// What Redis 7.2 writes, and the last version that Valkey shares with Redis.
    pub const COMMON: Self = Self(11);
    pub const FIELD_DEADLINES: Self = Self(12);
    pub const STREAM_PRODUCERS: Self = Self(13);
    pub const STREAM_RELEASES: Self = Self(14);
    pub const ARRAYS: Self = Self(14);
    /// What Redis 8.8 writes.
    pub const REDIS_8_8: Self = Self(14);
    /// Before this, their type's number was a rate limiter's.
    pub const ROARING: Self = Self(16);
    /// Valkey counts on from here.
    const VALKEY: Self = Self(80);

    /// A later version only adds types and opcodes, and those that Zest lacks are refused one by one.
    pub fn is_plausible(self) -> bool {
        self.0 < 1000
    }

    /// Above type 21, and below opcode 244, Valkey gives the numbers meanings of its own.
    pub fn is_valkeys(self) -> bool {
        self >= Self::VALKEY
    }
}

/// The first byte of a length or a string. Below `LENGTH_14` it is the length itself.
pub mod prefix {
    pub const LENGTH_14: u8 = 0x40;
    pub const LENGTH_32: u8 = 0x80;
    pub const LENGTH_64: u8 = 0x81;
    pub const INTEGER_8: u8 = 0xc0;
    pub const INTEGER_16: u8 = 0xc1;
    pub const INTEGER_32: u8 = 0xc2;
    pub const LZF: u8 = 0xc3;
}

/// The first byte of a record that is not a key.
pub mod opcode {
    pub const NO_EVICTION: u8 = 241;
    pub const HASH_TEMPLATE: u8 = 242;
    pub const SLOT_SIZES: u8 = 244;
    pub const LIBRARY: u8 = 245;
    pub const MODULE_DATA: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const DATABASE_SIZES: u8 = 251;
    pub const DEADLINE_MS: u8 = 252;
    pub const DEADLINE_SECONDS: u8 = 253;
    pub const DATABASE: u8 = 254;
    pub const END: u8 = 255;
}

/// The first byte of a key's record: its value's type and layout.
pub mod kind {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const SORTED_SET_TEXT_SCORES: u8 = 3;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;
    pub const MODULE: u8 = 7;
    pub const HASH_ZIPMAP: u8 = 9;
    pub const LIST_ZIPLIST: u8 = 10;
    pub const SET_INTSET: u8 = 11;
    pub const SORTED_SET_ZIPLIST: u8 = 12;
    pub const HASH_ZIPLIST: u8 = 13;
    pub const LIST_OF_ZIPLISTS: u8 = 14;
    pub const STREAM: u8 = 15;
    pub const HASH_LISTPACK: u8 = 16;
    pub const SORTED_SET_LISTPACK: u8 = 17;
    pub const LIST_OF_LISTPACKS: u8 = 18;
    pub const STREAM_COUNTERS: u8 = 19;
    pub const SET_LISTPACK: u8 = 20;
    pub const STREAM_ACTIVITY: u8 = 21;
    /// Redis's previews of 7.4 and Valkey give this number different layouts.
    pub const HASH_ABSOLUTE_DEADLINES: u8 = 22;
    pub const HASH_LISTPACK_DEADLINES_PREVIEW: u8 = 23;
    pub const HASH_DEADLINES: u8 = 24;
    pub const HASH_LISTPACK_DEADLINES: u8 = 25;
    pub const STREAM_PRODUCERS: u8 = 26;
    pub const STREAM_RELEASES: u8 = 27;
    pub const ARRAY: u8 = 28;
    pub const HASH_LISTPACK_WITH_TEMPLATE: u8 = 29;
    pub const HASH_LISTPACK_OF_TEMPLATE: u8 = 30;
    pub const HASH_WITH_TEMPLATE: u8 = 31;
    pub const HASH_OF_TEMPLATE: u8 = 32;
    pub const STRING_ROARING: u8 = 33;
    pub const SET_LISTPACK_DEADLINES: u8 = 34;
    pub const SET_RELATIVE_DEADLINES: u8 = 35;

    // Zest's own. Redis counts types up from 0 and opcodes down from 255, and refuses what lies between.
    pub const SET_DEADLINES: u8 = 160;
    pub const SORTED_SET_DEADLINES: u8 = 161;
    pub const SORTED_SET_SETTINGS: u8 = 162;
    pub const SORTED_SET_SETTINGS_DEADLINES: u8 = 163;
}
