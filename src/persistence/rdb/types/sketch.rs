//! The fields of the sketches, as Redis's Bloom module lays them out.

use std::io;

use super::module::{FieldReader, FieldWriter, ModuleType};
use crate::persistence::rdb::error::{Error, Result, ensure};
use crate::value::sketch::bloom::{Layer, Plan};
use crate::value::sketch::cuckoo::Shape;
use crate::value::sketch::t_digest::{Centroid, Stored};
use crate::value::sketch::top_k::{Cell, Draws, Leader};
use crate::value::sketch::{Bloom, Chunked, CountMin, Cuckoo, Grid, Refusal, TDigest, TopK};

const UNSOUND: &str = "a sketch is malformed, or of an early version of its module";

impl From<Refusal> for Error {
    fn from(_: Refusal) -> Self {
        Self::Damaged(UNSOUND)
    }
}

impl ModuleType for Bloom {
    const VERSION: u16 = 4;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        write_all(
            fields,
            [self.items(), self.layers().len() as u64, self.flags().into(), self.expansion().into()],
        );
        self.layers().iter().try_for_each(|layer| {
            fields.unsigned(layer.plan.capacity);
            fields.double(*layer.plan.error);
            fields.unsigned(layer.plan.hashes.into());
            fields.double(*layer.plan.bits_per_item);
            write_all(fields, [8 * layer.bitmap().len() as u64, 0]);
            fields.string(layer.bitmap()).map(|()| fields.unsigned(layer.items))
        })
    }

    fn read(fields: &mut FieldReader, _: u16) -> Result<Self> {
        let (items, count) = (fields.unsigned()?, fields.unsigned::<u32>()?);
        let (flags, expansion) = (fields.unsigned()?, fields.unsigned()?);
        let layers = (0..count).map(|_| {
            let plan = Plan {
                capacity: fields.unsigned()?,
                error: fields.double()?.into(),
                hashes: fields.unsigned()?,
                bits_per_item: fields.double()?.into(),
            };
            let (bits, shift, bitmap) = (fields.unsigned()?, fields.unsigned()?, fields.string()?.into());
            Ok(Layer::from_parts(plan, fields.unsigned()?, bits, shift, bitmap)?)
        });
        Ok(Self::from_parts(layers.collect::<Result<_>>()?, items, flags, expansion)?)
    }
}

impl ModuleType for Cuckoo {
    const VERSION: u16 = 4;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        let shape = self.shape();
        write_all(fields, [self.layers() as u64, shape.buckets, self.items, self.deletions]);
        write_all(fields, [shape.bucket_size.into(), shape.iterations.into(), shape.expansion.into()]);
        self.tables().enumerate().try_for_each(|(layer, slots)| {
            fields.unsigned(shape.buckets_of(layer));
            fields.string(slots)
        })
    }

    fn read(fields: &mut FieldReader, _: u16) -> Result<Self> {
        let (layers, buckets) = (fields.unsigned()?, fields.unsigned()?);
        let (items, deletions, bucket_size) = (fields.unsigned()?, fields.unsigned()?, fields.unsigned()?);
        let shape =
            Shape { buckets, bucket_size, iterations: fields.unsigned()?, expansion: fields.unsigned()? };
        let tables = (0..layers).map(|layer| {
            ensure(shape.buckets_of(layer) == fields.unsigned()?, UNSOUND)?;
            Ok(fields.string()?.into())
        });
        Ok(Self::from_parts(shape, items, deletions, tables.collect::<Result<_>>()?)?)
    }
}

impl ModuleType for CountMin {
    const VERSION: u16 = 0;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        write_all(fields, [self.counters.width() as u64, self.counters.depth() as u64, self.total]);
        write_packed(fields, self.counters.cells().iter().map(|counter| counter.to_le_bytes()))
    }

    fn read(fields: &mut FieldReader, _: u16) -> Result<Self> {
        let (width, depth, total) = (fields.unsigned()?, fields.unsigned()?, fields.unsigned()?);
        let counters = read_packed(fields)?.iter().copied().map(u32::from_le_bytes).collect();
        Ok(Self { counters: Grid::from_parts(width, depth, counters)?, total })
    }
}

