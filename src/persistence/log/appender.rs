//! Appends to the log's last file, and forces it to the disk.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

pub struct Appender {
    file: Arc<File>,
    /// The end of the last append that was written whole.
    size: u64,
    synced: u64,
    /// What the file would not take, kept for the next try.
    unwritten: Vec<u8>,
    /// The background sync, with the size that it covers.
    syncing: Option<(JoinHandle<io::Result<()>>, u64)>,
}

impl Appender {
    /// `file` must be open for appending.
    pub fn new(file: File) -> io::Result<Self> {
        let size = file.metadata()?.len();
        Ok(Self { file: Arc::new(file), size, synced: 0, unwritten: Vec::new(), syncing: None })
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
            self.file.sync_data()?;
            self.synced = self.size;
        }
        Ok(())
    }

    /// Starts a sync on another thread, unless one is under way or none is needed. Returns whether it did.
    pub fn start_sync(&mut self) -> io::Result<bool> {
        if self.is_syncing() || self.synced == self.size {
            return Ok(false);
        }
        let file = Arc::clone(&self.file);
        match thread::Builder::new().name("log-sync".into()).spawn(move || file.sync_data()) {
            Ok(thread) => self.syncing = Some((thread, self.size)),
            Err(_) => self.sync()?,
        }
        Ok(true)
    }

    /// Takes the outcome of the background sync, if it has ended.
    pub fn poll_sync(&mut self) -> io::Result<()> {
        match &self.syncing {
            Some((thread, _)) if thread.is_finished() => self.finish_sync(),
            _ => Ok(()),
        }
    }

    fn finish_sync(&mut self) -> io::Result<()> {
        if let Some((thread, size)) = self.syncing.take() {
            thread.join().map_err(|_| io::Error::other("the sync thread failed"))??;
            self.synced = size;
        }
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs::File;

    use super::Appender;

    fn appender(path: &str) -> Appender {
        Appender::new(File::options().append(true).open(path).unwrap()).unwrap()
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
        log.start_sync().unwrap();
        assert!(log.finish_sync().is_err());
        assert_eq!(log.unsynced_bytes(), 3);
    }
}
