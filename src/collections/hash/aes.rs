//! Hashes a name that fits one block by encrypting it, where the processor has AES.
//!
//! That is ten instructions where SipHash takes a hundred, so the hashes of a batch overlap. All ten rounds
//! are run, under independent random keys. The first key goes by the length, as the block does not show it.
#![allow(unsafe_code)]

use std::arch::x86_64 as arch;

use rand::{Rng, RngExt};

use crate::collections::simd::leading_word;

const BLOCK_BYTES: usize = 16;

pub struct Cipher {
    first_keys: [u128; BLOCK_BYTES + 1],
    round_keys: [u128; 10],
}

impl Cipher {
    pub fn new(subkeys: &mut impl Rng) -> Option<Self> {
        is_x86_feature_detected!("aes")
            .then(|| Self { first_keys: subkeys.random(), round_keys: subkeys.random() })
    }

    /// `None` for a name that is too long.
    #[inline(always)]
    pub fn hash(&self, name: &[u8]) -> Option<u64> {
        let first_key = self.first_keys.get(name.len())?;
        let end = name.last_chunk().map_or(0, |end| u64::from_le_bytes(*end));
        let block = u128::from(end) << 64 | u128::from(leading_word(name));
        // SAFETY: `new`, the only constructor, found the instructions.
        Some(unsafe { encrypt(block ^ first_key, &self.round_keys) })
    }
}

#[target_feature(enable = "aes")]
fn encrypt(block: u128, round_keys: &[u128; 10]) -> u64 {
    let vector = |bits: u128| arch::_mm_set_epi64x((bits >> 64) as i64, bits as i64);
    let rounds =
        round_keys.iter().fold(vector(block), |state, &key| arch::_mm_aesenc_si128(state, vector(key)));
    arch::_mm_cvtsi128_si64(rounds) as u64
}
