//! The hash slot of a key: the CRC-16 (XMODEM) of its name, or of its hash tag.
//!
//! A node of a cluster works that out for each request. Libraries take a byte at a time for input this short, each
//! waiting for the last, which would cost a quarter of a GET.

use memchr::memchr;

use crate::collections::simd::leading_word;

pub const SLOTS: usize = 1 << 14;

/// Below `SLOTS`.
pub type Slot = u16;

const POLYNOMIAL: u16 = 0x1021;

/// For each place in a word, the CRC of a word that has only this byte there.
static CRC_OF: [[u16; 256]; 8] = {
    let (mut tables, mut index) = ([[0; 256]; 8], 0);
    while index < 8 * 256 {
        let (place, byte) = (index / 256, index % 256);
        let (mut crc, mut bits) = ((byte as u16) << 8, 8 * (8 - place));
        while bits > 0 {
            (crc, bits) = ((crc << 1) ^ ((crc >> 15) * POLYNOMIAL), bits - 1);
        }
        (tables[place][byte], index) = (crc, index + 1);
    }
    tables
};

/// What stands in a key's first braces, which then alone decides its slot.
pub fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr(b'{', key)? + 1..];
    Some(&rest[..memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

#[inline(never)]
pub fn slot_of(key: &[u8]) -> Slot {
    crc_until(key, has_brace).unwrap_or_else(|| tagged_crc(key)) % SLOTS as Slot
}

#[inline(never)]
fn tagged_crc(key: &[u8]) -> u16 {
    crc_until(hash_tag(key).unwrap_or(key), |_| false).unwrap_or_default()
}

/// None if a word `stops` it.
#[inline(always)]
fn crc_until(bytes: &[u8], stops: impl Fn(u64) -> bool) -> Option<u16> {
    let add = |crc: u16, word: u64| {
        let bytes = (word ^ u64::from(crc.swap_bytes())).to_le_bytes();
        (!stops(word)).then(|| (0..8).fold(0, |sum, place| sum ^ CRC_OF[place][usize::from(bytes[place])]))
    };
    // Zeros in front change no CRC, so the odd bytes come first.
    let (odd, words) = bytes.as_rchunks();
    let first = if odd.is_empty() { 0 } else { add(0, leading_word(bytes) << (64 - 8 * odd.len()))? };
    words.iter().try_fold(first, |crc, &word| add(crc, u64::from_le_bytes(word)))
}

#[inline(always)]
fn has_brace(word: u64) -> bool {
    const ONES: u64 = u64::MAX / 0xff;
    let differences = word ^ (u64::from(b'{') * ONES);
    differences.wrapping_sub(ONES) & !differences & (0x80 * ONES) != 0
}

#[cfg(test)]
mod tests {
    use crc_fast::{CrcAlgorithm, checksum};
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::{SLOTS, hash_tag, slot_of};

    #[test]
    fn slots_are_those_of_the_plain_checksum() {
        let mut rng = SmallRng::seed_from_u64(0);
        for _ in 0..5000 {
            let len = rng.random_range(0..40);
            let key: Vec<u8> =
                (0..len).map(|_| rng.random_range(b'x'..=u8::MAX).wrapping_add(len % 3)).collect();
            let crc = checksum(CrcAlgorithm::Crc16Xmodem, hash_tag(&key).unwrap_or(&key));
            assert_eq!(u64::from(slot_of(&key)), crc % SLOTS as u64);
        }
    }
}
