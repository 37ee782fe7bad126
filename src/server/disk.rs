//! The real file system.

use std::fs::{self, DirBuilder};
use std::io::{self, IoSlice, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::process::FolderLock;
use super::tasks::in_background;
use crate::durability::disk::{Access, Disk, File, Lock, Metadata};

/// Freeing the blocks of a smaller file takes less than starting a thread.
const LARGE_BYTES: u64 = 1 << 20;

pub struct FileSystem;

impl Disk for FileSystem {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn File>> {
        let mut options = fs::File::options();
        match access {
            Access::Read => options.read(true),
            Access::Append => options.append(true),
            Access::Overwrite(_) => options.write(true),
        };
        let mut file = options.open(path)?;
        if let Access::Overwrite(offset) = access {
            io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
        }
        Ok(Arc::new(file))
    }

    fn create(&self, path: &Path, mode: u32) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(fs::File::options().append(true).create_new(true).mode(mode).open(path)?))
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        let facts = path.metadata()?;
        let (modified, created) = (facts.modified()?, facts.created().ok());
        Ok(Metadata { size: facts.len(), mode: facts.mode() & 0o777, modified, created })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut paths =
            fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        Ok(paths)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        freeing_in_background(to, || fs::rename(from, to))
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if path.symlink_metadata()?.is_dir() {
            fs::remove_dir(path)
        } else {
            freeing_in_background(path, || fs::remove_file(path))
        }
    }

    fn create_folder(&self, folder: &Path, mode: u32) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(mode).create(folder)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        fs::File::open(folder)?.sync_all()
    }

    fn lock(&self, folder: &Path) -> io::Result<Lock> {
        Ok(Box::new(FolderLock::open(folder)?))
    }
}

/// The last close of a removed file frees its blocks, which takes long for a large one.
fn freeing_in_background(path: &Path, unlink: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let is_large = path.metadata().is_ok_and(|facts| facts.len() >= LARGE_BYTES);
    let file = is_large.then(|| fs::File::open(path));
    unlink().inspect(|()| _ = file.map(|file| in_background(|| drop(file))))
}

impl File for fs::File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn write(&self, parts: &[IoSlice]) -> io::Result<usize> {
        match parts {
            [part] => Write::write(&mut &*self, part),
            _ => Write::write_vectored(&mut &*self, parts),
        }
    }

    fn set_len(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn set_modified(&self, date: SystemTime) -> io::Result<()> {
        self.set_modified(date)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
