//! Which stream this server's data follows, how far, and the recent part of it.

use super::backlog::Backlog;

pub struct History {
    pub id: String,
    /// How many bytes of the stream there have been.
    pub offset: u64,
    /// The history that this one branched from, and the last offset that they share.
    pub parent: Option<(String, u64)>,
    /// The bytes just before `offset`. Without a backlog, the offset does not account for every change.
    backlog: Option<Backlog>,
}

pub(super) fn random_id() -> String {
    hex::encode(rand::random::<[u8; 20]>())
}

pub fn is_history_id(word: &str) -> bool {
    word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Default for History {
    fn default() -> Self {
        Self { id: random_id(), offset: 0, parent: None, backlog: None }
    }
}

impl History {
    /// One that goes on from a snapshot.
    pub(super) fn resumed(id: String, offset: u64) -> Self {
        Self { id, offset, parent: None, backlog: Some(Backlog::default()) }
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog.is_some()
    }

    pub fn backlog_len(&self) -> usize {
        self.backlog.as_ref().map_or(0, Backlog::len)
    }

    pub fn backlog_heap_bytes(&self) -> usize {
        self.backlog.as_ref().map_or(0, Backlog::heap_bytes)
    }

    pub(super) fn open_backlog(&mut self) {
        self.backlog.get_or_insert_default();
    }

    /// No replica can resume from what came before.
    pub(super) fn forget(&mut self) {
        *self = Self { offset: self.offset, ..Self::default() };
    }

    /// Goes on under a new name, while those who followed the old one up to here can still resume.
    pub(super) fn branch(&mut self, id: String) {
        self.parent = Some((std::mem::replace(&mut self.id, id), self.offset));
    }

    pub(super) fn append(&mut self, bytes: &[u8], backlog_size: usize) {
        self.offset += bytes.len() as u64;
        if let Some(backlog) = &mut self.backlog {
            backlog.append(bytes, backlog_size);
        }
    }

    pub(super) fn trim_backlog(&mut self, backlog_size: usize) {
        if let Some(backlog) = &mut self.backlog {
            backlog.trim(backlog_size);
        }
    }

    /// What a replica lacks that has followed history `id` up to `offset`, if all of it is still here.
    pub(super) fn since(&self, id: &[u8], offset: u64) -> Option<Vec<u8>> {
        let is_shared = id.eq_ignore_ascii_case(self.id.as_bytes())
            || self
                .parent
                .as_ref()
                .is_some_and(|(parent, end)| id.eq_ignore_ascii_case(parent.as_bytes()) && offset <= *end);
        let backlog = self.backlog.as_ref().filter(|_| is_shared)?;
        backlog.last(self.offset.checked_sub(offset)?.try_into().ok()?)
    }
}
