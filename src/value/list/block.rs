//! Packed elements in one allocation, with a gap at each end so that neither end moves the other.
//!
//! ```text
//! | front gap | element | element | ... | back gap |
//! ```
//!
//! The gaps are mostly what the allocator would have rounded up to anyway, so they cost no memory.

use std::ops::Range;

use super::End;
use super::element::{Element, Packed};
use crate::collections::simd;
use crate::collections::size_class;

/// Spare bytes that are not worth a new allocation to give back.
const TOLERATED_SPARE_BYTES: usize = 64;
const MAX_GAP_BYTES: usize = u16::MAX as usize;

#[derive(Clone, Default)]
pub struct Block {
    bytes: Box<[u8]>,
    front_gap: u16,
    back_gap: u16,
    /// `Limit` keeps a block of several elements within 64 KiB, and each takes two bytes or more.
    len: u16,
}

impl Block {
    /// A block that is ready to grow towards `end`.
    pub fn of(element: Element, end: End) -> Self {
        let mut block = Self::default();
        block.push(end, element);
        block
    }

    pub fn len(&self) -> usize {
        self.len.into()
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn packed(&self) -> &[u8] {
        &self.bytes[self.span()]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Element<'_>> + Clone {
        self.iter_from(0)
    }

    pub fn iter_from(&self, index: usize) -> impl DoubleEndedIterator<Item = Element<'_>> + Clone {
        Packed(&self.packed()[self.offset_of(index)..]).map(Element::unpack)
    }

    #[inline]
    pub fn prefetch(&self, end: End) {
        end.next(&mut self.packed().iter()).into_iter().for_each(simd::prefetch);
    }

    #[inline]
    pub fn push(&mut self, end: End, element: Element) {
        element.pack(self.extend(end, element.packed_len()));
        self.len += 1;
    }

    /// Shows `visit` up to `count` elements from `end` inwards, and removes them. Returns how many.
    #[inline]
    pub fn pop(&mut self, end: End, count: usize, visit: &mut impl FnMut(Element)) -> usize {
        let count = count.min(self.len());
        let mut rest = Packed(self.packed());
        (0..count).filter_map(|_| end.next(&mut rest)).for_each(|packed| visit(Element::unpack(packed)));
        let (span, kept_bytes) = (self.span(), rest.0.len());
        self.len -= count as u16;
        self.keep(match end {
            End::Front => span.end - kept_bytes..span.end,
            End::Back => span.start..span.start + kept_bytes,
        });
        count
    }

    pub fn insert(&mut self, index: usize, element: Element) {
        element.pack(self.open(self.offset_of(index), element.packed_len()));
        self.len += 1;
    }

    /// Replaces the element that `place_of` found at `old`.
    pub fn set(&mut self, old: Range<usize>, element: Element) {
        let new_bytes = element.packed_len();
        if new_bytes > old.len() {
            self.open(old.end, new_bytes - old.len());
        } else if new_bytes < old.len() {
            self.close(old.start + new_bytes..old.end);
        }
        element.pack(&mut self.packed_mut()[old.start..][..new_bytes]);
    }

    pub fn remove(&mut self, index: usize) {
        self.close(self.place_of(index));
        self.len -= 1;
    }

    /// Removes the `limit` elements equal to `element` that are nearest to `end`. Returns how many.
    pub fn remove_equal(&mut self, element: Element, end: End, limit: usize) -> usize {
        let (mut removed, mut scanned_bytes, mut removed_bytes) = (0, 0, 0);
        let packed = self.packed_mut();
        let total = packed.len();
        // Survivors move towards `end`, which leaves one hole where the scan stops.
        let from_end = |distance: usize, len: usize| match end {
            End::Front => distance..distance + len,
            End::Back => total - distance - len..total - distance,
        };
        while removed < limit
            && let Some(next) = end.next(&mut Packed(&packed[from_end(scanned_bytes, total - scanned_bytes)]))
        {
            let len = next.len();
            if Element::unpack(next) == element {
                removed += 1;
                removed_bytes += len;
            } else if removed > 0 {
                let to = from_end(scanned_bytes - removed_bytes, len);
                packed.copy_within(from_end(scanned_bytes, len), to.start);
            }
            scanned_bytes += len;
        }
        if removed > 0 {
            self.close(from_end(scanned_bytes - removed_bytes, removed_bytes));
            self.len -= removed as u16;
        }
        removed
    }

    /// Moves the elements from `index` on to a block of their own.
    pub fn split_off(&mut self, index: usize) -> Self {
        if index == 0 {
            return std::mem::take(self);
        }
        let (span, offset) = (self.span(), self.offset_of(index));
        let mut tail = Self { len: self.len - index as u16, ..Self::default() };
        tail.extend(End::Back, span.len() - offset).copy_from_slice(&self.packed()[offset..]);
        self.len = index as u16;
        self.keep(span.start..span.start + offset);
        tail
    }

    pub fn append(&mut self, other: &Self) {
        self.extend(End::Back, other.packed().len()).copy_from_slice(other.packed());
        self.len += other.len;
    }

    pub fn shrink_to_fit(&mut self) {
        let span = self.span();
        if self.bytes.len() > span.len() + spare_bytes(span.len(), 0) {
            self.refit(span);
        }
    }

