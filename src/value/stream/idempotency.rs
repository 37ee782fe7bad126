//! What each producer sent lately, so that a message that is sent again is not added again.
//!
//! A message is known by a token of its producer's choosing. Tokens expire in a sweep that runs at most
//! once a second, as Redis's does, but on use and not on a timer.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::{Id, Pairs, tree_bytes};
use crate::config::Config;

const SWEEP_PERIOD_MS: i64 = 1000;

/// How long, and how many of, a producer's tokens are remembered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retention {
    pub duration_s: u64,
    pub max_tokens: usize,
}

impl Retention {
    pub const DURATIONS_S: std::ops::RangeInclusive<u64> = 1..=86_400;
    pub const MAX_TOKENS: std::ops::RangeInclusive<u64> = 1..=10_000;

    pub fn of(config: &Config) -> Retention {
        Retention { duration_s: config.stream_idmp_duration, max_tokens: config.stream_idmp_maxsize }
    }

    fn has_expired(self, id: Id, now_ms: i64) -> bool {
        id.ms.saturating_add(self.duration_s.saturating_mul(1000)) <= now_ms as u64
    }
}

/// Redis's defaults.
impl Default for Retention {
    fn default() -> Retention {
        Retention { duration_s: 100, max_tokens: 100 }
    }
}

#[derive(Clone, Default)]
pub struct Idempotency {
    retention: Retention,
    producers: BTreeMap<Box<[u8]>, Producer>,
    next_sweep_ms: i64,
    /// How many tokens were ever recorded.
    pub added: u64,
    /// How many messages were ever turned away.
    pub duplicates: u64,
}

#[derive(Clone, Default)]
struct Producer {
    ids: HashMap<Arc<[u8]>, Id>,
    oldest_first: VecDeque<Arc<[u8]>>,
}

impl Producer {
    fn tokens(&self) -> impl ExactSizeIterator<Item = (&[u8], Id)> + Clone {
        self.oldest_first.iter().map(|token| (&**token, self.ids[token]))
    }

    fn expired_len(&self, retention: Retention, now_ms: i64) -> usize {
        self.tokens().take_while(|&(_, id)| retention.has_expired(id, now_ms)).count()
    }

    fn forget_oldest(&mut self, count: usize) {
        for token in self.oldest_first.drain(..count) {
            self.ids.remove(&token);
        }
    }
}

impl Idempotency {
    pub fn retention(&self) -> Retention {
        self.retention
    }

    /// A change forgets every token. Returns whether it was one.
    pub fn set_retention(&mut self, retention: Retention) -> bool {
        let is_change = std::mem::replace(&mut self.retention, retention) != retention;
        if is_change {
            self.producers.clear();
        }
        is_change
    }

    /// The entry that was added for a token, if it is still remembered.
    pub fn find(&mut self, producer: &[u8], token: &[u8], now_ms: i64) -> Option<Id> {
        if now_ms >= self.next_sweep_ms {
            self.next_sweep_ms = now_ms + SWEEP_PERIOD_MS;
            self.producers.retain(|_, producer| {
                producer.forget_oldest(producer.expired_len(self.retention, now_ms));
                !producer.ids.is_empty()
            });
        }
        self.producers.get(producer)?.ids.get(token).copied()
    }

    pub fn record(&mut self, producer: &[u8], token: &[u8], id: Id) {
        let producer = match self.producers.get_mut(producer) {
            Some(known) => known,
            None => self.producers.entry(producer.into()).or_default(),
        };
        // A log can bring a token twice, when it and all before it expired in between.
        while producer.ids.contains_key(token) {
            producer.forget_oldest(1);
        }
        let token: Arc<[u8]> = token.into();
        producer.ids.insert(token.clone(), id);
        producer.oldest_first.push_back(token);
        producer.forget_oldest(producer.ids.len().saturating_sub(self.retention.max_tokens));
        self.added = self.added.saturating_add(1);
    }

    /// The producers that `find` would know at `now_ms`, each with its tokens, oldest first.
    pub fn producers(
        &self,
        now_ms: i64,
    ) -> impl Iterator<Item = (&[u8], impl ExactSizeIterator<Item = (&[u8], Id)> + Clone)> + Clone {
        self.producers.iter().filter_map(move |(name, producer)| {
            let is_due = now_ms >= self.next_sweep_ms;
            let expired = if is_due { producer.expired_len(self.retention, now_ms) } else { 0 };
            (expired < producer.ids.len()).then(|| (&**name, producer.tokens().skip(expired)))
        })
    }

    pub(super) fn heap_bytes(&self) -> usize {
        const TOKEN_OVERHEAD: usize = 2 * size_of::<usize>() + 2 * size_of::<Arc<[u8]>>() + size_of::<Id>();
        let producers = self.producers.iter().map(|(name, producer)| {
            name.len() + producer.oldest_first.iter().map(|token| token.len() + TOKEN_OVERHEAD).sum::<usize>()
        });
        producers.sum::<usize>() + tree_bytes::<(Box<[u8]>, Producer)>(self.producers.len())
    }
}

/// A token made from a message's fields, whatever their order. Data files carry these, so it is
/// computed as Redis computes it.
pub fn content_token<'a>(pairs: impl Pairs<'a>) -> [u8; 16] {
    let (mut sums, mut xors) = ([0u64; 2], [0u64; 2]);
    let mut hasher = Xxh3::new();
    for (name, value) in pairs {
        hasher.reset();
        for part in [name, &(name.len() as u64).to_le_bytes(), value] {
            hasher.update(part);
        }
        let digest = hasher.digest128();
        for (half, bits) in [digest as u64, (digest >> 64) as u64].into_iter().enumerate() {
            sums[half] = sums[half].wrapping_add(bits);
            xors[half] ^= bits;
        }
    }
    let [low, high] = [0, 1].map(|half| u128::from(sums[half] ^ xors[1 - half].rotate_left(1)));
    (high << 64 | low).to_le_bytes()
}
