//! A set of integers, sorted, in one exact allocation of the narrowest width that holds them all.
//!
//! Each width is a plain slice, so a search is `binary_search` and an intersection reads whole vectors.

mod intersect;
#[cfg(test)]
mod tests;

use std::{mem, slice};

use super::simd::prefetch_slice;

/// An integer type that members are stored as.
trait Width: Copy + Ord + Into<i64> + TryFrom<i64> {}

impl Width for i16 {}
impl Width for i32 {}
impl Width for i64 {}

#[derive(Clone, Debug)]
pub struct IntSet(Values);

#[derive(Clone, Debug)]
enum Values {
    I16(Box<[i16]>),
    I32(Box<[i32]>),
    I64(Box<[i64]>),
}

/// Evaluates `$body` with `$values` bound to the contents of whichever width `$set` has.
macro_rules! any_width {
    ($kind:ident, $set:expr, $values:ident => $body:expr) => {
        match $set {
            $kind::I16($values) => $body,
            $kind::I32($values) => $body,
            $kind::I64($values) => $body,
        }
    };
}

impl Default for IntSet {
    fn default() -> Self {
        Self(Values::I16(Box::default()))
    }
}

impl IntSet {
    /// `values` must ascend strictly.
    fn from_sorted(values: Vec<i64>) -> Self {
        let ends = || values.first().into_iter().chain(values.last());
        Self(if ends().all(|&end| i16::try_from(end).is_ok()) {
            Values::I16(values.iter().map(|&value| value as i16).collect())
        } else if ends().all(|&end| i32::try_from(end).is_ok()) {
            Values::I32(values.iter().map(|&value| value as i32).collect())
        } else {
            Values::I64(values.into())
        })
    }

    #[inline]
    pub fn len(&self) -> usize {
        any_width!(Values, &self.0, values => values.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn heap_bytes(&self) -> usize {
        any_width!(Values, &self.0, values => size_of_val(&**values))
    }

    #[inline]
    pub fn prefetch(&self) {
        any_width!(Values, &self.0, values => prefetch_slice(values));
    }

    #[inline]
    pub fn contains(&self, value: i64) -> bool {
        self.position(value).is_some()
    }

    #[inline]
    fn position(&self, value: i64) -> Option<usize> {
        any_width!(Values, &self.0, values => search(values, value)?.ok())
    }

    /// The member with `index` smaller ones.
    #[inline]
    pub fn get(&self, index: usize) -> Option<i64> {
        self.iter().nth(index)
    }

    /// Returns whether `value` is new.
    pub fn insert(&mut self, value: i64) -> bool {
        any_width!(Values, &mut self.0, values => try_insert(values, value)).unwrap_or_else(|| {
            *self = self.iter().chain([value]).collect();
            true
        })
    }

    /// Returns whether `value` was a member.
    pub fn remove(&mut self, value: i64) -> bool {
        let Some(index) = self.position(value) else { return false };
        any_width!(Values, &mut self.0, values => resize(values, |values| _ = values.remove(index)));
        true
    }

    /// The members in ascending order.
    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        Iter(match &self.0 {
            Values::I16(values) => Cursor::I16(values.iter()),
            Values::I32(values) => Cursor::I32(values.iter()),
            Values::I64(values) => Cursor::I64(values.iter()),
        })
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let (small, large) = if self.len() <= other.len() { (self, other) } else { (other, self) };
        let is_even = large.len() / intersect::LOPSIDED_RATIO <= small.len();
        Self(match (&small.0, &large.0) {
            (Values::I16(a), Values::I16(b)) if is_even => Values::I16(intersect::merge(a, b).into()),
            (Values::I32(a), Values::I32(b)) if is_even => Values::I32(intersect::merge(a, b).into()),
            (Values::I64(a), Values::I64(b)) if is_even => Values::I64(intersect::merge(a, b).into()),
            (_, large) => {
                let common = any_width!(Values, large, values => intersect::gallop(small.iter(), values));
                return Self::from_sorted(common);
            }
        })
    }
}

impl FromIterator<i64> for IntSet {
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        let mut values: Vec<i64> = values.into_iter().collect();
        // The stable sort merges runs, so a union of sorted inputs takes linear time.
        values.sort();
        values.dedup();
        Self::from_sorted(values)
    }
}

/// Where `value` is or belongs, or `None` if it is too wide for `T`.
#[inline]
fn search<T: Width>(values: &[T], value: i64) -> Option<Result<usize, usize>> {
    Some(values.binary_search(&T::try_from(value).ok()?))
}

/// Whether `value` is new, or `None` if it is too wide for `T`.
fn try_insert<T: Width>(values: &mut Box<[T]>, value: i64) -> Option<bool> {
    let value = T::try_from(value).ok()?;
    let Err(index) = values.binary_search(&value) else { return Some(false) };
    resize(values, |values| {
        values.reserve_exact(1);
        values.insert(index, value);
    });
    Some(true)
}

fn resize<T>(values: &mut Box<[T]>, edit: impl FnOnce(&mut Vec<T>)) {
    let mut resizable = mem::take(values).into_vec();
    edit(&mut resizable);
    *values = resizable.into();
}

#[derive(Clone)]
pub struct Iter<'a>(Cursor<'a>);

#[derive(Clone)]
enum Cursor<'a> {
    I16(slice::Iter<'a, i16>),
    I32(slice::Iter<'a, i32>),
    I64(slice::Iter<'a, i64>),
}

impl Iterator for Iter<'_> {
    type Item = i64;

    #[inline]
    fn next(&mut self) -> Option<i64> {
        self.nth(0)
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<i64> {
        any_width!(Cursor, &mut self.0, values => values.nth(skipped).copied().map(widen))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        any_width!(Cursor, &self.0, values => values.size_hint())
    }
}

fn widen<T: Width>(value: T) -> i64 {
    value.into()
}
