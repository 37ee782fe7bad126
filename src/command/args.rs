//! A cursor over a request's arguments. Each method takes the next one, or fails as Redis does.

use std::ops::{Deref, RangeBounds};

use super::entry::Command;
use crate::collections::{Handle, Hashed, hash};
use crate::keyspace::{Key, ReadCtx};
use crate::resp::CommandError;
use crate::text::{parse_float, parse_float_loosely, parse_integer};

#[derive(Clone, Copy)]
pub struct Args<'a> {
    argv: &'a [&'a [u8]],
    next: usize,
    /// The table's name of the command, for error texts.
    pub name: &'static str,
    /// The hashes that prefetching has worked out, by position. Position 0 marks a free place.
    hashes: [(usize, u64); 2],
    /// Where prefetching saw the first key.
    pub likely_entry: Option<Handle>,
}

impl<'a> Args<'a> {
    #[inline]
    pub fn new(name: &'static str, argv: &'a [&'a [u8]]) -> Self {
        Self { argv, next: 1, name, hashes: [(0, 0); 2], likely_entry: None }
    }

    /// Starts after the name of the command or subcommand.
    #[inline]
    pub fn of(command: &Command, argv: &'a [&'a [u8]]) -> Self {
        Self { next: 1 + usize::from(command.is_subcommand()), ..Self::new(command.name, argv) }
    }

    /// Moves to a position of the request, in which the command's name is 0, and returns the last.
    #[inline]
    pub fn seek(&mut self, position: usize) -> usize {
        std::mem::replace(&mut self.next, position.min(self.argv.len()))
    }

