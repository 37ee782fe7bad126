//! The longest common subsequence of two strings, by the bit-parallel algorithm of Crochemore and others.
//!
//! Along a row of the classic table the length grows by zero or one, so a bit stands for each cell, and one
//! addition works out 64 of them.

/// A stretch of the subsequence that is unbroken in both strings.
#[derive(Clone, Copy)]
pub struct Match {
    pub starts: [usize; 2],
    pub len: usize,
}

pub struct Alignment<'a> {
    first: &'a [u8],
    second: &'a [u8],
    /// A row for each prefix of `first`. A bit is clear where a byte of `second` lengthens the subsequence.
    table: Vec<u64>,
    row_len: usize,
}

impl<'a> Alignment<'a> {
    pub fn new(first: &'a [u8], second: &'a [u8]) -> Self {
        let row_len = second.len().div_ceil(64);
        let (row_of_byte, places) = places_of_bytes(first, second, row_len);
        let mut table = vec![u64::MAX; (first.len() + 1) * row_len];
        for (index, &byte) in first.iter().enumerate() {
            let (above, row) = table[index * row_len..][..2 * row_len].split_at_mut(row_len);
            let mut carry = false;
            for ((word, &above), places) in
                row.iter_mut().zip(&*above).zip(&places[row_of_byte[usize::from(byte)]..])
            {
                (*word, carry) = above.carrying_add(above & places, carry);
                *word |= above & !places;
            }
        }
        Self { first, second, table, row_len }
    }

    pub fn common_len(&self) -> usize {
        self.table[self.first.len() * self.row_len..].iter().map(|word| word.count_zeros() as usize).sum()
    }

    pub fn common_bytes(&self) -> Vec<u8> {
        let pieces = self.matches().map(|Match { starts, len }| &self.first[starts[0]..][..len]);
        let mut bytes: Vec<u8> = pieces.flat_map(|piece| piece.iter().rev().copied()).collect();
        bytes.reverse();
        bytes
    }

    /// From the last to the first.
    pub fn matches(&self) -> impl Iterator<Item = Match> {
        let (mut row, mut column) = (self.first.len(), self.second.len());
        std::iter::from_fn(move || {
            while self.first[..row].last()? != self.second[..column].last()? {
                match self.table[row * self.row_len + (column - 1) / 64] >> ((column - 1) % 64) & 1 {
                    0 => row -= 1,
                    _ => column -= 1,
                }
            }
            let pairs = self.first[..row].iter().rev().zip(self.second[..column].iter().rev());
            let len = pairs.take_while(|(ours, theirs)| ours == theirs).count();
            (row, column) = (row - len, column - len);
            Some(Match { starts: [row, column], len })
        })
    }
}

/// For each distinct byte of `first`, where its row starts, and the rows: a bit for each place in `second`.
fn places_of_bytes(first: &[u8], second: &[u8], row_len: usize) -> ([usize; 256], Vec<u64>) {
    // The other bytes share row 0, which no one reads.
    let (mut row_of_byte, mut len) = ([0; 256], row_len);
    for &byte in first {
        if row_of_byte[usize::from(byte)] == 0 {
            row_of_byte[usize::from(byte)] = len;
            len += row_len;
        }
    }
    let mut places = vec![0; len];
    for (index, &byte) in second.iter().enumerate() {
        places[row_of_byte[usize::from(byte)] + index / 64] |= 1 << (index % 64);
    }
    (row_of_byte, places)
}

#[cfg(test)]
mod tests {
    use proptest::{prop_assert, prop_assert_eq, proptest};

    use super::Alignment;

    fn model_len(first: &[u8], second: &[u8]) -> usize {
        let mut row = vec![0; second.len() + 1];
        for ours in first {
            let above = row.clone();
            for (at, theirs) in second.iter().enumerate() {
                row[at + 1] = if ours == theirs { above[at] + 1 } else { row[at].max(above[at + 1]) };
            }
        }
        row[second.len()]
    }

    proptest! {
        #[test]
        fn finds_a_common_subsequence_as_long_as_the_classic_table(first in "[a-d]{0,80}", second in "[b-e]{0,200}") {
            let alignment = Alignment::new(first.as_bytes(), second.as_bytes());
            let (common, len) = (alignment.common_bytes(), model_len(first.as_bytes(), second.as_bytes()));
            prop_assert_eq!((common.len(), alignment.common_len()), (len, len));
            for mut bytes in [first.bytes(), second.bytes()] {
                prop_assert!(common.iter().all(|&wanted| bytes.any(|byte| byte == wanted)));
            }
        }
    }
}
