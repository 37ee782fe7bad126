//! A sparse array of strings.

use super::{Collection, PrefetchHint};
use crate::config::Config;

#[derive(Clone, Default, Hash)]
pub struct Array(Vec<u8>);

impl Collection for Array {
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
