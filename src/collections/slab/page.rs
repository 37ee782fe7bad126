//! One page of a slab: slots of one size, a bit for each that is in use, and what is attached to them.

use crate::collections::simd::set_bits;
use crate::collections::size_class;

const PAGE_BYTES: usize = 64 << 10;
pub const SLOT_BITS: u32 = 12;
/// Longer records share a page with others of about their size, unless each fills one.
const LONGEST_EXACT: usize = 64;
const LONGEST_FRAMED: usize = PAGE_BYTES / 2;
const LENGTH_BYTES: usize = size_of::<u16>();

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Class {
    stride: u32,
    pub kind: u8,
    /// Whether a record may be shorter than its slot, which then ends in its length.
    is_framed: bool,
}

impl Class {
    #[inline]
    pub fn of(kind: u8, len: usize) -> Self {
        if len <= LONGEST_EXACT { Self::exact(kind, len) } else { Self::framed(kind, len, 16, 1) }
    }

    /// One of fewer classes, for a slab that is too small to afford a page for each length.
    #[inline]
    pub fn rough(kind: u8, len: usize) -> Self {
        Self::framed(kind, len, 8, 16)
    }

    #[inline]
    fn exact(kind: u8, len: usize) -> Self {
        Self { stride: len as u32, kind, is_framed: false }
    }

    #[inline]
    fn framed(kind: u8, len: usize, steps_a_doubling: usize, least_step: usize) -> Self {
        if len > LONGEST_FRAMED {
            return Self::exact(kind, len);
        }
        let framed = len + LENGTH_BYTES;
        let step = ((1 << framed.ilog2()) / steps_a_doubling).max(least_step);
        Self { stride: framed.next_multiple_of(step) as u32, kind, is_framed: true }
    }

    #[inline(always)]
    pub fn stride(self) -> usize {
        self.stride as usize
    }

    /// One to each class, in 41 bits.
    #[inline]
    pub fn number(self) -> u64 {
        (u64::from(self.stride) << 1 | u64::from(self.is_framed)) << u8::BITS | u64::from(self.kind)
    }

    fn slots_a_page(self) -> usize {
        (PAGE_BYTES / self.stride().max(1)).clamp(1, 1 << SLOT_BITS)
    }
}

#[derive(Clone)]
pub struct Page<T> {
    pub bytes: Vec<u8>,
    pub class: Class,
    /// Live records, slots laid out so far, and slots at most.
    pub len: u16,
    pub slots: u16,
    pub most_slots: u16,
    pub live: Box<[u64]>,
    pub attached: Vec<Option<T>>,
}

impl<T> Page<T> {
    pub fn new(class: Class) -> Self {
        let most_slots = class.slots_a_page() as u16;
        Self {
            bytes: Vec::new(),
            class,
            len: 0,
            slots: 0,
            most_slots,
            live: Box::default(),
            attached: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn is_live(&self, slot: usize) -> bool {
        slot < self.slots.into() && (self.len == self.slots || self.live[slot / 64] >> (slot % 64) & 1 == 1)
    }

    #[inline(always)]
    pub fn span(&self, slot: usize) -> std::ops::Range<usize> {
        let (stride, start) = (self.class.stride(), slot * self.class.stride());
        if !self.class.is_framed {
            return start..start + stride;
        }
        let length = self.bytes[..start + stride].last_chunk().expect("a framed slot ends in its length");
        start..start + usize::from(u16::from_ne_bytes(*length))
    }

    #[inline]
    pub fn write(&mut self, slot: usize, parts: &[&[u8]]) {
        let stride = self.class.stride();
        let (room, mut len) = (&mut self.bytes[slot * stride..][..stride], 0);
        for part in parts {
            room[len..][..part.len()].copy_from_slice(part);
            len += part.len();
        }
        if self.class.is_framed {
            room[stride - LENGTH_BYTES..].copy_from_slice(&(len as u16).to_ne_bytes());
        }
    }

    /// Takes the first free slot. A page grows to the allocator's next size, or by `spare_bytes` if that is more.
    #[inline]
    pub fn claim(&mut self, spare_bytes: impl FnOnce() -> usize) -> usize {
        let slot = if self.len == self.slots {
            self.lay_out_slot(spare_bytes)
        } else {
            let word = self.live.iter().position(|&word| word != u64::MAX).expect("the page has a hole");
            word * 64 + self.live[word].trailing_ones() as usize
        };
        self.live[slot / 64] |= 1 << (slot % 64);
        self.len += 1;
        slot
    }

    #[inline]
    fn lay_out_slot(&mut self, spare_bytes: impl FnOnce() -> usize) -> usize {
        let (slot, stride) = (usize::from(self.slots), self.class.stride());
        if self.bytes.capacity() - self.bytes.len() < stride {
            let left = usize::from(self.most_slots) - slot;
            let least = (slot + 1) * stride;
            let spare = (size_class(least) - least).max(spare_bytes());
            self.bytes.reserve_exact(stride * left.min(1 + spare / stride));
        }
        self.bytes.resize((slot + 1) * stride, 0);
        if slot.is_multiple_of(64) {
            self.live = [&self.live[..], &[0]].concat().into();
        }
        self.slots += 1;
        slot
    }

    pub fn nth_live_slot(&self, mut nth: usize) -> Option<usize> {
        for (word, &bits) in self.live.iter().enumerate() {
            match nth.checked_sub(bits.count_ones() as usize) {
                Some(rest) => nth = rest,
                None => return set_bits(bits).nth(nth).map(|bit| word * 64 + bit),
            }
        }
        None
    }

    pub fn last_live_slot(&self) -> Option<usize> {
        let word = self.live.iter().rposition(|&word| word != 0)?;
        Some(word * 64 + self.live[word].ilog2() as usize)
    }

    /// Drops the holes at the end, and returns their bytes.
    pub fn trim(&mut self) -> usize {
        let (slots, before) = (self.last_live_slot().map_or(0, |slot| slot + 1), self.bytes.len());
        self.slots = slots as u16;
        self.bytes.truncate(slots * self.class.stride());
        self.bytes.shrink_to_fit();
        self.live = self.live[..slots.div_ceil(64)].into();
        self.attached.truncate(slots);
        self.attached.shrink_to_fit();
        before - self.bytes.len()
    }
}
