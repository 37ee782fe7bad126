//! Data that the server is about to give up, kept where an operator can get it back.

use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::aof::{Folder, Receipt, Retirement};
use super::dir::DataDir;
use super::disk::Access;

const BEFORE_SYNC: &str = "before-sync";

/// Cuts a file at `offset`, once the rest is safe in a new file beside it, whose path is returned.
pub fn cut_tail(dir: &DataDir, path: &Path, offset: u64) -> io::Result<PathBuf> {
    let (file, mut tail) = (dir.disk.open(path, Access::Append)?, dir.reader(path)?);
    let mut side = path.with_added_extension(format!("cut-{offset}"));
    while dir.exists(&side) {
        side.add_extension("again");
    }
    tail.seek(SeekFrom::Start(offset))?;
    dir.write(&side, tail)?;
    dir.sync_name(&side)?;
    file.set_len(offset)?;
    file.sync().map(|()| side)
}

/// Links the snapshot and the AOF into a data folder of their own, in place of the last such, and returns its path.
/// Files that hold nothing are not worth that one.
pub fn keep_files(dir: &DataDir) -> io::Result<Option<PathBuf>> {
    let aof = Folder::read(dir)?;
    let mut files = aof.files();
    files.push(dir.snapshot.clone());
    if files.iter().all(|path| dir.holds_nothing(path)) {
        return Ok(None);
    }
    files.extend([aof.manifest_path(), Retirement::path(&aof)]);
    files.retain(|path| dir.exists(path));
    let (draft, kept) = (dir.own_path(&format!("temp-{BEFORE_SYNC}")), dir.own_path(BEFORE_SYNC));
    let in_draft = |path: &Path| draft.join(path.strip_prefix(&dir.path).unwrap_or(path));
    let folders = [draft.clone(), in_draft(&dir.aof_folder)];
    remove_folder(dir, &draft);
    folders.iter().try_for_each(|folder| dir.create_folder(folder))?;
    let copy = |path: &Path| dir.write(&in_draft(path), dir.reader(path)?);
    for path in &files {
        // Not every file system has links.
        dir.disk.link(path, &in_draft(path)).or_else(|_| copy(path))?;
    }
    // The receipt is overwritten in place, which would show through a link.
    Some(Receipt::path(dir)).filter(|path| dir.exists(path)).map_or(Ok(()), |path| copy(&path))?;
    folders.iter().try_for_each(|folder| dir.disk.sync_folder(folder))?;
    remove_folder(dir, &kept);
    dir.disk.rename(&draft, &kept)?;
    dir.sync_name(&kept).map(|()| Some(kept))
}

fn remove_folder(dir: &DataDir, path: &Path) {
    // A symbolic link goes at once, and so is never followed.
    if dir.disk.remove(path).is_err() {
        dir.list(path).iter().for_each(|path| remove_folder(dir, path));
        dir.remove(path);
    }
}
