//! The dense form, 64 registers at a time, on processors with AVX-512's byte permutations. Compilers do not
//! find these instructions by themselves. Each function returns whether it could run.
#![allow(unsafe_code)]

use std::arch::x86_64::{self as arch, __m512i};
use std::{array, is_x86_feature_detected as has};

use super::Registers;

type Ranks = [u8; 64];
type Packed = [u8; 48];
const PACKED_LANES: u64 = (1 << size_of::<Packed>()) - 1;

fn is_available() -> bool {
    has!("avx512bw") && has!("avx512vbmi")
}

pub fn merge(packed: &[u8], registers: &mut Registers) -> bool {
    #[target_feature(enable = "avx512bw,avx512vbmi")]
    fn run(packed: &[Packed], registers: &mut [Ranks]) {
        let six_bytes_a_word = load(&array::from_fn(|lane| (lane / 8 * 6 + lane % 8) as u8));
        let bit_offsets = load(&array::from_fn(|lane| (lane % 8 * 6) as u8));
        for (ours, theirs) in registers.iter_mut().zip(packed) {
            // SAFETY: the mask covers exactly the borrowed bytes.
            let theirs = unsafe { arch::_mm512_maskz_loadu_epi8(PACKED_LANES, theirs.as_ptr().cast()) };
            let words = arch::_mm512_permutexvar_epi8(six_bytes_a_word, theirs);
            let shifted = arch::_mm512_multishift_epi64_epi8(bit_offsets, words);
            let ranks = arch::_mm512_and_si512(shifted, arch::_mm512_set1_epi8(63));
            let highest = arch::_mm512_max_epu8(ranks, load(ours));
            // SAFETY: this writes exactly the borrowed bytes.
            unsafe { arch::_mm512_storeu_si512(ours.as_mut_ptr().cast(), highest) };
        }
    }
    // SAFETY: the features were just detected.
    is_available().then(|| unsafe { run(packed.as_chunks().0, registers.as_chunks_mut().0) }).is_some()
}

pub fn pack(registers: &Registers, packed: &mut [u8]) -> bool {
    #[target_feature(enable = "avx512bw,avx512vbmi")]
    fn run(registers: &[Ranks], packed: &mut [Packed]) {
        let three_of_four = load(&array::from_fn(|lane| (lane / 3 * 4 + lane % 3) as u8));
        for (packed, ranks) in packed.iter_mut().zip(registers) {
            let pairs = arch::_mm512_maddubs_epi16(load(ranks), arch::_mm512_set1_epi16(1 | 1 << (8 + 6)));
            let groups = arch::_mm512_madd_epi16(pairs, arch::_mm512_set1_epi32(1 | 1 << (16 + 12)));
            let bytes = arch::_mm512_permutexvar_epi8(three_of_four, groups);
            // SAFETY: the mask covers exactly the borrowed bytes.
            unsafe { arch::_mm512_mask_storeu_epi8(packed.as_mut_ptr().cast(), PACKED_LANES, bytes) };
        }
    }
    // SAFETY: the features were just detected.
    is_available().then(|| unsafe { run(registers.as_chunks().0, packed.as_chunks_mut().0) }).is_some()
}

#[inline]
#[target_feature(enable = "avx512f")]
fn load(bytes: &Ranks) -> __m512i {
    // SAFETY: this reads exactly the borrowed bytes.
    unsafe { arch::_mm512_loadu_si512(bytes.as_ptr().cast()) }
}
