//! Remainders by two multiplications in place of a division, as Barrett has it.

#[derive(Clone, Copy, Hash)]
pub struct Modulus {
    divisor: u64,
    reciprocal: u64,
}

impl Modulus {
    /// `divisor` is above 0 and below 2⁶³.
    pub fn new(divisor: usize) -> Self {
        Self { divisor: divisor as u64, reciprocal: u64::MAX / divisor as u64 }
    }

    #[inline]
    pub fn get(self) -> usize {
        self.divisor as usize
    }

    #[inline]
    pub fn reduce(self, number: u64) -> usize {
        // It is right, or short by one.
        let quotient = ((u128::from(number) * u128::from(self.reciprocal)) >> 64) as u64;
        let rest = number - quotient * self.divisor;
        rest.min(rest.wrapping_sub(self.divisor)) as usize
    }
}
