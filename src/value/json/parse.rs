//! JSON text, as RFC 8259 has it, straight into the packed form.

use super::number::MAX_DECIMAL_BYTES;
use super::packed::{Tag, needs_escape};
use super::{Builder, Error, Fragment, Kind, MAX_DEPTH, Number};
use crate::text::parse_integer;

/// A complaint about the byte at the parser's position.
type Parsed<T = ()> = Result<T, &'static str>;

const END_IN_VALUE: &str = "EOF while parsing a value";
const END_IN_STRING: &str = "EOF while parsing a string";
const END_IN_OBJECT: &str = "EOF while parsing an object";
const BAD_ESCAPE: &str = "invalid escape";

impl Fragment {
    pub fn parse(text: &[u8]) -> Result<Self, Error> {
        let mut builder = Builder::with_capacity(text.len() + 64);
        builder.text(text)?;
        Ok(builder.finish())
    }
}

impl Number {
    /// `None` if the text is another kind of value.
    #[inline]
    pub fn parse(text: &[u8]) -> Result<Option<Self>, Error> {
        match parse_integer(text) {
            Some(integer) => Ok(Some(Self::Integer(integer))),
            None => Ok(Fragment::parse(text)?.item().number()),
        }
    }
}

impl Builder {
    /// Adds the one value that a text holds.
    pub fn text(&mut self, text: &[u8]) -> Result<(), Error> {
        let mut parser = Parser { text, at: 0, max_depth: self.depth() + MAX_DEPTH, out: self };
        parser.whole().map_err(|complaint| {
            let read = &text[..text.len().min(parser.at + 1)];
            let line = 1 + memchr::memchr_iter(b'\n', read).count();
            Error::Text {
                complaint,
                line,
                column: read.iter().rev().take_while(|&&byte| byte != b'\n').count(),
            }
        })
    }
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    max_depth: usize,
    out: &'a mut Builder,
}

