//! HyperLogLogs in Redis's format, since clients can GET and SET their bytes.
//!
//! ```text
//! "HYLL" | encoding | 3 unused | cached count: 8 bytes, little-endian, top bit set if stale | registers
//! ```
//!
//! Any string may claim to be one, so nothing here trusts it.

mod dense;
mod estimate;
mod sparse;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod wide;

use estimate::{Histogram, observe};

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;

const MAGIC: &[u8] = b"HYLL";
const ENCODING_AT: usize = 4;
const COUNT_AT: usize = 8;
const HEADER_LEN: usize = 16;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;

/// A sketch of no elements: one sparse run of zeros.
pub const EMPTY: &[u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff";

/// One byte a register.
type Registers = [u8; REGISTERS];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SketchError {
    NotASketch,
    Corrupt,
}

enum Body<'a> {
    Dense(&'a [u8]),
    Sparse(&'a [u8]),
}

#[inline]
fn body(sketch: &[u8]) -> Result<Body<'_>, SketchError> {
    match sketch.split_at_checked(HEADER_LEN).filter(|_| sketch.starts_with(MAGIC)) {
        Some((header, body)) if header[ENCODING_AT] == DENSE && body.len() == dense::LEN => {
            Ok(Body::Dense(body))
        }
        Some((header, body)) if header[ENCODING_AT] == SPARSE => Ok(Body::Sparse(body)),
        _ => Err(SketchError::NotASketch),
    }
}

/// Returns whether any register rose. After an error the sketch is as it was.
pub fn add<'a>(
    sketch: &mut Vec<u8>,
    elements: impl ExactSizeIterator<Item = &'a [u8]>,
    sparse_max_bytes: usize,
) -> Result<bool, SketchError> {
    if let Body::Sparse(runs) = body(sketch)?
        && elements.len() > 1
    {
        sparse::validate(runs)?;
    }
    let mut changed = false;
    for element in elements {
        let (index, rank) = observe(element);
        changed |= raise(sketch, index, rank, sparse_max_bytes)?;
    }
    if changed {
        mark_stale(sketch);
    }
    Ok(changed)
}

#[inline]
fn raise(sketch: &mut Vec<u8>, index: usize, rank: u8, sparse_max_bytes: usize) -> Result<bool, SketchError> {
    if sketch[ENCODING_AT] == SPARSE {
        if let Some(changed) = sparse::raise(sketch, index, rank, sparse_max_bytes)? {
            return Ok(changed);
        }
        make_dense(sketch)?;
    }
    Ok(dense::raise(&mut sketch[HEADER_LEN..], index, rank))
}

#[cold]
#[inline(never)]
fn make_dense(sketch: &mut Vec<u8>) -> Result<(), SketchError> {
    let mut union = Union::default();
    union.include(sketch)?;
    write_dense(sketch, &union.registers);
    Ok(())
}

fn write_dense(sketch: &mut Vec<u8>, registers: &Registers) {
    sketch.reserve_exact((HEADER_LEN + dense::LEN).saturating_sub(sketch.len()));
    sketch.resize(HEADER_LEN + dense::LEN, 0);
    sketch[ENCODING_AT] = DENSE;
    dense::pack(registers, &mut sketch[HEADER_LEN..]);
}

fn mark_stale(sketch: &mut [u8]) {
    sketch[HEADER_LEN - 1] |= 0x80;
}

/// The count in the header, unless it is stale.
#[inline]
pub fn cached_count(sketch: &[u8]) -> Result<Option<i64>, SketchError> {
    body(sketch)?;
    Ok(sketch[COUNT_AT..].first_chunk().map(|count| i64::from_le_bytes(*count)).filter(|&count| count >= 0))
}

/// `sketch` is one that [`count`] accepted.
pub fn cache_count(sketch: &mut [u8], count: i64) {
    sketch[COUNT_AT..HEADER_LEN].copy_from_slice(&count.to_le_bytes());
}

pub fn count(sketch: &[u8]) -> Result<i64, SketchError> {
    let Body::Sparse(runs) = body(sketch)? else {
        let mut union = Union::default();
        return union.include(sketch).map(|()| union.count());
    };
    let mut histogram: Histogram = [0; _];
    sparse::for_each_run(runs, |indexes, rank| histogram[usize::from(rank)] += indexes.len() as u32)?;
    Ok(estimate::of_histogram(&histogram))
}

/// The sketch of everything in several sketches.
pub struct Union {
    registers: Registers,
    has_dense_part: bool,
}

impl Default for Union {
    fn default() -> Self {
        Self { registers: [0; _], has_dense_part: false }
    }
}

impl Union {
    pub fn include(&mut self, sketch: &[u8]) -> Result<(), SketchError> {
        match body(sketch)? {
            Body::Dense(packed) => {
                self.has_dense_part = true;
                dense::merge(packed, &mut self.registers);
                Ok(())
            }
            Body::Sparse(runs) => sparse::for_each_run(runs, |indexes, rank| {
                if rank > 0 {
                    self.registers[indexes].iter_mut().for_each(|register| *register = rank.max(*register));
                }
            }),
        }
    }

    pub fn count(&self) -> i64 {
        estimate::of_registers(&self.registers)
    }

    /// Overwrites a sketch that is empty or was included.
    pub fn write_over(&self, sketch: &mut Vec<u8>, sparse_max_bytes: usize) {
        mark_stale(sketch);
        if !self.has_dense_part {
            let max_len = sparse_max_bytes.max(sketch.len());
            sketch.truncate(HEADER_LEN);
            sparse::encode(&self.registers, sketch);
            if sketch.len() <= max_len {
                return;
            }
        }
        write_dense(sketch, &self.registers);
    }
}
