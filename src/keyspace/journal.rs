//! The effects of units of work as commands, for the append log (AOF) and for replicas.
//!
//! The journal owns their order. What a command logs is staged until the command ends, so the removal of any
//! expired data that it met comes first, whenever it met it.

use std::ops::Range;

use crate::config::Rename;
use crate::resp::{Writer, write_bulk, write_header};

/// A buffer that one large command has grown past this is not kept.
const KEPT_CAPACITY: usize = 256 << 10;

bitflags::bitflags! {
    /// Where a record goes.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Targets: u8 {
        const LOG = 1;
        const REPLICAS = 2;
    }
}

/// The commands and stored forms that a server understands. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    /// What Redis and Valkey share.
    #[default]
    Common,
    Redis,
    /// Redis with the modules of its standard image, which hold JSON and the sketches.
    Modules,
    Zest,
}

#[derive(Default)]
pub struct Journal {
    /// Those that anyone reads.
    targets: Targets,
    log: Tape,
    stream: Tape,
    /// The arguments of the running command's records.
    staged_arguments: Writer,
    staged: Vec<Staged>,
    renames: Vec<Rename>,
    /// The least that a replica understands, if one is attached.
    replica_dialect: Option<Dialect>,
    /// What the node understands to which the running command's slot is moving, if that is not all.
    pub target_dialect: Option<Dialect>,
    /// What it takes to understand the records since the last commit.
    dialect: Dialect,
}

struct Staged {
    targets: Targets,
    db: usize,
    name: &'static str,
    arguments: usize,
    bytes: Range<usize>,
}

/// A record's arguments, as they came or as they were staged.
enum Body<'a> {
    Words(&'a [&'a [u8]]),
    Staged { arguments: usize, bytes: Range<usize> },
}

/// The arguments of a command that is being written to the journal.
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
    pub fn new(renames: &[Rename]) -> Self {
        Self { renames: renames.iter().filter(|it| !it.to.is_empty()).cloned().collect(), ..Self::default() }
    }

    pub fn set_readers(&mut self, targets: Targets, replica_dialect: Option<Dialect>) {
        (self.targets, self.replica_dialect) = (targets, replica_dialect);
        if !targets.contains(Targets::REPLICAS) {
            self.stream.forget_database();
        }
        // Other servers know a renamed command only by its new name. Zest knows both.
        let is_foreign = replica_dialect.is_some_and(|dialect| dialect < Dialect::Zest);
        if is_foreign == self.stream.renames.is_empty() {
            self.stream.renames = if is_foreign { self.renames.clone() } else { Vec::new() };
        }
    }

    /// An empty one, in which a command can stage its records for `adopt`.
    pub(super) fn for_same_readers(&self) -> Self {
        Self { targets: self.targets, replica_dialect: self.replica_dialect, ..Self::default() }
    }

    pub(super) fn has_same_readers(&self, other: &Self) -> bool {
        (self.targets, self.replica_dialect) == (other.targets, other.replica_dialect)
            && self.target_dialect.is_none_or(|dialect| other.dialect <= dialect)
    }

    pub(super) fn adopt(&mut self, other: Self) {
        (self.staged, self.staged_arguments) = (other.staged, other.staged_arguments);
        self.needs(other.dialect);
    }

    /// Whether every attached replica understands `dialect`.
    pub fn reaches(&self, dialect: Dialect) -> bool {
        self.replica_dialect.is_none_or(|least| least >= dialect)
    }

    /// Notes that it takes `dialect` to understand the running command's records.
    pub fn needs(&mut self, dialect: Dialect) {
        self.dialect = self.dialect.max(dialect);
    }

    /// What the records have needed since this was last asked.
    pub fn take_dialect(&mut self) -> Dialect {
        std::mem::take(&mut self.dialect)
    }

    /// Writes a record at once, ahead of any that are staged.
    #[inline(always)]
    pub(super) fn write(&mut self, targets: Targets, db: usize, name: &str, arguments: &[&[u8]]) {
        if self.targets.intersects(targets) {
            self.append(targets, db, name, Body::Words(arguments));
        }
    }

    /// Keeps a record of the running command for `unstage`.
    #[inline]
    pub(super) fn stage(
        &mut self,
        targets: Targets,
        db: usize,
        name: &'static str,
        arguments: impl FnOnce(&mut Record),
    ) {
        if self.targets.intersects(targets) {
            let start = self.staged_arguments.bytes.len();
            let mut record = Record { out: &mut self.staged_arguments, len: 0 };
            arguments(&mut record);
            let (arguments, bytes) = (record.len, start..record.out.bytes.len());
            self.staged.push(Staged { targets, db, name, arguments, bytes });
        }
    }

    #[inline(always)]
    pub(super) fn unstage(&mut self) {
        for index in 0..self.staged.len() {
            let Staged { targets, db, name, arguments, ref bytes } = self.staged[index];
            self.append(targets, db, name, Body::Staged { arguments, bytes: bytes.clone() });
        }
        self.staged.clear();
        self.staged_arguments.bytes.clear();
    }

    /// Ends a unit of work, and returns where it wrote to. If it `is_atomic`, several records become one
    /// transaction, so that they replay whole or not at all.
    #[inline(always)]
    pub fn seal(&mut self, is_atomic: bool) -> Targets {
        let mut written = Targets::empty();
        written.set(Targets::LOG, self.log.seal(is_atomic));
        written.set(Targets::REPLICAS, self.stream.seal(is_atomic));
        written
    }

    /// Lets go of what one large command has left.
    #[inline]
    pub fn trim(&mut self) {
        self.staged_arguments.bytes.shrink_to(KEPT_CAPACITY);
        self.staged.shrink_to(KEPT_CAPACITY / size_of::<Staged>());
    }

    pub fn log(&mut self) -> &mut Tape {
        &mut self.log
    }

    pub fn stream_database(&self) -> Option<usize> {
        self.stream.selected
    }

    pub fn stream(&mut self) -> &mut Tape {
        &mut self.stream
    }

    /// The bytes for the log and for replicas that are yet to be handed on, the running unit's included.
    #[inline]
    pub fn pending_bytes(&self, target: Targets) -> usize {
        if target == Targets::LOG { self.log.bytes.len() } else { self.stream.bytes.len() }
    }

    pub fn heap_bytes(&self) -> usize {
        self.log.bytes.capacity() + self.stream.bytes.capacity() + self.staged_arguments.bytes.capacity()
    }

    fn append(&mut self, targets: Targets, db: usize, name: &str, body: Body) {
        let targets = targets & self.targets;
        let staged = &self.staged_arguments.bytes;
        if targets.contains(Targets::LOG) {
            self.log.record(db, name, &body, staged);
        }
        if targets.contains(Targets::REPLICAS) {
            self.stream.record(db, name, &body, staged);
            if self.stream.renames.is_empty() && new_name(&self.renames, name).is_some() {
                self.needs(Dialect::Zest);
            }
        }
    }
}

