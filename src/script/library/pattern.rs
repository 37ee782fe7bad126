//! Lua 5.1's patterns.
//!
//! The stock matcher recurses without bound and backtracks where no hook runs, so one pattern can crash or
//! hang the server. This one limits its depth and counts its steps.

use std::ops::{Range, RangeInclusive};

use crate::script::vm::{Error, MAX_NESTING, Stack, before_nul};

pub const MAX_CAPTURES: usize = 32;

#[derive(Clone, Copy)]
enum Capture {
    Open(usize),
    Text(usize, usize),
    Position(usize),
}

/// What a pair of parentheses caught.
pub enum Captured<'a> {
    Text(&'a [u8]),
    /// A position, counted from 1.
    Position(usize),
}

/// Where a match ends, if there is one.
type Matched = Result<Option<usize>, Error>;

pub struct Matcher<'a> {
    subject: &'a [u8],
    pattern: &'a [u8],
    captures: Vec<Capture>,
    depth: usize,
}

impl<'a> Matcher<'a> {
    #[inline]
    pub fn new(subject: &'a [u8], pattern: &'a [u8]) -> Self {
        let pattern = before_nul(pattern);
        Self { subject, pattern, captures: Vec::new(), depth: 0 }
    }

    /// Where a match that starts at `start` ends.
    pub fn match_at(&mut self, stack: &Stack, start: usize) -> Matched {
        self.captures.clear();
        self.attempt(stack, start, self.pattern)
    }

    /// The first match that starts at or after `start`.
    pub fn search(&mut self, stack: &Stack, mut start: usize) -> Result<Option<Range<usize>>, Error> {
        let first_class = required_first_class(self.pattern);
        while start <= self.subject.len() {
            if let Some(class) = first_class {
                start += self.count_while(stack, start, usize::MAX, class, false)?;
            }
            if let Some(end) = self.match_at(stack, start)? {
                return Ok(Some(start..end));
            }
            start += 1;
        }
        Ok(None)
    }

    pub fn capture_count(&self) -> usize {
        self.captures.len()
    }

