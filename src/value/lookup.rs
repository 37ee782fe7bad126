//! The steps of a lookup that hashes and sets have in common.

use crate::collections::simd::prefetch_slice;
use crate::collections::{Layout, Table};
use crate::value::PrefetchHint;

/// Redis moves to a table for one long element. Up to this size, a table's own needs would be felt, so a few such
/// elements stay packed, and only the name of the encoding changes.
pub const MOST_OVERSIZED_BYTES: usize = 16 << 10;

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
