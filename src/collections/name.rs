//! Lets a caller pass a hash that it has already, and spares one that has none until a table needs it.

use super::Hashed;

/// A member's name, with or without its hash.
pub trait Name<'a>: Copy {
    fn bytes(self) -> &'a [u8];
    fn hashed(self) -> Hashed<'a>;
}

impl<'a> Name<'a> for Hashed<'a> {
    #[inline(always)]
    fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    #[inline(always)]
    fn hashed(self) -> Self {
        self
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> Name<'a> for &'a T {
    #[inline(always)]
    fn bytes(self) -> &'a [u8] {
        self.as_ref()
    }

    #[inline(always)]
    fn hashed(self) -> Hashed<'a> {
        Hashed::new(self.as_ref())
    }
}
