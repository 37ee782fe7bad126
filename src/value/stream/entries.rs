//! A stream's entries in id order, and the counters from which a group's lag is worked out.
//!
//! Blocks end exactly where Redis's nodes do, because an approximate trim removes whole blocks and
//! clients can see which entries are left.

use std::ops::{Bound, RangeInclusive};

use super::block::{Block, Verdict};
use super::blocks::Blocks;
use super::{Goal, Id, Pairs, StreamEntry, Trim};
use crate::config::Config;

/// The most that a new block reserves on the guess that it will be as large as the one before.
const MAX_RESERVED_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub struct Entries {
    /// None is empty.
    blocks: Blocks,
    block_bytes: usize,
    len: usize,
    first_id: Id,
    last_id: Id,
    /// The greatest id that was deleted by name. Trimming does not count.
    pub max_deleted_id: Id,
    /// How many entries there have ever been.
    pub added: u64,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AppendError {
    #[error("The ID specified in XADD is equal or smaller than the target stream top item")]
    OutOfOrder,
    #[error("Elements are too large to be stored")]
    TooLarge,
}

impl Entries {
    /// Counts of entries stop here, as commands and replies hold them in signed integers.
    pub const MAX_COUNT: u64 = i64::MAX as u64;

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The id of the first entry, or `Id::MIN` if there is none.
    pub fn first_id(&self) -> Id {
        self.first_id
    }

    /// What the next id must exceed.
    pub fn last_id(&self) -> Id {
        self.last_id
    }

    /// Refuses an id below that of an entry.
    #[must_use]
    pub fn set_last_id(&mut self, id: Id) -> bool {
        let is_allowed = self.iter().next_back().is_none_or(|last| last.id <= id);
        if is_allowed {
            self.last_id = id;
        }
        is_allowed
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = StreamEntry<'_>> {
        self.blocks.range(..).flat_map(|(base, block)| block.entries(base))
    }

    /// The entries in `ids`, oldest first.
    pub fn range(&self, ids: RangeInclusive<Id>) -> impl Iterator<Item = StreamEntry<'_>> {
        let (start, end) = ids.into_inner();
        let first_base = self.block_of(start).map_or(start, |(base, _)| base);
        let entries = self.blocks.range(first_base..).flat_map(|(base, block)| block.entries(base));
        entries.skip_while(move |entry| entry.id < start).take_while(move |entry| entry.id <= end)
    }

    /// The entries in `ids`, newest first.
    pub fn range_reversed(&self, ids: RangeInclusive<Id>) -> impl Iterator<Item = StreamEntry<'_>> {
        let (start, end) = ids.into_inner();
        let entries = self.blocks.range(..=end).rev().flat_map(|(base, block)| block.entries(base).rev());
        entries.skip_while(move |entry| entry.id > end).take_while(move |entry| entry.id >= start)
    }

    /// The memory of the blocks that hold `count` of the entries in `ids`.
    pub fn bytes_in(&self, ids: &RangeInclusive<Id>, count: usize) -> usize {
        let (mut len, mut bytes) = (0, 0);
        for (base, block) in self.blocks.range(..=*ids.end()).rev() {
            (len, bytes) = (len + block.len(), bytes + block.capacity());
            if len >= count || base <= *ids.start() {
                break;
            }
        }
        bytes
    }

    /// The entries past `id`, oldest first. A reader that has caught up pays for no search.
    pub fn after(&self, id: Id) -> impl Iterator<Item = StreamEntry<'_>> {
        let start = id.successor().filter(|&start| start <= self.last_id);
        start.map(|start| self.range(start..=Id::MAX)).into_iter().flatten()
    }

    pub fn get(&self, id: Id) -> Option<StreamEntry<'_>> {
        let (base, block) = self.block_of(id)?;
        block.entries(base).find(|entry| entry.id >= id).filter(|entry| entry.id == id)
    }

    fn block_of(&self, id: Id) -> Option<(Id, &Block)> {
        self.blocks.range(..=id).next_back()
    }

    pub fn append<'a>(&mut self, id: Id, pairs: impl Pairs<'a>, config: &Config) -> Result<(), AppendError> {
        if id <= self.last_id {
            return Err(AppendError::OutOfOrder);
        }
        let text_len = pairs.clone().map(|(name, value)| name.len() + value.len()).sum();
        // A field also costs a few bytes when its name and value are empty.
        if text_len + pairs.len() > Block::MAX_BYTES {
            return Err(AppendError::TooLarge);
        }
        let mut reserved = 0;
        let open = self.blocks.last_mut().and_then(|(base, block)| {
            self.block_bytes -= block.capacity();
            if has_room(block, text_len, config) {
                return Some((*base, block));
            }
            block.seal();
            self.block_bytes += block.capacity();
            reserved = block.capacity().min(MAX_RESERVED_BYTES);
            None
        });
        let (base, block) = match open {
            Some(open) => open,
            None => (id, self.blocks.push(id, Block::new(pairs.clone(), reserved))),
        };
        block.push(base, id, pairs);
        self.block_bytes += block.capacity();
        if self.len == 0 {
            self.first_id = id;
        }
        self.len += 1;
        self.last_id = id;
        self.added = (self.added + 1).min(Self::MAX_COUNT);
        Ok(())
    }

    /// Returns whether the entry was there.
    pub fn delete(&mut self, id: Id) -> bool {
        let Some((base, block)) = self.blocks.range_mut(..=id).next_back() else { return false };
        let removed = block.sweep(base, |other| match other.cmp(&id) {
            std::cmp::Ordering::Less => Verdict::Keep,
            std::cmp::Ordering::Equal => Verdict::Remove,
            std::cmp::Ordering::Greater => Verdict::Stop,
        });
        if removed == 0 {
            return false;
        }
        self.len -= 1;
        if block.len() == 0 {
            self.drop_block(base);
        }
        if id == self.first_id {
            self.find_first_id();
        }
        self.max_deleted_id = self.max_deleted_id.max(id);
        true
    }

    /// Removes old entries, and returns how many. Without a `judge`, whole blocks go unread.
    pub(super) fn trim(&mut self, trim: &Trim, mut judge: Option<&mut dyn FnMut(Id) -> Verdict>) -> usize {
        let len_before = self.len;
        let mut after = Bound::Unbounded;
        loop {
            let Some((base, block)) = self.blocks.range_mut((after, Bound::Unbounded)).next() else { break };
            let is_all_old = match trim.goal {
                Goal::MaxLen(max_len) => self.len - block.len() >= max_len,
                Goal::MinId(min_id) => block.last_id(base) < min_id,
            };
            let is_coarse = trim.is_approximate && judge.is_none();
            if len_before - self.len + block.len() > trim.limit || is_coarse && !is_all_old {
                break;
            }
            if is_all_old && judge.is_none() {
                self.len -= block.len();
                self.drop_block(base);
                continue;
            }
            let mut has_stopped = false;
            block.sweep(base, |id| {
                let verdict = match &mut judge {
                    _ if trim.goal.is_met(self.len, id) => Verdict::Stop,
                    Some(judge) => judge(id),
                    None => Verdict::Remove,
                };
                self.len -= usize::from(matches!(verdict, Verdict::Remove));
                has_stopped = matches!(verdict, Verdict::Stop);
                verdict
            });
            if block.len() == 0 {
                self.drop_block(base);
            }
            if has_stopped || !is_all_old {
                break;
            }
            after = Bound::Excluded(base);
        }
        if self.len < len_before {
            self.find_first_id();
        }
        len_before - self.len
    }

    fn drop_block(&mut self, base: Id) {
        self.block_bytes -= self.blocks.remove(base).map_or(0, |block| block.capacity());
    }

    fn find_first_id(&mut self) {
        let first = self.iter().next();
        self.first_id = first.map_or(Id::MIN, |entry| entry.id);
    }

    /// Whether an entry at or past `id` may have been deleted.
    pub(super) fn has_gap_from(&self, id: Id) -> bool {
        self.len > 0 && self.max_deleted_id != Id::MIN && id <= self.max_deleted_id
    }

    /// How many entries had ever been added by the time of `id`, where the counters can tell.
    pub fn added_until(&self, id: Id) -> Option<u64> {
        if self.added == 0 || self.len == 0 && id <= self.last_id {
            return Some(self.added);
        }
        if id != Id::MIN && id < self.max_deleted_id || id > self.last_id {
            return None;
        }
        if id == self.last_id {
            return Some(self.added);
        }
        let gone = self.added.saturating_sub(self.len as u64);
        (id <= self.first_id && !self.has_gap_from(self.first_id))
            .then(|| gone + u64::from(id == self.first_id))
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.block_bytes + self.blocks.heap_bytes()
    }
}

fn has_room(block: &Block, text_len: usize, config: &Config) -> bool {
    let max_bytes = match config.stream_node_max_bytes {
        0 => Block::MAX_BYTES,
        max_bytes => max_bytes.min(Block::MAX_BYTES),
    };
    let max_entries = config.stream_node_max_entries;
    block.listpack_len() + text_len < max_bytes && (max_entries == 0 || block.slots() < max_entries)
}
