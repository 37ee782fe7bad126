//! LZF, with which RDB compresses strings.
//!
//! A control byte below 32 announces that many literal bytes, plus one. Any other is `LLLDDDDD`: a
//! length (continued in one more byte when it is 7) and the top bits of a distance, whose low byte follows.

const MAX_LITERALS: usize = 32;
const MIN_MATCH: usize = 3;
const MAX_MATCH: usize = 264;
const MAX_DISTANCE: usize = 1 << 13;
const LONG_MATCH: usize = 7;
const MIN_SLOTS: usize = 64;
const MAX_SLOTS: usize = 1 << 12;
/// How much of a claimed length is reserved before the bytes are there.
const MOST_RESERVED: usize = 64 << 10;

/// Replaces `output` with the `length` bytes that `input` stands for, or fails if it stands for any others.
/// Memory grows with what is really produced, whatever `length` claims.
pub fn decompress(mut input: &[u8], length: usize, output: &mut Vec<u8>) -> Option<()> {
    output.clear();
    output.reserve_exact(length.min(MOST_RESERVED));
    while let Some(&control) = input.split_off_first() {
        let control = usize::from(control);
        if control < MAX_LITERALS {
            output.extend_from_slice(input.split_off(..=control)?);
        } else {
            let mut count = control >> 5;
            if count == LONG_MATCH {
                count += usize::from(*input.split_off_first()?);
            }
            let distance = ((control & 31) << 8 | usize::from(*input.split_off_first()?)) + 1;
            let start = output.len().checked_sub(distance)?;
            repeat(output, start, count + 2);
        }
        if output.len() > length {
            return None;
        }
    }
    (output.len() == length).then_some(())
}

/// Appends `count` bytes from `start` on, which may run into the bytes being appended.
fn repeat(output: &mut Vec<u8>, start: usize, mut count: usize) {
    if let [byte] = output[start..] {
        return output.resize(output.len() + count, byte);
    }
    while count > 0 {
        let step = count.min(output.len() - start);
        output.extend_from_within(start..start + step);
        count -= step;
    }
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let whole = 8 * words.take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}

#[derive(Default)]
pub struct Compressor {
    /// Where each hash of three bytes was last seen. Every candidate is checked against the input, so the
    /// leftovers of earlier strings do no harm and the table is never cleared.
    seen: Vec<u32>,
    output: Vec<u8>,
}

impl Compressor {
    /// The compressed form, if it is shorter by more than its header costs.
    pub fn compress(&mut self, input: &[u8]) -> Option<&[u8]> {
        // A short string does not pay for allocating a large table.
        let slots = input.len().next_power_of_two().clamp(MIN_SLOTS, MAX_SLOTS);
        self.seen.resize(slots.max(self.seen.len()), 0);
        self.output.clear();
        let (mut at, mut written) = (0, 0);
        while at + 4 <= input.len() {
            if let Some(earlier) = self.earlier_match(input, at) {
                let count = common_prefix(&input[earlier..], &input[at..input.len().min(at + MAX_MATCH)]);
                self.literals(&input[written..at]);
                self.reference(at - earlier, count);
                at += count;
                written = at;
            } else {
                // Stride faster and faster through bytes that do not compress.
                at += 1 + (at - written) / 32;
            }
        }
        if written == 0 {
            return None;
        }
        self.literals(&input[written..]);
        (self.output.len() + 4 < input.len()).then_some(&self.output)
    }

    fn earlier_match(&mut self, input: &[u8], at: usize) -> Option<usize> {
        let triple = |at: usize| Some(u32::from_le_bytes(*input[at..].first_chunk()?) << 8);
        let here = triple(at)?;
        let index = (here.wrapping_mul(0x9e37_79b1) as usize * self.seen.len()) >> 32;
        let slot = &mut self.seen[index];
        let earlier = std::mem::replace(slot, at as u32) as usize;
        (earlier < at && at - earlier <= MAX_DISTANCE && triple(earlier)? == here).then_some(earlier)
    }

    fn literals(&mut self, bytes: &[u8]) {
        for run in bytes.chunks(MAX_LITERALS) {
            self.output.push(run.len() as u8 - 1);
            self.output.extend_from_slice(run);
        }
    }

    fn reference(&mut self, distance: usize, count: usize) {
        debug_assert!(count >= MIN_MATCH);
        let (distance, count) = (distance - 1, count - 2);
        self.output.push((count.min(LONG_MATCH) << 5 | distance >> 8) as u8);
        if count >= LONG_MATCH {
            self.output.push((count - LONG_MATCH) as u8);
        }
        self.output.push(distance as u8);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::{any, proptest};

    use super::{Compressor, decompress};

    #[test]
    fn a_run_shrinks_and_only_its_true_length_is_accepted() {
        let (mut compressor, mut output) = (Compressor::default(), Vec::new());
        let packed = compressor.compress(&[7; 10_000]).unwrap();
        assert!(packed.len() < 150);
        assert_eq!(decompress(packed, 9_999, &mut output), None);
        assert_eq!(decompress(packed, usize::MAX, &mut output), None);
        assert_eq!(decompress(packed, 10_000, &mut output), Some(()));
        assert_eq!(output, [7; 10_000]);
    }

    proptest! {
        #[test]
        fn strings_read_back(inputs in vec(vec(0..4u8, 0..600), 1..4)) {
            let (mut compressor, mut output) = (Compressor::default(), Vec::new());
            for input in inputs {
                if let Some(packed) = compressor.compress(&input) {
                    decompress(packed, input.len(), &mut output).unwrap();
                    assert_eq!(output, input);
                }
            }
        }

        #[test]
        fn noise_stays_within_bounds(noise in vec(any::<u8>(), 0..64), length in 0..300usize) {
            let mut output = Vec::new();
            decompress(&noise, length, &mut output);
            assert!(output.len() <= length + super::MAX_MATCH);
        }
    }
}
