//! The text of a path.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{Comparison, Operand, Path, Step, Test};
use crate::value::json::{Error, Fragment};

const MAX_PATH_BYTES: usize = 1 << 20;
/// Both parsing and following a path recurse into these.
const MAX_FILTER_DEPTH: usize = 8;
const MAX_PARENTHESES: usize = 64;

/// A complaint about the byte at the parser's position.
type Parsed<T> = Result<T, &'static str>;
type Steps<'a> = SmallVec<[Step<'a>; 4]>;

/// Whether each byte may be in a name that has no quotes.
const IS_IN_NAME: [bool; 256] = {
    let (mut table, mut others) = ([true; 256], b" \t\r\n.[]()*,'\"=!<>&|".as_slice());
    while let [byte, rest @ ..] = others {
        (table[*byte as usize], others) = (false, rest);
    }
    table
};

impl<'a> Path<'a> {
    #[inline]
    pub fn parse(text: &'a [u8]) -> Result<Self, Error> {
        let is_legacy = !matches!(text, [b'$'] | [b'$', b'.' | b'[', ..]);
        let mut path = Self { steps: Steps::new(), is_legacy };
        let mut parser = Parser { text, at: usize::from(!is_legacy), filters: 0, parentheses: 0 };
        match parser.whole(&mut path.steps) {
            Ok(()) => Ok(path),
            Err(complaint) => Err(Error::Path { complaint, position: parser.at + 1 }),
        }
    }
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    /// How many are open.
    filters: usize,
    parentheses: usize,
}

impl<'a> Parser<'a> {
    fn whole(&mut self, steps: &mut Steps<'a>) -> Parsed<()> {
        match self.text {
            b"." | b"$" => return Ok(()),
            text if text.len() > MAX_PATH_BYTES => return Err("it is too long"),
            text if !text.is_ascii() && str::from_utf8(text).is_err() => return Err("it is not UTF-8"),
            _ if self.at == 0 && self.peek() != Some(b'.') => steps.push(self.step()?),
            _ => {}
        }
        self.steps(steps)?;
        self.skip_spaces();
        if self.peek().is_none() { Ok(()) } else { Err("expected `.` or `[`") }
    }

    #[inline]
    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    #[inline]
    fn take_while(&mut self, holds: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let len = rest.iter().take_while(|&&byte| holds(byte)).count();
        self.at += len;
        &rest[..len]
    }

    fn skip_spaces(&mut self) {
        self.take_while(|byte| byte.is_ascii_whitespace());
    }

    #[inline]
    fn eat(&mut self, sign: &str) -> bool {
        let is_next = self.text[self.at..].starts_with(sign.as_bytes());
        self.at += if is_next { sign.len() } else { 0 };
        is_next
    }

    /// The same, with any white space around the sign.
    fn eat_spaced(&mut self, sign: &str) -> bool {
        self.skip_spaces();
        let is_next = self.eat(sign);
        self.skip_spaces();
        is_next
    }

    fn steps(&mut self, steps: &mut Steps<'a>) -> Parsed<()> {
        loop {
            if self.eat("..") {
                steps.push(Step::Descendants);
            } else if !self.eat(".") && self.peek() != Some(b'[') {
                return Ok(());
            }
            steps.push(self.step()?);
        }
    }

