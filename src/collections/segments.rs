//! A vector that never copies more than one segment when it grows, and gives memory back as it shrinks.

use std::ops::{Index, IndexMut};

/// With 64-byte items, one huge page.
const SEGMENT_LEN: usize = 1 << 15;

#[derive(Clone)]
pub struct Segments<T> {
    /// While there is one segment it is held inline, which spares a small vector a second cache miss.
    only: Vec<T>,
    all: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for Segments<T> {
    fn default() -> Self {
        Self { only: Vec::new(), all: Vec::new(), len: 0 }
    }
}

impl<T> Segments<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn heap_bytes(&self) -> usize {
        (self.only.capacity() + self.all.len() * SEGMENT_LEN) * size_of::<T>()
    }

    pub fn push(&mut self, item: T) {
        if self.len >= SEGMENT_LEN && self.len.is_multiple_of(SEGMENT_LEN) {
            if self.all.is_empty() {
                self.all.push(std::mem::take(&mut self.only));
            }
            self.all.push(Vec::with_capacity(SEGMENT_LEN));
        }
        let last = self.all.last_mut().unwrap_or(&mut self.only);
        if last.len() == last.capacity() {
            last.reserve_exact((last.len() + 1).next_power_of_two() - last.len());
        }
        last.push(item);
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<T> {
        let item = self.all.last_mut().unwrap_or(&mut self.only).pop()?;
        self.len -= 1;
        self.all.pop_if(|last| last.is_empty());
        if self.all.len() == 1 {
            self.only = self.all.remove(0);
        }
        if self.len <= self.only.capacity() / 2 {
            self.only.shrink_to_fit();
        }
        Some(item)
    }
}

impl<T> Index<usize> for Segments<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        if self.all.is_empty() {
            &self.only[index]
        } else {
            &self.all[index / SEGMENT_LEN][index % SEGMENT_LEN]
        }
    }
}

impl<T> IndexMut<usize> for Segments<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        if self.all.is_empty() {
            &mut self.only[index]
        } else {
            &mut self.all[index / SEGMENT_LEN][index % SEGMENT_LEN]
        }
    }
}
