//! Snapshots on their way to the disk, under a temporary name.

use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use super::dir::DataDir;
use super::disk::Disk;
use super::file::Writer;
use crate::persistence::rdb::Snapshot;

/// No child has an id from here on.
const FIRST_OWN_ID: u32 = 1 << 31;

/// A file that takes its real name only once it is whole and on the disk. Dropping it removes it.
pub struct Draft {
    dir: DataDir,
    path: PathBuf,
    is_published: bool,
}

/// The work of the forked child `id`. It calls `after_key` after each key.
pub fn write_draft(
    disk: &dyn Disk,
    snapshot: &Snapshot,
    stem: &Path,
    mode: u32,
    id: u32,
    after_key: &dyn Fn(),
) -> io::Result<()> {
    let mut file = Writer::new(disk.create(&path_for(id, stem), mode)?);
    snapshot.write_with(&mut file, after_key).and_then(|()| file.flush())
}

fn path_for(id: u32, stem: &Path) -> PathBuf {
    let mut path = stem.as_os_str().to_owned();
    path.push(format!("-{id}.rdb"));
    path.into()
}

impl Draft {
    /// What the path of each draft starts with.
    pub(super) fn stem(dir: &DataDir) -> PathBuf {
        dir.own_path("temp")
    }

    /// Claims what the child `id` writes.
    pub(super) fn of(id: u32, dir: &DataDir) -> Self {
        Self { dir: dir.clone(), path: path_for(id, &Self::stem(dir)), is_published: false }
    }

    pub(super) fn write(dir: &DataDir, fill: impl FnOnce(&mut Writer) -> io::Result<()>) -> io::Result<Self> {
        let (mut file, draft) = Self::create(dir)?;
        fill(&mut file).and_then(|()| file.flush()).map(|()| draft)
    }

    fn create(dir: &DataDir) -> io::Result<(Writer, Self)> {
        let (mut id, mode) = (FIRST_OWN_ID, dir.mode());
        loop {
            match dir.disk.create(&path_for(id, &Self::stem(dir)), mode) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => id += 1,
                file => return Ok((Writer::new(file?), Self::of(id, dir))),
            }
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn publish(mut self, path: &Path) -> io::Result<()> {
        self.dir.disk.rename(&self.path, path)?;
        self.is_published = true;
        self.dir.sync_name(path)
    }

    /// Removes the drafts that a crash left behind.
    pub(super) fn remove_all(dir: &DataDir) {
        let stem = Self::stem(dir);
        let id_in = |path: &Path| path.file_stem()?.to_str()?.rsplit('-').next()?.parse().ok();
        let is_draft = |path: &&PathBuf| id_in(path).is_some_and(|id| **path == path_for(id, &stem));
        for path in dir.list(&dir.path).iter().filter(is_draft) {
            dir.remove(path);
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_published {
            self.dir.remove(&self.path);
        }
    }
}

/// A reader that copies what passes through it into a draft. If the disk fails, only the copy is given up.
pub struct Tee<R> {
    source: R,
    copy: Option<(Writer, Draft)>,
}

impl<R> Tee<R> {
    /// With no `dir`, it makes no copy.
    pub fn new(source: R, dir: Option<&DataDir>) -> Self {
        Self { source, copy: dir.and_then(|dir| Draft::create(dir).ok()) }
    }

    /// The first `bytes` that were read, safe on the disk.
    pub fn finish(self, bytes: u64) -> Option<Draft> {
        let (mut copy, draft) = self.copy?;
        copy.file.set_len(bytes).and_then(|()| copy.flush()).ok().map(|()| draft)
    }
}

impl<R: Read> Read for Tee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.source.read(buffer)?;
        self.copy.take_if(|(file, _)| file.write_all(&buffer[..len]).is_err());
        Ok(len)
    }
}
