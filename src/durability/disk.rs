//! What durability needs of the machine: a disk, background tasks and a fork.
//!
//! The real ones are in `server`. A test can bring its own, which fail and lose what it tells them to.

use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use crate::persistence::rdb::Snapshot;

#[derive(Clone)]
pub struct Ports {
    pub disk: Arc<dyn Disk>,
    pub tasks: Rc<dyn Tasks>,
    pub fork: Rc<dyn Fork>,
}

/// A file system as POSIX has it. A file's bytes are durable after `File::sync`, and a name that was made,
/// changed or removed after `sync_folder`. A path that names nothing gives `ErrorKind::NotFound`.
pub trait Disk: Send + Sync {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn File>>;

    /// Makes a file to append to, or fails with `ErrorKind::AlreadyExists`.
    fn create(&self, path: &Path, mode: u32) -> io::Result<Arc<dyn File>>;

    fn metadata(&self, path: &Path) -> io::Result<Metadata>;

    /// The paths of all that is in a folder, sorted.
    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>>;

    /// Replaces a file at `to`, in one step.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Gives a file a second name.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file's name, or an empty folder.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Succeeds if it is there already.
    fn create_folder(&self, folder: &Path, mode: u32) -> io::Result<()>;

    fn sync_folder(&self, folder: &Path) -> io::Result<()>;

    /// Opens a folder for claims, which last until the result is dropped.
    fn lock(&self, folder: &Path) -> io::Result<Lock>;
}

pub type Lock = Box<dyn Claims>;

/// The names in a folder that a server uses, whether or not there are such files yet.
pub trait Claims: Send {
    /// Fails if another server writes under `name`, or if this one `writes` and another uses the name at all.
    fn claim(&mut self, name: &Path, writes: bool) -> io::Result<()>;
}

/// On a disk that no other server can reach.
impl Claims for () {
    fn claim(&mut self, _: &Path, _: bool) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    /// Every write goes to the end.
    Append,
    /// Writes begin at this offset, in place.
    Overwrite(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Metadata {
    pub size: u64,
    /// The permission bits.
    pub mode: u32,
    pub modified: SystemTime,
    pub created: Option<SystemTime>,
}

/// An open file, which stays the same file when its name changes or goes.
pub trait File: Send + Sync {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// One system call, which may write only some of the bytes.
    fn write(&self, parts: &[IoSlice]) -> io::Result<usize>;

    fn set_len(&self, size: u64) -> io::Result<()>;

    fn set_modified(&self, date: SystemTime) -> io::Result<()>;

    fn sync(&self) -> io::Result<()>;
}

/// Runs work that waits for the disk, so that no client waits with it. No task ever waits for another.
pub trait Tasks {
    /// The server takes a step once `work` has run, which is how its outcome gets polled.
    fn start(&self, work: Box<dyn FnOnce() + Send>) -> Box<dyn Task>;
}

/// Dropping it lets the work run on.
pub trait Task {
    /// Returns once the work has run.
    fn wait(self: Box<Self>);
}

pub trait Fork {
    /// Starts a child that does `write_draft` with these and its own id, on the data as it is now.
    fn write_draft(&self, snapshot: &Snapshot, stem: &Path, mode: u32) -> io::Result<Box<dyn Child>>;
}

/// Dropping it kills it, and waits until it is gone.
pub trait Child: Send {
    /// Below 2³¹, and no other running child's.
    fn id(&self) -> u32;

    /// How it ended, once it has. It is not polled again after that.
    fn poll(&mut self) -> Option<io::Result<()>>;

    /// Does not wait.
    fn kill(&mut self);
}
