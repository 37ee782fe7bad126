//! The generator behind draws that people bet on.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;

use rand::TryRng;
use rand::rngs::StdRng;

/// A cryptographic generator, so no number of past winners tells of the next. Its clones are one generator, which a
/// command can use while it borrows a value.
#[derive(Clone)]
pub struct Chance(Rc<RefCell<StdRng>>);

impl Chance {
    pub fn new(rng: StdRng) -> Self {
        Self(Rc::new(RefCell::new(rng)))
    }
}

impl TryRng for Chance {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.0.borrow_mut().try_next_u32()
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0.borrow_mut().try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.borrow_mut().try_fill_bytes(bytes)
    }
}
