//! A block of an upper level: for each block below it, the first entry and the number of entries.
//!
//! The first entry is kept exact, not merely a bound, because ties are settled by reading its record. The
//! head of its name is kept too, which spares nearly all of those reads when many entries share a key.

use std::ops::Range;
use std::sync::OnceLock;

use super::heads::Heads;
use super::node::Node;
use super::{Records, Shift, Sum, Target, bisect, prefetch_lines};
use crate::collections::Handle;

/// The key of unused slots: never less than one that is searched for.
const VACANT: u64 = u64::MAX;
/// A full block splits only if neither neighbour has this many free slots. That keeps blocks over 80% full.
const ROOM_TO_SPILL: usize = 4;
/// Neighbours merge only if this many slots would stay free, so that the result does not split at once.
const ROOM_AFTER_MERGE: usize = 8;

#[derive(Clone)]
#[repr(C)]
pub struct Branch {
    len: usize,
    /// The sums under the children, as far as they are known.
    sums: OnceLock<Box<[OnceLock<Sum>; Self::CAPACITY]>>,
    keys: [u64; Self::CAPACITY],
    spans: [u32; Self::CAPACITY],
    children: [Option<Node>; Self::CAPACITY],
    // Only ties need these, so the rest lie together in the lines that `prefetch` covers.
    firsts: [Handle; Self::CAPACITY],
    heads: Heads,
}

const _: () = assert!(size_of::<Branch>() <= 1536);

impl Default for Branch {
    fn default() -> Self {
        Self {
            len: 0,
            sums: OnceLock::new(),
            keys: [VACANT; Self::CAPACITY],
            firsts: Default::default(),
            spans: Default::default(),
            children: Default::default(),
            heads: Default::default(),
        }
    }
}

impl Branch {
    pub const CAPACITY: usize = 31;

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The key and handle of the first entry under a child, as the child has them.
    #[inline(always)]
    fn first_under(&self, slot: usize, records: &impl Records) -> (u64, Handle) {
        match self.child(slot) {
            Node::Branch(branch) => (branch.keys[0], branch.firsts[0]),
            Node::Leaf(leaf) => (records.key(leaf.handles()[0]), leaf.handles()[0]),
        }
    }

    /// The first handle of every child but the first.
    #[inline]
    pub fn boundaries(&self) -> &[Handle] {
        &self.firsts[1..self.len]
    }

    #[inline]
    pub fn child(&self, slot: usize) -> &Node {
        self.children[slot].as_ref().expect("slots below the length are filled")
    }

    #[inline]
    fn child_mut(&mut self, slot: usize) -> &mut Node {
        self.children[slot].as_mut().expect("slots below the length are filled")
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_lines(&self.keys);
        prefetch_lines(&self.spans);
        prefetch_lines(&self.children);
    }

    #[inline]
    pub fn prefetch_for_ties(&self) {
        prefetch_lines(&self.firsts);
        self.heads.prefetch();
    }

    #[inline]
    pub fn first_key(&self, slot: usize) -> u64 {
        self.keys[slot]
    }

    pub fn take_first(&mut self) -> Option<Node> {
        self.children[0].take()
    }

    #[inline]
    pub fn span(&self, slot: usize) -> usize {
        self.spans[slot] as usize
    }

    pub fn remembered_sum(&self, slot: usize) -> &OnceLock<Sum> {
        &self.sums.get_or_init(Box::default)[slot]
    }

    /// Every change under a child comes with a new span, so this is where its sum is forgotten.
    #[inline(always)]
    fn set_span(&mut self, slot: usize, span: usize) {
        self.spans[slot] = span as u32;
        if let Some(sums) = self.sums.get_mut() {
            sums[slot].take();
        }
    }

    /// The entries under the children before `slot`, summed without a branch.
    #[inline(always)]
    pub fn count_before(&self, slot: usize) -> usize {
        const MASKS: &[u32] = [[u32::MAX; Branch::CAPACITY], [0; Branch::CAPACITY]].as_flattened();
        let masks = &MASKS[Self::CAPACITY - slot..][..Self::CAPACITY];
        self.spans.iter().zip(masks).map(|(span, mask)| span & mask).sum::<u32>() as usize
    }

    /// The child that holds `rank` of this block's `count` entries, and the rank within it. The search
    /// starts from the nearer end, as most queries are for the first few or the last few.
    #[inline]
    pub fn locate(&self, rank: usize, count: usize) -> (usize, usize) {
        let (mut slot, mut start) = if rank < count / 2 { (0, 0) } else { (self.len, count) };
        while start > rank {
            slot -= 1;
            start -= self.span(slot);
        }
        while start + self.span(slot) <= rank {
            start += self.span(slot);
            slot += 1;
        }
        (slot, rank - start)
    }

