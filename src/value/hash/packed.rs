//! The small form of a hash: one allocation, oldest field first.
//!
//! ```text
//! with names of its own     | timers | length | name | length | value | ...
//! with shared names         | timers | length | value | ...
//! and values of one width   | timers | value | ...
//! ```
//! Only a field that expires has a timer. They lie earliest first. A value that spells an integer is stored as one.

use std::ops::Range;

use super::names::{self, Names};
use super::{FieldValue, Pair};
use crate::collections::listpack::{
    Entries, framed_len, integer_len, resize_span, write_entry, write_integer,
};
use crate::collections::simd::prefetch_slice;
use crate::config::Config;
use crate::text::parse_integer;
use crate::value::lookup::{MOST_OVERSIZED_BYTES, is_same_name};

/// `| deadline: 6 | position of the field: 2 |`, big-endian, so that timers sort as they are.
type Timer = [u8; 8];

#[inline(always)]
fn read_timer(timer: &Timer) -> (i64, u16) {
    let word = u64::from_be_bytes(*timer);
    ((word >> u16::BITS) as i64, word as u16)
}

fn timer(deadline_ms: i64, position: u16) -> Timer {
    ((deadline_ms.max(0) as u64) << u16::BITS | u64::from(position)).to_be_bytes()
}

/// An integer of a digit or two would be no shorter than its text.
#[inline(always)]
fn as_stored(text: &[u8]) -> FieldValue<'_> {
    Some(text)
        .filter(|text| text.len() > 2)
        .and_then(parse_integer)
        .map_or(FieldValue::Text(text), FieldValue::Integer)
}

#[inline(always)]
fn stored_len(value: FieldValue) -> usize {
    match value {
        FieldValue::Integer(integer) => integer_len(integer),
        FieldValue::Text(text) => framed_len(text),
    }
}

#[inline(always)]
fn write_value(bytes: &mut [u8], offset: usize, value: FieldValue) -> usize {
    match value {
        FieldValue::Integer(integer) => write_integer(bytes, offset, integer),
        FieldValue::Text(text) => write_entry(bytes, offset, text),
    }
}

/// The form that Redis would have moved to by now.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Encoding {
    #[default]
    Listpack,
    ListpackEx,
    Hashtable,
}

#[derive(Clone, Default)]
pub struct Packed {
    bytes: Box<[u8]>,
    shared: Option<Names>,
    len: u16,
    timers: u16,
    /// The length of every value, if they are stored without one.
    width: Option<u8>,
    encoding: Encoding,
}

/// Where a field lies.
pub struct Place {
    pub position: u16,
    /// In the shared names, or else just before the value.
    name: Range<usize>,
    value: Range<usize>,
}

