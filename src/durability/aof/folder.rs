//! The AOF's folder. A file counts only once the manifest lists it, and the manifest is replaced in one
//! step, so a crash at any point leaves either the old set of files or the new one.
//!
//! A file that the manifest has lost has to be told from one that a crash left unlisted. So an increment with
//! commands in it goes unlisted only while a base does too: a new base comes first, and an old one goes last.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Appender, Fingerprint, Retirement};
use crate::durability::dir::DataDir;
use crate::durability::disk::Access;
use crate::durability::draft::Draft;
use crate::persistence::aof::{Manifest, Part, Position};
use crate::persistence::rdb::Aux;

const BASE: &str = "base.rdb";
const INCREMENT: &str = "incr.aof";
/// The fields of a snapshot that say where the AOF ended when it was taken, and which AOF that was.
pub const POSITION_FIELD: &str = "zest-log-position";
const BASE_FIELD: &str = "zest-log-base";
/// Beside those, it says that the AOF had been given up, so that the snapshot has all that it has, and more.
pub const GIVEN_UP_FIELD: &str = "zest-log-given-up";
/// A server stops appending once an fsync has failed, so what that has lost lies within this much of the end.
const SUSPECT_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub struct Folder {
    pub dir: DataDir,
    path: PathBuf,
    manifest: Manifest,
}

impl Folder {
    /// Reads the manifest, if there is one, and changes nothing.
    pub fn read(dir: &DataDir) -> io::Result<Self> {
        let mut folder =
            Self { dir: dir.clone(), path: dir.aof_folder.clone(), manifest: Manifest::default() };
        let path = folder.manifest_path();
        let refusal = |why: String| io::Error::other(format!("{}: {why}", path.display()));
        match dir.read(&path) {
            Ok(text) => {
                folder.manifest =
                    Manifest::parse(&text).map_err(|line| refusal(format!("line {line} is damaged")))?;
            }
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(refusal(error.to_string())),
            Err(_) if folder.strays().is_empty() => {}
            Err(_) => return Err(refusal("it is missing, but the log's other files are there".into())),
        }
        Ok(folder)
    }

    /// An AOF as Redis 6 keeps it, which is only ever read.
    pub fn single_file(dir: &DataDir) -> Self {
        let base = Some(Part { name: dir.aof_name.clone(), sequence: 0 });
        Self { dir: dir.clone(), path: dir.path.clone(), manifest: Manifest { base, ..Manifest::default() } }
    }

    pub fn is_single_file(&self) -> bool {
        self.path != self.dir.aof_folder
    }

    /// What an operator would move, to be rid of this AOF.
    pub fn name(&self) -> PathBuf {
        if self.is_single_file() { self.stem() } else { self.path.clone() }
    }

    pub fn stem(&self) -> PathBuf {
        self.path.join(&self.dir.aof_name)
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.stem().with_added_extension("manifest")
    }

    pub fn path_of(&self, part: &Part) -> PathBuf {
        self.path.join(&part.name)
    }

    /// The files to load, in order.
    pub fn files(&self) -> Vec<PathBuf> {
        self.manifest.parts().map(|part| self.path_of(part)).collect()
    }

    /// The AOF's files that the manifest does not list for loading.
    pub fn strays(&self) -> Vec<PathBuf> {
        let is_ours = |path: &Path| {
            let rest = path.file_name()?.to_str()?.strip_prefix(&self.dir.aof_name)?.strip_prefix('.')?;
            let (sequence, suffix) = rest.split_once('.')?;
            Some(sequence.parse::<u32>().is_ok() && [BASE, "base.aof", INCREMENT].contains(&suffix))
        };
        let (mut paths, listed) = (self.dir.list(&self.path), self.files());
        paths.retain(|path| is_ours(path) == Some(true) && !listed.contains(path));
        paths
    }

