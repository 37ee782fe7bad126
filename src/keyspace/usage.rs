//! How much a key is used, in 24 bits: the second of its last use, or under an LFU policy the minute of its
//! last use and a logarithmic count.

use rand::{Rng, RngExt};

use crate::config::Config;

const SECONDS_MASK: i64 = (1 << 24) - 1;
/// A new key starts above zero, so that it has time to be used before it is evicted.
const FRESH_FREQUENCY: u8 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Usage(u32);

impl Usage {
    pub(super) const BYTES: usize = 3;

    #[inline]
    pub(super) fn read(record: &[u8]) -> Self {
        Self(u32::from_le_bytes([record[0], record[1], record[2], 0]))
    }

    #[inline]
    pub(super) fn write(self, record: &mut [u8]) {
        record[..Self::BYTES].copy_from_slice(&self.0.to_le_bytes()[..Self::BYTES]);
    }

    #[inline]
    pub fn fresh(now_ms: i64, config: &Config) -> Self {
        if config.maxmemory_policy.is_lfu() {
            Self::with_frequency(FRESH_FREQUENCY, now_ms)
        } else {
            Self::at(now_ms)
        }
    }

    #[inline]
    pub fn at(used_ms: i64) -> Self {
        Self(((used_ms.cast_unsigned() / 1000) & SECONDS_MASK as u64) as u32)
    }

    pub fn with_frequency(frequency: u8, now_ms: i64) -> Self {
        Self(u32::from(minute(now_ms)) << 8 | u32::from(frequency))
    }

    pub fn idle_seconds(self, now_ms: i64) -> i64 {
        (now_ms / 1000 - i64::from(self.0)) & SECONDS_MASK
    }

    pub fn frequency(self, now_ms: i64, config: &Config) -> u8 {
        let idle_minutes = u64::from(minute(now_ms).wrapping_sub((self.0 >> 8) as u16));
        let decay = idle_minutes.checked_div(config.lfu_decay_time).unwrap_or(0);
        (self.0 as u8).saturating_sub(decay.min(u8::MAX.into()) as u8)
    }

    #[inline(always)]
    pub(super) fn used(self, now_ms: i64, config: &Config, rng: &mut impl Rng) -> Self {
        if config.maxmemory_policy.is_lfu() { self.counted(now_ms, config, rng) } else { Self::at(now_ms) }
    }

    fn counted(self, now_ms: i64, config: &Config, rng: &mut impl Rng) -> Self {
        let frequency = self.frequency(now_ms, config);
        let odds = u64::from(frequency.saturating_sub(FRESH_FREQUENCY)) * u64::from(config.lfu_log_factor);
        Self::with_frequency(frequency.saturating_add((rng.random_range(0..=odds) == 0).into()), now_ms)
    }
}

fn minute(now_ms: i64) -> u16 {
    (now_ms / 60_000) as u16
}
