//! The two forms that a hash's fields take. A hash only ever moves from the first to the second.

use rand::{Rng, RngExt};

use super::packed::Packed;
use crate::collections::{Handle, Hashed, Layout, Name, Record, hash};
use crate::config::Config;
use crate::value::Member;
use crate::value::deadlines::{HeapPlace, Schedule};

/// Like a set's member, it is spelled only when someone needs its text.
pub type FieldValue<'a> = Member<'a>;

/// A field's name and its value.
pub type Pair<'a> = (&'a [u8], FieldValue<'a>);

/// Record kinds, by the size of the name's length in `| length | name | value |`.
const SHORT_NAME: u8 = 1;
const LONG_NAME: u8 = 8;

type Large = Schedule<NameThenValue>;

#[derive(Clone)]
pub struct NameThenValue;

impl Layout for NameThenValue {
    type Attached = HeapPlace;

    #[inline(always)]
    fn name(record: Record<'_>) -> &[u8] {
        decode(record).0
    }
}

#[inline(always)]
fn decode(record: Record<'_>) -> Pair<'_> {
    let (length, pair) = record.bytes.split_at(record.kind.into());
    let (name, value) =
        pair.split_at(length.try_into().map_or(length[0].into(), u64::from_le_bytes) as usize);
    (name, FieldValue::Text(value))
}

/// Stores a pair, in place of the record `old` if there is one.
#[inline]
fn store(table: &mut Large, old: Option<Handle>, hash: u64, name: &[u8], value: &[u8]) -> Handle {
    let kind = if name.len() <= u8::MAX.into() { SHORT_NAME } else { LONG_NAME };
    let parts = [&(name.len() as u64).to_le_bytes()[..kind.into()], name, value];
    match old {
        Some(old) => table.replace(old, hash, kind, &parts),
        None => table.insert(hash, kind, &parts),
    }
}

#[derive(Clone)]
pub enum Fields {
    Packed(Packed),
    Large(Box<Large>),
}

impl Default for Fields {
    fn default() -> Self {
        Self::Packed(Packed::default())
    }
}

impl Fields {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Packed(pack) => pack.len(),
            Self::Large(table) => table.len(),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Pair<'_>> {
        let (pairs, table) = match self {
            Self::Packed(pack) => (Some(pack.iter()), None),
            Self::Large(table) => (None, Some(table)),
        };
        (pairs.into_iter().flatten())
            .chain(table.into_iter().flat_map(|table| table.iter()).map(|(_, record)| decode(record)))
    }

    #[inline]
    pub fn get<'a>(&self, name: impl Name<'a>) -> Option<FieldValue<'_>> {
        match self {
            Self::Packed(pack) => pack.find(name.bytes()).map(|place| pack.value(&place)),
            Self::Large(table) => Some(decode(table.get(table.find(name.hashed())?)).1),
        }
    }

    /// Visits the value of each name, overlapping their cache misses.
    #[inline]
    pub fn get_each(&self, names: &[&[u8]], mut visit: impl FnMut(Option<FieldValue>)) {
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
        change: impl FnOnce(Option<FieldValue>) -> Result<V, E>,
    ) -> Result<V, E> {
        match self {
            Self::Packed(pack) => {
                let old = pack.find(name.bytes());
                let value = change(old.as_ref().map(|place| pack.value(place)))?;
                if !pack.set(old, name.bytes(), value.as_ref(), config) {
                    let (table, hashed) = (self.make_large(1), name.hashed());
                    store(table, table.find(hashed), hashed.hash, name.bytes(), value.as_ref());
                }
                Ok(value)
            }
            Self::Large(table) => {
                let hashed = name.hashed();
                let old = table.find(hashed);
                let value = change(old.map(|handle| decode(table.get(handle)).1))?;
                store(table, old, hashed.hash, name.bytes(), value.as_ref());
                Ok(value)
            }
        }
    }

    /// Moves to the large form, if it is not there yet, with room for `additional` fields.
    pub fn make_large(&mut self, additional: usize) -> &mut Large {
        let pack = match self {
            Self::Packed(pack) => pack,
            Self::Large(table) => return table,
        };
        let mut table = Large::with_capacity(pack.len() + additional);
        let add =
            |(name, value): Pair| value.with_text(|value| store(&mut table, None, hash(name), name, value));
        let handles = Vec::from_iter(pack.iter().map(add));
        for (deadline_ms, position) in pack.deadlines() {
            table.set_deadline(handles[usize::from(position)], deadline_ms);
        }
        *self = Self::Large(Box::new(table));
        self.make_large(additional)
    }

    /// Removes a field with its deadline, and returns what `read` makes of its value.
    #[inline]
    pub fn remove<'a, T>(&mut self, name: impl Name<'a>, read: impl FnOnce(FieldValue) -> T) -> Option<T> {
        match self {
            Self::Packed(pack) => {
                let place = pack.find(name.bytes())?;
                let answer = read(pack.value(&place));
                pack.remove(name.bytes(), place);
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

    /// Every field with its deadline.
    pub fn iter_timed(&self) -> impl Iterator<Item = (Pair<'_>, Option<i64>)> {
        let (pack, table) = match self {
            Self::Packed(pack) => (Some(pack), None),
            Self::Large(table) => (None, Some(table)),
        };
        let packed =
            pack.map(|pack| pack.iter().zip((0..u16::MAX).map(|position| pack.deadline_ms(position))));
        let large =
            table.map(|table| table.iter().map(|(handle, it)| (decode(it), table.deadline_ms(handle))));
        packed.into_iter().flatten().chain(large.into_iter().flatten())
    }

    pub fn deadline_ms(&self, name: &[u8]) -> Option<i64> {
        match self {
            Self::Packed(pack) => pack.deadline_ms(pack.find(name)?.position),
            Self::Large(table) => table.deadline_ms(table.find(Hashed::new(name))?),
        }
    }

    /// Sets or clears the deadline of a field. Returns whether that did anything.
    pub fn set_deadline(&mut self, name: &[u8], deadline_ms: Option<i64>) -> bool {
        match self {
            Self::Packed(pack) => pack.find(name).is_some_and(|place| {
                deadline_ms.map(|at_ms| pack.set_deadline(place.position, at_ms)).is_some()
                    || pack.clear_deadline(place.position)
            }),
            Self::Large(table) => table.find(Hashed::new(name)).is_some_and(|handle| {
                deadline_ms.map(|at_ms| table.set_deadline(handle, at_ms)).is_some()
                    || table.clear_deadline(handle)
            }),
        }
    }

    #[inline]
    pub fn next_deadline_ms(&self) -> Option<i64> {
        match self {
            Self::Packed(pack) => Some(pack.deadlines().next()?.0),
            Self::Large(table) => Some(table.earliest()?.0),
        }
    }

    pub fn next_to_expire(&self) -> Option<&[u8]> {
        let (name, _) = match self {
            Self::Packed(pack) => pack.iter().nth(pack.deadlines().next()?.1.into())?,
            Self::Large(table) => decode(table.get(table.earliest()?.1)),
        };
        Some(name)
    }

    pub fn count_due(&self, now_ms: i64, most: usize) -> usize {
        match self {
            Self::Packed(pack) => {
                pack.deadlines().take_while(|&(at_ms, _)| at_ms <= now_ms).take(most).count()
            }
            Self::Large(table) => table.count_due(now_ms, most),
        }
    }
}
