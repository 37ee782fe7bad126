//! Pairs up the handles of two dicts with no hashing: a bucket's index and an entry's tag hold enough of a hash.

use super::bucket::{Bucket, SLOTS};
use super::{Dict, Handle};
use crate::collections::simd::set_bits;

/// Pairs are judged so many at a time, in a loop of their own, in which the reads of their records overlap.
const BATCH: usize = 256;

struct Candidates {
    /// Has room for all the pairs of two buckets beyond a batch.
    pairs: [(Handle, Handle); BATCH + SLOTS * SLOTS],
    len: usize,
}

impl Candidates {
    /// Whether an entry has a match is often a coin toss, so that moves the end of the list and is not a branch.
    #[inline(always)]
    fn add(&mut self, ours: &Bucket, theirs: &Bucket) {
        let mut len = self.len;
        for entry in ours.entries() {
            let tagged = theirs.mask_of(entry.tag);
            let first = (tagged | 1 << (SLOTS - 1)).trailing_zeros() as usize;
            self.pairs[len] = (entry.handle, theirs.handles[first]);
            len += usize::from(tagged != 0);
            for rival in set_bits(tagged & tagged.wrapping_sub(1)) {
                self.pairs[len] = (entry.handle, theirs.handles[rival]);
                len += 1;
            }
        }
        self.len = len;
    }
}

impl Dict {
    /// Whether `join` with `other` looks at few enough of its chains to beat hashing.
    pub fn joins_cheaply(&self, other: &Self) -> bool {
        other.homes.len() <= 2 * self.homes.len()
    }

    /// Shows `judge` every handle beside each of `other` that may have the same hash, some pairs at a time.
    pub fn join(&self, other: &Self, mut judge: impl FnMut(&[(Handle, Handle)])) {
        let mut candidates = Candidates { pairs: [Default::default(); _], len: 0 };
        for home in (0..self.homes.len()).take_while(|_| other.len > 0) {
            let (mut their_home, mut deeper) = (other.home(home as u64), home);
            while their_home < other.homes.len() {
                for ours in self.chain(home) {
                    for theirs in other.chain(their_home) {
                        candidates.add(ours, theirs);
                        if candidates.len >= BATCH {
                            judge(&candidates.pairs[..std::mem::take(&mut candidates.len)]);
                        }
                    }
                }
                // The buckets that theirs has been split into, and ours has not.
                deeper += self.mask_of(home) + 1;
                their_home = deeper;
            }
        }
        judge(&candidates.pairs[..candidates.len]);
    }
}
