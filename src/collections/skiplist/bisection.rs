//! A binary search through records, in rounds of three steps whose candidates are fetched together.

use super::Records;
use crate::collections::Handle;

/// The handles that are yet to be told from what is searched for.
#[derive(Clone, Copy, Default)]
pub struct Bisection<'a>(&'a [Handle]);

impl<'a> Bisection<'a> {
    /// Starts fetching the candidates of the first round.
    #[inline]
    pub fn begin(handles: &'a [Handle], records: &impl Records) -> Self {
        let stride = stride(handles);
        handles.iter().skip(stride - 1).step_by(stride).for_each(|&handle| records.prefetch(handle));
        Self(handles)
    }

    /// Takes a round, and begins the next. Returns how many handles it has passed.
    #[inline]
    pub fn narrow(&mut self, records: &impl Records, is_before: impl Fn(Handle) -> bool) -> usize {
        let stride = stride(self.0);
        let (mut low, mut high) = (0, self.0.len() / stride);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if is_before(self.0[(middle + 1) * stride - 1]) { (middle + 1, high) } else { (low, middle) };
        }
        let rest = &self.0[low * stride..];
        *self = Self::begin(&rest[..rest.len().min(stride - 1)], records);
        low * stride
    }
}

impl PartialEq for Bisection<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

#[inline]
fn stride(handles: &[Handle]) -> usize {
    handles.len() / 8 + 1
}

/// How many of `handles` come before the first that fails `is_before`.
#[inline]
pub fn bisect(handles: &[Handle], records: &impl Records, is_before: impl Fn(Handle) -> bool) -> usize {
    let (mut bisection, mut passed) = (Bisection::begin(handles, records), 0);
    while !bisection.0.is_empty() {
        passed += bisection.narrow(records, &is_before);
    }
    passed
}
