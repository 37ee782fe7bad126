//! Finds the whole commands and transactions in a log file.
//!
//! It is stricter than the parser of requests, as every byte of framing is a chance to notice damage.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::persistence::files;

const BLOCK_BYTES: usize = 256 << 10;
const MAX_DIGITS: usize = 18;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// `offset` is where the command starts, so all before it is sound.
    #[error("at offset {offset}: {complaint}")]
    Damaged { offset: u64, complaint: String },
}

/// Hands `apply` the commands of `file` from `start` on, in runs, each with its offset. A transaction is handed
/// over only once its EXEC is seen. Returns where the last whole one ends: anything after that is a torn tail.
pub fn read_commands(
    mut file: &File,
    start: u64,
    mut apply: impl FnMut(&[u8], u64) -> Result<(), Fault>,
) -> Result<u64, Fault> {
    let mut source = file.take(length_without_zeros(file)?.saturating_sub(start));
    file.seek(SeekFrom::Start(start))?;
    let (mut buffer, mut offset) = (Vec::new(), start);
    // The leftover at least doubles, so a long transaction is scanned a bounded number of times over.
    while (&mut source).take(BLOCK_BYTES.max(buffer.len()) as u64).read_to_end(&mut buffer)? > 0 {
        let Scan { whole, notes } = Scan::of(&buffer).map_err(|(at, complaint)| Fault::Damaged {
            offset: offset + at as u64,
            complaint: complaint.into(),
        })?;
        let mut from = 0;
        for note in notes.into_iter().filter(|note| note.end <= whole).chain(std::iter::once(whole..whole)) {
            apply(&buffer[from..note.start], offset + from as u64)?;
            from = note.end;
        }
        buffer.drain(..whole);
        offset += whole as u64;
    }
    Ok(offset)
}

/// After a power cut, some file systems show zeros for what was appended but never reached the disk.
fn length_without_zeros(file: &File) -> io::Result<u64> {
    let (mut end, mut block) = (file.metadata()?.len(), [0; 4096]);
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        let block = &mut block[..(end - start) as usize];
        file.read_exact_at(block, start)?;
        match block.iter().rposition(|&byte| byte != 0) {
            Some(last) => return Ok(start + last as u64 + 1),
            None => end = start,
        }
    }
    Ok(0)
}

/// Cuts a file at `offset`, once the rest is safe in a new file beside it, whose path is returned.
pub fn set_tail_aside(path: &Path, offset: u64) -> io::Result<PathBuf> {
    let mut file = File::options().read(true).write(true).open(path)?;
    let mut side_path = path.with_added_extension(format!("cut-{offset}"));
    while side_path.exists() {
        side_path.add_extension("again");
    }
    let mut side = File::create_new(&side_path)?;
    file.seek(SeekFrom::Start(offset))?;
    io::copy(&mut file, &mut side)?;
    side.sync_all()?;
    files::sync_name(&side_path)?;
    file.set_len(offset)?;
    file.sync_all().map(|()| side_path)
}

struct Scan {
    /// The end of the last command that leaves no transaction open.
    whole: usize,
    /// Lines that start with `#`, such as Redis's timestamps.
    notes: Vec<Range<usize>>,
}

enum Stop {
    Unfinished,
    Malformed,
}