impl Parser<'_> {
    fn whole(&mut self) -> Parsed {
        if !self.text.is_ascii()
            && let Err(error) = str::from_utf8(self.text)
        {
            self.at = error.valid_up_to();
            return Err("invalid unicode code point");
        }
        self.value()?;
        self.token().map_or(Ok(()), |_| Err("trailing characters"))
    }

    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    /// Passes over white space, and shows the byte after it.
    #[inline(always)]
    fn token(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                byte if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\n' | b'\r') => return Some(byte),
                _ => self.at += 1,
            }
        }
    }

    #[inline(always)]
    fn value(&mut self) -> Parsed {
        match self.token().ok_or(END_IN_VALUE)? {
            b'"' => self.string(),
            b'-' | b'0'..=b'9' => self.number(),
            b'[' => self.container(Kind::Array, b']'),
            b'{' => self.container(Kind::Object, b'}'),
            b'n' => self.word(b"null"),
            b't' => self.word(b"true"),
            b'f' => self.word(b"false"),
            _ => Err("expected value"),
        }
    }

    fn word(&mut self, word: &[u8]) -> Parsed {
        let start = self.at;
        if !word.iter().all(|&byte| self.eat(byte)) {
            return Err(self.peek().map_or(END_IN_VALUE, |_| "expected ident"));
        }
        self.out.push_part(Tag::Word, self.text, start..self.at);
        Ok(())
    }

    fn container(&mut self, kind: Kind, closer: u8) -> Parsed {
        let (cut_short, no_comma) = match kind {
            Kind::Object => (END_IN_OBJECT, "expected `,` or `}`"),
            _ => ("EOF while parsing a list", "expected `,` or `]`"),
        };
        if self.out.depth() == self.max_depth {
            return Err("recursion limit exceeded");
        }
        let container = self.out.open(kind);
        self.at += 1;
        let mut goes_on = self.token().ok_or(cut_short)? != closer;
        while goes_on {
            if kind == Kind::Object {
                self.name()?;
            }
            self.value()?;
            goes_on = self.token().ok_or(cut_short)? != closer;
            if goes_on && !self.eat(b',') {
                return Err(no_comma);
            } else if goes_on && self.token() == Some(closer) {
                return Err("trailing comma");
            }
        }
        self.at += 1;
        self.out.close(container);
        Ok(())
    }

    #[inline(always)]
    fn name(&mut self) -> Parsed {
        if self.token().ok_or(END_IN_VALUE)? != b'"' {
            return Err("key must be a string");
        }
        self.string()?;
        self.token().ok_or(END_IN_OBJECT)?;
        if self.eat(b':') { Ok(()) } else { Err("expected `:`") }
    }

    #[inline(always)]
    fn string(&mut self) -> Parsed {
        let start = self.at + 1;
        self.at = plain_end(self.text, start);
        if !self.eat(b'"') {
            return self.escaped_string(start);
        }
        self.out.push_part(Tag::Plain, self.text, start..self.at - 1);
        Ok(())
    }

    #[inline(never)]
    fn escaped_string(&mut self, mut start: usize) -> Parsed {
        let mut string = Vec::new();
        loop {
            string.extend_from_slice(&self.text[start..self.at]);
            if self.eat(b'"') {
                self.out.string(&string);
                return Ok(());
            } else if !self.eat(b'\\') {
                let control = "control character (\\u0000-\\u001F) found while parsing a string";
                return Err(self.peek().map_or(END_IN_STRING, |_| control));
            }
            string.extend_from_slice(self.escape()?.encode_utf8(&mut [0; 4]).as_bytes());
            (start, self.at) = (self.at, plain_end(self.text, self.at));
        }
    }

    fn escape(&mut self) -> Parsed<char> {
        if self.eat(b'u') {
            let first = self.code_unit()?;
            let is_pair = (0xd800..0xdc00).contains(&first) && self.eat(b'\\') && self.eat(b'u');
            let units = [first, if is_pair { self.code_unit()? } else { 0 }];
            return char::decode_utf16(units)
                .next()
                .and_then(Result::ok)
                .ok_or("lone surrogate in hex escape");
        }
        let letter = match self.peek().ok_or(END_IN_STRING)? {
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            b'b' => '\x08',
            b'f' => '\x0c',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            _ => return Err(BAD_ESCAPE),
        };
        self.at += 1;
        Ok(letter)
    }

    fn code_unit(&mut self) -> Parsed<u16> {
        (0..4).try_fold(0, |unit, _| {
            let digit = char::from(self.peek().ok_or(END_IN_STRING)?).to_digit(16).ok_or(BAD_ESCAPE)?;
            self.at += 1;
            Ok(unit << 4 | digit as u16)
        })
    }

    fn number(&mut self) -> Parsed {
        let start = self.at;
        self.eat(b'-');
        let unsigned = self.at;
        self.digits()?;
        if self.text[unsigned] == b'0' && self.at > unsigned + 1 {
            self.at = unsigned + 1;
            return Err("invalid number");
        }
        let has_fraction = self.eat(b'.');
        if has_fraction {
            self.digits()?;
        }
        let has_exponent = self.eat(b'e') || self.eat(b'E');
        if has_exponent {
            _ = self.eat(b'+') || self.eat(b'-');
            self.digits()?;
        }
        let text = &self.text[start..self.at];
        let prints_the_same = match &self.text[unsigned..self.at] {
            _ if has_exponent || text.len() > MAX_DECIMAL_BYTES => false,
            _ if !has_fraction => text != b"-0",
            [.., before, b'0'] => *before == b'.',
            digits => !digits.starts_with(b"0.00000"),
        };
        if prints_the_same {
            self.out.push_part(
                if has_fraction { Tag::Decimal } else { Tag::Integer },
                self.text,
                start..self.at,
            );
        } else if let Some(number) = Number::parse_integer(text).or_else(|| Number::parse_float(text)) {
            self.out.number(number);
        } else {
            self.at -= 1;
            return Err("number out of range");
        }
        Ok(())
    }

    #[inline(always)]
    fn digits(&mut self) -> Parsed {
        let count = self.text[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(()) } else { Err(self.peek().map_or(END_IN_VALUE, |_| "invalid number")) }
    }
}

/// Where the first byte from `at` on is that `needs_escape`, or the end. It looks at eight at a time.
#[inline(always)]
pub(super) fn plain_end(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(chunk) = text[at..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let below = |word: u64, bound: u64| word.wrapping_sub(ONES * bound) & !word & (ONES << 7);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        match below(word, b' '.into()) | equal(b'"') | equal(b'\\') {
            0 => at += 8,
            found => return at + found.trailing_zeros() as usize / 8,
        }
    }
    at + text[at..].iter().take_while(|&&byte| !needs_escape(byte)).count()
}
