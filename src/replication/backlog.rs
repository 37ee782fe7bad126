//! The last bytes of the replication stream, from which a replica can resume.

use std::collections::VecDeque;

const BLOCK_BYTES: usize = 16 << 10;

/// It lies in blocks, since one buffer would be rounded up by the allocator, and copied as it grew.
#[derive(Default)]
pub(super) struct Backlog {
    /// All but the last are full. The first may start with bytes that no longer count.
    blocks: VecDeque<Vec<u8>>,
    len: usize,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn heap_bytes(&self) -> usize {
        self.blocks.len() * BLOCK_BYTES
    }

    pub fn append(&mut self, bytes: &[u8], size: usize) {
        let mut rest = &bytes[bytes.len().saturating_sub(size)..];
        self.trim(size - rest.len());
        self.len += rest.len();
        while !rest.is_empty() {
            match self.blocks.back_mut().filter(|block| block.len() < BLOCK_BYTES) {
                Some(block) => {
                    let taken;
                    (taken, rest) = rest.split_at(rest.len().min(BLOCK_BYTES - block.len()));
                    block.extend_from_slice(taken);
                }
                None => self.blocks.push_back(Vec::with_capacity(BLOCK_BYTES)),
            }
        }
    }

    /// Forgets all but the last `size` bytes.
    pub fn trim(&mut self, size: usize) {
        self.len = self.len.min(size);
        self.blocks.drain(..(self.stored_bytes() - self.len) / BLOCK_BYTES);
    }

    /// The last `len` bytes, if it has that many.
    pub fn last(&self, len: usize) -> Option<Vec<u8>> {
        let start = (len <= self.len).then(|| self.stored_bytes() - len)?;
        let (mut bytes, mut skipped) = (Vec::with_capacity(len), start % BLOCK_BYTES);
        for block in self.blocks.range(start / BLOCK_BYTES..) {
            bytes.extend_from_slice(&block[std::mem::take(&mut skipped)..]);
        }
        Some(bytes)
    }

    fn stored_bytes(&self) -> usize {
        self.blocks.back().map_or(0, |last| self.heap_bytes() - BLOCK_BYTES + last.len())
    }
}

#[test]
fn a_backlog_holds_the_end_of_the_stream_and_little_else() {
    use rand::{RngExt, SeedableRng};

    let (mut rng, mut backlog, mut model) =
        (rand::rngs::SmallRng::seed_from_u64(1), Backlog::default(), vec![]);
    let lengths = [0, 1, 100, BLOCK_BYTES - 1, BLOCK_BYTES, 3 * BLOCK_BYTES, 70_000];
    for _ in 0..300 {
        let [len, size] = [0; 2].map(|_| lengths[rng.random_range(0..lengths.len())]);
        let mut bytes = vec![0; len];
        rng.fill(&mut bytes[..]);
        backlog.append(&bytes, size);
        model.extend(bytes);
        model.drain(..model.len().saturating_sub(size));
        let start = rng.random_range(0..=model.len());
        assert_eq!(backlog.last(model.len() - start).as_deref(), Some(&model[start..]));
        assert_eq!((backlog.len(), backlog.last(model.len() + 1)), (model.len(), None));
        assert!(backlog.heap_bytes() < size + 2 * BLOCK_BYTES);
    }
}
