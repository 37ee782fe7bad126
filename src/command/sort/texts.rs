//! Many short strings in one allocation.

pub struct Texts {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

/// Has room for a small sort from the start.
impl Default for Texts {
    fn default() -> Self {
        Self { bytes: Vec::with_capacity(1024), ends: Vec::with_capacity(64) }
    }
}

impl Texts {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        self.push_joined(&[text]);
    }

    #[inline]
    pub fn push_joined(&mut self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.ends.push(self.bytes.len());
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}
