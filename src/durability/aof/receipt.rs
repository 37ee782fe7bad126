//! A note in the AOF's folder that names the snapshot whose data the AOF has taken in.
//!
//! It names it by content, as dates do not survive a plain copy of the folder, and a backup may be put in
//! with its old date. The note is one short line that is overwritten in place, so it needs no new room on the
//! disk. One that cannot be read counts as none.

use std::fmt;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tracing::warn;
use xxhash_rust::xxh3::xxh3_64;

use crate::durability::dir::DataDir;
use crate::durability::disk::{Access, File};
use crate::durability::draft::Draft;
use crate::durability::file::write_all;

const END_BYTES: u64 = 4096;

/// Tells one snapshot from another by its size and its two ends, which hold its time and its checksum.
/// The default stands for no snapshot.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Fingerprint(u64);

impl Fingerprint {
    const UNREADABLE: Self = Self(1);

    pub fn of(dir: &DataDir, path: &Path) -> Self {
        let read = || {
            let mut file = dir.reader(path)?;
            let mut sample = file.size.to_le_bytes().to_vec();
            for start in [0, file.size.saturating_sub(END_BYTES)] {
                file.seek(SeekFrom::Start(start))?;
                (&mut file).take(END_BYTES).read_to_end(&mut sample)?;
            }
            io::Result::Ok(Self(xxh3_64(&sample)))
        };
        match read() {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::default(),
            outcome => outcome.unwrap_or(Self::UNREADABLE),
        }
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

pub struct Receipt {
    /// The same twice, unless it was written while one snapshot replaced another.
    snapshots: [Fingerprint; 2],
    /// The snapshot's date, unless the folder has since been copied in a way that loses dates.
    pub date: Option<SystemTime>,
}

impl Receipt {
    pub fn read(dir: &DataDir) -> Option<Self> {
        let text = String::from_utf8(dir.read(&Self::path(dir)).ok()?).ok()?;
        let mut numbers = text.split_whitespace().map(|word| u64::from_str_radix(word, 16).ok());
        let snapshots = [numbers.next()??, numbers.next()??].map(Fingerprint);
        let given = SystemTime::UNIX_EPOCH + Duration::from_nanos(numbers.next()??);
        Some(Self { snapshots, date: dir.modified(&Self::path(dir)).ok()?.filter(|&date| date == given) })
    }

    pub fn covers(&self, snapshot: Fingerprint) -> bool {
        self.snapshots.contains(&snapshot)
    }

    /// Puts `draft` in place of the `old` snapshot. A crash finds either one covered.
    pub fn renew(dir: &DataDir, old: Fingerprint, draft: Draft) -> io::Result<()> {
        let new = Fingerprint::of(dir, draft.path());
        replace(dir, [old, new], &[&dir.snapshot, draft.path()])?;
        draft.publish(&dir.snapshot)?;
        write(dir, [new; 2], &[&dir.snapshot]).map(drop)
    }

    /// Runs `publish`, after which the AOF has all that `snapshot` has, and sees to it that the receipt says so.
    pub fn supersede(
        dir: &DataDir,
        snapshot: Fingerprint,
        publish: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        match Self::read(dir) {
            Some(receipt) if receipt.snapshots == [snapshot; 2] && receipt.date.is_some() => {
                return publish();
            }
            // It is true of the old AOF only, and a crash must not leave it beside the new one.
            Some(receipt) if !receipt.covers(snapshot) => Self::withdraw(dir),
            _ => {}
        }
        publish()?;
        if let Err(error) = replace(dir, [snapshot; 2], &[&dir.snapshot]) {
            warn!(
                "Cannot note which snapshot the log follows, so the next start goes by their dates: {error}"
            );
        }
        Ok(())
    }

    pub fn withdraw(dir: &DataDir) {
        dir.remove(&Self::path(dir));
    }

    /// There is one for each name that a snapshot has had, as `dbfilename` may be changed and changed back.
    pub fn path(dir: &DataDir) -> PathBuf {
        dir.aof_folder.join(dir.snapshot.file_name().unwrap_or_default()).with_added_extension("receipt")
    }
}

/// The last save may have ended before its name was synced. Until it is, a power cut can bring back a snapshot that
/// only the old receipt covers.
fn replace(dir: &DataDir, snapshots: [Fingerprint; 2], files: &[&Path]) -> io::Result<()> {
    dir.sync_name(&dir.snapshot)?;
    write(dir, snapshots, files)?.sync()
}

/// It takes its date from the latest of `files`, and not from the clock, which may have been set back since.
fn write(dir: &DataDir, [old, new]: [Fingerprint; 2], files: &[&Path]) -> io::Result<Arc<dyn File>> {
    let date =
        files.iter().filter_map(|path| dir.modified(path).ok()?).fold(SystemTime::UNIX_EPOCH, Ord::max);
    let date_ns = date.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
    let path = Receipt::path(dir);
    let file = match dir.disk.open(&path, Access::Overwrite(0)) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            dir.disk.create(&path, dir.mode()).and_then(|file| dir.sync_name(&path).map(|()| file))?
        }
        file => file?,
    };
    write_all(&*file, [format!("{old} {new} {date_ns:016x}\n").as_bytes()])?;
    _ = file.set_modified(date); // Only its owner may, and without a date the content still decides.
    Ok(file)
}
