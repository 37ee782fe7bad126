//! A note beside an AOF that the server has gone on without, because it was turned off or `dir` was changed.
//!
//! Such an AOF lacks the later writes, so loading it would bring deleted keys back. The note gives the position
//! at which it was left, and lapses once any server has written past that.

use std::path::{Path, PathBuf};

use tracing::warn;

use super::Folder;
use crate::persistence::aof::Position;

pub struct Retirement {
    /// The folder in which the AOF went on, if it did.
    pub moved_to: Option<String>,
}

impl Retirement {
    pub fn read(aof: &Folder) -> Option<Self> {
        let text = String::from_utf8_lossy(&aof.dir.read(&Self::path(aof)).ok()?).into_owned();
        // On a full disk there may have been room for the name alone.
        let Some((position, moved_to)) = text.split_once('\n') else { return Some(Self { moved_to: None }) };
        let has_lapsed = position.parse::<Position>().is_ok_and(|position| aof.position() > position);
        (!has_lapsed).then(|| Self { moved_to: Some(moved_to.into()).filter(|_| !moved_to.is_empty()) })
    }

    pub fn issue(aof: &Folder, moved_to: Option<&Path>) {
        let (dir, path) = (&aof.dir, Self::path(aof));
        let text = format!("{}\n{}", aof.position(), moved_to.unwrap_or(Path::new("")).display());
        Self::withdraw(aof);
        if let Err(error) = dir.write(&path, text.as_bytes()).and(dir.sync_name(&path)) {
            warn!("Cannot write {}, so a start may take the old log for current: {error}", path.display());
        }
    }

    pub fn withdraw(aof: &Folder) {
        aof.dir.remove(&Self::path(aof));
    }

    pub fn path(aof: &Folder) -> PathBuf {
        aof.stem().with_added_extension("retired")
    }
}
