//! Appends to the log's last file, and forces it to the disk.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::task::Waker;

use crate::persistence::chore::Chore;

pub struct Appender {
    file: Arc<File>,
    /// Until the first sync, which makes the file's name and its place in the manifest durable too.
    folder: Option<File>,
    /// The end of the last append that was written whole.
    size: u64,
    synced: u64,
    /// What the file would not take, kept for the next try.
    unwritten: Vec<u8>,
    /// The background sync, with the size that it covers.
    syncing: Option<(Chore<io::Result<()>>, u64)>,
}

impl Appender {
    /// `file` must be open for appending.
    pub fn new(file: File, folder: File) -> io::Result<Self> {
        let size = file.metadata()?.len();
        Ok(Self {
            file: Arc::new(file),
            folder: Some(folder),
            size,
            synced: 0,
            unwritten: Vec::new(),
            syncing: None,
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn unwritten_bytes(&self) -> u64 {
        self.unwritten.len() as u64
    }

    /// How much of what was appended may not be on the disk yet.
    pub fn unsynced_bytes(&self) -> u64 {
        self.size - self.synced + self.unwritten_bytes()
    }

    pub fn is_syncing(&self) -> bool {
        self.syncing.is_some()
    }

    /// Writes `bytes`, or keeps them for `retry`: if that fails, or if earlier ones are waiting.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.unwritten.is_empty() {
            self.unwritten.extend_from_slice(bytes);
            return Ok(());
        }
        self.write(bytes).inspect_err(|_| self.unwritten.extend_from_slice(bytes))
    }

    pub fn retry(&mut self) -> io::Result<()> {
        self.file.set_len(self.size)?;
        let unwritten = std::mem::take(&mut self.unwritten);
        self.write(&unwritten).inspect_err(|_| self.unwritten = unwritten)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        // Leave no torn tail, which a start on a full disk could not set aside. The retry insists on this.
        (&*self.file).write_all(bytes).inspect_err(|_| _ = self.file.set_len(self.size))?;
        self.size += bytes.len() as u64;
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.finish_sync()?;
        if self.synced < self.size {
            self.syncer()()?;
            self.synced = self.size;
        }
        Ok(())
    }

    /// Starts a sync on another thread, unless one is under way or none is needed. Returns whether it did.
    pub fn start_sync(&mut self, waker: Waker) -> bool {
        let is_needed = !self.is_syncing() && self.synced < self.size;
        if is_needed {
            self.syncing = Some((Chore::start(waker, self.syncer()), self.size));
        }
        is_needed
    }

    /// Takes the outcome of the background sync, if it has ended.
    pub fn poll_sync(&mut self) -> io::Result<()> {
        if let Some((chore, size)) = &self.syncing
            && let Some(outcome) = chore.poll()
        {
            let size = *size;
            self.syncing = None;
            self.synced = outcome.map(|()| size)?;
        }
        Ok(())
    }

    fn finish_sync(&mut self) -> io::Result<()> {
        if let Some((chore, size)) = self.syncing.take() {
            self.synced = chore.wait().map(|()| size)?;
        }
        Ok(())
    }

    fn syncer(&mut self) -> impl FnOnce() -> io::Result<()> + use<> {
        let (file, folder) = (Arc::clone(&self.file), self.folder.take());
        move || file.sync_data().and_then(|()| folder.map_or(Ok(()), |folder| folder.sync_all()))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs::File;
    use std::task::Waker;

    use super::Appender;

    fn appender(path: &str) -> Appender {
        Appender::new(File::options().append(true).open(path).unwrap(), File::open(".").unwrap()).unwrap()
    }

    #[test]
    fn what_a_full_disk_refuses_is_kept() {
        let mut log = appender("/dev/full");
        assert!(log.append(b"abc").is_err() && log.append(b"de").is_ok() && log.retry().is_err());
        assert_eq!((log.size(), log.unwritten_bytes()), (0, 5));
    }

    #[test]
    fn a_failed_background_sync_is_reported() {
        let mut log = appender("/dev/null"); // It takes writes, and cannot be synced.
        log.append(b"abc").unwrap();
        assert!(log.start_sync(Waker::noop().clone()));
        assert!(log.finish_sync().is_err());
        assert_eq!(log.unsynced_bytes(), 3);
    }
}
