//! Splits a connection's bytes into requests, whose arguments borrow from them.

use bumpalo::Bump;
use memchr::memchr;

use crate::text::{parse_integer, split_words};

const LONGEST_LINE: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("invalid multibulk length")]
    ArgumentCount,
    #[error("invalid bulk length")]
    BulkLength,
    #[error("unauthenticated multibulk length")]
    ArgumentCountBeforeLogin,
    #[error("unauthenticated bulk length")]
    BulkLengthBeforeLogin,
    #[error("expected '$', got '{}'", .0.escape_ascii())]
    NotBulk(u8),
    #[error("too big {0}")]
    TooLong(&'static str),
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub bulk_len: usize,
    /// A client that has not logged in may send only small requests.
    pub is_logged_in: bool,
}

impl Limits {
    /// For commands that have run before.
    pub const NONE: Self = Self { bulk_len: u32::MAX as usize, is_logged_in: true };
}

/// Remembers how much of an unfinished request is already checked, so that one that comes in many pieces
/// is read twice in all, not once a piece.
#[derive(Default)]
pub struct Parser {
    checked: usize,
    arguments_left: usize,
}

/// What was read, and the input after it. `None` if it has not all come.
type Step<'a, T> = Result<Option<(T, &'a [u8])>, ProtocolError>;

impl Parser {
    /// Appends the arguments of the request that `input` starts with, and returns its length in bytes, or
    /// `None` if it has not all come. A blank request has no arguments. `scratch` holds unescaped words.
    #[inline(always)]
    pub fn parse<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        scratch: &'a Bump,
        argv: &mut Vec<&'a [u8]>,
    ) -> Result<Option<usize>, ProtocolError> {
        if self.arguments_left > 0 && !self.resume(input, limits)? {
            return Ok(None);
        }
        let (count, mut rest) = match read_short_header(b'*', input) {
            Some((count, rest)) if limits.is_logged_in => (count, rest),
            _ if input.first().is_some_and(|&first| first != b'*') => {
                return parse_inline(input, scratch, argv);
            }
            _ => match read_count(input, limits)? {
                Some(header) => header,
                None => return Ok(None),
            },
        };
        let before = argv.len();
        for taken in 0..count {
            match read_bulk(rest, limits) {
                Ok(Some((argument, after))) => {
                    argv.push(argument);
                    rest = after;
                }
                unfinished => {
                    argv.truncate(before);
                    (self.checked, self.arguments_left) = (input.len() - rest.len(), count - taken);
                    return unfinished.map(|_| None);
                }
            }
        }
        Ok(Some(input.len() - rest.len()))
    }

    /// How long the unfinished request that `input` starts with is known to be.
    pub fn least_len(&self, input: &[u8], limits: Limits) -> usize {
        let end = (self.arguments_left > 0).then(|| self.end_of_argument(input, limits).ok()?).flatten();
        end.unwrap_or(input.len())
    }

    /// Gives up the unfinished request. Returns how much of `input` belongs to it, and whether that is the
    /// last of it. The next call takes the input after that.
    pub fn skip(&mut self, input: &[u8], limits: Limits) -> Result<(usize, bool), ProtocolError> {
        while self.arguments_left > 0
            && let Some(end) = self.end_of_argument(input, limits)?
        {
            (self.checked, self.arguments_left) = (end, self.arguments_left - 1);
        }
        let skipped = self.checked.min(input.len());
        self.checked -= skipped;
        Ok((skipped, self.checked == 0 && self.arguments_left == 0))
    }

    /// Where the first unchecked argument ends, if its length has come.
    fn end_of_argument(&self, input: &[u8], limits: Limits) -> Result<Option<usize>, ProtocolError> {
        let header = read_bulk_len(input.get(self.checked..).unwrap_or_default(), limits)?;
        Ok(header.map(|(len, rest)| input.len() - rest.len() + len + 2))
    }

    /// Returns whether the rest of the unfinished request has come.
    #[cold]
    fn resume(&mut self, input: &[u8], limits: Limits) -> Result<bool, ProtocolError> {
        while self.arguments_left > 0
            && let Some((_, rest)) = read_bulk(&input[self.checked..], limits)?
        {
            (self.checked, self.arguments_left) = (input.len() - rest.len(), self.arguments_left - 1);
        }
        Ok(self.arguments_left == 0)
    }
}

