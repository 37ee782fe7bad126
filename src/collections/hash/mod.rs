//! One keyed hash for the whole process, so that a name is hashed once however many tables it meets.
//!
//! SCAN reveals hash order, so only a keyed function keeps a client from filling one bucket.

#[cfg(target_arch = "x86_64")]
mod aes;

use std::sync::OnceLock;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use siphasher::sip::SipHasher13;

static HASHERS: OnceLock<Hashers> = OnceLock::new();

struct Hashers {
    sip: SipHasher13,
    #[cfg(target_arch = "x86_64")]
    cipher: Option<aes::Cipher>,
}

impl Hashers {
    #[cold]
    fn new(key: [u8; 32]) -> Self {
        let mut subkeys = StdRng::from_seed(key);
        Self {
            sip: SipHasher13::new_with_key(&subkeys.random()),
            #[cfg(target_arch = "x86_64")]
            cipher: aes::Cipher::new(&mut subkeys),
        }
    }
}

/// Makes the order of every table repeatable. Only a call before the first hash counts, and only the first such
/// call. With none, the key is random.
pub fn set_hash_key(key: [u8; 32]) {
    HASHERS.get_or_init(|| Hashers::new(key));
}

#[inline]
pub fn hash(bytes: &[u8]) -> u64 {
    let hashers = HASHERS.get_or_init(|| Hashers::new(rand::random()));
    #[cfg(target_arch = "x86_64")]
    if let Some(hash) = hashers.cipher.as_ref().and_then(|cipher| cipher.hash(bytes)) {
        return hash;
    }
    sip_hash(&hashers.sip, bytes)
}

#[inline(never)]
fn sip_hash(hasher: &SipHasher13, bytes: &[u8]) -> u64 {
    hasher.hash(bytes)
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

#[test]
fn every_bit_of_a_name_and_its_length_reach_both_ends_of_the_hash() {
    let with_bit =
        |len: usize, bit: usize| Vec::from_iter((0..len).map(|at| u8::from(at == bit / 8) << (bit % 8)));
    let names = (0..24).flat_map(|len| (0..=8 * len).map(move |bit| with_bit(len, bit)));
    let hashes: Vec<u64> = names.map(|name| hash(&name)).collect();
    let distinct =
        |mask: u64| hashes.iter().map(|hash| hash & mask).collect::<std::collections::HashSet<_>>().len();
    assert_eq!(distinct(u64::MAX), hashes.len());
    // A table takes its bucket from the lowest bits, and its tag from the highest.
    assert!(distinct(0xff) > 250 && distinct(0xff << 56) > 250);
}
