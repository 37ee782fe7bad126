//! Appends to the AOF's last file, and fsyncs it.

use std::io;
use std::sync::Arc;

use super::Syncer;
use crate::durability::disk::{File, Tasks};
use crate::durability::file::write_all;
use crate::durability::task::Background;
use crate::persistence::aof::{Header, TRAILER, timestamp};

pub struct Appender {
    file: Arc<dyn File>,
    pub syncer: Arc<Syncer>,
    /// The end of the last write that was made whole.
    size: u64,
    /// How many bytes of commands have been written, and how many of those fsynced. Annotations do not count.
    written: u64,
    synced: u64,
    /// The commands that the file would not take, kept for the next try.
    unwritten: Vec<u8>,
    /// The Unix second of the commands that come now, if that is to be noted, and the last that the file has.
    pub second: Option<i64>,
    noted_second: Option<i64>,
    /// The background fsync, with what `written` was at its start.
    syncing: Option<(Background<io::Result<()>>, u64)>,
}

impl Appender {
    /// The `size` bytes that `file` has already count as not fsynced.
    pub fn new(file: Arc<dyn File>, size: u64) -> Self {
        let syncer = Syncer::new(file.clone()).into();
        Self {
            file,
            syncer,
            size,
            written: size,
            synced: 0,
            unwritten: Vec::new(),
            second: None,
            noted_second: None,
            syncing: None,
        }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.unwritten.len()
    }

    /// How much of what was appended may not be on the disk yet.
    pub fn unsynced_bytes(&self) -> u64 {
        self.written - self.synced + self.unwritten.len() as u64
    }

    pub fn is_syncing(&self) -> bool {
        self.syncing.is_some()
    }

    /// Writes `commands`, or keeps them for `retry`: if that fails, or if earlier ones are waiting.
    pub fn append(&mut self, commands: &[u8]) -> io::Result<()> {
        if !self.unwritten.is_empty() {
            self.unwritten.extend_from_slice(commands);
            return Ok(());
        }
        self.write(commands).inspect_err(|_| self.unwritten.extend_from_slice(commands))
    }

    pub fn retry(&mut self) -> io::Result<()> {
        self.file.set_len(self.size)?;
        let unwritten = std::mem::take(&mut self.unwritten);
        self.write(&unwritten).inspect_err(|_| self.unwritten = unwritten)
    }

    fn write(&mut self, commands: &[u8]) -> io::Result<()> {
        let header = Header::of(commands);
        let new_second = self.second.filter(|_| self.second != self.noted_second);
        let dated = new_second.map(|second| [timestamp(second).as_bytes(), header.as_bytes()].concat());
        let parts = [dated.as_deref().unwrap_or(header.as_bytes()), commands, TRAILER];
        // Leave no torn tail, which a start on a full disk could not set aside. The retry insists on this.
        write_all(&*self.file, parts).inspect_err(|_| _ = self.file.set_len(self.size))?;
        self.size += parts.iter().map(|part| part.len() as u64).sum::<u64>();
        self.noted_second = self.second;
        self.written += commands.len() as u64;
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        if let Some((task, written)) = self.syncing.take() {
            self.synced = task.wait().map(|()| written)?;
        }
        if self.synced < self.written {
            self.synced = self.syncer.sync().map(|()| self.written)?;
        }
        Ok(())
    }

    /// Starts an fsync in the background, unless one is under way or none is needed. Returns whether it did.
    pub fn start_sync(&mut self, tasks: &dyn Tasks) -> bool {
        let is_needed = !self.is_syncing() && self.synced < self.written;
        if is_needed {
            let syncer = Arc::clone(&self.syncer);
            self.syncing = Some((Background::start(tasks, move || syncer.sync()), self.written));
        }
        is_needed
    }

    /// Takes the outcome of the background fsync, if it has ended, and of any that another has made.
    pub fn poll_sync(&mut self) -> io::Result<()> {
        if let Some((task, written)) = &self.syncing
            && let Some(outcome) = task.poll()
        {
            let written = *written;
            self.syncing = None;
            self.synced = outcome.map(|()| written)?;
        }
        // A background fsync tells its own failure, and in the kernel's words.
        if self.is_syncing() { Ok(()) } else { self.syncer.check() }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{self, ErrorKind, IoSlice};
    use std::sync::{Arc, Mutex};
    use std::time::SystemTime;

    use super::{Appender, File, Header, TRAILER, Tasks};
    use crate::durability::disk::Task;

    /// Takes a few bytes at a time while it has room, and cannot be fsynced.
    #[derive(Default)]
    struct Flaky {
        bytes: Mutex<Vec<u8>>,
        room: Mutex<usize>,
    }

    impl File for Flaky {
        fn read_at(&self, _: &mut [u8], _: u64) -> io::Result<usize> {
            Ok(0)
        }

        fn write(&self, parts: &[IoSlice]) -> io::Result<usize> {
            let (mut bytes, taken) = (self.bytes.lock().unwrap(), &parts[0][..parts[0].len().min(4)]);
            if bytes.len() + taken.len() > *self.room.lock().unwrap() {
                return Err(ErrorKind::StorageFull.into());
            }
            bytes.extend(taken);
            Ok(taken.len())
        }

        fn set_len(&self, size: u64) -> io::Result<()> {
            self.bytes.lock().unwrap().truncate(size as usize);
            Ok(())
        }

        fn set_modified(&self, _: SystemTime) -> io::Result<()> {
            Ok(())
        }

        fn sync(&self) -> io::Result<()> {
            Err(ErrorKind::Other.into())
        }
    }

    struct AtOnce;

    impl Tasks for AtOnce {
        fn start(&self, work: Box<dyn FnOnce() + Send>) -> Box<dyn Task> {
            work();
            Box::new(Self)
        }
    }

    impl Task for AtOnce {
        fn wait(self: Box<Self>) {}
    }

    #[test]
    fn what_a_full_disk_refuses_is_kept_and_written_later() {
        let file = Arc::new(Flaky { room: 10.into(), ..Flaky::default() });
        let mut aof = Appender::new(file.clone(), 0);
        assert!(aof.append(b"abc").is_err() && aof.append(b"de").is_ok() && aof.retry().is_err());
        assert_eq!((file.bytes.lock().unwrap().len(), aof.unwritten_bytes()), (0, 5));
        *file.room.lock().unwrap() = 100;
        aof.retry().unwrap();
        assert_eq!(
            *file.bytes.lock().unwrap(),
            [Header::of(b"abcde").as_bytes(), b"abcde", TRAILER].concat()
        );
    }

    #[test]
    fn a_failed_background_fsync_is_reported() {
        let mut aof = Appender::new(Arc::new(Flaky { room: 100.into(), ..Flaky::default() }), 0);
        aof.append(b"abc").unwrap();
        assert!(aof.start_sync(&AtOnce) && aof.poll_sync().is_err());
        assert_eq!(aof.unsynced_bytes(), 3);
    }
}
