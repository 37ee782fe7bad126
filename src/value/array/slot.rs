//! An element in eight bytes. A number or a short text is all there, and a longer text is in its leaf's `Texts`.
//!
//! ```text
//!   bits      0-1   2-7      8-15   16-31    32-63
//!   short     0     length   the text ───────────────
//!   integer   1     the number ──────────────────────
//!   double    2     the number ──────────────────────
//!   long      3                     length   start in `packed`, or with a length of 0, place in `large`
//! ```

use super::Element;

const SHORT: u8 = 0;
const INTEGER: u8 = 1;
const DOUBLE: u8 = 2;
const LONG: u8 = 3;

const MAX_SHORT_BYTES: usize = 7;
const MAX_PACKED_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub struct Slot([u8; 8]);

/// Most leaves have no long texts, and pay only for the pointer.
#[derive(Clone, Default)]
pub struct Texts(Option<Box<Store>>);

#[derive(Clone, Default)]
struct Store {
    packed: Vec<u8>,
    /// How much of `packed` no slot points to.
    unused_bytes: usize,
    /// An empty one is free.
    large: Vec<Box<[u8]>>,
}

impl Slot {
    #[inline]
    fn of(bits: u64, kind: u8) -> Self {
        Self((bits | u64::from(kind)).to_le_bytes())
    }

    #[inline]
    fn long(start: usize, len: usize) -> Self {
        Self::of((start as u64) << 32 | (len as u64) << 16, LONG)
    }

    /// The start and the length of a long text.
    #[inline]
    fn as_long(self) -> Option<(usize, usize)> {
        let bits = u64::from_le_bytes(self.0);
        (self.0[0] % 4 == LONG).then_some(((bits >> 32) as usize, usize::from((bits >> 16) as u16)))
    }
}

impl Texts {
    #[inline]
    pub fn read<'a>(&'a self, slot: &'a Slot) -> Element<'a> {
        let bits = u64::from_le_bytes(slot.0);
        match (slot.0[0] % 4, slot.as_long(), &self.0) {
            (INTEGER, ..) => Element::Integer(bits as i64 >> 2),
            (DOUBLE, ..) => Element::Double(f64::from_bits(bits & !3)),
            (_, Some((place, 0)), Some(store)) => Element::Text(&store.large[place]),
            (_, Some((start, len)), Some(store)) => Element::Text(&store.packed[start..start + len]),
            _ => Element::Text(&slot.0[1..][..usize::from(slot.0[0] / 4)]),
        }
    }

    #[inline]
    pub fn write(&mut self, element: Element) -> Slot {
        match element {
            Element::Integer(integer) => Slot::of((integer << 2) as u64, INTEGER),
            Element::Double(double) => Slot::of(double.to_bits(), DOUBLE),
            Element::Text(text) if text.len() <= MAX_SHORT_BYTES => {
                let bytes = text.iter().rev().fold(0, |bytes, &byte| bytes << 8 | u64::from(byte));
                Slot::of(bytes << 8 | (text.len() as u64) << 2, SHORT)
            }
            Element::Text(text) => self.0.get_or_insert_default().write(text),
        }
    }

    #[inline]
    pub fn replace(&mut self, old: Slot, element: Element) -> Slot {
        if let (Some((start, len)), Element::Text(text), Some(store)) = (old.as_long(), element, &mut self.0)
            && (MAX_SHORT_BYTES + 1..=len).contains(&text.len())
        {
            store.packed[start..start + text.len()].copy_from_slice(text);
            store.unused_bytes += len - text.len();
            return Slot::long(start, text.len());
        }
        self.free(old);
        self.write(element)
    }

    #[inline]
    pub fn free(&mut self, slot: Slot) {
        match (slot.as_long(), &mut self.0) {
            (Some((place, 0)), Some(store)) => store.large[place] = Box::default(),
            (Some((_, len)), Some(store)) => store.unused_bytes += len,
            _ => {}
        }
    }

    /// Moves a slot's text here from another leaf.
    pub fn take_from(&mut self, other: &mut Self, slot: Slot) -> Slot {
        if let (Some((place, 0)), Some(store)) = (slot.as_long(), &mut other.0) {
            return self.0.get_or_insert_default().keep(std::mem::take(&mut store.large[place]));
        }
        let moved = self.write(other.read(&slot));
        other.free(slot);
        moved
    }

    /// Packs the texts anew once a fifth of their room is unused.
    #[inline]
    pub fn tidy(&mut self, slots: &mut [Slot]) {
        if let Some(store) = self.0.as_mut().filter(|store| store.unused_bytes > store.packed.len() / 5) {
            let packed = Vec::with_capacity(store.packed.len() - store.unused_bytes);
            let mut old = std::mem::replace(self, Self(Some(Store { packed, ..Store::default() }.into())));
            slots.iter_mut().for_each(|slot| *slot = self.take_from(&mut old, *slot));
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |store| {
            let large: usize = store.large.iter().map(|text| size_of_val(text) + text.len()).sum();
            size_of::<Store>() + store.packed.capacity() + large
        })
    }
}

impl Store {
    fn write(&mut self, text: &[u8]) -> Slot {
        if text.len() > MAX_PACKED_BYTES {
            return self.keep(text.into());
        }
        let start = self.packed.len();
        make_room(&mut self.packed, text.len());
        self.packed.extend_from_slice(text);
        Slot::long(start, text.len())
    }

    fn keep(&mut self, text: Box<[u8]>) -> Slot {
        let place = self.large.iter().position(|text| text.is_empty()).unwrap_or_else(|| {
            self.large.push(Box::default());
            self.large.len() - 1
        });
        self.large[place] = text;
        Slot::long(place, 0)
    }
}

/// Grows in four steps to each doubling, as the allocator's sizes do, where `Vec` would double at once.
#[inline]
pub fn make_room<T>(items: &mut Vec<T>, more: usize) {
    let needed = items.len() + more;
    if needed > items.capacity() {
        items.reserve_exact(needed.next_multiple_of((1 << needed.ilog2() >> 2).max(2)) - items.len());
    }
}
