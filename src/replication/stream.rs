//! The replication stream that the data follows: its replication id, its offset, and its backlog.

use rand::{Rng, RngExt};

use super::backlog::Backlog;
use crate::keyspace::Dialect;

pub(super) struct Stream {
    pub id: String,
    /// How many bytes there have been.
    pub offset: u64,
    /// The id that it had before, and the last offset under that.
    pub previous: Option<(String, u64)>,
    /// The bytes just before `offset`. Without a backlog, the offset does not account for every change.
    pub backlog: Option<Backlog>,
    /// The database that is selected at `offset`.
    pub db: usize,
    /// For each dialect, the offset before which there is something that it lacks.
    readable_from: [u64; Dialect::Zest as usize + 1],
}

pub(super) fn random_id(rng: &mut impl Rng) -> String {
    hex::encode(rng.random::<[u8; 20]>())
}

pub(super) fn is_replication_id(word: &str) -> bool {
    word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Stream {
    /// One from which no replica can resume.
    pub fn new(id: String, offset: u64) -> Self {
        Self { id, offset, previous: None, backlog: None, db: 0, readable_from: [0; _] }
    }

    /// One that goes on from a snapshot.
    pub fn resumed(id: String, offset: u64, db: usize) -> Self {
        Self { backlog: Some(Backlog::default()), db, ..Self::new(id, offset) }
    }

    /// Goes on under a new id, while those who followed the old one up to here can still resume.
    pub fn branch(&mut self, id: String) {
        self.previous = Some((std::mem::replace(&mut self.id, id), self.offset));
    }

    pub fn append(&mut self, bytes: &[u8], dialect: Dialect, backlog_size: usize) {
        self.offset += bytes.len() as u64;
        self.readable_from[..dialect as usize].fill(self.offset);
        if let Some(backlog) = &mut self.backlog {
            backlog.append(bytes, backlog_size);
        }
    }

    /// What a replica lacks that has followed `id` up to `offset`, if all of it is here and in its dialect.
    pub fn since(&self, id: &[u8], offset: u64, dialect: Dialect) -> Option<Vec<u8>> {
        let is = |own: &str| id.eq_ignore_ascii_case(own.as_bytes());
        let is_shared =
            is(&self.id) || self.previous.as_ref().is_some_and(|(old, end)| is(old) && offset <= *end);
        let backlog =
            self.backlog.as_ref().filter(|_| is_shared && offset >= self.readable_from[dialect as usize])?;
        backlog.last(self.offset.checked_sub(offset)?.try_into().ok()?)
    }
}
