//! The two forms that a hash's fields take. A hash only ever moves from the first to the second.

use std::ops::Range;

use rand::{Rng, RngExt};

use crate::collections::{Handle, Hashed, Layout, Listpack, Name, Record, Table, hash};
use crate::config::Config;
use crate::value::lookup::find_group;

/// A field's name and its value.
pub type Pair<'a> = (&'a [u8], &'a [u8]);

/// Record kinds, by the size of the name's length in `| length | name | value |`.
const SHORT_NAME: u8 = 1;
const LONG_NAME: u8 = 8;

pub struct NameThenValue;

impl Layout for NameThenValue {
    type Attached = ();

    #[inline(always)]
    fn name(record: Record<'_>) -> &[u8] {
        decode(record).0
    }
}

#[inline(always)]
fn decode(record: Record<'_>) -> Pair<'_> {
    let (length, pair) = record.bytes.split_at(record.kind.into());
    pair.split_at(length.try_into().map_or(length[0].into(), u64::from_le_bytes) as usize)
}

/// Stores a pair, in place of the record `old` if there is one.
#[inline]
fn store(table: &mut Table<NameThenValue>, old: Option<Handle>, hash: u64, (name, value): Pair) {
    let kind = if name.len() <= u8::MAX.into() { SHORT_NAME } else { LONG_NAME };
    let parts = [&(name.len() as u64).to_le_bytes()[..kind.into()], name, value];
    match old {
        Some(old) => table.replace(old, hash, kind, &parts),
        None => table.insert(hash, kind, &parts),
    };
}

#[derive(Clone)]
pub enum Fields {
    /// Names and values by turns, oldest first.
    Packed(Listpack),
    Large(Box<Table<NameThenValue>>),
}

impl Default for Fields {
    fn default() -> Self {
        Self::Packed(Listpack::default())
    }
}

impl Fields {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Packed(pack) => pack.len() / 2,
            Self::Large(table) => table.len(),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Pair<'_>> {
        let (mut entries, table) = match self {
            Self::Packed(pack) => (Some(pack.iter()), None),
            Self::Large(table) => (None, Some(table)),
        };
        std::iter::from_fn(move || entries.as_mut().and_then(|entries| entries.next().zip(entries.next())))
            .chain(table.into_iter().flat_map(|table| table.iter()).map(|(_, record)| decode(record)))
    }

    #[inline]
    pub fn get<'a>(&self, name: impl Name<'a>) -> Option<&[u8]> {
        match self {
            Self::Packed(pack) => find_group::<2>(pack, name.bytes()).map(|(_, value)| value),
            Self::Large(table) => Some(decode(table.get(table.find(name.hashed())?)).1),
        }
    }

    /// Visits the value of each name, overlapping their cache misses.
    #[inline]
    pub fn get_each(&self, names: &[&[u8]], mut visit: impl FnMut(Option<&[u8]>)) {
        const WINDOW: usize = 16;
        let Self::Large(table) = self else { return names.iter().for_each(|name| visit(self.get(name))) };
        for window in names.chunks(WINDOW) {
            let mut hashes = [0; WINDOW];
            for (slot, name) in hashes.iter_mut().zip(window) {
                *slot = hash(name);
                table.prefetch_bucket(*slot);
            }
            hashes[..window.len()].iter().for_each(|&hash| _ = table.prefetch_record(hash));
            window.iter().zip(hashes).for_each(|(bytes, hash)| visit(self.get(Hashed { hash, bytes })));
        }
    }

    /// Replaces a value, or adds one, with what `change` makes of the old.
    #[inline]
    pub fn update<'a, V: AsRef<[u8]>, E>(
        &mut self,
        name: impl Name<'a>,
        config: &Config,
        change: impl FnOnce(Option<&[u8]>) -> Result<V, E>,
    ) -> Result<V, E> {
        match self {
            Self::Packed(pack) => {
                let (span, old) = find_group::<2>(pack, name.bytes()).unzip();
                let value = change(old)?;
                self.set_packed(span, (name.bytes(), value.as_ref()), config);
                Ok(value)
            }
            Self::Large(table) => {
                let hashed = name.hashed();
                let old = table.find(hashed);
                let value = change(old.map(|handle| decode(table.get(handle)).1))?;
                store(table, old, hashed.hash, (name.bytes(), value.as_ref()));
                Ok(value)
            }
        }
    }

    /// Writes a pair over `span`, or else at the end, and leaves the packed form if it does not fit.
    #[inline]
    fn set_packed(&mut self, span: Option<Range<usize>>, (name, value): Pair, config: &Config) {
        let fits = name.len().max(value.len()) <= config.hash_max_listpack_value
            && self.len() + usize::from(span.is_none()) <= config.hash_max_listpack_entries;
        match (&mut *self, span) {
            (Self::Packed(pack), Some(span)) if fits => pack.splice(span, 2, &[name, value]),
            (Self::Packed(pack), None) if fits => pack.push(&[name, value]),
            _ => {
                let (table, hashed) = (self.make_large(1), Hashed::new(name));
                store(table, table.find(hashed), hashed.hash, (name, value));
            }
        }
    }

    /// Moves to the large form, if it is not there yet, with room for `additional` fields.
    pub fn make_large(&mut self, additional: usize) -> &mut Table<NameThenValue> {
        if let Self::Large(table) = self {
            return table;
        }
        let mut table = Table::with_capacity(self.len() + additional);
        self.iter().for_each(|pair| store(&mut table, None, hash(pair.0), pair));
        *self = Self::Large(Box::new(table));
        self.make_large(additional)
    }

    /// Removes a field, and returns what `read` makes of its value.
    #[inline]
    pub fn remove<'a, T>(&mut self, name: impl Name<'a>, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        match self {
            Self::Packed(pack) => {
                let (span, answer) =
                    find_group::<2>(pack, name.bytes()).map(|(span, value)| (span, read(value)))?;
                pack.splice(span, 2, &[]);
                Some(answer)
            }
            Self::Large(table) => {
                let hashed = name.hashed();
                let handle = table.find(hashed)?;
                let answer = read(decode(table.get(handle)).1);
                table.remove(handle, hashed.hash);
                Some(answer)
            }
        }
    }

    #[inline]
    pub fn random(&self, rng: &mut impl Rng) -> Option<Pair<'_>> {
        match self {
            Self::Packed(_) => self.iter().nth(rng.random_range(0..self.len().max(1))),
            Self::Large(table) => Some(decode(table.get(table.random(rng)?))),
        }
    }

    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(Pair<'a>)) -> u64 {
        let Self::Large(table) = self else {
            self.iter().for_each(visit);
            return 0;
        };
        table.scan(cursor, count, |handle| visit(decode(table.get(handle))))
    }
}
