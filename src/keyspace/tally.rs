//! A count of keys for each page, from which one of all those keys is drawn evenly in a few steps.

/// Each level sums this many bits' worth of the counts below it, so that the top one has at most 256.
const LEVEL_BITS: usize = 6;
const LEVELS: usize = 3;

#[derive(Default)]
pub struct Tally {
    /// The first is by page.
    levels: [Vec<u32>; LEVELS],
    total: usize,
}

impl Tally {
    #[inline]
    pub fn total(&self) -> usize {
        self.total
    }

    #[inline]
    pub fn add(&mut self, page: usize, change: i32) {
        for (level, counts) in self.levels.iter_mut().enumerate() {
            let index = page >> (level * LEVEL_BITS);
            if index >= counts.len() {
                counts.resize(index + 1, 0);
            }
            counts[index] = counts[index].wrapping_add_signed(change);
        }
        self.total = self.total.wrapping_add_signed(change as isize);
    }

    /// The page of the `nth` key, which is less than the total, and how many of that page's keys come before it.
    pub fn locate(&self, mut nth: usize) -> (usize, usize) {
        let mut index = 0;
        for counts in self.levels.iter().rev() {
            index <<= LEVEL_BITS;
            while nth >= counts[index] as usize {
                nth -= counts[index] as usize;
                index += 1;
            }
        }
        (index, nth)
    }
}

#[test]
fn each_key_is_located_once() {
    let (mut tally, pages) = (Tally::default(), [0, 1, 63, 64, 4095, 4096, 900_000]);
    pages.iter().for_each(|&page| tally.add(page, 3));
    tally.add(63, -3);
    let expected =
        pages.into_iter().filter(|&page| page != 63).flat_map(|page| (0..3).map(move |nth| (page, nth)));
    assert!((0..tally.total()).map(|nth| tally.locate(nth)).eq(expected));
}
