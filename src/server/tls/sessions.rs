//! The sessions that clients may resume.
//!
//! A client that resumes shows no certificate, and rustls keeps a session until it needs the room. So without
//! a timeout, a certificate would go on working after it had expired.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::server::{NoServerSessionStorage, ServerSessionMemoryCache, StoresServerSessions};

use crate::config::Config;

pub fn storage(config: &Config) -> Arc<dyn StoresServerSessions> {
    match (config.tls_session_caching, config.tls_session_cache_size, config.tls_session_cache_timeout) {
        (false, ..) | (_, 0, _) => Arc::new(NoServerSessionStorage {}),
        (_, size, 0) => ServerSessionMemoryCache::new(size),
        (_, size, seconds) => Arc::new(Expiring::new(size, Duration::from_secs(seconds))),
    }
}

/// Stores each session after its deadline, in milliseconds from `epoch`.
#[derive(Debug)]
struct Expiring {
    cache: Arc<ServerSessionMemoryCache>,
    epoch: Instant,
    timeout: Duration,
}

impl Expiring {
    fn new(size: usize, timeout: Duration) -> Self {
        Self { cache: ServerSessionMemoryCache::new(size), epoch: Instant::now(), timeout }
    }

    fn unless_expired(&self, stored: &[u8]) -> Option<Vec<u8>> {
        let (deadline_ms, session) = stored.split_first_chunk()?;
        (self.epoch.elapsed().as_millis() < u128::from_ne_bytes(*deadline_ms)).then(|| session.to_vec())
    }
}

impl StoresServerSessions for Expiring {
    fn put(&self, key: Vec<u8>, session: Vec<u8>) -> bool {
        let deadline_ms = (self.epoch.elapsed() + self.timeout).as_millis();
        self.cache.put(key, [&deadline_ms.to_ne_bytes()[..], &session].concat())
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.unless_expired(&self.cache.get(key)?)
    }

    fn take(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.unless_expired(&self.cache.take(key)?)
    }

    fn can_cache(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, Expiring, StoresServerSessions};

    #[test]
    fn a_session_can_be_resumed_until_its_timeout() {
        let mut sessions = Expiring::new(4, Duration::from_secs(10));
        sessions.put(b"id".into(), b"state".into());
        assert_eq!(sessions.get(b"id"), Some(b"state".into()));
        sessions.epoch -= Duration::from_secs(11);
        assert_eq!((sessions.get(b"id"), sessions.take(b"id")), (None, None));
    }
}
