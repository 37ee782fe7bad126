//! The steps of a lookup that hashes and sets have in common.

use std::ops::Range;

use crate::collections::simd::prefetch_slice;
use crate::collections::{Layout, Listpack, Table};
use crate::value::PrefetchHint;

/// Finds the group of `N` entries that starts with `name`. Returns the group's span and its last entry.
#[inline]
pub fn find_group<'a, const N: usize>(pack: &'a Listpack, name: &[u8]) -> Option<(Range<usize>, &'a [u8])> {
    let mut entries = pack.iter();
    loop {
        let start = entries.offset();
        let first = entries.next()?;
        let last = if N > 1 { entries.nth(N - 2)? } else { first };
        if is_same_name(first, name) {
            return Some((start..entries.offset(), last));
        }
    }
}

/// Names tend to share a prefix, so the last byte rules most out without a call to compare.
#[inline(always)]
pub fn is_same_name(a: &[u8], b: &[u8]) -> bool {
    a.last() == b.last() && a == b
}

/// `Collection::prefetch` for a boxed table: its own header, then a member's bucket, then its record.
#[inline]
pub fn prefetch_table<L: Layout>(table: &Table<L>, hint: &PrefetchHint, step: usize) -> bool {
    match (step, hint) {
        (0, _) => prefetch_slice(std::slice::from_ref(table)),
        (1, PrefetchHint::Member(name)) => table.prefetch_bucket(name.hash),
        (_, PrefetchHint::Member(name)) => _ = table.prefetch_record(name.hash),
        _ => {}
    }
    step < 2 && matches!(hint, PrefetchHint::Member(_))
}
