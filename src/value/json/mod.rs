//! A JSON document. Its `Hash` is its part of the digest, so it depends only on what the document says.

use super::{Collection, PrefetchHint};
use crate::config::Config;

#[derive(Clone, Default, Hash)]
pub struct Json(Vec<u8>);

impl Collection for Json {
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
