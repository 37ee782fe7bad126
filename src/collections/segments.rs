//! A vector that never copies more than one segment when it grows, and gives memory back as it shrinks.

use std::ops::{Index, IndexMut};

/// With 64-byte items, one huge page.
const SEGMENT_LEN: usize = 1 << 15;

#[derive(Clone)]
pub struct Segments<T> {
    /// Held inline, which spares a small vector a second cache miss.
    first: Vec<T>,
    rest: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for Segments<T> {
    fn default() -> Self {
        Self { first: Vec::new(), rest: Vec::new(), len: 0 }
    }
}

impl<T> Segments<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn heap_bytes(&self) -> usize {
        (self.first.capacity() + self.rest.len() * SEGMENT_LEN) * size_of::<T>()
    }

    pub fn push(&mut self, item: T) {
        if self.len >= SEGMENT_LEN && self.len.is_multiple_of(SEGMENT_LEN) {
            self.rest.push(Vec::with_capacity(SEGMENT_LEN));
        }
        let last = self.rest.last_mut().unwrap_or(&mut self.first);
        if last.len() == last.capacity() {
            last.reserve_exact((last.len() + 1).next_power_of_two() - last.len());
        }
        last.push(item);
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<T> {
        let item = self.rest.last_mut().unwrap_or(&mut self.first).pop()?;
        self.len -= 1;
        self.rest.pop_if(|last| last.is_empty());
        if self.len <= self.first.capacity() / 2 {
            self.first.shrink_to_fit();
        }
        Some(item)
    }
}

impl<T> Index<usize> for Segments<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        match index / SEGMENT_LEN {
            0 => &self.first[index],
            segment => &self.rest[segment - 1][index % SEGMENT_LEN],
        }
    }
}

impl<T> IndexMut<usize> for Segments<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        match index / SEGMENT_LEN {
            0 => &mut self.first[index],
            segment => &mut self.rest[segment - 1][index % SEGMENT_LEN],
        }
    }
}
