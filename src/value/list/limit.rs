//! How much one block may hold, as `list-max-listpack-size` says.
//!
//! Sizes are reckoned as Redis reckons them, so that a list changes encoding at about the same element.

use super::block::Block;
use super::element::Element;
use crate::config::Config;

/// What Redis counts for a listpack with nothing in it.
const EMPTY_BYTES: usize = 7;
/// The size that still binds when the setting is a count.
const DEFAULT_BYTES: usize = 8192;

#[derive(Clone, Copy)]
pub struct Limit {
    bytes: usize,
    elements: usize,
}

impl Limit {
    /// A positive setting counts elements. From -1 to -5 it stands for 4 to 64 KiB.
    #[inline]
    pub fn new(config: &Config) -> Self {
        match config.list_max_listpack_size {
            class @ ..0 => Self { bytes: 2048 << class.unsigned_abs().min(5), elements: usize::MAX },
            count => Self { bytes: DEFAULT_BYTES, elements: count.max(1) as usize },
        }
    }

    #[inline]
    pub fn has_room(self, block: &Block, element: Element) -> bool {
        block.len() < self.elements && self.has_bytes(block.packed().len(), element)
    }

    #[inline]
    pub fn has_bytes(self, used_bytes: usize, element: Element) -> bool {
        EMPTY_BYTES + used_bytes + element.with_bytes(<[u8]>::len) <= self.bytes
    }

    pub fn can_join(self, left: &Block, right: &Block) -> bool {
        left.len() + right.len() <= self.elements
            && EMPTY_BYTES + left.packed().len() + right.packed().len() <= self.bytes
    }

    /// Whether a long list has shrunk far enough from the limit not to cross it again at once.
    pub fn is_half_empty(self, block: &Block) -> bool {
        block.len() <= self.elements / 2 && EMPTY_BYTES + block.packed().len() <= self.bytes / 2
    }
}
