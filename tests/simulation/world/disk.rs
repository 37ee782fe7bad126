//! A node's way to a file system, and the faults on that way.

use std::io::{self, ErrorKind, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use zest::durability::disk::{self as port, Access, Lock, Metadata};

use super::clock::WallClock;
use super::file_system::{FileSystem, InodeId};
use crate::chance::{one_in, within};

/// Clones are the same disk.
#[derive(Clone)]
pub struct Disk(Arc<Mutex<State>>);

pub struct State {
    pub files: FileSystem,
    pub faults: Faults,
    /// Whether a fault has made an operation fail.
    pub has_failed: bool,
    clock: WallClock,
}

#[derive(Default)]
pub struct Faults {
    /// Counts down with each change. At zero the process is dead, and nothing that it still does has an effect.
    pub changes_left: Option<u32>,
    pub free_bytes: Option<usize>,
    /// One in so many fsyncs fails.
    pub sync_failure_odds: Option<u32>,
}

impl Disk {
    pub fn new(files: FileSystem, clock: WallClock) -> Self {
        Self(Arc::new(State { files, faults: Faults::default(), has_failed: false, clock }.into()))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn is_dead(&self) -> bool {
        self.state().faults.changes_left == Some(0)
    }

    fn change(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        match &mut state.faults.changes_left {
            Some(0) => return Err(io::Error::other("the process is dead")),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(state)
    }

    fn handle(&self, id: InodeId, access: Access) -> Arc<dyn port::File> {
        let offset =
            if let Access::Overwrite(offset) = access { Some((offset as usize).into()) } else { None };
        Arc::new(File { disk: self.clone(), id, offset })
    }
}

impl State {
    /// Returns how many of so many bytes fit.
    fn allocate(&mut self, bytes: usize) -> io::Result<usize> {
        let Some(free) = &mut self.faults.free_bytes else { return Ok(bytes) };
        let taken = bytes.min(*free);
        *free -= taken;
        self.has_failed |= taken < bytes;
        if taken == 0 && bytes > 0 { Err(ErrorKind::StorageFull.into()) } else { Ok(taken) }
    }

    /// On a full disk there is often still room for a name.
    fn allocate_name(&mut self) -> io::Result<()> {
        self.allocate(within(0..=1)).map(drop)
    }

    fn try_sync(&mut self) -> io::Result<()> {
        let fails = self.faults.sync_failure_odds.is_some_and(one_in);
        self.has_failed |= fails;
        if fails { Err(io::Error::other("input/output error")) } else { Ok(()) }
    }

    fn create(&mut self, path: &Path, mode: u32) -> io::Result<InodeId> {
        if self.files.find(path).is_err() {
            self.allocate_name()?;
        }
        self.files.create(path, mode, self.clock.date())
    }
}

impl port::Disk for Disk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn port::File>> {
        Ok(self.handle(self.state().files.find(path)?, access))
    }

    fn create(&self, path: &Path, mode: u32) -> io::Result<Arc<dyn port::File>> {
        Ok(self.handle(self.change()?.create(path, mode)?, Access::Append))
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        let files = &self.state().files;
        let inode = &files.inodes[files.find(path)?];
        let size = inode.bytes.len() as u64;
        Ok(Metadata { size, mode: inode.mode, modified: inode.modified, created: Some(inode.created) })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let files = &self.state().files;
        Ok(files.inodes[files.find(folder)?].entries.keys().map(|name| folder.join(name)).collect())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let files = &mut self.change()?.files;
        files.rebind(&[(from, None), (to, Some(files.find(from)?))])
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.change()?;
        let id = state.files.find(from)?;
        state.allocate_name().and_then(|()| state.files.link(id, to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let files = &mut self.change()?.files;
        files.find(path).and_then(|_| files.rebind(&[(path, None)]))
    }

    fn create_folder(&self, folder: &Path, mode: u32) -> io::Result<()> {
        match self.change()?.create(folder, mode) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => Ok(()),
        }
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut state = self.change()?;
        let id = state.files.find(folder)?;
        state.try_sync().map(|()| state.files.sync_folder(id))
    }

    fn lock(&self, _: &Path) -> io::Result<Lock> {
        Ok(Box::new(()))
    }
}

struct File {
    disk: Disk,
    id: InodeId,
    /// Where the next write goes, if not to the end.
    offset: Option<AtomicUsize>,
}

impl port::File for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let state = self.disk.state();
        io::Read::read(&mut state.files.inodes[self.id].bytes.get(offset as usize..).unwrap_or(&[]), buffer)
    }

    fn write(&self, parts: &[IoSlice]) -> io::Result<usize> {
        let (mut state, bytes) = (self.disk.change()?, Vec::from_iter(parts.iter().map(|it| &**it)).concat());
        let size = state.files.inodes[self.id].bytes.len();
        let offset = self.offset.as_ref().map_or(size, |offset| offset.load(Relaxed));
        let len = match state.faults.changes_left {
            _ if offset + bytes.len() <= size => bytes.len(),
            Some(0) => within(0..=bytes.len()),
            _ => state.allocate(bytes.len())?,
        };
        state.files.inodes[self.id].write_at(offset, &bytes[..len]);
        state.files.inodes[self.id].modified = state.clock.date();
        self.offset.iter().for_each(|next| next.store(offset + len, Relaxed));
        Ok(len)
    }

    fn set_len(&self, size: u64) -> io::Result<()> {
        let mut state = self.disk.change()?;
        state.files.inodes[self.id].set_len(size as usize);
        state.files.inodes[self.id].modified = state.clock.date();
        Ok(())
    }

    fn set_modified(&self, date: SystemTime) -> io::Result<()> {
        self.disk.change().map(|mut state| state.files.inodes[self.id].modified = date)
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.change()?;
        let (outcome, inode) = (state.try_sync(), &mut state.files.inodes[self.id]);
        outcome.map(|()| inode.sync()).inspect_err(|_| inode.fail_to_sync())
    }
}