    #[inline]
    fn span(&self) -> Range<usize> {
        self.front_gap.into()..self.bytes.len() - usize::from(self.back_gap)
    }

    fn packed_mut(&mut self) -> &mut [u8] {
        let span = self.span();
        &mut self.bytes[span]
    }

    /// Where the element at `index` starts in `packed`, found from the nearer end.
    #[inline]
    fn offset_of(&self, index: usize) -> usize {
        let (packed, after) = (self.packed(), self.len() - index);
        // Each step of a walk waits for the one before, so its likely cache misses are started together.
        let fetch = |bytes: &[u8]| {
            bytes.iter().step_by(simd::CACHE_LINE).take(index.min(after)).for_each(simd::prefetch);
        };
        let guess = || packed.len() * index / self.len();
        if index == 0 {
            0
        } else if index <= after {
            fetch(&packed[..guess()]);
            Packed(packed).bytes_of(End::Front, index)
        } else {
            fetch(&packed[guess()..]);
            packed.len() - Packed(packed).bytes_of(End::Back, after)
        }
    }

    pub fn place_of(&self, index: usize) -> Range<usize> {
        let offset = self.offset_of(index);
        offset..offset + Packed(&self.packed()[offset..]).next().map_or(0, <[u8]>::len)
    }

    /// Takes `len` bytes from the gap at `end`, for the caller to fill.
    #[inline]
    fn extend(&mut self, end: End, len: usize) -> &mut [u8] {
        let gap = match end {
            End::Front => &mut self.front_gap,
            End::Back => &mut self.back_gap,
        };
        match usize::from(*gap).checked_sub(len) {
            Some(left) => *gap = left as u16,
            None => self.grow(end, len),
        }
        let packed = self.packed_mut();
        let start = if end == End::Front { 0 } else { packed.len() - len };
        &mut packed[start..][..len]
    }

    #[cold]
    fn grow(&mut self, end: End, len: usize) {
        let needed = self.packed().len() + len;
        let far_gap = if end == End::Front { self.back_gap } else { self.front_gap };
        // A gap at the far end shows that both ends are in use. Each then gets a share of the block's
        // size, so that the copies stay in proportion to the bytes pushed.
        let spare = spare_bytes(needed, if far_gap == 0 { 0 } else { needed / 8 });
        let far_gap = if far_gap == 0 { 0 } else { spare / 2 };
        let (front_gap, offset) = if end == End::Front { (spare - far_gap, len) } else { (far_gap, 0) };
        self.bytes = placed(self.packed(), front_gap + offset, needed + spare);
        (self.front_gap, self.back_gap) = (front_gap as u16, (spare - front_gap) as u16);
    }

    /// Narrows the elements to `span` of the allocation, and gives memory back once over half is spare.
    #[inline]
    fn keep(&mut self, span: Range<usize>) {
        let spare = self.bytes.len() - span.len();
        if spare <= (span.len() + TOLERATED_SPARE_BYTES).min(MAX_GAP_BYTES) {
            (self.front_gap, self.back_gap) = (span.start as u16, (self.bytes.len() - span.end) as u16);
        } else {
            self.refit(span);
        }
    }

    /// Moves `span` to the smallest allocation that holds it.
    #[cold]
    fn refit(&mut self, span: Range<usize>) {
        let spare = spare_bytes(span.len(), 0);
        self.bytes = placed(&self.bytes[span.clone()], 0, span.len() + spare);
        (self.front_gap, self.back_gap) = (0, spare as u16);
    }

    /// Makes a hole of `len` bytes at `offset` in `packed`, by moving the shorter side.
    fn open(&mut self, offset: usize, len: usize) -> &mut [u8] {
        let old_len = self.packed().len();
        if offset < old_len / 2 {
            self.extend(End::Front, len);
            self.packed_mut().copy_within(len..len + offset, 0);
        } else {
            self.extend(End::Back, len);
            self.packed_mut().copy_within(offset..old_len, offset + len);
        }
        &mut self.packed_mut()[offset..][..len]
    }

    /// Closes a `hole` in `packed`, by moving the shorter side.
    fn close(&mut self, hole: Range<usize>) {
        let span = self.span();
        if hole.start < span.len() - hole.end {
            self.packed_mut().copy_within(..hole.start, hole.len());
            self.keep(span.start + hole.len()..span.end);
        } else {
            self.packed_mut().copy_within(hole.end.., hole.start);
            self.keep(span.start..span.end - hole.len());
        }
    }
}

/// What is left over in the allocator's size class for `used + wanted` bytes.
fn spare_bytes(used: usize, wanted: usize) -> usize {
    (size_class(used + wanted) - used).min(MAX_GAP_BYTES)
}

/// A new allocation of `capacity` bytes with `packed` at `offset`.
fn placed(packed: &[u8], offset: usize, capacity: usize) -> Box<[u8]> {
    let mut bytes = Vec::with_capacity(capacity);
    bytes.resize(offset, 0);
    bytes.extend_from_slice(packed);
    bytes.resize(capacity, 0);
    bytes.into_boxed_slice()
}