    /// A capture of the last match. In a pattern with none, the first is the `whole` match.
    pub fn capture(&self, index: usize, whole: Range<usize>) -> Result<Captured<'a>, Error> {
        match self.captures.get(index) {
            Some(&Capture::Text(start, end)) => Ok(Captured::Text(&self.subject[start..end])),
            Some(&Capture::Position(at)) => Ok(Captured::Position(at + 1)),
            Some(Capture::Open(_)) => Err("unfinished capture".into()),
            None if index == 0 => Ok(Captured::Text(&self.subject[whole])),
            None => Err("invalid capture index".into()),
        }
    }

    /// Tries the rest of a pattern, from a point that the caller may come back to.
    #[inline]
    fn attempt(&mut self, stack: &Stack, at: usize, pattern: &[u8]) -> Matched {
        if pattern.is_empty() {
            return Ok(Some(at));
        }
        if self.depth == MAX_NESTING {
            return Err("pattern too complex".into());
        }
        self.depth += 1;
        let end = self.follow(stack, at, pattern);
        self.depth -= 1;
        end
    }

    fn follow(&mut self, stack: &Stack, mut at: usize, mut pattern: &[u8]) -> Matched {
        loop {
            let (next, rest) = match pattern {
                [] => return Ok(Some(at)),
                [b'$'] => return Ok((at == self.subject.len()).then_some(at)),
                [b'(', b')', rest @ ..] => return self.open(stack, Capture::Position(at), at, rest),
                [b'(', rest @ ..] => return self.open(stack, Capture::Open(at), at, rest),
                [b')', rest @ ..] => return self.close(stack, at, rest),
                [b'%', b'b', open, close, rest @ ..] => (self.balanced(stack, at, *open, *close)?, rest),
                [b'%', b'b', ..] => return Err("unbalanced pattern".into()),
                [b'%', b'f', rest @ ..] => self.frontier(at, rest)?,
                [b'%', digit @ b'0'..=b'9', rest @ ..] => (self.repeat_of(stack, at, *digit)?, rest),
                _ => match split_class(pattern)? {
                    (class, [b'*', rest @ ..]) => {
                        return self.longest(stack, at, class, 0..=usize::MAX, rest);
                    }
                    (class, [b'+', rest @ ..]) => {
                        return self.longest(stack, at, class, 1..=usize::MAX, rest);
                    }
                    (class, [b'?', rest @ ..]) => return self.longest(stack, at, class, 0..=1, rest),
                    (class, [b'-', rest @ ..]) => return self.shortest(stack, at, class, rest),
                    (class, rest) => (self.holds(at, class).then_some(at + 1), rest),
                },
            };
            stack.charge(pattern.len() - rest.len())?;
            let Some(next) = next else { return Ok(None) };
            (at, pattern) = (next, rest);
        }
    }

    fn holds(&self, at: usize, class: &[u8]) -> bool {
        self.subject.get(at).is_some_and(|&byte| in_class(byte, class))
    }

    /// How many bytes from `at`, up to `limit`, are all inside `class`, or all outside it.
    #[inline]
    fn count_while(
        &self,
        stack: &Stack,
        at: usize,
        limit: usize,
        class: &[u8],
        inside: bool,
    ) -> Result<usize, Error> {
        let bytes = &self.subject[at..];
        // Pieces keep a long set from stretching the time between two charges.
        let (mut count, piece_len) = (0, if class.len() < 256 { 4096 } else { 1 });
        for piece in bytes[..bytes.len().min(limit)].chunks(piece_len) {
            let len = span(piece, class, inside);
            stack.charge((len + 1) * class.len())?;
            count += len;
            if len < piece.len() {
                break;
            }
        }
        Ok(count)
    }

    fn longest(
        &mut self,
        stack: &Stack,
        at: usize,
        class: &[u8],
        counts: RangeInclusive<usize>,
        rest: &[u8],
    ) -> Matched {
        let most = self.count_while(stack, at, *counts.end(), class, true)?;
        for count in (*counts.start()..=most).rev() {
            if let Some(end) = self.attempt(stack, at + count, rest)? {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }

    fn shortest(&mut self, stack: &Stack, mut at: usize, class: &[u8], rest: &[u8]) -> Matched {
        loop {
            stack.charge(class.len())?;
            match self.attempt(stack, at, rest)? {
                None if self.holds(at, class) => at += 1,
                end => return Ok(end),
            }
        }
    }

    fn open(&mut self, stack: &Stack, capture: Capture, at: usize, rest: &[u8]) -> Matched {
        if self.captures.len() == MAX_CAPTURES {
            return Err("too many captures".into());
        }
        self.captures.push(capture);
        let end = self.attempt(stack, at, rest)?;
        self.captures.pop_if(|_| end.is_none());
        Ok(end)
    }

    fn close(&mut self, stack: &Stack, at: usize, rest: &[u8]) -> Matched {
        let innermost = (0..self.captures.len()).rev().find_map(|index| match self.captures[index] {
            Capture::Open(start) => Some((index, start)),
            _ => None,
        });
        let (index, start) = innermost.ok_or("invalid pattern capture")?;
        self.captures[index] = Capture::Text(start, at);
        let end = self.attempt(stack, at, rest)?;
        if end.is_none() {
            self.captures[index] = Capture::Open(start);
        }
        Ok(end)
    }

    /// `%bxy`.
    fn balanced(&self, stack: &Stack, at: usize, open: u8, close: u8) -> Matched {
        let Some(inside) = self.subject[at..].strip_prefix(&[open]) else { return Ok(None) };
        let mut depth = 1;
        let len = inside.iter().position(|&byte| {
            depth += if byte == close { -1 } else { isize::from(byte == open) };
            depth == 0
        });
        stack.charge(len.unwrap_or(inside.len()))?;
        Ok(len.map(|len| at + len + 2))
    }

    /// `%f[set]`.
    fn frontier<'p>(&self, at: usize, pattern: &'p [u8]) -> Result<(Option<usize>, &'p [u8]), Error> {
        if !pattern.starts_with(b"[") {
            return Err("missing '[' after '%f' in pattern".into());
        }
        let (set, rest) = split_class(pattern)?;
        let inside = |byte: Option<&u8>| in_class(byte.copied().unwrap_or(0), set);
        let crossed = !inside(self.subject[..at].last()) && inside(self.subject.get(at));
        Ok((crossed.then_some(at), rest))
    }

    /// `%1` to `%9`.
    fn repeat_of(&self, stack: &Stack, at: usize, digit: u8) -> Matched {
        match self.captures.get(usize::from(digit.wrapping_sub(b'1'))) {
            Some(&Capture::Text(start, end)) => {
                stack.charge(end - start)?;
                Ok(self.subject[at..].starts_with(&self.subject[start..end]).then_some(at + end - start))
            }
            Some(Capture::Position(_)) => Ok(None),
            Some(Capture::Open(_)) | None => Err("invalid capture index".into()),
        }
    }
}

