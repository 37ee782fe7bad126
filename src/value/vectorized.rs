//! Compiles a plain loop once for each generation of vector instructions, and picks one at run time.
#![allow(unsafe_code)]

/// Runs `kernel`, which must be `#[inline(always)]` with all that it calls, with the widest vectors at hand.
#[inline]
pub fn vectorized<T>(kernel: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use std::is_x86_feature_detected as has;

        #[target_feature(enable = "avx512bw,avx512vbmi,avx512vpopcntdq,popcnt")]
        fn with_avx512<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }

        #[target_feature(enable = "avx2,popcnt")]
        fn with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }

        if has!("avx512bw") && has!("avx512vbmi") && has!("avx512vpopcntdq") && has!("popcnt") {
            // SAFETY: each feature that the function enables was just detected.
            return unsafe { with_avx512(kernel) };
        }
        if has!("avx2") && has!("popcnt") {
            // SAFETY: as above.
            return unsafe { with_avx2(kernel) };
        }
    }
    kernel()
}
