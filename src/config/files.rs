//! The files that hold settings and users, wherever they are.

use std::io;
use std::path::{Path, PathBuf};

pub trait Files {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    fn read_standard_input(&self) -> io::Result<Vec<u8>>;

    /// The one name of a file that may have many.
    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf>;

    /// The files that match `pattern`, which may start from `folder`, in order of name.
    fn glob(&self, folder: &Path, pattern: &Path) -> io::Result<Vec<PathBuf>>;

    /// Replaces a file whole or not at all. It may hold passwords, so it is closed to other users.
    fn replace(&self, path: &Path, text: &[u8]) -> io::Result<()>;
}