    /// A file with data that the manifest should list, and does not.
    pub fn lost_file(&self) -> Option<PathBuf> {
        let mut strays = self.strays();
        strays.retain(|path| self.manifest.history.iter().all(|part| self.path_of(part) != *path));
        let (increments, mut bases): (Vec<_>, Vec<_>) =
            strays.into_iter().partition(|path| is_increment(path));
        match (self.manifest.parts().next(), bases.pop()) {
            (None, _) => None,
            (_, Some(base)) => self.manifest.base.is_none().then_some(base),
            (_, None) => increments.into_iter().find(|path| self.dir.size(path) > 0),
        }
    }

    /// Whether the AOF has never held anything, as opposed to having been emptied.
    pub fn is_blank(&self) -> bool {
        let is_first_and_empty =
            |base: &Part| base.sequence == 1 && self.dir.holds_nothing(&self.path_of(base));
        self.files().iter().all(|path| self.dir.exists(path))
            && self.manifest.base.iter().all(is_first_and_empty)
            && self.manifest.increments.iter().all(|part| self.size_of(part) == 0)
    }

    pub fn position(&self) -> Position {
        Position(self.manifest.parts().map(|part| (part.sequence, self.size_of(part))).collect())
    }

    /// The fields with which a snapshot records that the AOF ends here.
    pub fn position_fields(&self) -> [(&'static str, String); 2] {
        [(POSITION_FIELD, self.position().to_string()), (BASE_FIELD, self.base_fingerprint())]
    }

    /// Where this AOF ended when a snapshot was taken, if it has not been rewritten since.
    pub fn position_in(&self, aux: &Aux) -> Option<Position> {
        let position: Position = aux.parsed(POSITION_FIELD)?;
        // Sequence numbers start over with each new AOF, so they alone do not tell.
        let is_same_base = aux.get(BASE_FIELD).is_none_or(|base| base == self.base_fingerprint().as_bytes());
        (is_same_base && position.0.first() == self.position().0.first()).then_some(position)
    }

    fn base_fingerprint(&self) -> String {
        let base = self.manifest.base.as_ref().map(|base| Fingerprint::of(&self.dir, &self.path_of(base)));
        base.unwrap_or_default().to_string()
    }

    pub fn base_bytes(&self) -> u64 {
        self.manifest.base.as_ref().map_or(0, |base| self.size_of(base))
    }

    /// The size of the listed files, apart from `live`.
    pub fn bytes_before(&self, live: &Part) -> u64 {
        self.manifest.parts().filter(|&part| part != live).map(|part| self.size_of(part)).sum()
    }

    /// When the AOF was last written.
    pub fn modified(&self) -> Option<SystemTime> {
        let paths = self.files().into_iter().chain([self.manifest_path()]);
        paths.filter_map(|path| self.dir.modified(&path).ok()?).max()
    }

    /// Opens the last increment for appending, and lists a new one if there is none.
    pub fn resume(&mut self) -> io::Result<(Part, Appender)> {
        let resumed = match self.manifest.increments.last() {
            Some(part) => {
                let file = self.dir.disk.open(&self.path_of(part), Access::Append)?;
                // The last process may have left pages that the kernel failed to write, and still has in its cache.
                // Later writes would follow a hole on the disk. A full disk is no reason not to start, though.
                _ = self.dir.write_again(&self.path_of(part), SUSPECT_BYTES);
                (part.clone(), Appender::new(file, self.size_of(part)))
            }
            None => self.add_increment()?,
        };
        Retirement::withdraw(self);
        self.sync().map(|()| resumed)
    }

    /// Lists a new increment. Nothing may be appended to it before a `sync`.
    pub fn add_increment(&mut self) -> io::Result<(Part, Appender)> {
        self.create()?;
        let part = self.part_after(self.manifest.increments.last(), INCREMENT)?;
        let (path, mut manifest) = (self.path_of(&part), self.manifest.clone());
        let file = self.dir.disk.create(&path, self.dir.mode())?;
        manifest.increments.push(part.clone());
        // Nothing else keeps the manifest's new name from reaching the disk before the file's.
        self.sync()
            .and_then(|()| self.replace_manifest(manifest))
            .inspect_err(|_| _ = self.dir.remove(&path))?;
        Ok((part, Appender::new(file, 0)))
    }

    /// Creates an increment that has a temporary name until `rebase` gives it a base.
    pub fn draft_increment(&mut self) -> io::Result<(Part, Appender)> {
        self.create()?;
        self.discard_draft();
        let part = self.part_after(self.manifest.increments.last(), INCREMENT)?;
        Ok((part, Appender::new(self.dir.disk.create(&self.draft_path("incr"), self.dir.mode())?, 0)))
    }

    pub fn discard_draft(&self) {
        self.dir.remove(&self.draft_path("incr"));
    }

    pub fn lists(&self, increment: &Part) -> bool {
        self.manifest.increments.contains(increment)
    }

    /// Makes `base` and `increment` the whole AOF.
    pub fn rebase(&mut self, base: Draft, increment: Option<&Part>) -> io::Result<()> {
        let part = self.part_after(self.manifest.base.as_ref(), BASE)?;
        base.publish(&self.path_of(&part))?;
        if let Some(increment) = increment.filter(|increment| !self.lists(increment)) {
            self.dir.disk.rename(&self.draft_path("incr"), &self.path_of(increment))?;
            self.sync()?;
        }
        let mut replaced = [self.files(), self.strays()].concat();
        let increments = increment.into_iter().cloned().collect();
        self.replace_manifest(Manifest { base: Some(part), increments, history: Vec::new() })?;
        self.sync()?;
        Retirement::withdraw(self);
        let kept = self.files();
        replaced.retain(|path| !kept.contains(path));
        let (increments, bases): (Vec<_>, Vec<_>) = replaced.into_iter().partition(|path| is_increment(path));
        if increments.iter().all(|path| self.dir.remove(path)) && self.sync().is_ok() {
            bases.iter().for_each(|path| _ = self.dir.remove(path));
        }
        Ok(())
    }

    /// Makes the folder with an empty manifest, so that files without a manifest always mean damage.
    pub fn create(&mut self) -> io::Result<()> {
        if !self.dir.exists(&self.manifest_path()) {
            self.dir.create_folder(&self.path)?;
            self.replace_manifest(Manifest::default())?;
        }
        // An earlier attempt may have ended before this.
        if self.manifest.parts().next().is_none() { self.sync() } else { Ok(()) }
    }

    /// Makes the names of the files durable, the manifest's among them.
    pub fn sync(&self) -> io::Result<()> {
        self.dir.disk.sync_folder(&self.path)
    }

    fn replace_manifest(&mut self, manifest: Manifest) -> io::Result<()> {
        let draft = self.draft_path("manifest");
        self.dir.remove(&draft);
        self.dir.write(&draft, manifest.to_string().as_bytes())?;
        self.dir.disk.rename(&draft, &self.manifest_path())?;
        self.manifest = manifest;
        Ok(())
    }

    fn part_after(&self, last: Option<&Part>, suffix: &str) -> io::Result<Part> {
        (last.map_or(0, |part| part.sequence)..=u32::MAX)
            .skip(1)
            .map(|sequence| Part { name: format!("{}.{sequence}.{suffix}", self.dir.aof_name), sequence })
            .find(|part| !self.dir.exists(&self.path_of(part)))
            .ok_or_else(|| io::Error::other("the manifest has run out of sequence numbers"))
    }

    fn draft_path(&self, suffix: &str) -> PathBuf {
        self.path.join(format!("temp-{}.{suffix}", self.dir.aof_name))
    }

    fn size_of(&self, part: &Part) -> u64 {
        self.dir.size(&self.path_of(part))
    }
}

fn is_increment(path: &Path) -> bool {
    path.to_string_lossy().ends_with(INCREMENT)
}
