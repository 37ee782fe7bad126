//! Intersection of ascending slices: by vectors where the processor has them, by galloping when lopsided.

#![allow(unsafe_code)]

use super::Width;

/// Past this ratio of sizes, searching the larger side beats reading all of it.
pub const LOPSIDED_RATIO: usize = 32;

/// Intersects two slices of similar length.
pub fn merge<T: Width>(a: &[T], b: &[T]) -> Vec<T> {
    #[cfg(target_arch = "x86_64")]
    if a.len().min(b.len()) >= avx2::lanes::<T>() && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2, as was just checked.
        return unsafe { avx2::merge(a, b) };
    }
    merge_scalar(a, b)
}

pub fn merge_scalar<T: Width>(a: &[T], b: &[T]) -> Vec<T> {
    let mut common = Vec::new();
    let (mut i, mut j) = (0, 0);
    while let (Some(&ours), Some(&theirs)) = (a.get(i), b.get(j)) {
        if ours == theirs {
            common.push(ours);
        }
        // Which side advances is a coin toss, so it must not be a branch.
        i += usize::from(ours <= theirs);
        j += usize::from(theirs <= ours);
    }
    common
}

/// Finds each of `few` in `many` by doubling steps from the last find: O(few * log(many / few)).
pub fn gallop<T: Width>(few: impl Iterator<Item = i64>, mut many: &[T]) -> Vec<i64> {
    few.filter(|&wanted| {
        let is_before = |value: &T| (*value).into() < wanted;
        let mut reach = 1;
        while many.get(reach).is_some_and(is_before) {
            reach *= 2;
        }
        many = &many[many[..reach.min(many.len())].partition_point(is_before)..];
        many.first().is_some_and(|&found| found.into() == wanted)
    })
    .collect()
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{
        __m256i, _mm256_cmpeq_epi16, _mm256_cmpeq_epi32, _mm256_cmpeq_epi64, _mm256_loadu_si256,
        _mm256_movemask_epi8, _mm256_or_si256, _mm256_set1_epi16, _mm256_set1_epi32, _mm256_set1_epi64x,
        _mm256_setzero_si256,
    };

    use super::Width;

    pub const fn lanes<T>() -> usize {
        size_of::<__m256i>() / size_of::<T>()
    }

    /// Compares a block of each side, all against all, then leaves the block that ends lower.
    /// Each side must fill at least one block.
    #[target_feature(enable = "avx2")]
    pub fn merge<T: Width>(a: &[T], b: &[T]) -> Vec<T> {
        let lanes = lanes::<T>();
        let mut common = Vec::new();
        let (mut i, mut j) = (0, 0);
        while i < a.len() && j < b.len() {
            // A last block overlaps the one before it, which saves a scalar tail but can repeat a match.
            let ours = &a[i.min(a.len() - lanes)..][..lanes];
            let theirs = &b[j.min(b.len() - lanes)..][..lanes];
            let mut matches = matching_lanes(ours, theirs);
            while matches != 0 {
                let value = ours[matches.trailing_zeros() as usize / size_of::<T>()];
                if common.last() < Some(&value) {
                    common.push(value);
                }
                matches &= matches - 1;
            }
            let (our_last, their_last) = (ours[lanes - 1], theirs[lanes - 1]);
            i += lanes * usize::from(our_last <= their_last);
            j += lanes * usize::from(their_last <= our_last);
        }
        common
    }

    /// A bit at the byte offset of each value of `ours` that `theirs` holds too.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn matching_lanes<T: Width>(ours: &[T], theirs: &[T]) -> u32 {
        assert_eq!(size_of_val(ours), size_of::<__m256i>());
        // SAFETY: `ours` is one vector of initialised integers, as asserted, and this load needs no alignment.
        let block = unsafe { _mm256_loadu_si256(ours.as_ptr().cast()) };
        let mut equal = _mm256_setzero_si256();
        for &value in theirs {
            let value: i64 = value.into();
            let same = match size_of::<T>() {
                2 => _mm256_cmpeq_epi16(block, _mm256_set1_epi16(value as i16)),
                4 => _mm256_cmpeq_epi32(block, _mm256_set1_epi32(value as i32)),
                _ => _mm256_cmpeq_epi64(block, _mm256_set1_epi64x(value)),
            };
            equal = _mm256_or_si256(equal, same);
        }
        let first_byte_of_each_lane = u32::MAX / ((1 << size_of::<T>()) - 1);
        _mm256_movemask_epi8(equal) as u32 & first_byte_of_each_lane
    }
}