impl Scan {
    fn of(bytes: &[u8]) -> Result<Self, (usize, &'static str)> {
        let (mut scan, mut in_transaction) = (Self { whole: 0, notes: Vec::new() }, false);
        let mut cursor = Cursor { bytes, at: 0 };
        loop {
            let start = cursor.at;
            match cursor.record() {
                Ok(None) => scan.notes.push(start..cursor.at),
                Ok(Some(name))
                    if name.eq_ignore_ascii_case(b"MULTI") || name.eq_ignore_ascii_case(b"EXEC") =>
                {
                    if in_transaction == name.eq_ignore_ascii_case(b"MULTI") {
                        return Err((scan.whole, "MULTI and EXEC do not pair up"));
                    }
                    in_transaction = !in_transaction;
                }
                Ok(Some(_)) => {}
                Err(Stop::Unfinished) => return Ok(scan),
                Err(Stop::Malformed) => return Err((scan.whole, "a command is malformed")),
            }
            if !in_transaction {
                scan.whole = cursor.at;
            }
        }
    }
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// Passes over a command and returns its name, or passes over a note.
    #[inline]
    fn record(&mut self) -> Result<Option<&'a [u8]>, Stop> {
        if self.bytes.get(self.at) == Some(&b'#') {
            while self.next()?.is_ascii_graphic() {}
            self.at -= 1;
            return self.expect(b"\r\n").map(|()| None);
        }
        let arguments = self.number(b'*')?.checked_sub(1).ok_or(Stop::Malformed)?;
        let name = self.bulk()?;
        (0..arguments).try_for_each(|_| self.bulk().map(drop))?;
        Ok(Some(name))
    }

    #[inline(always)]
    fn bulk(&mut self) -> Result<&'a [u8], Stop> {
        let length = self.number(b'$')?;
        let bulk = self.bytes[self.at..].get(..length).ok_or(Stop::Unfinished)?;
        self.at += length;
        self.expect(b"\r\n").map(|()| bulk)
    }

    #[inline(always)]
    fn number(&mut self, marker: u8) -> Result<usize, Stop> {
        self.expect(&[marker])?;
        let mut number = 0;
        for digits in 0..=MAX_DIGITS {
            match self.next()? {
                b'\r' if digits > 0 => return self.expect(b"\n").map(|()| number),
                digit @ b'0'..=b'9' if digits == 0 || number > 0 => {
                    number = 10 * number + usize::from(digit - b'0')
                }
                _ => break,
            }
        }
        Err(Stop::Malformed)
    }

    #[inline(always)]
    fn expect(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        bytes.iter().try_for_each(|&byte| if self.next()? == byte { Ok(()) } else { Err(Stop::Malformed) })
    }

    #[inline(always)]
    fn next(&mut self) -> Result<u8, Stop> {
        let byte = *self.bytes.get(self.at).ok_or(Stop::Unfinished)?;
        self.at += 1;
        Ok(byte)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::{BLOCK_BYTES, Fault, read_commands};

    const PING: &str = "*1\r\n$4\r\nPING\r\n";
    const MULTI: &str = "*1\r\n$5\r\nmulti\r\n";
    const EXEC: &str = "*1\r\n$4\r\nexec\r\n";

    fn read(log: &str) -> Result<(String, usize), Fault> {
        let (mut file, mut applied) = (tempfile::tempfile()?, String::new());
        file.write_all(log.as_bytes())?;
        let end = read_commands(&file, 0, |run, offset| {
            assert!(log.as_bytes()[offset as usize..].starts_with(run));
            applied += str::from_utf8(run).unwrap();
            Ok(())
        })?;
        Ok((applied, end as usize))
    }

    #[test]
    fn a_transaction_larger_than_a_block_comes_whole_or_not_at_all() {
        let body = PING.repeat(3 * BLOCK_BYTES / PING.len());
        let log = format!("{PING}{MULTI}#TS:1\r\n{body}{EXEC}");
        assert_eq!(read(&log).unwrap(), (log.replace("#TS:1\r\n", ""), log.len()));
        assert_eq!(read(&log[..log.len() - 1]).unwrap(), (PING.into(), PING.len()));
    }

    #[test]
    fn zeros_are_a_torn_tail_only_at_the_end() {
        let log = format!("{PING}*1\r\n{}", "\0".repeat(5000));
        assert_eq!(read(&log).unwrap().1, PING.len());
        assert!(read(&(log + PING)).is_err());
    }

    #[test]
    fn damage_is_placed_after_the_last_sound_command() {
        for damage in [
            "*0\r\n",
            "*1\r\n$4\r\nPINGxx",
            "*1\r\n$04\r\n",
            "*99999999999999999999\r\n",
            EXEC,
            &MULTI.repeat(2),
        ] {
            let outcome = read(&format!("{PING}{damage}{PING}"));
            assert!(matches!(outcome, Err(Fault::Damaged { offset: 14, .. })), "{damage:?}");
        }
    }
}
