//! Changes to the data folder that survive a crash, and the lock that keeps a second server out of it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::chore::in_background;

const PACE_BYTES: usize = 32 << 20;
const DRAFT_PREFIX: &str = "temp-";
/// A server that was just killed may take a moment to let go.
const LOCK_ATTEMPTS: u32 = 25;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

/// Locks the folder itself, so that there is no lock file to go stale. It is held until the handle is dropped.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    let handle = File::open(folder)?;
    for _ in 0..LOCK_ATTEMPTS {
        match handle.try_lock() {
            Ok(()) => return Ok(handle),
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Err(io::Error::other("another server is using it; give each server its own `dir`"))
}

/// A file that takes its real name only once it is whole and on the disk. Dropping it removes it.
pub struct Draft(PathBuf);

impl Draft {
    /// The one draft that the process `pid` may have in `folder`.
    pub fn of(pid: u32, folder: &Path) -> Self {
        Self(Self::path_for(pid, folder))
    }

    /// Writes this process's draft, and leaves it for `of` to claim, here or in the parent.
    pub fn prepare(folder: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let mut file = File::create(Self::path_for(std::process::id(), folder))?;
        fill(&mut file)?;
        file.sync_all()
    }

    pub fn write(folder: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<Self> {
        let draft = Self::of(std::process::id(), folder);
        Self::prepare(folder, fill).map(|()| draft)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn publish(self, path: &Path) -> io::Result<()> {
        let replaced = File::open(path);
        fs::rename(&self.0, path)?;
        replaced.into_iter().for_each(close_in_background);
        sync_name(path)
    }

    /// Removes the drafts that a crash left behind.
    pub fn remove_all(folder: &Path) {
        let is_draft =
            |name: &str| Some(name.strip_prefix(DRAFT_PREFIX)?.strip_suffix(".rdb")?.parse::<u32>().is_ok());
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_name().to_str().and_then(is_draft) == Some(true) {
                remove(&entry.path());
            }
        }
    }

    fn path_for(pid: u32, folder: &Path) -> PathBuf {
        folder.join(format!("{DRAFT_PREFIX}{pid}.rdb"))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

/// A large file that is synced as it grows. Left to pile up, its pages would hold up the log's writes and syncs.
pub struct Paced<'a> {
    file: &'a File,
    unsynced_bytes: usize,
}

impl<'a> Paced<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { file, unsynced_bytes: 0 }
    }
}

impl Write for Paced<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced_bytes >= PACE_BYTES {
            self.flush()?;
        }
        let len = self.file.write(&bytes[..bytes.len().min(PACE_BYTES)])?;
        self.unsynced_bytes += len;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unsynced_bytes = 0;
        self.file.sync_data()
    }
}

/// A reader that copies what passes through it into a draft. If the disk fails, only the copy is given up.
pub struct Tee<R> {
    source: R,
    copy: Option<(File, Draft)>,
}

impl<R> Tee<R> {
    /// With no `folder`, it makes no copy.
    pub fn new(source: R, folder: Option<&Path>) -> Self {
        // No process has such an id, so the draft is nobody else's.
        let draft = folder.map(|folder| Draft::of(rand::random_range(1 << 31..=u32::MAX), folder));
        Self { source, copy: draft.and_then(|draft| Some((File::create(draft.path()).ok()?, draft))) }
    }

    /// The first `bytes` that were read, safe on the disk.
    pub fn finish(self, bytes: u64) -> Option<Draft> {
        let (file, draft) = self.copy?;
        file.set_len(bytes).and_then(|()| file.sync_all()).ok().map(|()| draft)
    }
}

impl<R: Read> Read for Tee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.source.read(buffer)?;
        self.copy.take_if(|(file, _)| file.write_all(&buffer[..len]).is_err());
        Ok(len)
    }
}

/// Makes a file durable under its name. Whoever else has it open still hears of a failure too.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_data().and_then(|()| sync_name(path))
}

/// Makes the creation or renaming of `path` durable.
pub fn sync_name(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// Removes a file that is no longer needed, if it is there.
pub fn remove(path: &Path) {
    let Ok(file) = File::open(path) else { return };
    if let Err(error) = fs::remove_file(path) {
        tracing::warn!("Cannot remove {}: {error}", path.display());
    }
    close_in_background(file);
}

/// The last close of a removed file frees its blocks, which takes long for a large one.
fn close_in_background(file: File) {
    in_background(|| drop(file));
}
