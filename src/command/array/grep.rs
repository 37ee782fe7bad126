//! ARGREP: the indexes of the elements that match.

use memchr::memmem::Finder;

use super::regex::Regex;
use super::{Stretch, next_index, next_limit, reading, write_pair, write_unsigned};
use crate::command::Arity::AtLeast;
use crate::command::{Answer, Args, Command, Keyword};
use crate::keyspace::ReadCtx;
use crate::resp::{Aggregate, CommandError, Reply, Writer};
use crate::text::Glob;
use crate::value::array::MAX_INDEX;

pub const COMMANDS: &[Command] = &[reading("argrep", AtLeast(6), grep).docs(
    "key start end <<EXACT text> | <MATCH text> | <GLOB pattern:pattern> | <RE regex>>... [AND | OR] \
     [LIMIT limit:int] [WITHVALUES] [NOCASE]",
    "Returns the indexes of the elements that match.",
)];

const MAX_TESTS: usize = 250;

#[derive(Default)]
struct Options<'a> {
    tests: Vec<(Keyword<'a>, &'a [u8])>,
    needs_all: bool,
    ignores_case: bool,
    shows_values: bool,
    limit: Option<usize>,
}

impl<'a> Options<'a> {
    fn parse(mut args: Args<'a>) -> Result<Self, CommandError> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match &*word {
                b"EXACT" | b"MATCH" | b"GLOB" | b"RE" => options.tests.push((word, args.bytes()?)),
                b"AND" => options.needs_all = true,
                b"OR" => options.needs_all = false,
                b"NOCASE" => options.ignores_case = true,
                b"WITHVALUES" => options.shows_values = true,
                b"LIMIT" => options.limit = Some(next_limit(&mut args)?),
                _ => return Err(CommandError::Syntax),
            }
            if options.tests.len() > MAX_TESTS {
                return Err(CommandError::Err("too many predicates, maximum is 250"));
            }
        }
        if options.tests.is_empty() { Err(CommandError::Syntax) } else { Ok(options) }
    }
}

type Test<'a> = Box<dyn FnMut(&[u8]) -> bool + 'a>;

/// Adds to `cost` the steps that the test may take for a byte.
fn compile<'a>(
    kind: &[u8],
    pattern: &'a [u8],
    ignores_case: bool,
    cost: &mut usize,
) -> Result<Test<'a>, CommandError> {
    *cost += 1;
    Ok(match (kind, ignores_case) {
        (b"EXACT", false) => Box::new(move |text| text == pattern),
        (b"EXACT", true) => Box::new(|text| text.eq_ignore_ascii_case(pattern)),
        (b"MATCH", false) => {
            let finder = Finder::new(pattern);
            Box::new(move |text| finder.find(text).is_some())
        }
        (b"MATCH", true) => {
            let (finder, mut lowered) = (Finder::new(&pattern.to_ascii_lowercase()).into_owned(), Vec::new());
            Box::new(move |text| {
                lowered.clear();
                lowered.extend(text.iter().map(u8::to_ascii_lowercase));
                finder.find(&lowered).is_some()
            })
        }
        (b"GLOB", _) => {
            let glob = if ignores_case { Glob::ignoring_case(pattern) } else { Glob::new(pattern) }?;
            Box::new(move |text| glob.matches(text))
        }
        _ => {
            let mut regex = Regex::new(pattern, ignores_case)?;
            *cost += regex.states();
            Box::new(move |text| regex.matches(text))
        }
    })
}

/// `-` and `+` are the two ends.
fn next_bound(args: &mut Args) -> Result<u64, CommandError> {
    let end = [("-", 0), ("+", MAX_INDEX)].into_iter().find(|(sign, _)| args.eat(sign));
    end.map_or_else(|| next_index(args), |(_, index)| Ok(index))
}

fn grep(cx: &mut ReadCtx, mut args: Args, reply: Reply) -> Answer {
    let (key, stretch) = (args.key()?, Stretch { from: next_bound(&mut args)?, to: next_bound(&mut args)? });
    let Options { tests, needs_all, ignores_case, shows_values, limit } = Options::parse(args)?;
    let mut cost = 0;
    let tests = tests.iter().map(|(kind, pattern)| compile(kind, pattern, ignores_case, &mut cost));
    let mut tests: Vec<_> = tests.collect::<Result<_, _>>()?;
    let mut matches = |text: &[u8]| match needs_all {
        true => tests.iter_mut().all(|test| test(text)),
        false => tests.iter_mut().any(|test| test(text)),
    };
    let array = stretch.open_with(cx.patience().for_cost(cost), cx, key, usize::MAX)?;
    let write_all = |out: &mut Writer| {
        stretch.walk(array, limit.unwrap_or(usize::MAX), |index, element| {
            let is_match = element.with_bytes(&mut matches);
            match (is_match, shows_values) {
                (true, true) => write_pair(out, index, element),
                (true, false) => write_unsigned(out, index),
                (false, _) => {}
            }
            is_match
        })
    };
    Ok(reply.with(|out| out.counted(Aggregate::Array, write_all)))
}
