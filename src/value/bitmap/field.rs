//! Integers of any width at any bit offset. Arithmetic is in 128 bits, where nothing overflows.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: usize,
    /// From 1 to 64 if signed, and to 63 if not.
    pub width: u32,
    pub signed: bool,
}

impl Field {
    /// How long a string must be to hold it.
    pub fn end_byte(self) -> usize {
        (self.offset + self.width as usize).div_ceil(8)
    }

    pub fn get(self, bytes: &[u8]) -> i64 {
        self.wrap((self.window(bytes) >> self.shift()) as i128)
    }

    /// Writes the low bits of `value` into a field that lies within `bytes`.
    pub fn set(self, bytes: &mut [u8], value: i64) {
        let mask = ((1 << self.width) - 1) << self.shift();
        let window = self.window(bytes) & !mask | ((value as u128) << self.shift()) & mask;
        let span = &mut bytes[self.offset / 8..self.end_byte()];
        span.iter_mut().zip(window.to_be_bytes()).for_each(|(byte, new)| *byte = new);
    }

    /// What the field holds once `value` is stored in it, if that is allowed.
    pub fn fit(self, value: i128, overflow: Overflow) -> Option<i64> {
        let max = (1 << (self.width - u32::from(self.signed))) - 1;
        let min = if self.signed { -max - 1 } else { 0 };
        match overflow {
            Overflow::Wrap => Some(self.wrap(value)),
            Overflow::Saturate => Some(value.clamp(min, max) as i64),
            Overflow::Fail => (min..=max).contains(&value).then_some(value as i64),
        }
    }

    fn wrap(self, value: i128) -> i64 {
        let spare = 64 - self.width;
        let aligned = (value as u64) << spare;
        if self.signed { aligned as i64 >> spare } else { (aligned >> spare) as i64 }
    }

    /// The bytes that the field touches, at the top of a number.
    fn window(self, bytes: &[u8]) -> u128 {
        let mut window = [0; 16];
        let span = bytes.iter().take(self.end_byte()).skip(self.offset / 8);
        window.iter_mut().zip(span).for_each(|(slot, &byte)| *slot = byte);
        u128::from_be_bytes(window)
    }

    /// How many bits of the window lie below the field.
    fn shift(self) -> u32 {
        128 - self.width - (self.offset % 8) as u32
    }
}
