//! One keyed hash for the whole process, so that a name is hashed once however many tables it meets.
//!
//! SCAN reveals hash order, so only a keyed function keeps a client from filling one bucket.

use std::sync::LazyLock;

use siphasher::sip::SipHasher13;

static HASHER: LazyLock<SipHasher13> = LazyLock::new(|| SipHasher13::new_with_key(&rand::random()));

#[inline]
pub fn hash(bytes: &[u8]) -> u64 {
    HASHER.hash(bytes)
}

/// A name together with its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hashed<'a> {
    pub hash: u64,
    pub bytes: &'a [u8],
}

impl<'a> Hashed<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { hash: hash(bytes), bytes }
    }
}