    #[inline]
    fn step(&mut self) -> Parsed<Step<'a>> {
        match self.take_while(|byte| IS_IN_NAME[usize::from(byte)]) {
            [] if self.eat("*") => Ok(Step::Children),
            [] if self.eat("[") => {
                let step = self.bracketed()?;
                self.skip_spaces();
                if self.eat("]") { Ok(step) } else { Err("expected `]`") }
            }
            [] => Err("expected a name, `*` or `[`"),
            name => Ok(Step::Member(name.into())),
        }
    }

    fn bracketed(&mut self) -> Parsed<Step<'a>> {
        if self.eat_spaced("*") {
            return Ok(Step::Children);
        } else if self.eat("?") {
            return self.filter();
        }
        let start = self.at;
        let first = self.integer()?;
        if self.eat_spaced(":") {
            return self.slice(first.unwrap_or(0));
        }
        self.at = start;
        let first = self.name_or_index()?;
        if !self.eat_spaced(",") {
            return Ok(first);
        }
        let mut union = vec![first, self.name_or_index()?];
        while self.eat_spaced(",") {
            union.push(self.name_or_index()?);
        }
        Ok(Step::Union(union))
    }

    fn slice(&mut self, start: i64) -> Parsed<Step<'a>> {
        let end = self.integer()?.unwrap_or(i64::MAX);
        match if self.eat_spaced(":") { self.integer()?.unwrap_or(1) } else { 1 } {
            ..1 => Err("a slice's step must be positive"),
            stride => Ok(Step::Slice { start, end, stride: stride as usize }),
        }
    }

    fn name_or_index(&mut self) -> Parsed<Step<'a>> {
        match self.quoted()? {
            Some(name) => Ok(Step::Member(name)),
            None => self.integer()?.map(Step::Index).ok_or("expected an index or a name in quotes"),
        }
    }

    /// One that is out of range is taken as the nearest that is not.
    fn integer(&mut self) -> Parsed<Option<i64>> {
        let sign = if self.eat("-") { -1 } else { 1 };
        let add = |sum: i64, digit: &u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
        match self.take_while(|byte| byte.is_ascii_digit()) {
            [] if sign < 0 => Err("expected a digit"),
            [] => Ok(None),
            digits => Ok(Some(sign * digits.iter().fold(0, add))),
        }
    }

    /// A backslash escapes only a quote or itself, so that the escapes of a regex are written as they are.
    fn quoted(&mut self) -> Parsed<Option<Cow<'a, [u8]>>> {
        let Some(quote @ (b'"' | b'\'')) = self.peek() else { return Ok(None) };
        self.at += 1;
        let is_plain = |byte| byte != quote && byte != b'\\';
        let mut string = Cow::Borrowed(self.take_while(is_plain));
        while self.eat("\\") {
            let escaped = self.peek().filter(|byte| b"\\'\"".contains(byte));
            self.at += usize::from(escaped.is_some());
            string.to_mut().push(escaped.unwrap_or(b'\\'));
            string.to_mut().extend_from_slice(self.take_while(is_plain));
        }
        self.peek().ok_or("expected a closing quote")?;
        self.at += 1;
        Ok(Some(string))
    }

    fn filter(&mut self) -> Parsed<Step<'a>> {
        self.filters += 1;
        if self.filters > MAX_FILTER_DEPTH {
            return Err("filters are nested too deeply");
        }
        let test = self.any()?;
        self.filters -= 1;
        Ok(Step::Filter(Box::new(test)))
    }

    fn any(&mut self) -> Parsed<Test<'a>> {
        self.joined("||", |parser| parser.joined("&&", Self::test).map(Test::All)).map(Test::Any)
    }

    fn joined(&mut self, sign: &str, part: fn(&mut Self) -> Parsed<Test<'a>>) -> Parsed<Vec<Test<'a>>> {
        let mut tests = vec![part(self)?];
        while self.eat_spaced(sign) {
            tests.push(part(self)?);
        }
        Ok(tests)
    }

    fn test(&mut self) -> Parsed<Test<'a>> {
        const SIGNS: [(&str, Comparison); 7] = [
            ("==", Comparison::Equal),
            ("!=", Comparison::Unequal),
            ("<=", Comparison::AtMost),
            (">=", Comparison::AtLeast),
            ("<", Comparison::Less),
            (">", Comparison::Greater),
            ("=~", Comparison::Matches),
        ];
        if self.eat_spaced("(") {
            self.parentheses += 1;
            if self.parentheses > MAX_PARENTHESES {
                return Err("parentheses are nested too deeply");
            }
            let test = self.any()?;
            self.parentheses -= 1;
            return if self.eat_spaced(")") { Ok(test) } else { Err("expected `)`") };
        }
        let left = self.operand()?;
        Ok(match SIGNS.into_iter().find(|(sign, _)| self.eat_spaced(sign)) {
            Some((_, comparison)) => Test::Compare(left, comparison, self.operand()?),
            None => Test::Exists(left),
        })
    }

    fn operand(&mut self) -> Parsed<Operand<'a>> {
        if let Some(string) = self.quoted()? {
            return Ok(Operand::Literal(Fragment::build(|builder| builder.string(&string))));
        }
        let from = match self.peek() {
            Some(b'@') => Operand::FromCurrent,
            Some(b'$') => Operand::FromRoot,
            _ => {
                let word = self.take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
                return Fragment::parse(&word.to_ascii_lowercase())
                    .map(Operand::Literal)
                    .or(Err("expected `@`, `$` or a value"));
            }
        };
        self.at += 1;
        let mut steps = Steps::new();
        self.steps(&mut steps)?;
        Ok(from(steps.into_vec()))
    }
}
