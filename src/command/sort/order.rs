//! The sorting itself. Each element gets a 64-bit key that orders as it does, as far as 64 bits can, so
//! that most comparisons follow no pointer.

use std::ops::Range;
use std::slice;

use super::pattern::{Pattern, look_up_all};
use super::texts::Texts;
use crate::keyspace::ReadCtx;
use crate::resp::CommandError;
use crate::text::{parse_float, parse_float_loosely};
use crate::value::sorted_set::Direction;

pub struct Ordering<'a> {
    /// Each element's key and index.
    entries: Vec<(u64, usize)>,
    /// What settles a tie of keys, first to last. After these, the earlier element comes first.
    weights: Option<Texts>,
    elements: Option<&'a Texts>,
}

impl<'a> Ordering<'a> {
    pub fn numeric(cx: &mut ReadCtx, by: &Pattern, elements: &'a Texts) -> Result<Self, CommandError> {
        let (mut entries, mut all_are_numbers) = (Vec::with_capacity(elements.len()), true);
        // Other servers, and earlier versions, also take an empty weight or one out of range.
        let parse = if cx.is_replaying() { parse_float_loosely } else { parse_float };
        look_up_all(cx, slice::from_ref(by), elements.iter(), |weight| {
            match weight.map_or(Some(0.0), parse) {
                Some(number) => entries.push((number_key(number), entries.len())),
                None => all_are_numbers = false,
            }
        })?;
        let ordering = Self { entries, weights: None, elements: Some(elements) };
        all_are_numbers
            .then_some(ordering)
            .ok_or(CommandError::Err("One or more scores can't be converted into double"))
    }

    pub fn alphabetic(elements: &'a Texts) -> Self {
        let shared = shared_prefix_len(elements.iter());
        let entries = elements.iter().map(|text| text_key(&text[shared..])).zip(0..).collect();
        Self { entries, weights: None, elements: Some(elements) }
    }

    /// Elements with no weight come first. Those of a set have no order of their own to fall back on.
    pub fn alphabetic_by(
        cx: &mut ReadCtx,
        by: &Pattern,
        elements: &'a Texts,
        is_set: bool,
    ) -> Result<Self, CommandError> {
        let (mut has_weight, mut weights) = (Vec::with_capacity(elements.len()), Texts::default());
        let (allowance, mut bytes) = (cx.allowance(), 0);
        look_up_all(cx, slice::from_ref(by), elements.iter(), |weight| {
            has_weight.push(weight.is_some());
            // A list may name one large weight any number of times.
            bytes += weight.map_or(0, <[u8]>::len);
            if allowance.check_derived(bytes).is_ok() {
                weights.push(weight.unwrap_or_default());
            }
        })?;
        allowance.check_derived(bytes)?;
        let present = || weights.iter().zip(&has_weight).map(|(text, has)| has.then_some(text));
        let shared = shared_prefix_len(present().flatten());
        let keys = present().map(|weight| weight.map_or(0, |text| text_key(&text[shared..])));
        let entries = keys.zip(0..).collect();
        Ok(Self { entries, weights: Some(weights), elements: is_set.then_some(elements) })
    }

    /// The elements that belong at `window`. The others are not put in order.
    pub fn indexes(self, direction: Direction, window: Range<usize>) -> Vec<usize> {
        let Self { mut entries, weights, elements } = self;
        let tiebreakers =
            |index| (weights.as_ref().map(|texts| texts.get(index)), elements.map(|texts| texts.get(index)));
        let compare = |a: &(u64, usize), b: &(u64, usize)| {
            let order = a.0.cmp(&b.0).then_with(|| tiebreakers(a.1).cmp(&tiebreakers(b.1)));
            if direction == Direction::Descending { order.reverse() } else { order }.then(a.1.cmp(&b.1))
        };
        if window.end < entries.len() {
            entries.select_nth_unstable_by(window.end, compare);
            entries.truncate(window.end);
        }
        if window.start > 0 && !window.is_empty() {
            entries.select_nth_unstable_by(window.start, compare);
        }
        // Bare integers sort several times faster, and leave only the ties to compare in full.
        let (page, flip) =
            (&mut entries[window], if direction == Direction::Descending { u64::MAX } else { 0 });
        page.sort_unstable_by_key(|entry| entry.0 ^ flip);
        page.chunk_by_mut(|a, b| a.0 == b.0).for_each(|ties| ties.sort_unstable_by(compare));
        page.iter().map(|entry| entry.1).collect()
    }
}

fn number_key(number: f64) -> u64 {
    // Adding zero turns -0 into 0.
    let bits = (number + 0.0).to_bits();
    if number < 0.0 { !bits } else { bits | 1 << 63 }
}

/// How many bytes all of `texts` start with, such as those of `user:`, which would waste the room in a key.
fn shared_prefix_len<'a>(texts: impl Iterator<Item = &'a [u8]>) -> usize {
    let shared = |a: &'a [u8], b: &'a [u8]| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()];
    texts.reduce(shared).map_or(0, <[u8]>::len)
}

/// The first seven bytes, then a bit that puts any text after none.
fn text_key(text: &[u8]) -> u64 {
    let mut bytes = [0; 8];
    bytes.iter_mut().zip(text).take(7).for_each(|(slot, &byte)| *slot = byte);
    u64::from_be_bytes(bytes) | 1
}
