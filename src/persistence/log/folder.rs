//! The log's folder. A file counts only once the manifest lists it, and the manifest is replaced in one
//! step, so a crash at any point leaves either the old set of files or the new one.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Appender;
use super::manifest::{Manifest, Part};
use crate::config::Config;
use crate::persistence::files::{self, Draft};
use crate::persistence::rdb;

const BASE: &str = "base.rdb";
const INCREMENT: &str = "incr.aof";

#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    /// What the name of each file starts with.
    stem: String,
    manifest: Manifest,
}

impl Folder {
    /// Reads the manifest, if there is one, and changes nothing.
    pub fn read(config: &Config) -> io::Result<Self> {
        let (path, stem) = (config.dir.join(&config.appenddirname), config.appendfilename.clone());
        let mut folder = Self { path, stem, manifest: Manifest::default() };
        let path = folder.manifest_path();
        let refusal = |why: String| io::Error::other(format!("{}: {why}", path.display()));
        match fs::read(&path) {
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

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn path_of(&self, part: &Part) -> PathBuf {
        self.path.join(&part.name)
    }

    /// The files to load, in order.
    pub fn files(&self) -> Vec<PathBuf> {
        self.manifest.parts().map(|part| self.path_of(part)).collect()
    }

    /// The log's files that the manifest does not list.
    pub fn strays(&self) -> Vec<PathBuf> {
        let is_stray = |name: &str| {
            let rest = name.strip_prefix(&self.stem)?.strip_prefix('.')?;
            let (sequence, suffix) = rest.split_once('.')?;
            let ours = sequence.parse::<u32>().is_ok() && [BASE, "base.aof", INCREMENT].contains(&suffix);
            Some(ours && self.manifest.parts().all(|part| part.name != name))
        };
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let strays = entries.filter(|entry| entry.file_name().to_str().and_then(is_stray) == Some(true));
        strays.map(|entry| entry.path()).collect()
    }

    /// Whether the log has never held anything, as opposed to having been emptied.
    pub fn is_blank(&self) -> bool {
        let is_empty = |part: &Part| self.path_of(part).metadata().is_ok_and(|facts| facts.len() == 0);
        let is_first_and_empty =
            |base: &Part| base.sequence == 1 && (is_empty(base) || rdb::holds_nothing(&self.path_of(base)));
        self.manifest.base.iter().all(is_first_and_empty) && self.manifest.increments.iter().all(is_empty)
    }

    /// Tells this state of the log from any other.
    pub fn position(&self) -> String {
        self.manifest.parts().map(|part| format!("{}:{};", part.sequence, self.size_of(part))).collect()
    }

    pub fn base_bytes(&self) -> u64 {
        self.manifest.base.as_ref().map_or(0, |base| self.size_of(base))
    }

    /// The size of the listed files, apart from `live`.
    pub fn bytes_before(&self, live: &Part) -> u64 {
        self.manifest.parts().filter(|&part| part != live).map(|part| self.size_of(part)).sum()
    }

    /// When the log was last written.
    pub fn modified(&self) -> Option<SystemTime> {
        let paths = self.files().into_iter().chain([self.manifest_path()]);
        paths.filter_map(|path| path.metadata().and_then(|facts| facts.modified()).ok()).max()
    }

    /// Opens the last increment for appending, and lists a new one if there is none.
    pub fn resume(&mut self) -> io::Result<(Part, Appender)> {
        let Some(part) = self.manifest.increments.last() else { return self.add_increment() };
        Ok((part.clone(), self.open(part, &mut File::options())?))
    }

    /// Lists a new increment. That reaches the disk with its first sync, before which nothing in it has to.
    pub fn add_increment(&mut self) -> io::Result<(Part, Appender)> {
        let (part, appender) = self.create_increment()?;
        let mut manifest = self.manifest.clone();
        manifest.increments.push(part.clone());
        self.replace_manifest(manifest).inspect_err(|_| self.discard(&part))?;
        Ok((part, appender))
    }

    /// Creates an increment that stays unlisted until `rebase` gives it a base.
    pub fn create_increment(&mut self) -> io::Result<(Part, Appender)> {
        self.create()?;
        let part = self.part_after(self.manifest.increments.last(), INCREMENT)?;
        let appender = self.open(&part, File::options().create_new(true))?;
        Ok((part, appender))
    }

    fn open(&self, increment: &Part, options: &mut OpenOptions) -> io::Result<Appender> {
        let folder = File::open(&self.path)?;
        Appender::new(options.append(true).open(self.path_of(increment))?, folder)
    }

    /// Removes an increment, unless it came to be listed.
    pub fn discard(&self, increment: &Part) {
        if !self.lists(increment) {
            files::remove(&self.path_of(increment));
        }
    }

    pub fn lists(&self, increment: &Part) -> bool {
        self.manifest.increments.contains(increment)
    }

    /// Makes `base` and `increment` the whole log.
    pub fn rebase(&mut self, base: Draft, increment: Option<&Part>) -> io::Result<()> {
        let part = self.part_after(self.manifest.base.as_ref(), BASE)?;
        base.publish(&self.path_of(&part))?;
        let replaced: Vec<_> = self.files();
        self.publish(Manifest { base: Some(part), increments: increment.into_iter().cloned().collect() })?;
        let kept = self.files();
        replaced
            .iter()
            .chain(&self.strays())
            .filter(|path| !kept.contains(path))
            .for_each(|path| files::remove(path));
        Ok(())
    }

    /// Makes the folder with an empty manifest, so that files without a manifest always mean damage.
    pub fn create(&mut self) -> io::Result<()> {
        if self.manifest_path().exists() {
            return Ok(());
        }
        fs::create_dir_all(&self.path)?;
        files::sync_name(&self.path)?;
        self.publish(Manifest::default())
    }

    fn publish(&mut self, manifest: Manifest) -> io::Result<()> {
        self.replace_manifest(manifest)?;
        files::sync_name(&self.manifest_path())
    }

    fn replace_manifest(&mut self, manifest: Manifest) -> io::Result<()> {
        let draft_path = self.path.join(format!("temp-{}.manifest", self.stem));
        let mut draft = File::create(&draft_path)?;
        draft.write_all(manifest.to_string().as_bytes())?;
        draft.sync_all()?;
        fs::rename(draft_path, self.manifest_path())?;
        self.manifest = manifest;
        Ok(())
    }

    fn part_after(&self, last: Option<&Part>, suffix: &str) -> io::Result<Part> {
        (last.map_or(0, |part| part.sequence)..=u32::MAX)
            .skip(1)
            .map(|sequence| Part { name: format!("{}.{sequence}.{suffix}", self.stem), sequence })
            .find(|part| !self.path_of(part).exists())
            .ok_or_else(|| io::Error::other("the manifest has run out of sequence numbers"))
    }

    fn manifest_path(&self) -> PathBuf {
        self.path.join(format!("{}.manifest", self.stem))
    }

    fn size_of(&self, part: &Part) -> u64 {
        self.path_of(part).metadata().map_or(0, |facts| facts.len())
    }
}
