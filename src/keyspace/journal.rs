//! The effects of a turn as commands, encoded once for the append log and for replicas.

use crate::resp::{Aggregate, Writer, write_request};

/// A buffer that one large command has grown past this is not kept.
const KEPT_CAPACITY: usize = 256 << 10;

#[derive(Default)]
pub struct Journal {
    /// Off while no one would read it.
    pub is_enabled: bool,
    out: Writer,
    /// Where the last finished outermost call ends.
    sealed: usize,
    /// How many records the running call has written, and where the first starts.
    records: usize,
    first_record: usize,
    selected: Option<usize>,
}

/// A command being written to the journal.
pub struct Record<'a> {
    out: &'a mut Writer,
    len: usize,
}

impl Record<'_> {
    #[inline]
    pub fn arg(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.bulk(bytes);
        self.len += 1;
        self
    }

    pub fn args(&mut self, all: impl IntoIterator<Item: AsRef<[u8]>>) -> &mut Self {
        all.into_iter().fold(self, |record, bytes| record.arg(bytes.as_ref()))
    }

    #[inline]
    pub fn integer(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.arg(itoa::Buffer::new().format(number).as_bytes())
    }

    #[inline]
    pub fn double(&mut self, number: f64) -> &mut Self {
        self.out.double(number);
        self.len += 1;
        self
    }
}

impl Journal {
    #[inline]
    pub fn write(&mut self, db: usize, name: &str, arguments: &[&[u8]]) {
        if self.begin_record(db) {
            write_request(&mut self.out.bytes, name, arguments);
        }
    }

    #[inline]
    pub fn write_with(&mut self, db: usize, name: &str, arguments: impl FnOnce(&mut Record)) {
        if self.begin_record(db) {
            self.out.counted(Aggregate::Array, |out| {
                let mut record = Record { out, len: 0 };
                arguments(record.arg(name.as_bytes()));
                record.len
            });
        }
    }

    /// Ends an outermost call, and returns whether it wrote. Several records become one transaction, so
    /// that they replay whole or not at all.
    #[inline(always)]
    pub fn seal(&mut self) -> bool {
        let records = std::mem::take(&mut self.records);
        if records > 1 {
            self.enclose_in_transaction();
        }
        self.sealed = self.out.bytes.len();
        records > 0
    }

    /// The records of the finished calls.
    pub fn sealed(&self) -> &[u8] {
        &self.out.bytes[..self.sealed]
    }

    /// The bytes that are yet to be handed on, those of the running call included.
    pub fn pending_bytes(&self) -> usize {
        self.out.bytes.len()
    }

    /// The database that the last record was for.
    pub fn database(&self) -> Option<usize> {
        self.selected
    }

    pub fn heap_bytes(&self) -> usize {
        self.out.bytes.capacity()
    }

    pub fn clear_sealed(&mut self) {
        self.out.bytes.drain(..self.sealed);
        self.out.bytes.shrink_to(KEPT_CAPACITY);
        self.first_record = self.first_record.saturating_sub(self.sealed);
        self.sealed = 0;
    }

    /// Makes the next record name its database, for a reader that starts there.
    pub fn forget_database(&mut self) {
        self.selected = None;
    }

    fn enclose_in_transaction(&mut self) {
        let bytes = &mut self.out.bytes;
        bytes.splice(self.first_record..self.first_record, *b"*1\r\n$5\r\nMULTI\r\n");
        bytes.extend_from_slice(b"*1\r\n$4\r\nEXEC\r\n");
    }

    #[inline]
    fn begin_record(&mut self, db: usize) -> bool {
        if !self.is_enabled {
            return false;
        }
        if self.records == 0 {
            self.first_record = self.out.bytes.len();
        }
        if self.selected.replace(db) != Some(db) {
            write_request(&mut self.out.bytes, "SELECT", &[itoa::Buffer::new().format(db)]);
        }
        self.records += 1;
        true
    }
}
