//! The data folder: what its files are called, who may read them, and changes to them that survive a crash.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tracing::warn;

use super::disk::{Access, Disk, Lock};
use super::file::{Reader, Writer, for_each_block, write_all};
use crate::config::Config;
use crate::persistence::rdb::{self, Aux};

const OWNER: u32 = 0o600;
const GROUP_READS: u32 = 0o040;
const USUAL_SNAPSHOT: &str = "dump.rdb";
/// Stands for an empty `dbfilename`. Nothing is saved under it.
const NO_SNAPSHOT: &str = "no-snapshot";

#[derive(Clone)]
pub struct DataDir {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) path: PathBuf,
    pub(super) snapshot: PathBuf,
    pub(super) aof_folder: PathBuf,
    /// What the name of each file of the AOF starts with.
    pub(super) aof_name: String,
}

impl DataDir {
    pub(super) fn new(disk: Arc<dyn Disk>, config: &Config) -> Self {
        Self {
            disk,
            path: config.dir.clone(),
            snapshot: config.dir.join(if config.dbfilename.is_empty() {
                NO_SNAPSHOT
            } else {
                &config.dbfilename
            }),
            aof_folder: config.dir.join(&config.appenddirname),
            aof_name: config.appendfilename.clone(),
        }
    }

    pub(super) fn lock(&self, config: &Config) -> Result<Lock, String> {
        let mut lock = self.disk.lock(&self.path).map_err(|error| self.cannot_use(&error))?;
        self.claim(&mut lock, config).map(|()| lock)
    }

    /// Servers may share a folder, and even the names that they only read. A start reads the AOF though
    /// `appendonly` is off, and one that is on writes drafts that are named after the snapshot.
    pub(super) fn claim(&self, lock: &mut Lock, config: &Config) -> Result<(), String> {
        let aof = Path::new(&config.appenddirname).join(&self.aof_name);
        let nodes_file = config.cluster_enabled.then_some((Path::new(&config.cluster_config_file), true));
        let data =
            [(self.snapshot_name(), config.appendonly || !config.save.is_empty()), (&aof, config.appendonly)];
        let claimed =
            data.into_iter().chain(nodes_file).try_for_each(|(name, writes)| lock.claim(name, writes));
        claimed.map_err(|error| self.cannot_use(&error))
    }

    fn cannot_use(&self, error: &io::Error) -> String {
        format!("cannot use dir {}: {error}", self.path.display())
    }

    pub(super) fn snapshot_name(&self) -> &Path {
        Path::new(self.snapshot.file_name().unwrap_or_default())
    }

    /// A path in the folder that no server with another `dbfilename` comes to.
    pub(super) fn own_path(&self, name: &str) -> PathBuf {
        match self.snapshot_name().display().to_string() {
            snapshot if snapshot == USUAL_SNAPSHOT => self.path.join(name),
            snapshot => self.path.join(format!("{name}-{snapshot}")),
        }
    }

    /// The mode for a new file. They all hold the same data, so the group may read it only if it may read the rest.
    pub(super) fn mode(&self) -> u32 {
        let others = [self.snapshot.clone(), self.path.join(&self.aof_name)];
        let paths = self.list(&self.aof_folder).into_iter().chain(others);
        let modes = paths.filter_map(|path| self.disk.metadata(&path).ok()).map(|facts| facts.mode);
        OWNER | modes.fold(GROUP_READS, |all, mode| all & mode)
    }

    pub(super) fn create_folder(&self, path: &Path) -> io::Result<()> {
        let mode = self.mode();
        let may_enter = (mode & 0o440) >> 2;
        self.disk.create_folder(path, mode | may_enter)?;
        self.sync_name(path)
    }

    /// Makes a file with all of `content` on the disk, though not yet under its name.
    pub(super) fn write(&self, path: &Path, content: impl Read) -> io::Result<()> {
        let mut file = Writer::new(self.disk.create(path, self.mode())?);
        file.copy_from(content).and_then(|()| file.flush())
    }

    pub(super) fn reader(&self, path: &Path) -> io::Result<Reader> {
        Reader::open(&*self.disk, path)
    }

    pub(super) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader(path)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    /// The fields of a snapshot, or none if it cannot be read.
    pub(super) fn read_aux(&self, path: &Path) -> Aux {
        self.reader(path).ok().and_then(|mut file| rdb::read_aux(&mut file)).unwrap_or_default()
    }

    /// Whether a file is missing, is empty, or is a snapshot with no key and no library.
    pub(super) fn holds_nothing(&self, path: &Path) -> bool {
        match self.reader(path) {
            Ok(mut file) => file.size == 0 || rdb::holds_nothing(&mut file),
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
    }

    pub(super) fn list(&self, folder: &Path) -> Vec<PathBuf> {
        self.disk.list(folder).unwrap_or_default()
    }

    pub(super) fn exists(&self, path: &Path) -> bool {
        self.disk.metadata(path).is_ok()
    }

    pub(super) fn size(&self, path: &Path) -> u64 {
        self.disk.metadata(path).map_or(0, |facts| facts.size)
    }

    /// None if there is no such file.
    pub(super) fn modified(&self, path: &Path) -> Result<Option<SystemTime>, String> {
        match self.disk.metadata(path) {
            Ok(facts) => Ok(Some(facts.modified)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(format!("cannot read {}: {error}", path.display())),
        }
    }

    /// Writes the last `bytes` of a file over themselves, so that the next fsync takes them to the disk.
    pub(super) fn write_again(&self, path: &Path, bytes: u64) -> io::Result<()> {
        let mut tail = self.reader(path)?;
        let offset = tail.seek(SeekFrom::Start(tail.size.saturating_sub(bytes)))?;
        let file = self.disk.open(path, Access::Overwrite(offset))?;
        for_each_block(tail, |block| write_all(&*file, [block]))
    }

    /// Makes the creation, renaming or removal of `path` durable.
    pub(super) fn sync_name(&self, path: &Path) -> io::Result<()> {
        self.disk.sync_folder(path.parent().unwrap_or(path))
    }

    /// Removes a file that is no longer needed, and returns whether it is gone.
    pub(super) fn remove(&self, path: &Path) -> bool {
        let failure = self.disk.remove(path).err().filter(|error| error.kind() != ErrorKind::NotFound);
        failure.inspect(|error| warn!("Cannot remove {}: {error}", path.display())).is_none()
    }
}
