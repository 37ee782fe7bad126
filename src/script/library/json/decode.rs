//! `cjson.decode`, which is as lenient as lua-cjson and words its errors the same way.

use std::borrow::Cow;

use super::{ARRAY_MARK, Setting, Settings, require_one_argument};
use crate::script::vm::{Error, Outcome, Stack, Table, Value, before_nul};
use crate::text::{parse_float_loosely, parse_integer};

pub fn decode(stack: &mut Stack) -> Outcome {
    require_one_argument(stack)?;
    let input = stack.bytes_arg(1)?;
    if matches!(input, [0, _, ..] | [_, 0, ..]) {
        return Err("JSON parser does not support UTF-16 or UTF-32".into());
    }
    stack.charge(input.len())?;
    let input = before_nul(input);
    let mut decoder = Decoder { settings: Settings::current(stack), input, at: 0, token_start: 0, depth: 0 };
    let token = decoder.token();
    let value = decoder.value(stack, token)?;
    match decoder.token() {
        Token::End => stack.give(value),
        token => Err(decoder.unexpected("the end", &token)),
    }
}

enum Token<'a> {
    Punctuation(u8),
    String(Cow<'a, [u8]>),
    Number(f64),
    Boolean(bool),
    Null,
    End,
    Invalid(&'static str),
}

struct Decoder<'a> {
    settings: Settings,
    input: &'a [u8],
    at: usize,
    token_start: usize,
    depth: i32,
}

impl<'a> Decoder<'a> {
    fn value<'s>(&mut self, stack: &mut Stack<'s>, token: Token) -> Result<Value<'s>, Error> {
        stack.charge(1)?;
        Ok(match token {
            Token::String(bytes) => stack.push(&*bytes),
            Token::Number(number) => Value::Number(number),
            Token::Boolean(boolean) => Value::Boolean(boolean),
            Token::Null => Value::Null,
            Token::Punctuation(b'{') => Value::Table(self.object(stack)?),
            Token::Punctuation(b'[') => Value::Table(self.array(stack)?),
            _ => return Err(self.unexpected("value", &token)),
        })
    }

    fn object<'s>(&mut self, stack: &mut Stack<'s>) -> Result<Table<'s>, Error> {
        self.elements(stack, b'}', "comma or object end", |decoder, stack, table, token| {
            let Token::String(key) = token else {
                return Err(decoder.unexpected("object key string", &token));
            };
            let key = stack.push(&*key);
            let token = match decoder.token() {
                Token::Punctuation(b':') => decoder.token(),
                token => return Err(decoder.unexpected("colon", &token)),
            };
            let value = decoder.value(stack, token)?;
            Ok(stack.try_set(table, key, value)?)
        })
    }

    fn array<'s>(&mut self, stack: &mut Stack<'s>) -> Result<Table<'s>, Error> {
        let mut len = 0;
        let table = self.elements(stack, b']', "comma or array end", |decoder, stack, table, token| {
            len += 1;
            decoder.value(stack, token).map(|item| stack.set_index(table, len, item))
        })?;
        if self.settings.get(Setting::MarkArrays) == 1
            && let Value::Table(mark) = stack.get(Table::REGISTRY, ARRAY_MARK)
        {
            stack.set_metatable(table, mark);
        }
        Ok(table)
    }

    /// Fills a new table from a list that `closer` ends. `element` is given the first token of each.
    fn elements<'s>(
        &mut self,
        stack: &mut Stack<'s>,
        closer: u8,
        expected: &str,
        mut element: impl FnMut(&mut Self, &mut Stack, Table, Token) -> Result<(), Error>,
    ) -> Result<Table<'s>, Error> {
        self.depth += 1;
        if self.depth > self.settings.get(Setting::DecodeMaxDepth) || !stack.can_nest(self.depth as usize) {
            let (depth, at) = (self.depth, self.at);
            return Err(Error::Message(format!(
                "Found too many nested data structures ({depth}) at character {at}"
            )));
        }
        let table = stack.table(0, 0);
        let mut next =
            Some(self.token()).filter(|token| !matches!(token, Token::Punctuation(byte) if *byte == closer));
        while let Some(token) = next {
            stack.scope(|stack| element(self, stack, table, token))?;
            next = match self.token() {
                Token::Punctuation(b',') => Some(self.token()),
                Token::Punctuation(byte) if byte == closer => None,
                token => return Err(self.unexpected(expected, &token)),
            };
        }
        self.depth -= 1;
        Ok(table)
    }

    fn unexpected(&self, expected: &str, token: &Token) -> Error {
        let found = match token {
            Token::Punctuation(b'{') => "T_OBJ_BEGIN",
            Token::Punctuation(b'}') => "T_OBJ_END",
            Token::Punctuation(b'[') => "T_ARR_BEGIN",
            Token::Punctuation(b']') => "T_ARR_END",
            Token::Punctuation(b':') => "T_COLON",
            Token::Punctuation(_) => "T_COMMA",
            Token::String(_) => "T_STRING",
            Token::Number(_) => "T_NUMBER",
            Token::Boolean(_) => "T_BOOLEAN",
            Token::Null => "T_NULL",
            Token::End => "T_END",
            Token::Invalid(reason) => reason,
        };
        let at = if matches!(token, Token::Invalid(_)) { self.at } else { self.token_start };
        Error::Message(format!("Expected {expected} but found {found} at character {}", at + 1))
    }

    fn token(&mut self) -> Token<'a> {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.input.get(self.at) {
            self.at += 1;
        }
        self.token_start = self.at;
        let (token, len) = match &self.input[self.at..] {
            [] => (Token::End, 0),
            [byte @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => (Token::Punctuation(*byte), 1),
            [b'"', ..] => return self.string().map_or_else(Token::Invalid, Token::String),
            [b't', b'r', b'u', b'e', ..] => (Token::Boolean(true), 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Token::Boolean(false), 5),
            [b'n', b'u', b'l', b'l', ..] => (Token::Null, 4),
            text => number(text, self.settings.get(Setting::DecodeInvalidNumbers) == 1),
        };
        self.at += len;
        token
    }

    fn string(&mut self) -> Result<Cow<'a, [u8]>, &'static str> {
        self.at += 1;
        let mut unescaped = Vec::new();
        loop {
            let rest = &self.input[self.at..];
            let plain = &rest[..memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len())];
            self.at += plain.len();
            let stop = *rest.get(plain.len()).ok_or("unexpected end of string")?;
            if stop == b'"' && unescaped.is_empty() {
                self.at += 1;
                return Ok(plain.into());
            }
            unescaped.extend_from_slice(plain);
            if stop == b'"' {
                self.at += 1;
                return Ok(unescaped.into());
            }
            let (character, len) = escape(&self.input[self.at..])?;
            unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            self.at += len;
        }
    }
}

