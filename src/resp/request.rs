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

/// Remembers how much of an unfinished request is already checked, so that one that comes in many pieces
/// is read twice in all, not once a piece.
#[derive(Default)]
pub struct Parser {
    checked: usize,
    arguments_left: usize,
}

impl Parser {
    /// Appends the arguments of the request that `input` starts with, and returns its length in bytes, or
    /// `None` if it has not all come. A blank request has no arguments. `scratch` holds unescaped words.
    #[inline]
    pub fn parse<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        scratch: &'a Bump,
        argv: &mut Vec<&'a [u8]>,
    ) -> Result<Option<usize>, ProtocolError> {
        if self.arguments_left > 0 && self.read_bulks(input, limits, |_| {})?.is_none() {
            return Ok(None);
        }
        match input.first() {
            None => return Ok(None),
            Some(b'*') => {}
            Some(_) => return parse_inline(input, scratch, argv),
        }
        let Some((count, start)) = read_header(input, 0, "mbulk count string")? else { return Ok(None) };
        self.arguments_left = match count {
            Some(..=0) => return Ok(Some(start)),
            None | Some(0x8000_0000..) => return Err(ProtocolError::ArgumentCount),
            Some(11..) if !limits.is_logged_in => return Err(ProtocolError::ArgumentCountBeforeLogin),
            Some(count) => count as usize,
        };
        self.checked = start;
        let before = argv.len();
        let end = self.read_bulks(input, limits, |argument| argv.push(argument));
        if !matches!(end, Ok(Some(_))) {
            argv.truncate(before);
        }
        end
    }

    #[inline(always)]
    fn read_bulks<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        mut found: impl FnMut(&'a [u8]),
    ) -> Result<Option<usize>, ProtocolError> {
        let (mut at, mut left) = (self.checked, self.arguments_left);
        while left > 0 {
            let Some((len, start)) = read_header(input, at, "bulk count string")? else { break };
            if input[at] != b'$' {
                return Err(ProtocolError::NotBulk(input[at]));
            }
            let len = len.and_then(|len| usize::try_from(len).ok()).filter(|&len| len <= limits.bulk_len);
            let len = len.ok_or(ProtocolError::BulkLength)?;
            if len > 16 << 10 && !limits.is_logged_in {
                return Err(ProtocolError::BulkLengthBeforeLogin);
            }
            let Some(framed) = input[start..].get(..len + 2) else { break };
            found(&framed[..len]);
            (at, left) = (start + len + 2, left - 1);
        }
        (self.checked, self.arguments_left) = (at, left);
        Ok((left == 0).then_some(at))
    }
}

/// The number on a line such as `$5`, if it is one, and where the next line starts.
type Header = (Option<i64>, usize);

#[inline(always)]
fn read_header(input: &[u8], at: usize, what: &'static str) -> Result<Option<Header>, ProtocolError> {
    let digit = |byte: u8| i64::from(byte - b'0');
    match input[at..] {
        [_, a @ b'0'..=b'9', b'\r', _, ..] => Ok(Some((Some(digit(a)), at + 4))),
        [_, a @ b'1'..=b'9', b @ b'0'..=b'9', b'\r', _, ..] => {
            Ok(Some((Some(10 * digit(a) + digit(b)), at + 5)))
        }
        _ => read_long_header(input, at, what),
    }
}

fn read_long_header(input: &[u8], at: usize, what: &'static str) -> Result<Option<Header>, ProtocolError> {
    let Some(len) = line_len(&input[at..], b'\r', what)? else { return Ok(None) };
    let next = at + len + 2;
    Ok((next <= input.len()).then(|| (input.get(at + 1..at + len).and_then(parse_integer), next)))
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
