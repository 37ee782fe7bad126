//! Files and folders, each as the kernel has it and as the disk has it, and what a loss of power leaves of them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use crate::chance::{one_in, within};

pub type InodeId = usize;

/// The first inode is the root.
#[derive(Clone)]
pub struct FileSystem {
    pub inodes: Vec<Inode>,
    /// What has happened to names since their folders were synced. Each of these survives whole or not at all.
    unsynced: Vec<Vec<Naming>>,
}

#[derive(Clone)]
pub struct Inode {
    pub mode: u32,
    pub created: SystemTime,
    pub modified: SystemTime,
    pub bytes: Vec<u8>,
    synced_bytes: Vec<u8>,
    /// The kernel failed to write these and takes them for clean, so they last only as long as its cache.
    dropped: Vec<Range<usize>>,
    pub entries: BTreeMap<OsString, InodeId>,
    synced_entries: BTreeMap<OsString, InodeId>,
}

#[derive(Clone)]
struct Naming {
    folder: InodeId,
    name: OsString,
    inode: Option<InodeId>,
}

impl FileSystem {
    pub fn new(now: SystemTime) -> Self {
        Self { inodes: vec![Inode::new(0o750, now)], unsynced: Vec::new() }
    }

    pub fn find(&self, path: &Path) -> io::Result<InodeId> {
        let child = |folder: InodeId, name| self.inodes[folder].entries.get(name).copied();
        path.iter().skip(1).try_fold(0, child).ok_or(ErrorKind::NotFound.into())
    }

    pub fn create(&mut self, path: &Path, mode: u32, now: SystemTime) -> io::Result<InodeId> {
        self.inodes.push(Inode::new(mode, now));
        let id = self.inodes.len() - 1;
        self.link(id, path).map(|()| id)
    }

    pub fn link(&mut self, id: InodeId, path: &Path) -> io::Result<()> {
        if self.find(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.rebind(&[(path, Some(id))])
    }

    /// Has each path name another inode, or none, in one step.
    pub fn rebind(&mut self, changes: &[(&Path, Option<InodeId>)]) -> io::Result<()> {
        let mut namings = Vec::new();
        for &(path, inode) in changes {
            let is_occupied = self.find(path).is_ok_and(|old| !self.inodes[old].entries.is_empty());
            if is_occupied && !changes.iter().any(|&(_, moved)| moved == self.find(path).ok()) {
                return Err(ErrorKind::DirectoryNotEmpty.into());
            }
            let (folder, name) = (self.find(path.parent().unwrap())?, path.file_name().unwrap().into());
            namings.push(Naming { folder, name, inode });
        }
        namings.iter().for_each(|naming| naming.apply(&mut self.inodes[naming.folder].entries));
        self.unsynced.push(namings);
        Ok(())
    }

    pub fn sync_folder(&mut self, folder: InodeId) {
        self.inodes[folder].synced_entries = self.inodes[folder].entries.clone();
        self.unsynced.iter_mut().for_each(|namings| namings.retain(|naming| naming.folder != folder));
        self.unsynced.retain(|namings| !namings.is_empty());
    }

    pub fn lose_power(&mut self) {
        for naming in self.unsynced.drain(..).filter(|_| one_in(2)).flatten() {
            naming.apply(&mut self.inodes[naming.folder].synced_entries);
        }
        self.inodes.iter_mut().for_each(Inode::lose_power);
    }
}

impl Naming {
    fn apply(&self, entries: &mut BTreeMap<OsString, InodeId>) {
        match self.inode {
            Some(inode) => entries.insert(self.name.clone(), inode),
            None => entries.remove(&self.name),
        };
    }
}

impl Inode {
    fn new(mode: u32, now: SystemTime) -> Self {
        let (bytes, synced_bytes, dropped, entries, synced_entries) = Default::default();
        Self { mode, created: now, modified: now, bytes, synced_bytes, dropped, entries, synced_entries }
    }

    pub fn write_at(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[offset..end].copy_from_slice(bytes);
        self.dropped.retain(|range| range.start < offset || range.end > end);
    }

    pub fn set_len(&mut self, len: usize) {
        self.bytes.resize(len, 0);
        self.dropped.iter_mut().for_each(|range| *range = range.start.min(len)..range.end.min(len));
    }

    pub fn sync(&mut self) {
        self.synced_bytes.clone_from(&self.bytes);
        self.dropped.iter().for_each(|range| self.synced_bytes[range.clone()].fill(0));
    }

    pub fn fail_to_sync(&mut self) {
        self.dropped.push(self.synced_bytes.len().min(self.bytes.len())..self.bytes.len());
    }

    /// What was appended is torn: the start of it stays, and zeros may follow.
    fn lose_power(&mut self) {
        self.entries.clone_from(&self.synced_entries);
        let old = std::mem::take(&mut self.synced_bytes);
        self.sync();
        let new = &mut self.synced_bytes;
        if new.starts_with(&old) {
            let (len, holes) = (new.len(), self.dropped.iter().map(|range| range.start));
            let kept = within(old.len()..=holes.filter(|&start| start >= old.len()).fold(len, usize::min));
            new.truncate(kept);
            new.resize(if one_in(2) { kept } else { within(kept..=len) }, 0);
        } else if one_in(2) {
            *new = old;
        }
        self.bytes.clone_from(&self.synced_bytes);
        self.dropped.clear();
    }
}