/// The records for one target.
#[derive(Default)]
pub struct Tape {
    bytes: Vec<u8>,
    /// Where the last finished unit of work ends, and how many records the running one has written.
    sealed: usize,
    records: usize,
    selected: Option<usize>,
    renames: Vec<Rename>,
}

impl Tape {
    /// Hands the records of the finished units on, if there are any.
    #[inline]
    pub fn drain<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let sealed = Some(std::mem::take(&mut self.sealed)).filter(|&sealed| sealed > 0)?;
        let outcome = read(&self.bytes[..sealed]);
        self.bytes.drain(..sealed);
        self.bytes.shrink_to(KEPT_CAPACITY);
        Some(outcome)
    }

    /// Makes the next record name its database, for a reader that starts there.
    pub fn forget_database(&mut self) {
        self.selected = None;
    }

    #[inline(always)]
    fn seal(&mut self, is_atomic: bool) -> bool {
        if self.records == 0 {
            return false;
        }
        if std::mem::take(&mut self.records) > 1 && is_atomic {
            self.enclose_in_transaction();
        }
        self.sealed = self.bytes.len();
        true
    }

    fn enclose_in_transaction(&mut self) {
        let end = self.bytes.len();
        self.write("MULTI", &[]);
        let multi = self.bytes.split_off(end);
        self.bytes.splice(self.sealed..self.sealed, multi);
        self.write("EXEC", &[]);
    }

    #[inline(always)]
    fn record(&mut self, db: usize, name: &str, body: &Body, staged: &[u8]) {
        if self.selected != Some(db) {
            self.select(db);
        }
        self.records += 1;
        match body {
            Body::Words(arguments) => self.write(name, arguments),
            Body::Staged { arguments, bytes } => {
                self.write_name(name, *arguments);
                self.bytes.extend_from_slice(&staged[bytes.clone()]);
            }
        }
    }

    #[cold]
    fn select(&mut self, db: usize) {
        self.selected = Some(db);
        self.write("SELECT", &[itoa::Buffer::new().format(db).as_bytes()]);
    }

    #[inline(always)]
    fn write(&mut self, name: &str, arguments: &[&[u8]]) {
        self.write_name(name, arguments.len());
        arguments.iter().for_each(|argument| write_bulk(&mut self.bytes, argument));
    }

    #[inline(always)]
    fn write_name(&mut self, name: &str, arguments: usize) {
        write_header(&mut self.bytes, b'*', 1 + arguments);
        write_bulk(&mut self.bytes, new_name(&self.renames, name).unwrap_or(name.as_bytes()));
    }
}

#[inline(always)]
fn new_name<'a>(renames: &'a [Rename], name: &'a str) -> Option<&'a [u8]> {
    renames.iter().fold(None, |new, Rename { from, to }| {
        if from.eq_ignore_ascii_case(new.unwrap_or(name.as_bytes())) { Some(to) } else { new }
    })
}
