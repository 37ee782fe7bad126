//! The work on cache lines and words that the tables lean on. Its instructions are in every x86-64, or in
//! every aarch64.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64 as arch;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as arch;

pub const CACHE_LINE: usize = 64;

/// Starts fetching the cache line at which `place` starts.
#[inline(always)]
pub fn prefetch<T: ?Sized>(place: &T) {
    prefetch_at(std::ptr::from_ref(place).cast());
}

/// The same for any address at all, which spares a check of bounds.
#[inline(always)]
pub fn prefetch_at(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        arch::_mm_prefetch::<{ arch::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register and no memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Starts fetching all of a short slice, or the first lines of a long one, after which the hardware follows.
#[inline(always)]
pub fn prefetch_slice<T>(items: &[T]) {
    const MOST_LINES: usize = 10;
    let per_line = (CACHE_LINE / size_of::<T>()).max(1);
    items.iter().step_by(per_line).take(MOST_LINES).chain(items.last()).for_each(prefetch);
}

/// A bit for each of `bytes` that equals `wanted`.
#[inline(always)]
pub fn equal_bytes(bytes: &[u8; 16], wanted: u8) -> u16 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the unaligned load reads exactly the 16 borrowed bytes, and SSE2 is part of x86-64.
    unsafe {
        let bytes = arch::_mm_loadu_si128(bytes.as_ptr().cast());
        arch::_mm_movemask_epi8(arch::_mm_cmpeq_epi8(bytes, arch::_mm_set1_epi8(wanted as i8))) as u16
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: each load reads exactly 16 borrowed bytes, and NEON is part of aarch64.
    unsafe {
        // NEON cannot gather a bit from each lane, so each keeps its own bit, and each half is summed.
        const BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128];
        let equal = arch::vceqq_u8(arch::vld1q_u8(bytes.as_ptr()), arch::vdupq_n_u8(wanted));
        let bits = arch::vandq_u8(equal, arch::vld1q_u8(BITS.as_ptr()));
        u16::from_le_bytes([
            arch::vaddv_u8(arch::vget_low_u8(bits)),
            arch::vaddv_u8(arch::vget_high_u8(bits)),
        ])
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    bytes.iter().rev().fold(0, |bits, &byte| bits << 1 | u16::from(byte == wanted))
}

/// Up to eight bytes as a little-endian number, by a few overlapping reads and no loop.
#[inline(always)]
pub fn leading_word(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    if let Some(word) = bytes.first_chunk() {
        u64::from_le_bytes(*word)
    } else if let (Some(low), Some(high)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u64::from(u32::from_le_bytes(*low)) | u64::from(u32::from_le_bytes(*high)) << (8 * (len - 4))
    } else if len > 0 {
        [0, len / 2, len - 1].into_iter().fold(0, |word, at| word | u64::from(bytes[at]) << (8 * at))
    } else {
        0
    }
}

/// `==`, without the call to `memcmp` that would take most of the time for a short name.
#[inline(always)]
pub fn are_equal(left: &[u8], right: &[u8]) -> bool {
    fn by_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        (left.first_chunk::<N>() == right.first_chunk()) & (left.last_chunk::<N>() == right.last_chunk())
    }
    match left.len() {
        len if len != right.len() => false,
        ..2 => left.first() == right.first(),
        2..4 => by_ends::<2>(left, right),
        4..8 => by_ends::<4>(left, right),
        8..=16 => by_ends::<8>(left, right),
        17..=32 => by_ends::<16>(left, right),
        _ => left == right,
    }
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

#[test]
fn every_pattern_of_equal_bytes_is_found() {
    for pattern in 0..=u16::MAX {
        let bytes = std::array::from_fn(|at| if pattern >> at & 1 == 1 { 0x80 } else { at as u8 });
        prefetch(&bytes);
        assert_eq!(equal_bytes(&bytes, 0x80), pattern);
    }
}