/// The character that `text` starts by escaping, and the escape's length.
fn escape(text: &[u8]) -> Result<(char, usize), &'static str> {
    let character = match text.get(1) {
        Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
        Some(b'b') => '\x08',
        Some(b'f') => '\x0c',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'u') => {
            let units = text.chunks_exact(6).map_while(|escape| {
                let mut unit = [0; 2];
                hex::decode_to_slice(escape.strip_prefix(b"\\u")?, &mut unit)
                    .ok()
                    .map(|()| u16::from_be_bytes(unit))
            });
            let character =
                char::decode_utf16(units).next().and_then(Result::ok).ok_or("invalid unicode escape code")?;
            return Ok((character, 6 * character.len_utf16()));
        }
        _ => return Err("invalid escape code"),
    };
    Ok((character, 2))
}

/// The number that `text` starts with, and its length. If `lenient`, whatever C's `strtod` reads.
fn number(text: &[u8], lenient: bool) -> (Token<'static>, usize) {
    let sign = usize::from(matches!(text[0], b'-' | b'+'));
    let digits_end = sign + text[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    if let (Some(integer), Some(b',' | b'}' | b']')) =
        (parse_integer(&text[..digits_end]), text.get(digits_end))
    {
        return (Token::Number(integer as f64), digits_end);
    }
    let starts_with =
        |word: &[u8]| text[sign..].get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let word = [&b"infinity"[..], b"inf", b"nan"].into_iter().find(|word| starts_with(word));
    let is_hex = starts_with(b"0x") && text.get(sign + 2).is_some_and(u8::is_ascii_hexdigit);
    let is_unusual =
        text[0] == b'+' || word.is_some() || is_hex || matches!(text[sign..], [b'0', b'0'..=b'9', ..]);
    if !(matches!(text[0], b'-' | b'0'..=b'9') || is_unusual && lenient) {
        return (Token::Invalid("invalid token"), 0);
    }
    let len = match word {
        Some(word) => sign + word.len(),
        None if is_hex => numeral_end(text, sign + 2, u8::is_ascii_hexdigit, b'p'),
        None => numeral_end(text, sign, u8::is_ascii_digit, b'e'),
    };
    let value = if matches!(word, Some(b"nan")) { Some(f64::NAN) } else { parse_float_loosely(&text[..len]) };
    match value {
        Some(value) if lenient || !is_unusual => (Token::Number(value), len),
        _ => (Token::Invalid("invalid number"), 0),
    }
}

/// Where the digits from `start` end, with their fraction and exponent.
fn numeral_end(text: &[u8], start: usize, is_digit: fn(&u8) -> bool, exponent_letter: u8) -> usize {
    let skip = |from: usize, wanted: fn(&u8) -> bool| {
        from + text[from..].iter().take_while(|byte| wanted(byte)).count()
    };
    let mut end = skip(start, is_digit);
    if text.get(end) == Some(&b'.') {
        end = skip(end + 1, is_digit);
    }
    match text[end..] {
        [letter, b'0'..=b'9', ..] | [letter, b'+' | b'-', b'0'..=b'9', ..]
            if letter | 0x20 == exponent_letter =>
        {
            skip(end + 2, u8::is_ascii_digit)
        }
        _ => end,
    }
}
