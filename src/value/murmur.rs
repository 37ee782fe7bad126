//! Austin Appleby's MurmurHash2 and MurmurHash64A, which the stored forms of the sketches depend on.

#[inline]
pub fn hash_64a(bytes: &[u8], seed: u64) -> u64 {
    let scramble = |value: u64| value.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |value: u64| value ^ value >> 47;
    let (words, tail) = bytes.as_chunks();
    let mut hash = seed ^ scramble(bytes.len() as u64);
    for word in words {
        hash = scramble(hash ^ scramble(fold(scramble(u64::from_le_bytes(*word)))));
    }
    if !tail.is_empty() {
        hash = scramble(hash ^ tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(scramble(fold(hash)))
}

/// The 32-bit hash of one item under many seeds, with the work that they share done once.
#[derive(Clone, Copy)]
pub struct Hash32<'a> {
    words: &'a [[u8; 4]],
    tail: Option<u32>,
    len: u32,
}

impl<'a> Hash32<'a> {
    #[inline]
    pub fn of(bytes: &'a [u8]) -> Self {
        let (words, tail) = bytes.as_chunks();
        let tail = tail.iter().rev().map(|&byte| u32::from(byte)).reduce(|word, byte| word << 8 | byte);
        Self { words, tail, len: bytes.len() as u32 }
    }

    #[inline]
    pub fn seeded(self, seed: u32) -> u32 {
        let scramble = |value: u32| value.wrapping_mul(0x5bd1_e995);
        let mut hash = seed ^ self.len;
        for word in self.words {
            let word = scramble(u32::from_le_bytes(*word));
            hash = scramble(hash) ^ scramble(word ^ word >> 24);
        }
        hash = self.tail.map_or(hash, |tail| scramble(hash ^ tail));
        hash = scramble(hash ^ hash >> 13);
        hash ^ hash >> 15
    }
}
