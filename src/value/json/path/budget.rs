//! The limit on the work of a command's paths. A short path can ask for exponentially much.

use std::collections::HashMap;

use regex_automata::nfa::thompson::pikevm::{Cache, PikeVM};
use regex_automata::nfa::thompson::{Config, WhichCaptures};

use crate::value::json::{Error, Item, Match};

/// A step is about the work of looking at one value.
const BASE_STEPS: usize = 4_000_000;
const STEPS_A_BYTE: usize = 32;

const MAX_PATTERN_BYTES: usize = 4 << 10;
const MAX_REGEX_BYTES: usize = 1 << 20;
const KEPT_REGEXES: usize = 32;
/// To ignore case, the compiler visits every code point of a class, and there may be a million.
const STEPS_A_FOLDED_CLASS: usize = 100_000;

/// `None` for a pattern that is not valid.
type Regex = Option<(Cache, PikeVM)>;

pub struct Budget {
    steps: usize,
    /// For the lists of matches, and for copies of the values in them.
    pub(super) max_bytes: usize,
    selected_bytes: usize,
    regexes: Option<HashMap<Box<[u8]>, Regex>>,
}

impl Budget {
    #[inline]
    pub fn new(max_bytes: usize) -> Self {
        Self { steps: BASE_STEPS, max_bytes, selected_bytes: 0, regexes: None }
    }

    /// Adds the steps that a document brings.
    #[inline]
    pub(super) fn extend_to(&mut self, root: Item) {
        self.steps = self.steps.saturating_add(STEPS_A_BYTE * root.size());
    }

    pub fn unlimited() -> Self {
        Self { steps: usize::MAX, ..Self::new(usize::MAX) }
    }

    #[inline]
    pub(super) fn spend(&mut self, steps: usize) -> Result<(), Error> {
        self.steps = self.steps.checked_sub(steps).ok_or(Error::TooCostly)?;
        Ok(())
    }

    /// Matches pay for their size, since they may be printed. One whole document always may.
    #[inline]
    pub(super) fn spend_on(&mut self, matches: &[Match], root: Item) -> Result<(), Error> {
        let bytes: usize = matches.iter().map(|found| found.item.size()).sum();
        self.selected_bytes += bytes;
        self.spend(12 * matches.len() + bytes / 8)?;
        let excess = self.selected_bytes.saturating_sub(root.size());
        if excess > self.max_bytes { Err(Error::OutOfMemory) } else { Ok(()) }
    }

    /// A search takes at worst the text's length times the regex's states, and is paid for first.
    pub(super) fn is_match(&mut self, pattern: &[u8], text: &[u8]) -> Result<bool, Error> {
        let mut regexes = self.regexes.take().unwrap_or_default();
        if !regexes.contains_key(pattern) {
            if regexes.len() == KEPT_REGEXES {
                regexes.clear();
            }
            self.spend(STEPS_A_FOLDED_CLASS * folded_classes(pattern))?;
            let regex = compile(pattern)?;
            self.spend(
                100 * (1 + pattern.len()) + regex.as_ref().map_or(0, |(_, vm)| vm.get_nfa().memory_usage()),
            )?;
            regexes.insert(pattern.into(), regex);
        }
        let mut is_match = false;
        if let Some(Some((cache, vm))) = regexes.get_mut(pattern) {
            self.spend(pattern.len() + (1 + text.len()) * (1 + vm.get_nfa().states().len() / 32))?;
            is_match = vm.is_match(cache, text);
        }
        self.regexes = Some(regexes);
        Ok(is_match)
    }
}

/// At least as many as a pattern has, if a flag in it may say to ignore case.
fn folded_classes(pattern: &[u8]) -> usize {
    let sets_flag = |after: &[u8]| after.iter().find(|letter| !b"msRUux".contains(letter)) == Some(&b'i');
    if !pattern.split(|&byte| byte == b'?').skip(1).any(sets_flag) {
        return 0;
    }
    pattern.windows(2).filter(|&it| matches!(it, [b'[', _] | br"\p" | br"\P" | b"&&" | b"--" | b"~~")).count()
}

fn compile(pattern: &[u8]) -> Result<Regex, Error> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(Error::LargeRegex);
    }
    let config = Config::new().nfa_size_limit(Some(MAX_REGEX_BYTES)).which_captures(WhichCaptures::Implicit);
    match PikeVM::builder().thompson(config).build(&String::from_utf8_lossy(pattern)) {
        Ok(vm) => Ok(Some((vm.create_cache(), vm))),
        Err(error) if error.size_limit().is_some() => Err(Error::LargeRegex),
        Err(_) => Ok(None),
    }
}
