//! The config file, those that it includes, and the ACL file.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use crate::config::Files;

pub struct ConfigFiles;

impl Files for ConfigFiles {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn read_standard_input(&self) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        io::stdin().read_to_end(&mut text).map(|_| text)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        fs::canonicalize(path)
    }

    fn glob(&self, folder: &Path, pattern: &Path) -> io::Result<Vec<PathBuf>> {
        let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let paths = glob::glob_with(&pattern.to_string_lossy(), options).map_err(io::Error::other)?;
        paths.map(|path| path.map_err(io::Error::other)).collect()
    }

    /// It keeps its owner and group, and what they may do.
    fn replace(&self, path: &Path, text: &[u8]) -> io::Result<()> {
        // A symbolic link stays one.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let temporary = path.with_added_extension(format!("{}.tmp", std::process::id()));
        // A crash may have left one, and in a container the process's id is always the same.
        _ = fs::remove_file(&temporary);
        let write = || {
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(&temporary)?;
            if let Ok(old) = fs::metadata(&path) {
                // Only root may give a file away, but its owner may still choose among its own groups.
                let keeps_group = fchown(&file, Some(old.uid()), Some(old.gid()))
                    .or_else(|_| fchown(&file, None, Some(old.gid())))
                    .is_ok();
                let allowed = if keeps_group { 0o770 } else { 0o700 };
                file.set_permissions(Permissions::from_mode(old.mode() & allowed))?;
            }
            file.write_all(text)?;
            file.sync_all()?;
            fs::rename(&temporary, &path)?;
            File::open(path.parent().unwrap_or(&path))?.sync_all()
        };
        write().inspect_err(|_| drop(fs::remove_file(&temporary)))
    }
}