    /// The last slot that `is_before` holds for, or else the first. It picks a group of six and then one of
    /// those, which waits for two reads in a row where a binary search waits for five.
    #[inline(always)]
    fn last_slot_where(&self, is_before: impl Fn(usize) -> bool) -> usize {
        const GROUP: usize = 6;
        // Queues and time series keep to the ends, and then the processor guesses these and waits for nothing.
        if !is_before(1) {
            return 0;
        } else if is_before(self.len - 1) {
            return self.len - 1;
        }
        let groups = (1..Self::CAPACITY / GROUP).map(|group| usize::from(is_before(group * GROUP)));
        let start = GROUP * groups.sum::<usize>();
        start + (1..=GROUP).map(|slot| usize::from(is_before(start + slot))).sum::<usize>()
    }

    /// The last child that starts below `key`, or else the first.
    #[inline(always)]
    pub fn last_slot_below(&self, key: u64) -> usize {
        self.last_slot_where(|slot| self.keys[slot] < key)
    }

    /// The child in which `key` and `name` belong, as far as can be told without the records.
    #[inline(always)]
    pub fn likely_slot(&self, key: u64, name: &[u8]) -> usize {
        let slot = self.last_slot_below(key);
        if self.keys.get(slot + 1) == Some(&key) { self.ties_after(slot, key, name).start } else { slot }
    }

    /// The boundaries after `slot` that only the records can tell from `key` and `name`.
    #[inline(never)]
    fn ties_after(&self, slot: usize, key: u64, name: &[u8]) -> Range<usize> {
        self.narrow_by_head(slot..self.last_slot_where(|slot| self.keys[slot] <= key), name)
    }

    /// Of some boundaries that share a key, those whose head is that of `name`.
    pub fn narrow_by_head(&self, boundaries: Range<usize>, name: &[u8]) -> Range<usize> {
        let (Range { start, end }, heads, head) = (boundaries, &self.heads.words, self.heads.word_of(name));
        let below = self.last_slot_where(|slot| (slot <= start) | ((slot <= end) & (heads[slot] < head)));
        // Names that are not in order make nonsense of the search.
        let below = below.clamp(start, end);
        below..below + heads[1..][below..end].iter().take_while(|&&other| other == head).count()
    }

    /// The child in which `target` lies or belongs.
    #[inline(always)]
    pub fn slot_of(&self, target: &Target, records: &impl Records) -> usize {
        let slot = self.last_slot_below(target.key);
        if self.keys.get(slot + 1) == Some(&target.key) {
            self.settle_tie(slot, target, records)
        } else {
            slot
        }
    }

    #[inline(never)]
    fn settle_tie(&self, slot: usize, target: &Target, records: &impl Records) -> usize {
        let ties = self.ties_after(slot, target.key, target.name);
        let starts_no_later = |first| first == target.handle || records.name(first) < target.name;
        ties.start + bisect(&self.boundaries()[ties], records, starts_no_later)
    }

    /// Counts a new entry, and returns the child that is to take it. Room is made on the way down, so neither
    /// block is full and nothing travels back up.
    #[inline(always)]
    pub fn admit(&mut self, target: Target, records: &impl Records) -> &mut Node {
        let mut slot = self.slot_of(&target, records);
        if self.child(slot).is_full() {
            self.make_room(slot, records);
            slot = self.slot_of(&target, records);
        }
        self.set_span(slot, self.span(slot) + 1);
        let Target { key, name, handle } = target;
        if slot == 0 && (key < self.keys[0] || (key == self.keys[0] && name < records.name(self.firsts[0]))) {
            (self.keys[0], self.firsts[0]) = (key, handle);
        }
        self.child_mut(slot)
    }

    pub fn remove(&mut self, target: &Target, records: &impl Records) {
        let slot = self.slot_of(target, records);
        self.set_span(slot, self.span(slot) - 1);
        if self.spans[slot] == 0 {
            return self.remove_child(slot);
        }
        self.child_mut(slot).remove(target, records);
        if self.keys[slot] == target.key && self.firsts[slot] == target.handle {
            self.note_first(slot, records);
        }
        self.merge_if_sparse(slot, records);
    }

    /// `ranks` is neither empty nor all of the block's `count` entries.
    pub fn remove_range(&mut self, ranks: Range<usize>, count: usize, records: &impl Records) {
        let (first, mut skipped) = self.locate(ranks.start, count);
        let (mut slot, mut remaining) = (first, ranks.len());
        while remaining > 0 {
            let span = self.spans[slot] as usize;
            let removed = remaining.min(span - skipped);
            if removed == span {
                self.remove_child(slot);
            } else {
                self.child_mut(slot).remove_range(skipped..skipped + removed, span, records);
                self.set_span(slot, span - removed);
                if skipped == 0 {
                    self.note_first(slot, records);
                }
                slot += 1;
            }
            (remaining, skipped) = (remaining - removed, 0);
        }
        self.merge_if_sparse(first.min(self.len - 1), records);
    }

    /// The slots that a child uses. For a leaf that is its span, which saves fetching it.
    #[inline]
    fn len_of(&self, slot: usize) -> usize {
        match self.child(slot) {
            Node::Leaf(_) => self.spans[slot] as usize,
            Node::Branch(branch) => branch.len,
        }
    }