/// An entry of the heap is three words: the fingerprint and the item's length, a pointer, and the count. Redis
/// ignores the pointers that it loads, so they carry the state of the draws.
impl ModuleType for TopK {
    const VERSION: u16 = 0;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        let (grid, heap) = (self.grid(), self.heap());
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        write_all(fields, [heap.len(), grid.width(), grid.depth()].map(|size| size as u64));
        fields.double(self.decay());
        write_packed(
            fields,
            grid.cells().iter().map(|cell| pair(cell.fingerprint, cell.count).to_le_bytes()),
        )?;
        let words = heap.iter().flat_map(|Leader { cell, item }| {
            let len = item.as_ref().map_or(0, |item| item.len() as u32);
            [pair(cell.fingerprint, len), self.draws().0, cell.count.into()]
        });
        write_packed(fields, words.map(u64::to_le_bytes))?;
        heap.iter()
            .try_for_each(|it| fields.string(&[it.item.as_deref().unwrap_or_default(), b"\0"].concat()))
    }

    fn read(fields: &mut FieldReader, _: u16) -> Result<Self> {
        let (k, width, depth) = (fields.unsigned::<u32>()?, fields.unsigned()?, fields.unsigned()?);
        let decay = fields.double()?;
        let cells = read_packed(fields)?.iter().copied().map(u64::from_le_bytes);
        let cells = cells.map(|word| Cell { fingerprint: word as u32, count: (word >> 32) as u32 });
        let grid = Grid::from_parts(width, depth, cells.collect())?;
        let words: Vec<_> = read_packed(fields)?.iter().copied().map(u64::from_le_bytes).collect();
        ensure(k > 0 && words.len() == 3 * k as usize, UNSOUND)?;
        let heap = words.as_chunks().0.iter().map(|&[fingerprint, _, count]| {
            let cell = Cell { fingerprint: fingerprint as u32, count: count as u32 };
            let item = fields.string()?.strip_suffix(b"\0").ok_or(Refusal::Damaged)?;
            Ok(Leader { cell, item: (!item.is_empty() || cell.fingerprint != 0).then(|| item.into()) })
        });
        Ok(Self::from_parts(grid, heap.collect::<Result<_>>()?, decay, Draws(words[1]))?)
    }
}

/// The form has no place for values that wait, and to merge them would set this copy apart from the others.
/// So they are stored as centroids, which Redis can use as they are, and the waiting weight is -0 to say so.
impl ModuleType for TDigest {
    const VERSION: u16 = 0;

    fn write(&self, fields: &mut FieldWriter) -> io::Result<()> {
        let Stored { compression, min, max, merges, centroids, is_merged } = self.stored();
        let (means, weights) = (centroids.iter().map(|it| it.mean), centroids.iter().map(|it| it.weight));
        [compression as f64, min, max].into_iter().for_each(|number| fields.double(number));
        write_all(fields, [self.capacity(), centroids.len() as u64, 0, merges]);
        let totals =
            [weights.clone().fold(0.0, |sum, weight| sum + weight), if is_merged { 0.0 } else { -0.0 }];
        totals.into_iter().chain(means).chain(weights).for_each(|number| fields.double(number));
        Ok(())
    }

    fn read(fields: &mut FieldReader, _: u16) -> Result<Self> {
        let (compression, min, max) = (fields.double()? as u64, fields.double()?, fields.double()?);
        let [_capacity, count, _waiting, merges] =
            [fields.unsigned::<u64>()?, fields.unsigned()?, fields.unsigned()?, fields.unsigned()?];
        let (_weight, is_merged) = (fields.double()?, fields.double()?.is_sign_positive());
        let means: Vec<_> = (0..count).map(|_| fields.double()).collect::<Result<_>>()?;
        let centroids = means.into_iter().map(|mean| Ok(Centroid { mean, weight: fields.double()? }));
        let centroids = centroids.collect::<Result<_>>()?;
        Ok(Self::from_parts(Stored { compression, min, max, merges, centroids, is_merged })?)
    }
}

fn write_all<const N: usize>(fields: &mut FieldWriter, numbers: [u64; N]) {
    numbers.into_iter().for_each(|number| fields.unsigned(number));
}

fn write_packed<const N: usize>(
    fields: &mut FieldWriter,
    items: impl Iterator<Item = [u8; N]>,
) -> io::Result<()> {
    fields.string(items.collect::<Vec<_>>().as_flattened())
}

fn read_packed<'a, const N: usize>(fields: &'a mut FieldReader) -> Result<&'a [[u8; N]]> {
    let (items, rest) = fields.string()?.as_chunks();
    ensure(rest.is_empty(), UNSOUND).map(|()| items)
}
