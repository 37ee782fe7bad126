//! Requests with numbers in them, written fast enough that the server is the bottleneck.
//!
//! | Placeholder | Gives |
//! |---|---|
//! | `{u9}` | a uniform draw below 9 |
//! | `{i}`, `{i/9}`, `{i%9}` | the number of the cycle in this run |
//! | `{n}` | a number that rises with every cycle of every run |
//! | `{l}`, `{l+9}` | the connection's last number, plus 9 |
//! | `{c}` | the number of the connection |
//! | `{x9}` | nine bytes of filler |
//! | `{(}`, `{)}` | a brace |
//!
//! A final `h`, as in `{u9h}`, writes a hash of the number as 16 hexadecimal digits.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use zest::text::split_words;

use crate::Result;

enum Source {
    Uniform(u64),
    Quotient(u64),
    Remainder(u64),
    Rising,
    AfterLast(u64),
    Connection,
}

enum Piece {
    Text(Vec<u8>),
    Number { source: Source, is_hashed: bool },
}

/// The pieces of each argument.
pub struct Template(Vec<Vec<Piece>>);

impl Template {
    pub fn parse(text: &str) -> Result<Self> {
        let piece = |(index, part): (usize, &[u8])| match index % 2 {
            0 => Ok(Piece::Text(part.into())),
            _ => parse_placeholder(str::from_utf8(part)?),
        };
        let argument = |word: &Vec<u8>| {
            let parts = word.split(|byte| b"{}".contains(byte)).enumerate();
            parts.filter(|(_, part)| !part.is_empty()).map(piece).collect()
        };
        split_words(text.as_bytes())?.iter().map(argument).collect::<Result<_>>().map(Self)
    }
}

fn parse_placeholder(text: &str) -> Result<Piece> {
    let (is_hashed, text) = (text.ends_with('h'), text.trim_end_matches('h'));
    let (kind, digits) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
    let source = match (kind, digits.parse().ok()) {
        ("x", Some(len)) => return Ok(Piece::Text(vec![b'x'; len as usize])),
        ("(", None) => return Ok(Piece::Text(b"{".into())),
        (")", None) => return Ok(Piece::Text(b"}".into())),
        ("u", Some(bound @ 1..)) => Source::Uniform(bound),
        ("i", None) => Source::Quotient(1),
        ("i/", Some(divisor @ 1..)) => Source::Quotient(divisor),
        ("i%", Some(divisor @ 1..)) => Source::Remainder(divisor),
        ("n", None) => Source::Rising,
        ("l" | "l+", step) => Source::AfterLast(step.unwrap_or(0)),
        ("c", None) => Source::Connection,
        _ => return Err(format!("unknown placeholder {{{text}}}").into()),
    };
    Ok(Piece::Number { source, is_hashed })
}

/// One connection's place in the cycle of templates.
#[derive(Default)]
pub struct Cursor {
    connection: u64,
    position: usize,
    cycle: u64,
    last: u64,
}

impl Cursor {
    pub fn new(connection: usize) -> Self {
        Self { connection: connection as u64, ..Self::default() }
    }

    pub fn is_mid_cycle(&self) -> bool {
        self.position > 0
    }
}

pub struct Generator<'a> {
    templates: &'a [Template],
    run: u64,
    pub cycles: u64,
    rng: SmallRng,
    word: Vec<u8>,
}

impl<'a> Generator<'a> {
    /// Every server gets the same draws in its `run`th run.
    pub fn new(templates: &'a [Template], run: u64) -> Self {
        Self { templates, run, cycles: 0, rng: SmallRng::seed_from_u64(run), word: Vec::new() }
    }

    pub fn write_next(&mut self, cursor: &mut Cursor, out: &mut Vec<u8>) {
        if !cursor.is_mid_cycle() {
            cursor.cycle = self.cycles;
            self.cycles += 1;
        }
        let Template(arguments) = &self.templates[cursor.position];
        cursor.position = (cursor.position + 1) % self.templates.len();
        write_header(out, b'*', arguments.len());
        for pieces in arguments {
            let word =
                if let [Piece::Text(text)] = &pieces[..] { text } else { self.compose(pieces, cursor) };
            write_header(out, b'$', word.len());
            out.extend_from_slice(word);
            out.extend_from_slice(b"\r\n");
        }
    }

    fn compose(&mut self, pieces: &[Piece], cursor: &mut Cursor) -> &Vec<u8> {
        self.word.clear();
        for piece in pieces {
            match piece {
                Piece::Text(text) => self.word.extend_from_slice(text),
                Piece::Number { source, is_hashed: false } => {
                    let number = self.number(source, cursor);
                    self.word.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
                }
                Piece::Number { source, is_hashed: true } => {
                    let hash = xxhash_rust::xxh3::xxh3_64(&self.number(source, cursor).to_le_bytes());
                    self.word.extend(
                        (0..16).map(|digit| b"0123456789abcdef"[(hash >> (4 * digit)) as usize % 16]),
                    );
                }
            }
        }
        &self.word
    }

    fn number(&mut self, source: &Source, cursor: &mut Cursor) -> u64 {
        cursor.last = match *source {
            Source::Uniform(bound) => self.rng.random_range(0..bound),
            Source::Quotient(divisor) => cursor.cycle / divisor,
            Source::Remainder(divisor) => cursor.cycle % divisor,
            Source::Rising => (self.run << 32) + cursor.cycle,
            Source::AfterLast(step) => cursor.last + step,
            Source::Connection => return cursor.connection,
        };
        cursor.last
    }
}

fn write_header(out: &mut Vec<u8>, kind: u8, len: usize) {
    out.push(kind);
    out.extend_from_slice(itoa::Buffer::new().format(len).as_bytes());
    out.extend_from_slice(b"\r\n");
}