    /// The left slot of the emptier pair that `slot` forms with a neighbour, and the slots that the pair uses.
    fn emptier_pair(&self, slot: usize) -> Option<(usize, usize)> {
        let lefts = slot.saturating_sub(1)..(slot + 1).min(self.len - 1);
        lefts.map(|left| (left, self.len_of(left) + self.len_of(left + 1))).min_by_key(|&(_, used)| used)
    }

    fn make_room(&mut self, slot: usize, records: &impl Records) {
        let capacity = self.child(slot).capacity();
        match self.emptier_pair(slot) {
            Some((left, used)) if used + ROOM_TO_SPILL <= 2 * capacity => self.share(left, used / 2, records),
            _ => {
                self.insert_child(slot + 1, self.child(slot).empty_sibling());
                self.share(slot, capacity / 2, records);
                if self.len == 2 {
                    self.renew_heads(records);
                }
            }
        }
    }

    #[inline]
    fn merge_if_sparse(&mut self, slot: usize, records: &impl Records) {
        let capacity = self.child(slot).capacity();
        if self.len_of(slot) <= capacity / 2
            && let Some((left, used)) = self.emptier_pair(slot)
            && used + ROOM_AFTER_MERGE <= capacity
        {
            self.share(left, used, records);
        }
    }

    /// Gives the child at `left` the first `new_left_len` slots of itself and its right neighbour.
    fn share(&mut self, left: usize, new_left_len: usize, records: &impl Records) {
        let [Some(first), Some(second), ..] = &mut self.children[left..] else {
            unreachable!("slots below the length are filled")
        };
        first.shift(second, new_left_len, records);
        let (span, is_merged) = (first.count(), second.len() == 0);
        self.set_span(left, span);
        if is_merged {
            self.remove_child(left + 1);
        } else {
            self.describe(left + 1, records);
        }
    }

    /// Brings what this block knows of a child up to date.
    pub fn describe(&mut self, slot: usize, records: &impl Records) {
        self.note_first(slot, records);
        self.set_span(slot, self.child(slot).count());
    }

    #[inline]
    fn note_first(&mut self, slot: usize, records: &impl Records) {
        (self.keys[slot], self.firsts[slot]) = self.first_under(slot, records);
        if slot > 0 {
            self.heads.set(slot, records.name(self.firsts[slot]));
        }
    }

    /// What the names share only shrinks in between, so it is found anew when the children are others.
    pub fn renew_heads(&mut self, records: &impl Records) {
        let boundaries = self.firsts[..self.len].iter().enumerate().skip(1);
        boundaries.clone().for_each(|(_, &first)| records.prefetch(first));
        self.heads =
            boundaries.clone().next().map(|(_, &first)| Heads::like(records.name(first))).unwrap_or_default();
        boundaries.for_each(|(slot, &first)| self.heads.set(slot, records.name(first)));
    }

    /// The caller goes on to `describe` it.
    pub fn insert_child(&mut self, slot: usize, child: Node) {
        self.children[self.len] = Some(child);
        self.len += 1;
        self.rotate_left(slot, self.len - 1 - slot);
    }

    fn remove_child(&mut self, slot: usize) {
        self.keys[slot] = VACANT;
        self.children[slot] = None;
        self.rotate_left(slot, 1);
        self.len -= 1;
    }

    fn rotate_left(&mut self, from: usize, by: usize) {
        self.keys[from..self.len].rotate_left(by);
        self.heads.words[from..self.len].rotate_left(by);
        self.firsts[from..self.len].rotate_left(by);
        self.spans[from..self.len].rotate_left(by);
        self.children[from..self.len].rotate_left(by);
        if let Some(sums) = self.sums.get_mut() {
            sums[from..self.len].rotate_left(by);
        }
    }

    pub fn shift(&mut self, right: &mut Self, shift: Shift, records: &impl Records) {
        shift.apply(&mut self.keys, &mut right.keys);
        shift.apply(&mut self.firsts, &mut right.firsts);
        shift.apply(&mut self.spans, &mut right.spans);
        shift.apply(&mut self.children, &mut right.children);
        (self.sums, right.sums) = Default::default();
        (self.len, right.len) = (shift.new_left_len, shift.new_right_len());
        self.renew_heads(records);
        right.renew_heads(records);
    }

    #[cfg(test)]
    pub fn check(&self, records: &impl Records) {
        assert_eq!(self.children.iter().flatten().count(), self.len);
        assert!(self.keys[self.len..].iter().all(|&key| key == VACANT));
        for (slot, child) in self.children.iter().flatten().enumerate() {
            child.check(records);
            assert!(child.count() > 0);
            assert_eq!(self.spans[slot] as usize, child.count());
            assert_eq!((self.keys[slot], self.firsts[slot]), self.first_under(slot, records));
            assert!(
                slot == 0 || self.heads.words[slot] == self.heads.word_of(records.name(self.firsts[slot]))
            );
        }
    }
}