    /// The whole request, from the command's name on.
    #[inline]
    pub fn argv(&self) -> &'a [&'a [u8]] {
        self.argv
    }

    /// The arguments that are left, without taking them.
    #[inline]
    pub fn rest(&self) -> &'a [&'a [u8]] {
        &self.argv[self.next..]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.rest().len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.next == self.argv.len()
    }

    #[inline]
    pub fn peek(&self) -> Option<&'a [u8]> {
        self.argv.get(self.next).copied()
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Result<&'a [u8], CommandError> {
        let Some(bytes) = self.peek() else { return Err(CommandError::Syntax) };
        self.next += 1;
        Ok(bytes)
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [&'a [u8]], CommandError> {
        let Some(taken) = self.rest().get(..count) else { return Err(CommandError::Syntax) };
        self.next += count;
        Ok(taken)
    }

    #[inline(always)]
    pub fn key(&mut self) -> Result<Key<'a>, CommandError> {
        self.member()
    }

    /// All that is left, as keys.
    pub fn keys(&mut self) -> Vec<Key<'a>> {
        (0..self.len()).map_while(|_| self.key().ok()).collect()
    }

    /// The same, with their cache misses overlapped, and with no allocation if there are only a few.
    #[inline]
    pub fn prefetched_keys(mut self, cx: &ReadCtx) -> impl Iterator<Item = Key<'a>> + use<'a> {
        let many = if self.len() > self.hashes.len() { self.keys() } else { Vec::new() };
        cx.prefetch(&many);
        many.into_iter().chain(std::iter::from_fn(move || self.key().ok()))
    }

    /// A name that is looked up by its hash.
    #[inline(always)]
    pub fn member(&mut self) -> Result<Hashed<'a>, CommandError> {
        let (position, bytes) = (self.next, self.bytes()?);
        Ok(Hashed { hash: self.hash_at(position), bytes })
    }

    /// Works a hash out only once for the first two positions that are asked for.
    #[inline(always)]
    pub fn hash_at(&mut self, position: usize) -> u64 {
        match self.hashes {
            [(known, hash), _] | [_, (known, hash)] if known == position => hash,
            _ => self.learn_hash(position),
        }
    }

    fn learn_hash(&mut self, position: usize) -> u64 {
        let hash = hash(self.argv[position]);
        if let Some(free) = self.hashes.iter_mut().find(|(known, _)| *known == 0) {
            *free = (position, hash);
        }
        hash
    }

    #[inline]
    pub fn integer(&mut self) -> Result<i64, CommandError> {
        self.parsed(parse_integer, CommandError::NotInteger)
    }

    /// Fails with `ERR complaint` for anything but an integer in the range.
    #[inline]
    pub fn integer_in(
        &mut self,
        range: impl RangeBounds<i64>,
        complaint: &'static str,
    ) -> Result<i64, CommandError> {
        self.parsed(
            |text| parse_integer(text).filter(|number| range.contains(number)),
            CommandError::Err(complaint),
        )
    }

    /// Fails as `integer` does, or by naming the bounds.
    pub fn integer_between(&mut self, least: i64, most: i64) -> Result<i64, CommandError> {
        match self.integer()? {
            number if (least..=most).contains(&number) => Ok(number),
            _ => Err(CommandError::text(format_args!(
                "ERR value is out of range, value must between {least} and {most}"
            ))),
        }
    }

    /// Zero or more.
    #[inline]
    pub fn count(&mut self) -> Result<usize, CommandError> {
        self.parsed(|text| parse_integer(text)?.try_into().ok(), CommandError::NotPositive)
    }

    #[inline]
    pub fn float(&mut self) -> Result<f64, CommandError> {
        self.parsed(parse_float, CommandError::NotFloat)
    }

    #[inline(always)]
    pub fn parsed<T>(
        &mut self,
        parse: impl FnOnce(&'a [u8]) -> Option<T>,
        error: CommandError,
    ) -> Result<T, CommandError> {
        parse(self.bytes()?).ok_or(error)
    }

    /// A timeout in seconds, as milliseconds. Zero waits for ever.
    pub fn timeout_in_seconds(&mut self) -> Result<Option<i64>, CommandError> {
        let parse = |text: &[u8]| {
            parse_float_loosely(text).filter(|_| text.first().is_some_and(u8::is_ascii_graphic))
        };
        let seconds = self.parsed(parse, CommandError::Err("timeout is not a float or out of range"))?;
        timeout((seconds * 1000.0).ceil() as i64)
    }

    pub fn timeout_in_ms(&mut self) -> Result<Option<i64>, CommandError> {
        timeout(self.integer_in(.., "timeout is not an integer or out of range")?)
    }

    /// Takes the next argument if it is this keyword, in any case. Most clients send capitals.
    #[inline(always)]
    pub fn eat(&mut self, keyword: &str) -> bool {
        let keyword = keyword.as_bytes();
        let is_next = self.peek().is_some_and(|word| word == keyword || word.eq_ignore_ascii_case(keyword));
        self.next += usize::from(is_next);
        is_next
    }

    /// Takes the next argument, if there is one, in capitals: `match &*word { b"NX" => ... }`.
    #[inline]
    pub fn keyword(&mut self) -> Option<Keyword<'a>> {
        self.bytes().ok().map(Keyword::new)
    }

    /// The error for a subcommand whose arguments fit none of its forms.
    pub fn bad_subcommand(&self) -> CommandError {
        let (container, name) =
            (CommandError::excerpt(self.argv[0]).to_uppercase(), CommandError::excerpt(self.argv[1]));
        CommandError::text(format_args!(
            "ERR unknown subcommand or wrong number of arguments for '{name}'. Try {container} HELP."
        ))
    }

    /// For a subcommand whose last arguments are optional.
    pub fn at_most(&self, count: usize) -> Result<(), CommandError> {
        if self.len() > count { Err(self.bad_subcommand()) } else { Ok(()) }
    }

    /// Fails if anything is left.
    #[inline]
    pub fn finish(&self) -> Result<(), CommandError> {
        if self.is_empty() { Ok(()) } else { Err(CommandError::Syntax) }
    }
}

fn timeout(timeout_ms: i64) -> Result<Option<i64>, CommandError> {
    /// Redis refuses one that would overflow when added to the Unix time.
    const LONGEST_MS: i64 = i64::MAX - (1 << 41);
    match timeout_ms {
        ..0 => Err(CommandError::Err("timeout is negative")),
        0 => Ok(None),
        1..=LONGEST_MS => Ok(Some(timeout_ms)),
        _ => Err(CommandError::Err("timeout is out of range")),
    }
}

/// Dereferences to an argument in capitals, or to nothing if it is too long to be a keyword.
pub struct Keyword<'a> {
    pub as_sent: &'a [u8],
    capitals: [u8; 24],
}

impl<'a> Keyword<'a> {
    #[inline]
    pub fn new(as_sent: &'a [u8]) -> Self {
        let mut capitals = [0; 24];
        capitals.iter_mut().zip(as_sent).for_each(|(capital, byte)| *capital = byte.to_ascii_uppercase());
        Self { as_sent, capitals }
    }
}

impl Deref for Keyword<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.capitals.get(..self.as_sent.len()).unwrap_or_default()
    }
}
