//! A value as JSON text.

use std::ops::Range;

use super::packed::{self, Tag};
use super::parse::plain_end;
use super::{Error, Item, Kind};

/// The white space to print.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Layout<'a> {
    pub indent: &'a [u8],
    pub newline: &'a [u8],
    /// After a colon.
    pub space: &'a [u8],
}

impl Item<'_> {
    pub fn to_text(self) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.text_bytes());
        self.print(&mut text);
        text
    }

    /// Enough for most texts.
    #[inline]
    pub fn text_bytes(self) -> usize {
        self.size() + self.size() / 2 + 48
    }

    #[inline]
    pub fn print(self, text: &mut Vec<u8>) {
        match self {
            Self::Packed(tag, payload) => print_packed(tag, payload, 0..payload.len(), text),
            _ => self.print_large(text),
        }
    }

    fn print_large(self, text: &mut Vec<u8>) {
        let [opener, closer] = brackets(self.kind());
        text.push(opener);
        for (position, (name, child)) in self.children().enumerate() {
            if position > 0 {
                text.push(b',');
            }
            if self.kind() == Kind::Object {
                print_string(name, text);
                text.push(b':');
            }
            child.print(text);
        }
        text.push(closer);
    }
}

fn brackets(kind: Kind) -> [u8; 2] {
    if kind == Kind::Object { *b"{}" } else { *b"[]" }
}

#[inline(always)]
fn print_packed(tag: Tag, bytes: &[u8], payload: Range<usize>, text: &mut Vec<u8>) {
    match tag {
        Tag::Plain => {
            text.push(b'"');
            packed::copy(text, bytes, payload);
            text.push(b'"');
        }
        Tag::Integer | Tag::Decimal | Tag::Word => packed::copy(text, bytes, payload),
        Tag::Array => print_container(Kind::Array, bytes, payload, text),
        Tag::Object => print_container(Kind::Object, bytes, payload, text),
        Tag::Special => print_string(&bytes[payload], text),
        Tag::Double => print_double(&bytes[payload], text),
    }
}

fn print_container(kind: Kind, bytes: &[u8], Range { start, end }: Range<usize>, text: &mut Vec<u8>) {
    let ([opener, closer], mut at) = (brackets(kind), start);
    let mut print_next = |at: &mut usize, before: u8| {
        let (tag, payload) = packed::locate(bytes, *at);
        *at = payload.end;
        text.push(before);
        print_packed(tag, bytes, payload, text);
    };
    // Colons and commas take turns in an object.
    let (mut before, mut after, mut later) = (opener, if kind == Kind::Object { b':' } else { b',' }, b',');
    while at < end {
        print_next(&mut at, before);
        (before, after, later) = (after, later, after);
    }
    if start == end {
        text.push(opener);
    }
    text.push(closer);
}

#[inline(never)]
fn print_double(payload: &[u8], text: &mut Vec<u8>) {
    if let Some(number) = Item::Packed(Tag::Double, payload).number() {
        number.with_text(|digits| text.extend_from_slice(digits));
    }
}

fn print_string(mut string: &[u8], text: &mut Vec<u8>) {
    text.push(b'"');
    loop {
        let (plain, rest) = string.split_at(plain_end(string, 0));
        text.extend_from_slice(plain);
        let Some((&byte, rest)) = rest.split_first() else { return text.push(b'"') };
        match b"\"\\\x08\x0c\n\r\t".iter().position(|&special| special == byte) {
            Some(index) => text.extend([b'\\', b"\"\\bfnrt"[index]]),
            None => text.extend(b"\\u00".iter().chain(hex::encode([byte]).as_bytes())),
        }
        string = rest;
    }
}

impl Layout<'_> {
    /// Adds white space to a text that has none, unless that takes it past `max_bytes`.
    #[inline]
    pub fn apply(self, compact: Vec<u8>, max_bytes: impl FnOnce() -> usize) -> Result<Vec<u8>, Error> {
        if self.indent.len() + self.newline.len() + self.space.len() == 0 {
            return Ok(compact);
        }
        let mut len = 0usize;
        self.for_pieces(&compact, |piece, times| len = len.saturating_add(piece.len() * times));
        if len > max_bytes() {
            return Err(Error::LargeReply);
        }
        let mut text = Vec::with_capacity(len);
        self.for_pieces(&compact, |piece, times| (0..times).for_each(|_| text.extend_from_slice(piece)));
        Ok(text)
    }

    /// Gives each piece of the new text, and how many times it repeats.
    fn for_pieces(self, mut compact: &[u8], mut emit: impl FnMut(&[u8], usize)) {
        let mut depth = 0;
        while !compact.is_empty() {
            let token;
            (token, compact) = compact.split_at(token_len(compact));
            if matches!(token, b"]" | b"}") {
                depth -= 1;
                emit(self.newline, 1);
                emit(self.indent, depth);
            }
            emit(token, 1);
            depth += usize::from(matches!(token, b"[" | b"{"));
            if matches!(token, b"[" | b"{" | b",") {
                emit(self.newline, 1);
                emit(self.indent, depth);
            } else if token == b":" {
                emit(self.space, 1);
            }
        }
    }
}

/// The length of the string, the empty array or object, or the single byte with which a text starts.
fn token_len(text: &[u8]) -> usize {
    match text {
        [b'[', b']', ..] | [b'{', b'}', ..] => 2,
        [b'"', ..] => {
            let mut at = plain_end(text, 1);
            while text[at] != b'"' {
                at = plain_end(text, at + 2);
            }
            at + 1
        }
        _ => 1,
    }
}
