//! A note in the log's folder that names the snapshot whose data the log has taken in.
//!
//! It names it by content, as dates do not survive a plain copy of the folder, and a backup may be put in
//! with its old date. The note is one short line that is overwritten in place, so it needs no new room on the
//! disk. One that cannot be read counts as none.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_64;

use crate::config::Config;
use crate::persistence::files;

const END_BYTES: u64 = 4096;

/// Tells one snapshot from another by its size and its two ends, which hold its time and its checksum.
/// The default stands for no snapshot.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Fingerprint(u64);

impl Fingerprint {
    const UNREADABLE: Self = Self(1);

    pub fn of(path: &Path) -> Self {
        let read = || {
            let mut file = File::open(path)?;
            let size = file.metadata()?.len();
            let mut sample = size.to_le_bytes().to_vec();
            for start in [0, size.saturating_sub(END_BYTES)] {
                file.seek(SeekFrom::Start(start))?;
                (&file).take(END_BYTES).read_to_end(&mut sample)?;
            }
            io::Result::Ok(Self(xxh3_64(&sample)))
        };
        match read() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::default(),
            outcome => outcome.unwrap_or(Self::UNREADABLE),
        }
    }
}

pub struct Receipt {
    /// The same twice, unless it was written while one snapshot replaced another.
    snapshots: [Fingerprint; 2],
    /// When it was written, unless the folder has since been copied in a way that loses dates.
    pub date: Option<SystemTime>,
}

impl Receipt {
    pub fn read(config: &Config) -> Option<Self> {
        let text = fs::read_to_string(path(config)).ok()?;
        let mut numbers = text.split_whitespace().map(|word| u64::from_str_radix(word, 16).ok());
        let snapshots = [numbers.next()??, numbers.next()??].map(Fingerprint);
        let written = SystemTime::UNIX_EPOCH + Duration::from_nanos(numbers.next()??);
        let date = path(config).metadata().and_then(|facts| facts.modified()).ok();
        Some(Self { snapshots, date: date.filter(|&date| date == written) })
    }

    pub fn covers(&self, snapshot: Fingerprint) -> bool {
        self.snapshots.contains(&snapshot)
    }

    /// Whether it is for `snapshot` alone, and has kept its date.
    pub fn is_current(&self, snapshot: Fingerprint) -> bool {
        self.snapshots == [snapshot; 2] && self.date.is_some()
    }

    pub fn issue(config: &Config, snapshot: Fingerprint) -> io::Result<()> {
        write(config, [snapshot; 2]).map(drop)
    }

    /// Runs `replace`, which puts the `new` snapshot in place of the `old`. A crash finds either one covered.
    pub fn renew(
        config: &Config,
        [old, new]: [Fingerprint; 2],
        replace: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        write(config, [old, new])?.sync_all()?;
        replace()?;
        Self::issue(config, new)
    }

    pub fn withdraw(config: &Config) {
        files::remove(&path(config));
    }
}

fn write(config: &Config, [old, new]: [Fingerprint; 2]) -> io::Result<File> {
    let now = SystemTime::now();
    let now_ns = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
    let mut file = File::options().write(true).create(true).truncate(false).open(path(config))?;
    file.write_all(format!("{:016x} {:016x} {now_ns:016x}\n", old.0, new.0).as_bytes())?;
    _ = file.set_modified(now); // Only its owner may, and without a date the content still decides.
    Ok(file)
}

/// There is one for each name that a snapshot has had, as `dbfilename` may be changed and changed back.
fn path(config: &Config) -> PathBuf {
    config.dir.join(&config.appenddirname).join(&config.dbfilename).with_added_extension("receipt")
}