#[inline(always)]
fn read_bulk(input: &[u8], limits: Limits) -> Step<'_, &[u8]> {
    let (len, rest) = match read_short_header(b'$', input) {
        Some(header) => header,
        None => match read_bulk_len(input, limits)? {
            Some(header) => header,
            None => return Ok(None),
        },
    };
    Ok(rest.split_at_checked(len).and_then(|(argument, rest)| Some((argument, rest.get(2..)?))))
}

/// A line such as `$5` with a number below 100, as nearly all are. No limit on a length is that low.
#[inline(always)]
fn read_short_header(kind: u8, input: &[u8]) -> Option<(usize, &[u8])> {
    let digit = |byte: u8| usize::from(byte - b'0');
    match *input.first_chunk()? {
        [first, a @ b'0'..=b'9', b'\r', _, _] if first == kind => Some((digit(a), &input[4..])),
        [first, a @ b'1'..=b'9', b @ b'0'..=b'9', b'\r', _] if first == kind => {
            Some((10 * digit(a) + digit(b), &input[5..]))
        }
        _ => None,
    }
}

fn read_count(input: &[u8], limits: Limits) -> Step<'_, usize> {
    let Some((count, rest)) = read_header(input, "mbulk count string")? else { return Ok(None) };
    match count {
        None | Some(0x8000_0000..) => Err(ProtocolError::ArgumentCount),
        Some(11..) if !limits.is_logged_in => Err(ProtocolError::ArgumentCountBeforeLogin),
        Some(count) => Ok(Some((count.max(0) as usize, rest))),
    }
}

#[inline(never)]
fn read_bulk_len(input: &[u8], limits: Limits) -> Step<'_, usize> {
    let Some((len, rest)) = read_header(input, "bulk count string")? else { return Ok(None) };
    match len.and_then(|len| usize::try_from(len).ok()).filter(|&len| len <= limits.bulk_len) {
        _ if input[0] != b'$' => Err(ProtocolError::NotBulk(input[0])),
        None => Err(ProtocolError::BulkLength),
        Some(len) if len > 16 << 10 && !limits.is_logged_in => Err(ProtocolError::BulkLengthBeforeLogin),
        Some(len) => Ok(Some((len, rest))),
    }
}

/// The number that follows a line's first byte, if it is one.
fn read_header<'a>(input: &'a [u8], what: &'static str) -> Step<'a, Option<i64>> {
    let Some(len) = line_len(input, b'\r', what)? else { return Ok(None) };
    Ok(input.get(len + 2..).map(|rest| (input.get(1..len).and_then(parse_integer), rest)))
}

fn line_len(input: &[u8], end: u8, what: &'static str) -> Result<Option<usize>, ProtocolError> {
    match memchr(end, &input[..input.len().min(LONGEST_LINE + 1)]) {
        None if input.len() > LONGEST_LINE => Err(ProtocolError::TooLong(what)),
        len => Ok(len),
    }
}

fn parse_inline<'a>(
    input: &'a [u8],
    scratch: &'a Bump,
    argv: &mut Vec<&'a [u8]>,
) -> Result<Option<usize>, ProtocolError> {
    let Some(len) = line_len(input, b'\n', "inline request")? else { return Ok(None) };
    let line = input[..len].strip_suffix(b"\r").unwrap_or(&input[..len]);
    if line.iter().all(|&byte| byte >= b' ' && byte != b'"' && byte != b'\'') {
        argv.extend(line.split(|&byte| byte == b' ').filter(|word| !word.is_empty()));
    } else {
        let words = split_words(line).map_err(|_| ProtocolError::UnbalancedQuotes)?;
        argv.extend(words.iter().map(|word| &*scratch.alloc_slice_copy(word)));
    }
    Ok(Some(len + 1))
}
