//! The standard streams over a `File`.

use std::io::{self, ErrorKind, IoSlice, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use super::disk::{Access, Disk, File};

const BLOCK_BYTES: usize = 256 << 10;
const PACE_BYTES: usize = 32 << 20;

pub struct Reader {
    file: Arc<dyn File>,
    offset: u64,
    pub size: u64,
}

impl Reader {
    pub fn open(disk: &dyn Disk, path: &Path) -> io::Result<Self> {
        Ok(Self { file: disk.open(path, Access::Read)?, offset: 0, size: disk.metadata(path)?.size })
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&len| self.offset += len as u64)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.offset = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::End(step) => self.size.saturating_add_signed(step),
            SeekFrom::Current(step) => self.offset.saturating_add_signed(step),
        };
        Ok(self.offset)
    }
}

/// Syncs a large file as it grows: left to pile up, its pages would hold up the AOF. A flush is an fsync.
pub struct Writer {
    pub file: Arc<dyn File>,
    unsynced_bytes: usize,
}

impl Writer {
    pub fn new(file: Arc<dyn File>) -> Self {
        Self { file, unsynced_bytes: 0 }
    }

    pub fn copy_from(&mut self, source: impl Read) -> io::Result<()> {
        for_each_block(source, |block| self.write_all(block))
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced_bytes >= PACE_BYTES {
            self.flush()?;
        }
        let bytes = &bytes[..bytes.len().min(PACE_BYTES)];
        self.file.write(&[IoSlice::new(bytes)]).inspect(|len| self.unsynced_bytes += len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unsynced_bytes = 0;
        self.file.sync()
    }
}

pub fn for_each_block(
    mut source: impl Read,
    mut work: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut block = vec![0; BLOCK_BYTES];
    loop {
        match source.read(&mut block)? {
            0 => return Ok(()),
            len => work(&block[..len])?,
        }
    }
}

/// One system call, unless the file takes only some of the bytes.
pub fn write_all<const N: usize>(file: &dyn File, parts: [&[u8]; N]) -> io::Result<()> {
    let mut rest = &mut parts.map(IoSlice::new)[..];
    while !rest.is_empty() {
        match file.write(rest) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(len) => IoSlice::advance_slices(&mut rest, len),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