/// The class that every match starts with a byte of, where that is plain to see.
fn required_first_class(pattern: &[u8]) -> Option<&[u8]> {
    if let [] | [b'(' | b')' | b'$', ..] | [b'%', b'b' | b'f' | b'0'..=b'9', ..] = pattern {
        return None;
    }
    let (class, rest) = split_class(pattern).ok()?;
    (!matches!(rest, [b'*' | b'?' | b'-', ..])).then_some(class)
}

/// Splits off the part of a pattern that stands for one byte.
#[inline(always)]
fn split_class(pattern: &[u8]) -> Result<(&[u8], &[u8]), Error> {
    let len = match pattern {
        [b'%'] => return Err("malformed pattern (ends with '%')".into()),
        [b'%', ..] => 2,
        [b'[', ..] => {
            // The first member may be a bracket.
            let mut end = if pattern.get(1) == Some(&b'^') { 2 } else { 1 };
            loop {
                let member = pattern.get(end).ok_or("malformed pattern (missing ']')")?;
                end += if *member == b'%' { 2 } else { 1 };
                if pattern.get(end) == Some(&b']') {
                    break end + 1;
                }
            }
        }
        _ => 1,
    };
    Ok(pattern.split_at(len))
}

/// Settles the common kinds of class once, and not for every byte.
#[inline(always)]
fn span(bytes: &[u8], class: &[u8], inside: bool) -> usize {
    fn count(bytes: &[u8], holds: impl Fn(u8) -> bool) -> usize {
        bytes.iter().position(|&byte| !holds(byte)).unwrap_or(bytes.len())
    }
    match *class {
        [b'.'] => count(bytes, |_| inside),
        [literal] => count(bytes, |byte| (byte == literal) == inside),
        [b'[', b'^', literal, b']'] => count(bytes, |byte| (byte != literal) == inside),
        [b'%', letter] => count(bytes, |byte| in_named_class(byte, letter) == inside),
        _ => count(bytes, |byte| in_class(byte, class) == inside),
    }
}

#[inline(always)]
fn in_class(byte: u8, class: &[u8]) -> bool {
    match class {
        [b'.'] => true,
        [literal] => byte == *literal,
        [b'%', letter] => in_named_class(byte, *letter),
        [b'[', b'^', members @ .., _] => !in_set(byte, members),
        [_, members @ .., _] => in_set(byte, members),
        [] => false,
    }
}

fn in_set(byte: u8, mut members: &[u8]) -> bool {
    loop {
        let (found, rest) = match members {
            [] => return false,
            [b'%', letter, rest @ ..] => (in_named_class(byte, *letter), rest),
            [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
            [literal, rest @ ..] => (byte == *literal, rest),
        };
        if found {
            return true;
        }
        members = rest;
    }
}

#[inline(always)]
fn in_named_class(byte: u8, letter: u8) -> bool {
    let (class, classes) = (NAMED_CLASSES[usize::from(letter)].0, NAMED_CLASSES[usize::from(byte)].1);
    if class == 0 { byte == letter } else { (classes & class != 0) != letter.is_ascii_uppercase() }
}

/// For each byte, the bit of the class that it names, and the bits of those that it is in.
static NAMED_CLASSES: [(u16, u16); 256] = {
    let mut table = [(0, 0); 256];
    let mut at = 0;
    while at < table.len() {
        let byte = at as u8;
        let classes = [
            (b'a', byte.is_ascii_alphabetic()),
            (b'c', byte.is_ascii_control()),
            (b'd', byte.is_ascii_digit()),
            (b'l', byte.is_ascii_lowercase()),
            (b'p', byte.is_ascii_punctuation()),
            (b's', matches!(byte, b' ' | b'\t'..=b'\r')),
            (b'u', byte.is_ascii_uppercase()),
            (b'w', byte.is_ascii_alphanumeric()),
            (b'x', byte.is_ascii_hexdigit()),
            (b'z', byte == 0),
        ];
        let mut bit = 0;
        while bit < classes.len() {
            table[at].0 |= ((classes[bit].0 == byte.to_ascii_lowercase()) as u16) << bit;
            table[at].1 |= (classes[bit].1 as u16) << bit;
            bit += 1;
        }
        at += 1;
    }
    table
};
