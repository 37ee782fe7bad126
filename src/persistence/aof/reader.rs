//! Finds the commands in an AOF file that are whole and, where they have a checksum, intact.
//!
//! It is stricter than the parser of requests, as every byte of framing is a chance to notice damage.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use super::{Cutoff, Header};

pub(super) const BLOCK_BYTES: usize = 256 << 10;
const MAX_DIGITS: usize = 18;
const MALFORMED: Stop = Stop::Corrupt("a command is malformed");
const WRONG_CHECKSUM: Stop = Stop::Corrupt("a write does not match its checksum");

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A command is intact, but cannot be applied.
    #[error("at offset {offset}: {complaint}")]
    Refused { offset: u64, complaint: String },
}

/// Where the sound part of a file ends, and what comes after it.
#[derive(Debug, PartialEq)]
pub struct End {
    pub offset: u64,
    pub tail: Option<Tail>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tail {
    /// What a crash leaves: the start of a write, or zeros, or both.
    Torn,
    Corrupt(&'static str),
    /// Writes from after the cutoff.
    Later,
}

/// Hands `apply` the commands from `start` on, in runs, each with the number of the file's bytes that it stands for.
/// A write or a transaction comes whole or not at all. If `apply` refuses a command by its offset in the run,
/// the fault gives the offset at which the file can be cut to be rid of it.
pub fn read_commands(
    file: impl Read + Seek,
    start: u64,
    apply: impl FnMut(&[u8], usize) -> Result<(), Fault>,
) -> Result<End, Fault> {
    read_commands_until(file, start, &mut Cutoff::at(None), apply)
}

pub fn read_commands_until(
    mut file: impl Read + Seek,
    start: u64,
    cutoff: &mut Cutoff,
    mut apply: impl FnMut(&[u8], usize) -> Result<(), Fault>,
) -> Result<End, Fault> {
    let size = file.seek(SeekFrom::End(0))?;
    let length = length_without_zeros(&mut file, size)?;
    file.seek(SeekFrom::Start(start))?;
    let mut source = file.take(length.saturating_sub(start));
    let (mut buffer, mut offset) = (Vec::new(), start);
    // The leftover at least doubles, so a long transaction is scanned a bounded number of times over.
    while (&mut source).take(BLOCK_BYTES.max(buffer.len()) as u64).read_to_end(&mut buffer)? > 0 {
        let mut scan = Scan::default();
        let Err(stop) = scan.run(&buffer, cutoff);
        apply(scan.gather(&mut buffer), scan.whole).map_err(|fault| match fault {
            Fault::Refused { offset: in_run, complaint } => {
                Fault::Refused { offset: offset + scan.unit_at(in_run as usize) as u64, complaint }
            }
            fault => fault,
        })?;
        buffer.drain(..scan.whole);
        offset += scan.whole as u64;
        match stop {
            Stop::Corrupt(complaint) => return Ok(End { offset, tail: Some(Tail::Corrupt(complaint)) }),
            Stop::Later => return Ok(End { offset, tail: Some(Tail::Later) }),
            Stop::Unfinished => {}
        }
    }
    Ok(End { offset, tail: (offset < size).then_some(Tail::Torn) })
}

/// After a power cut, some file systems show zeros for what was appended but never reached the disk.
fn length_without_zeros(file: &mut (impl Read + Seek), mut end: u64) -> io::Result<u64> {
    let mut block = [0; 4096];
    while end > 0 {
        let start = file.seek(SeekFrom::Start(end.saturating_sub(block.len() as u64)))?;
        let block = &mut block[..(end - start) as usize];
        file.read_exact(block)?;
        match block.iter().rposition(|&byte| byte != 0) {
            Some(last) => return Ok(start + last as u64 + 1),
            None => end = start,
        }
    }
    Ok(0)
}

/// A block's units: writes with a checksum, and in between them, transactions and lone commands.
#[derive(Default)]
struct Scan {
    /// The end of the last whole unit.
    whole: usize,
    /// The stretches between annotations, each with the start of its unit.
    commands: Vec<(usize, Range<usize>)>,
}

enum Stop {
    Unfinished,
    Later,
    Corrupt(&'static str),
}

impl Scan {
    fn run(&mut self, bytes: &[u8], cutoff: &mut Cutoff) -> Result<std::convert::Infallible, Stop> {
        let (mut cursor, mut write_end, mut in_transaction) = (Cursor { bytes, at: 0 }, 0, false);
        loop {
            let start = cursor.at;
            match cursor.record()? {
                None if start < write_end => return Err(WRONG_CHECKSUM),
                None if cutoff.is_passed_by(&bytes[start..cursor.at]) => return Err(Stop::Later),
                None => write_end = verify(&bytes[start..cursor.at], bytes, cursor.at)?,
                Some(name) => {
                    let is_multi = name.eq_ignore_ascii_case(b"MULTI");
                    if (is_multi || name.eq_ignore_ascii_case(b"EXEC"))
                        && std::mem::replace(&mut in_transaction, is_multi) == is_multi
                    {
                        return Err(Stop::Corrupt("MULTI and EXEC do not pair up"));
                    }
                    match self.commands.last_mut() {
                        Some((unit, last)) if *unit == self.whole && last.end == start => {
                            last.end = cursor.at
                        }
                        _ => self.commands.push((self.whole, start..cursor.at)),
                    }
                }
            }
            if !in_transaction && cursor.at >= write_end {
                self.whole = cursor.at;
            }
        }
    }

    /// Moves the commands of the whole units together, as they replay faster in one run.
    fn gather<'a>(&self, bytes: &'a mut [u8]) -> &'a [u8] {
        let mut len = 0;
        for (_, stretch) in self.commands.iter().take_while(|(unit, _)| *unit < self.whole) {
            bytes.copy_within(stretch.clone(), len);
            len += stretch.len();
        }
        &bytes[..len]
    }

    /// The start of the unit that has this offset in the gathered run.
    fn unit_at(&self, offset: usize) -> usize {
        let mut len = 0;
        let found = self.commands.iter().find(|(_, stretch)| {
            len += stretch.len();
            offset < len
        });
        found.map_or(self.whole, |&(unit, _)| unit)
    }
}

/// Returns the end of what an annotation covers from `start` on, having checked it if it is all there.
fn verify(annotation: &[u8], bytes: &[u8], start: usize) -> Result<usize, Stop> {
    if !Header::resembles(annotation) {
        return Ok(start);
    }
    let end = start.saturating_add(Header::length_in(annotation).ok_or(WRONG_CHECKSUM)?);
    match bytes.get(start..end) {
        Some(commands) if Header::of(commands).as_bytes() != annotation => Err(WRONG_CHECKSUM),
        _ => Ok(end),
    }
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// Passes over a command and returns its name, or passes over an annotation.
    #[inline]
    fn record(&mut self) -> Result<Option<&'a [u8]>, Stop> {
        if self.bytes.get(self.at) == Some(&b'#') {
            while self.next()?.is_ascii_graphic() {}
            self.at -= 1;
            return self.expect(b"\r\n").map(|()| None);
        }
        let arguments = self.number(b'*')?.checked_sub(1).ok_or(MALFORMED)?;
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
        Err(MALFORMED)
    }

    #[inline(always)]
    fn expect(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        bytes.iter().try_for_each(|&byte| if self.next()? == byte { Ok(()) } else { Err(MALFORMED) })
    }

    #[inline(always)]
    fn next(&mut self) -> Result<u8, Stop> {
        let byte = *self.bytes.get(self.at).ok_or(Stop::Unfinished)?;
        self.at += 1;
        Ok(byte)
    }
}
