//! POSIX's extended regular expressions over bytes, put into the syntax of an engine that never backtracks.

use std::fmt::{Display, Write};

use regex_automata::nfa::thompson::pikevm::{Cache, PikeVM};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::syntax;

use crate::resp::CommandError;

const MAX_PATTERN_BYTES: usize = 2048;
const MAX_REPETITIONS: u32 = 255;
/// The work for each byte of text is at most in proportion to this.
const MAX_COMPILED_BYTES: usize = 256 << 10;

const ENGINE_FLAGS: [char; 7] = ['i', 'm', 's', 'x', 'R', 'U', '-'];
const CLASS_NAMES: &str = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit";

pub struct Regex(PikeVM, Cache);

impl Regex {
    pub fn new(pattern: &[u8], ignores_case: bool) -> Result<Self, CommandError> {
        if pattern.is_empty() {
            return Err(CommandError::Err("regular expression is empty"));
        } else if pattern.len() > MAX_PATTERN_BYTES {
            return Err(CommandError::Err("regular expression is too long, maximum is 2048 bytes"));
        }
        let syntax = syntax::Config::new().unicode(false).utf8(false).dot_matches_new_line(true);
        let limits = thompson::Config::new().utf8(false).nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let engine = PikeVM::builder()
            .syntax(syntax.case_insensitive(ignores_case))
            .thompson(limits.which_captures(WhichCaptures::Implicit))
            .build(&translate(pattern)?)
            .map_err(|error| {
                invalid(if error.size_limit().is_some() { "Too large" } else { "Invalid regexp" })
            })?;
        let cache = engine.create_cache();
        Ok(Self(engine, cache))
    }

    /// The most steps that a byte takes.
    pub fn states(&self) -> usize {
        self.0.get_nfa().states().len()
    }

    pub fn matches(&mut self, text: &[u8]) -> bool {
        self.0.is_match(&mut self.1, text)
    }
}

fn invalid(why: impl Display) -> CommandError {
    CommandError::text(format_args!("ERR invalid regular expression: {why}"))
}

fn translate(mut rest: &[u8]) -> Result<String, CommandError> {
    let (mut out, mut depth) = (String::new(), 0);
    while let Some(&byte) = rest.split_off_first() {
        if b"*+?{".contains(&byte) && (out.is_empty() || out.ends_with(['(', '|'])) {
            // What follows an opening parenthesis may be flags. Otherwise nothing is repeated.
            out += if byte == b'?' && out.ends_with('(') { "" } else { "(?:)" };
        }
        match byte {
            b'\\' => escape(&mut rest, &mut out)?,
            b'[' => class(&mut rest, &mut out)?,
            b'{' => repetition(&mut rest, &mut out)?,
            b'*' | b'+' if out.ends_with(['*', '+', '?']) => {
                return Err(invalid("Invalid use of repetition operators"));
            }
            b')' if depth == 0 => literal(byte, &mut out),
            b'(' | b')' | b'*' | b'+' | b'?' | b'|' | b'^' | b'$' | b'.' | b':' | b'-' => {
                depth += i32::from(byte == b'(') - i32::from(byte == b')');
                out.push(byte.into());
            }
            _ => literal(byte, &mut out),
        }
    }
    // The engine's flag for Unicode would have it fold the case of a million code points for each class.
    if out.split("(?").skip(1).any(|flags| flags.trim_start_matches(ENGINE_FLAGS).starts_with('u')) {
        return Err(invalid("Invalid regexp"));
    }
    if depth == 0 { Ok(out) } else { Err(invalid("Missing ')'")) }
}

fn literal(byte: u8, out: &mut String) {
    if byte.is_ascii_alphanumeric() { out.push(byte.into()) } else { _ = write!(out, "\\x{byte:02x}") }
}

/// Takes what comes before `end`, and `end` itself.
fn take_until<'a>(rest: &mut &'a [u8], end: &[u8]) -> Option<&'a [u8]> {
    let taken = rest.split_off(..memchr::memmem::find(rest, end)?)?;
    *rest = &rest[end.len()..];
    Some(taken)
}

fn escape(rest: &mut &[u8], out: &mut String) -> Result<(), CommandError> {
    match *rest.split_off_first().ok_or_else(|| invalid("Trailing backslash"))? {
        b'0'..=b'9' => return Err(CommandError::Err("regular expression backreferences are not supported")),
        b'Q' => {
            let quoted = take_until(rest, b"\\E").unwrap_or_else(|| std::mem::take(rest));
            quoted.iter().for_each(|&byte| literal(byte, out));
        }
        b'e' => literal(0x1b, out),
        b'x' if rest.starts_with(b"{") => {
            let digits = take_until(rest, b"}").and_then(|text| str::from_utf8(&text[1..]).ok());
            let byte = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
            literal(byte.ok_or_else(|| invalid("Invalid regexp"))?, out);
        }
        byte if b"aBbDdfnrSstWwx<>".contains(&byte) => out.extend(['\\', byte.into()]),
        byte => literal(byte, out),
    }
    Ok(())
}

fn repetition(rest: &mut &[u8], out: &mut String) -> Result<(), CommandError> {
    let bounds = String::from_utf8_lossy(take_until(rest, b"}").ok_or_else(|| invalid("Missing '}'"))?);
    let (least, most) = bounds.split_once(',').unwrap_or((&bounds, &bounds));
    let parse = |bound: &str| if bound.is_empty() { Ok(None) } else { bound.parse::<u32>().map(Some) };
    match (parse(least), parse(most)) {
        (Ok(least), Ok(most)) if least.max(most) > Some(MAX_REPETITIONS) => {
            return Err(invalid("Maximum repetition in {} larger than 255"));
        }
        (Ok(least), Ok(upper)) if !bounds.is_empty() && (upper.is_none() || least <= upper) => {
            _ = write!(out, "{{{},{most}}}", least.unwrap_or(0));
        }
        _ => return Err(invalid("Invalid contents of {}")),
    }
    Ok(())
}

/// Within brackets a backslash is itself, and so is a `]` that comes first.
fn class(rest: &mut &[u8], out: &mut String) -> Result<(), CommandError> {
    *out += if rest.starts_with(b"^") && rest.split_off_first().is_some() { "[^" } else { "[" };
    let start = out.len();
    loop {
        *rest = match **rest {
            [] => return Err(invalid("Missing ']'")),
            [b']', ..] if out.len() > start => break,
            [b'[', b'.' | b'=', ..] => return Err(invalid("Unknown collating element")),
            [b'[', b':', ..] => {
                let given = take_until(rest, b":]").and_then(|text| text.strip_prefix(b"[:"));
                let name = CLASS_NAMES.split(' ').find(|name| given == Some(name.as_bytes()));
                _ = write!(out, "[:{}:]", name.ok_or_else(|| invalid("Unknown character class name"))?);
                continue;
            }
            [low, b'-', high, ..] if high != b']' => {
                if low > high {
                    return Err(invalid("Invalid character range"));
                }
                _ = write!(out, "\\x{low:02x}-\\x{high:02x}");
                &rest[3..]
            }
            [byte, ..] => {
                literal(byte, out);
                &rest[1..]
            }
        };
    }
    out.push(']');
    *rest = &rest[1..];
    Ok(())
}
