//! Puts entries in the skiplist's order, for a bottom-up build.
//!
//! A radix sort on key prefixes does nearly all of it. Only entries that share a prefix are compared, and
//! only those that share a key have their records read, once each.

use super::frame::Frame;
use super::{KeyedHandle, Records};

const DIGIT_BITS: u32 = 11;
const DIGITS: usize = 1 << DIGIT_BITS;
/// Below this, clearing the counters costs more than comparing.
const RADIX_MIN_LEN: usize = 1024;

pub fn sort(entries: &mut Vec<KeyedHandle>, records: &impl Records) {
    if entries.is_sorted_by(|a, b| a.key >= b.key) {
        entries.reverse();
    } else if entries.len() < RADIX_MIN_LEN {
        entries.sort_unstable_by_key(|entry| entry.key);
    } else if !entries.is_sorted_by_key(|entry| entry.key) {
        sort_by_key(entries);
    }
    let mut named = Vec::new();
    for ties in entries.chunk_by_mut(|a, b| a.key == b.key).filter(|ties| ties.len() > 1) {
        named.extend(ties.iter().map(|entry| (records.name(entry.handle), entry.handle)));
        named.sort_unstable_by_key(|&(name, _)| name);
        for (entry, (_, handle)) in ties.iter_mut().zip(named.drain(..)) {
            entry.handle = handle;
        }
    }
}

fn sort_by_key(entries: &mut Vec<KeyedHandle>) {
    let frame = Frame::around(entries.iter().map(|entry| entry.key));
    let mut spare = vec![KeyedHandle::default(); entries.len()];
    for shift in (0..u32::BITS).step_by(DIGIT_BITS as usize) {
        scatter(entries, &mut spare, |entry| (frame.prefix_within(entry.key) >> shift) as usize % DIGITS);
        std::mem::swap(entries, &mut spare);
    }
    for run in entries.chunk_by_mut(|a, b| frame.prefix_within(a.key) == frame.prefix_within(b.key)) {
        run.sort_unstable_by_key(|entry| entry.key);
    }
}

/// One stable counting sort.
fn scatter(from: &[KeyedHandle], to: &mut [KeyedHandle], digit: impl Fn(&KeyedHandle) -> usize) {
    let mut next = [0_u32; DIGITS];
    for entry in from {
        next[digit(entry)] += 1;
    }
    let mut total = 0;
    for count in &mut next {
        total += std::mem::replace(count, total);
    }
    for entry in from {
        let position = &mut next[digit(entry)];
        to[*position as usize] = *entry;
        *position += 1;
    }
}
