//! A stream's entries, in Redis's nodes. A node is its first id and a listpack of
//!
//! ```text
//! live  deleted  n  name*n  0                                   once
//! flags  ms  sequence  value*n  elements                        an entry with those names
//! flags  ms  sequence  m  (name value)*m  elements              any other entry
//! ```
//!
//! where `ms` and `sequence` count from the first id, and `elements` is how many came before it in the entry.

use std::io;

use crate::config::Config;
use crate::memory;
use crate::persistence::rdb::error::{Error, Result, ensure};
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::persistence::rdb::packed::{ListpackWriter, Packing, integer};
use crate::value::list::Element;
use crate::value::stream::{Entries, Id, StreamEntry};

const DELETED: i64 = 1;
const SAME_NAMES: i64 = 2;
const NODE_ENTRIES: usize = 100;
const NODE_BYTES: usize = 4096;
/// How many times its own size a node may grow once every entry spells out the shared names.
const MAX_GROWTH: usize = 1024;
const MALFORMED: &str = "a stream's node is malformed";

pub fn write(output: &mut Output, entries: &Entries) -> io::Result<()> {
    let lengths = node_lengths(entries);
    output.count(lengths.len());
    let (mut entries, mut listpack) = (entries.iter(), ListpackWriter::default());
    for length in lengths {
        let Some(first) = entries.next() else { break };
        for integer in [length, 0, first.fields().len()] {
            listpack.integer(integer as i64);
        }
        first.fields().for_each(|(name, _)| listpack.element(name));
        listpack.integer(0);
        for entry in [first].into_iter().chain(entries.by_ref().take(length - 1)) {
            write_entry(&mut listpack, entry, first);
        }
        output.string(&u128::from(first.id).to_be_bytes())?;
        listpack.finish(|bytes| output.string(bytes))?;
    }
    Ok(())
}

/// How many entries go into each node.
fn node_lengths(entries: &Entries) -> Vec<usize> {
    let size = |element| if let Element::Text(text) = element { text.len() + 2 } else { 4 };
    let (mut lengths, mut bytes) = (Vec::new(), 0);
    for entry in entries.iter() {
        let entry_bytes: usize = entry.fields().map(|(name, value)| size(name) + size(value)).sum();
        bytes += entry_bytes;
        match lengths.last_mut() {
            Some(length) if *length < NODE_ENTRIES && bytes <= NODE_BYTES => *length += 1,
            _ => {
                lengths.push(1);
                bytes = entry_bytes;
            }
        }
    }
    lengths
}

fn write_entry(listpack: &mut ListpackWriter, entry: StreamEntry, first: StreamEntry) {
    let same_names = entry.fields().map(|(name, _)| name).eq(first.fields().map(|(name, _)| name));
    let count = entry.fields().len() as i64;
    listpack.integer(if same_names { SAME_NAMES } else { 0 });
    listpack.integer(entry.id.ms.wrapping_sub(first.id.ms) as i64);
    listpack.integer(entry.id.sequence.wrapping_sub(first.id.sequence) as i64);
    if !same_names {
        listpack.integer(count);
    }
    for (name, value) in entry.fields() {
        if !same_names {
            listpack.element(name);
        }
        listpack.element(value);
    }
    listpack.integer(if same_names { count + 3 } else { 2 * count + 4 });
}

pub fn read(input: &mut Input, entries: &mut Entries, config: &Config) -> Result<()> {
    for _ in 0..input.length()? {
        let first_id = input.string()?.try_into().map_err(|_| Error::Damaged(MALFORMED))?;
        read_node(input.string()?, u128::from_be_bytes(first_id).into(), entries, config)?;
    }
    Ok(())
}

fn read_node(listpack: &[u8], first_id: Id, entries: &mut Entries, config: &Config) -> Result<()> {
    let elements = Packing::Listpack.unpack(listpack)?;
    let mut node = Node(&elements);
    let (live, deleted, name_count) = (node.count()?, node.count()?, node.count()?);
    let (names, total) = (node.take(name_count)?, live + deleted);
    let name_bytes: usize = names.iter().map(|name| name.with_bytes(<[u8]>::len)).sum();
    let spelled_bytes = name_bytes.saturating_mul(live);
    ensure(node.integer()? == 0 && spelled_bytes / MAX_GROWTH <= listpack.len(), MALFORMED)?;
    if spelled_bytes > memory::free_bytes() / 2 {
        return Err(Error::OutOfMemory);
    }
    let (expected_len, mut fields) = (entries.len() + live, Fields::default());
    for _ in 0..total {
        let (start, flags) = (node.0.len(), node.integer()?);
        let ms = first_id.ms.wrapping_add_signed(node.integer()?);
        let id = Id::new(ms, first_id.sequence.wrapping_add_signed(node.integer()?));
        let same_names = flags & SAME_NAMES != 0;
        let width = if same_names { name_count } else { 2 * node.count()? };
        let body = node.take(width)?;
        ensure(width > 0 && start - node.0.len() == node.count()?, MALFORMED)?;
        if flags & DELETED == 0 {
            ensure(entries.len() < expected_len, MALFORMED)?;
            if same_names {
                fields.spell(names.iter().zip(body).flat_map(<[_; 2]>::from));
            } else {
                fields.spell(body.iter());
            }
            entries
                .append(id, fields.pairs(), config)
                .map_err(|_| Error::Damaged("a stream's ids are out of order"))?;
        }
    }
    ensure(node.0.is_empty() && entries.len() == expected_len, MALFORMED)
}

/// What is left to read of a node.
struct Node<'a>(&'a [Element<'a>]);

impl<'a> Node<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [Element<'a>]> {
        self.0.split_off(..count).ok_or(Error::Damaged(MALFORMED))
    }

    fn integer(&mut self) -> Result<i64> {
        integer(self.take(1)?[0])
    }

    fn count(&mut self) -> Result<usize> {
        Ok(u32::try_from(self.integer()?).map_err(|_| Error::Damaged(MALFORMED))? as usize)
    }
}

/// One entry's names and values as text, in buffers that the next entry reuses.
#[derive(Default)]
struct Fields {
    text: Vec<u8>,
    spans: Vec<std::ops::Range<usize>>,
}

impl Fields {
    fn spell<'a>(&mut self, elements: impl Iterator<Item = &'a Element<'a>>) {
        self.text.clear();
        self.spans.clear();
        for element in elements {
            let start = self.text.len();
            element.with_bytes(|bytes| self.text.extend_from_slice(bytes));
            self.spans.push(start..self.text.len());
        }
    }

    fn pairs(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> + Clone {
        self.spans
            .as_chunks()
            .0
            .iter()
            .map(|[name, value]| (&self.text[name.clone()], &self.text[value.clone()]))
    }
}
