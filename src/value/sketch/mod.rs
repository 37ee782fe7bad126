//! Summaries that answer approximately, in little memory.

use super::{Collection, PrefetchHint};
use crate::config::Config;

#[derive(Clone, Default, Hash)]
pub struct Bloom(Vec<u8>);

impl Collection for Bloom {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn encoding(&self, _: &Config) -> &'static str {
        "raw"
    }

    fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }

    fn prefetch(&self, _: &mut PrefetchHint, _: usize) -> bool {
        false
    }
}

#[derive(Clone, Default, Hash)]
pub struct Cuckoo(Vec<u8>);

impl Collection for Cuckoo {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn encoding(&self, _: &Config) -> &'static str {
        "raw"
    }

    fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }

    fn prefetch(&self, _: &mut PrefetchHint, _: usize) -> bool {
        false
    }
}

#[derive(Clone, Default, Hash)]
pub struct CountMin(Vec<u8>);

impl Collection for CountMin {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn encoding(&self, _: &Config) -> &'static str {
        "raw"
    }

    fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }

    fn prefetch(&self, _: &mut PrefetchHint, _: usize) -> bool {
        false
    }
}

#[derive(Clone, Default, Hash)]
pub struct TopK(Vec<u8>);

impl Collection for TopK {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn encoding(&self, _: &Config) -> &'static str {
        "raw"
    }

    fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }

    fn prefetch(&self, _: &mut PrefetchHint, _: usize) -> bool {
        false
    }
}

#[derive(Clone, Default, Hash)]
pub struct TDigest(Vec<u8>);

impl Collection for TDigest {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn encoding(&self, _: &Config) -> &'static str {
        "raw"
    }

    fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }

    fn prefetch(&self, _: &mut PrefetchHint, _: usize) -> bool {
        false
    }
}
