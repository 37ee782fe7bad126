//! Order-preserving 32-bit prefixes of 64-bit keys.
//!
//! The top half of a key would not do: neighbouring timestamps share it for minutes. So each leaf measures
//! from its own base, and drops only as many low bits as the distance between its keys requires.

/// `base` is a multiple of `1 << shift`, so a prefix converts to any coarser frame without its key.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct Frame {
    base: u64,
    shift: u32,
}

impl Frame {
    /// The finest frame that holds `low..=high`. It keeps a bit spare, for rounding and for rising keys.
    pub fn covering(low: u64, high: u64) -> Self {
        let bits = u64::BITS - (high - low).leading_zeros();
        Self { base: low, shift: 0 }.coarsened(bits.saturating_sub(u32::BITS - 1))
    }

    /// The same for some keys, which are not none.
    #[inline]
    pub fn around(keys: impl Iterator<Item = u64>) -> Self {
        let (low, high) = keys.fold((u64::MAX, 0), |(low, high), key| (key.min(low), key.max(high)));
        Self::covering(low, high)
    }

    /// This frame, dropping at least `shift` bits.
    pub fn coarsened(self, shift: u32) -> Self {
        let shift = shift.max(self.shift);
        Self { base: self.base >> shift << shift, shift }
    }

    pub fn shift(self) -> u32 {
        self.shift
    }

    /// `None` for a key outside the frame.
    #[inline]
    pub fn prefix(self, key: u64) -> Option<u32> {
        u32::try_from(key.checked_sub(self.base)? >> self.shift).ok()
    }

    /// The prefix of a key that the frame is known to hold.
    #[inline]
    pub fn prefix_within(self, key: u64) -> u32 {
        debug_assert!(self.prefix(key).is_some());
        ((key - self.base) >> self.shift) as u32
    }

    /// The least key that has `prefix`.
    #[inline]
    pub fn floor(self, prefix: u32) -> u64 {
        self.base + (u64::from(prefix) << self.shift)
    }
}
