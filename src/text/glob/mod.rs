//! Glob patterns: `*`, `?`, `[a-z]`, `[^a]` and `\`, with Redis's reading of unfinished ones.
//!
//! The stars cut a pattern into runs of fixed length. The first run must start the name and the last must
//! end it; each one between takes its earliest place. So matching never backtracks or recurses.

mod run;
#[cfg(test)]
mod tests;

use run::{Atom, ByteSet, Run};

/// As in Redis, a pattern matches nothing if more of its runs than this follow a star.
const MAX_STARRED_RUNS: usize = 1000;

/// A run that is not literal takes up to so many times its length.
const MIXED_GROWTH: usize = 48;
const LONGEST_MIXED: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a pattern that has '?' or '[', or that ignores case, may take 128 KiB at most")]
pub struct PatternTooLong;

/// A pattern compiled once, to be matched against many names.
#[derive(Clone, Debug)]
pub struct Glob {
    prefix: Run,
    /// What follows each star.
    after_stars: Vec<Run>,
    min_len: usize,
}

impl Glob {
    pub fn new(pattern: &[u8]) -> Result<Self, PatternTooLong> {
        Self::compile(pattern, false)
    }

    pub fn ignoring_case(pattern: &[u8]) -> Result<Self, PatternTooLong> {
        Self::compile(pattern, true)
    }

    /// About the most memory that a pattern takes once it is compiled.
    pub fn weigh(pattern: &[u8], ignore_case: bool) -> Result<usize, PatternTooLong> {
        match pattern.len() {
            len if !ignore_case && memchr::memchr2(b'?', b'[', pattern).is_none() => Ok(len),
            len @ ..=LONGEST_MIXED => Ok(len * MIXED_GROWTH),
            _ => Err(PatternTooLong),
        }
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        if name.len() < self.min_len {
            return false;
        }
        let Some((suffix, middle)) = self.after_stars.split_last() else {
            return name.len() == self.min_len && self.prefix.matches(name);
        };
        let (start, rest) = name.split_at(self.prefix.len());
        let (between, end) = rest.split_at(rest.len() - suffix.len());
        self.prefix.matches(start)
            && suffix.matches(end)
            && middle
                .iter()
                .try_fold(between, |rest, run| Some(&rest[run.find(rest)? + run.len()..]))
                .is_some()
    }

    fn compile(pattern: &[u8], ignore_case: bool) -> Result<Self, PatternTooLong> {
        Self::weigh(pattern, ignore_case)?;
        let mut parser = Parser { rest: pattern, ignore_case };
        let prefix = parser.run();
        let mut after_stars = Vec::new();
        while parser.skip_stars() {
            let run = parser.run();
            if after_stars.len() == MAX_STARRED_RUNS && run.len() > 0 {
                return Ok(Self { prefix, after_stars, min_len: usize::MAX });
            }
            after_stars.push(run);
        }
        let len = prefix.len() + after_stars.iter().map(Run::len).sum::<usize>();
        // Redis lets a lone star match the empty name, but not several.
        Ok(Self { prefix, after_stars, min_len: len.max(usize::from(pattern.len() > 1)) })
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    ignore_case: bool,
}

impl Parser<'_> {
    fn skip_stars(&mut self) -> bool {
        let stars = self.rest.iter().take_while(|&&byte| byte == b'*').count();
        self.rest = &self.rest[stars..];
        stars > 0
    }

    fn run(&mut self) -> Run {
        let mut run = Run::default();
        while let Some(atom) = self.atom() {
            run.push(atom);
        }
        run
    }

    fn atom(&mut self) -> Option<Atom> {
        let (atom, rest) = match self.rest {
            [] | [b'*', ..] => return None,
            [b'?', rest @ ..] => (Atom::Any, rest),
            [b'[', b'^', rest @ ..] => self.class(rest, true),
            [b'[', rest @ ..] => self.class(rest, false),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (self.literal(*byte), rest),
        };
        self.rest = rest;
        Some(atom)
    }

    fn literal(&self, byte: u8) -> Atom {
        if self.ignore_case && byte.is_ascii_alphabetic() {
            self.class(&[byte], false).0
        } else {
            Atom::Byte(byte)
        }
    }

    /// Reads a class up to its `]`, or to the end of the pattern if it has none.
    fn class<'a>(&self, mut text: &'a [u8], negated: bool) -> (Atom, &'a [u8]) {
        let mut set = ByteSet::default();
        let rest = loop {
            let (first, last);
            (first, last, text) = match text {
                [b'\\', byte, rest @ ..] => (*byte, *byte, rest),
                [] => break text,
                [b']', rest @ ..] => break rest,
                [first, b'-', last, rest @ ..] => (*first, *last, rest),
                [byte, rest @ ..] => (*byte, *byte, rest),
            };
            // Redis orders a range's ends as signed bytes.
            let (first, last) = (first as i8, last as i8);
            for byte in (first.min(last)..=first.max(last)).map(|byte| byte as u8) {
                set.insert(byte);
                if self.ignore_case && byte.is_ascii_alphabetic() {
                    set.insert(byte ^ b'a' ^ b'A');
                }
            }
        };
        (Atom::Class(Box::new(if negated { set.complement() } else { set })), rest)
    }
}