impl Packed {
    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    pub fn encoding(&self) -> &'static str {
        match self.encoding {
            Encoding::Listpack => "listpack",
            Encoding::ListpackEx => "listpackex",
            Encoding::Hashtable => "hashtable",
        }
    }

    /// Not counting shared names.
    pub fn heap_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_slice(&self.bytes);
    }

    #[inline]
    pub fn iter(&self) -> Pairs<'_> {
        Pairs {
            shared: self.shared.as_ref().map(|names| Entries::at(names, 0)),
            own: Entries::at(&self.bytes, self.timer_bytes()),
            width: self.width,
        }
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<Place> {
        let (mut pairs, mut position) = (self.iter(), 0);
        loop {
            let (found, name_span) = pairs.next_name()?;
            let start = pairs.own.offset();
            pairs.next_value()?;
            if is_same_name(found, name) {
                return Some(Place { position, name: name_span, value: start..pairs.own.offset() });
            }
            position += 1;
        }
    }

    #[inline]
    pub fn value(&self, place: &Place) -> FieldValue<'_> {
        let mut pairs =
            Pairs { shared: None, own: Entries::at(&self.bytes, place.value.start), width: self.width };
        pairs.next_value().expect("a field has a value")
    }

    /// Writes a pair over `old`, or else at the end. Returns false, and writes nothing, if it takes a table.
    #[inline]
    pub fn set(&mut self, old: Option<Place>, name: &[u8], value: &[u8], config: &Config) -> bool {
        if name.len().max(value.len()) > config.hash_max_listpack_value {
            self.encoding = Encoding::Hashtable;
        }
        let fits = self.len() + usize::from(old.is_none())
            <= config.hash_max_listpack_entries.min(u16::MAX.into())
            && (self.encoding != Encoding::Hashtable
                || self.bytes.len() + old.as_ref().map_or(name.len(), |_| 0) + value.len()
                    <= MOST_OVERSIZED_BYTES + old.as_ref().map_or(0, |old| old.value.len()));
        match old {
            _ if !fits => {}
            Some(_) if self.width.is_some_and(|width| usize::from(width) != value.len()) => {
                self.unfold(true);
                return self.set(self.find(name), name, value, config);
            }
            Some(old) => self.write(old.value, None, value),
            None => self.push(name, value),
        }
        fits
    }

    fn push(&mut self, name: &[u8], value: &[u8]) {
        if self.len == 0 {
            self.width =
                value.len().try_into().ok().filter(|_| matches!(as_stored(value), FieldValue::Text(_)));
        } else if self.width.is_some_and(|width| usize::from(width) != value.len()) {
            self.unfold(true);
        }
        if let Some(names) = self.shared.as_deref().map(|names| &names[..]).or((self.len == 0).then_some(&[]))
        {
            match names::spliced(names, names.len()..names.len(), Some(name)) {
                None => self.unfold(false),
                shared => self.shared = shared,
            }
        }
        let end = self.bytes.len();
        self.write(end..end, self.shared.is_none().then_some(name), value);
        self.len += 1;
    }

    /// Removes the field `name`, which lies at `place`, with its deadline.
    pub fn remove(&mut self, name: &[u8], place: Place) {
        let mut span = place.name.start..place.value.end;
        if let Some(names) = &self.shared {
            let Some(shared) = names::spliced(names, place.name, None) else {
                self.unfold(false);
                return self.remove(name, self.find(name).expect("unfolding keeps every field"));
            };
            (self.shared, span) = (Some(shared), place.value);
        }
        resize_span(&mut self.bytes, span, 0);
        self.len -= 1;
        self.clear_deadline(place.position);
        for later in self.timers_mut() {
            let (deadline_ms, position) = read_timer(later);
            *later = timer(deadline_ms, position - u16::from(position > place.position));
        }
    }

    #[inline]
    fn write(&mut self, span: Range<usize>, name: Option<&[u8]>, value: &[u8]) {
        if self.width.is_some() {
            return self.resize(span, value.len()).copy_from_slice(value);
        }
        let value = as_stored(value);
        let room = self.resize(span, name.map_or(0, framed_len) + stored_len(value));
        let offset = name.map_or(0, |name| write_entry(room, 0, name));
        write_value(room, offset, value);
    }

    #[inline(always)]
    fn resize(&mut self, span: Range<usize>, len: usize) -> &mut [u8] {
        if span.len() == len { &mut self.bytes[span] } else { resize_span(&mut self.bytes, span, len) }
    }

    /// Gives each value its length, and unless it `keeps_sharing` its name too.
    fn unfold(&mut self, keeps_sharing: bool) {
        let entries = || {
            let pairs = self.iter().map(|(name, value)| match value {
                FieldValue::Text(text) => [FieldValue::Text(name), as_stored(text)],
                integer => [FieldValue::Text(name), integer],
            });
            pairs.flat_map(|pair| pair.into_iter().skip(keeps_sharing.into()))
        };
        let start = self.timer_bytes();
        let mut bytes = vec![0; start + entries().map(stored_len).sum::<usize>()];
        bytes[..start].copy_from_slice(&self.bytes[..start]);
        entries().fold(start, |offset, entry| write_value(&mut bytes, offset, entry));
        (self.bytes, self.width) = (bytes.into(), None);
        self.shared.take_if(|_| !keeps_sharing);
    }

    /// Each deadline with the position of its field, earliest first.
    #[inline]
    pub fn deadlines(&self) -> impl ExactSizeIterator<Item = (i64, u16)> {
        self.bytes[..self.timer_bytes()].as_chunks().0.iter().map(read_timer)
    }

    pub fn deadline_ms(&self, position: u16) -> Option<i64> {
        self.deadlines().find(|&(_, at)| at == position).map(|(deadline_ms, _)| deadline_ms)
    }

    pub fn set_deadline(&mut self, position: u16, deadline_ms: i64) {
        self.encoding = self.encoding.max(Encoding::ListpackEx);
        let old = self.timer_of(position).unwrap_or_else(|| {
            let end = self.timer_bytes();
            resize_span(&mut self.bytes, end..end, size_of::<Timer>());
            self.timers += 1;
            usize::from(self.timers) - 1
        });
        let (timers, new) = (self.timers_mut(), timer(deadline_ms, position));
        let last = timers.len() - 1;
        timers.copy_within(old + 1.., old);
        let index = timers[..last].partition_point(|other| *other < new);
        timers.copy_within(index..last, index + 1);
        timers[index] = new;
    }

    /// Returns whether the field had a deadline.
    pub fn clear_deadline(&mut self, position: u16) -> bool {
        let Some(index) = self.timer_of(position) else { return false };
        resize_span(&mut self.bytes, index * size_of::<Timer>()..(index + 1) * size_of::<Timer>(), 0);
        self.timers -= 1;
        true
    }

    fn timer_of(&self, position: u16) -> Option<usize> {
        self.deadlines().position(|(_, at)| at == position)
    }

    #[inline(always)]
    fn timer_bytes(&self) -> usize {
        usize::from(self.timers) * size_of::<Timer>()
    }

    fn timers_mut(&mut self) -> &mut [Timer] {
        let end = self.timer_bytes();
        self.bytes[..end].as_chunks_mut().0
    }
}

pub struct Pairs<'a> {
    shared: Option<Entries<'a>>,
    own: Entries<'a>,
    width: Option<u8>,
}

impl<'a> Pairs<'a> {
    #[inline(always)]
    fn next_name(&mut self) -> Option<(&'a [u8], Range<usize>)> {
        match &mut self.shared {
            Some(shared) => shared.next_with_span(),
            None => self.own.next_with_span(),
        }
    }

    #[inline(always)]
    fn next_value(&mut self) -> Option<FieldValue<'a>> {
        match self.width {
            Some(width) => Some(FieldValue::Text(self.own.next_unframed(width.into()))),
            None => match self.own.next_integer() {
                Some(integer) => Some(FieldValue::Integer(integer)),
                None => Some(FieldValue::Text(self.own.next()?)),
            },
        }
    }
}

impl<'a> Iterator for Pairs<'a> {
    type Item = Pair<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Pair<'a>> {
        Some((self.next_name()?.0, self.next_value()?))
    }
}
