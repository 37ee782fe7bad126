//! The notation in which tests write replies.
//!
//! | Written | Reply |
//! |---|---|
//! | `word`, `"a b\x00"` | bulk string; quote it if it starts like anything below, as `"-1"` does |
//! | `+OK`, `-ERR syntax error`, `:1` | status, error, integer; inside brackets, `-"ERR two words"` |
//! | `nil`, `nil-array`, `[a :1]` | RESP2's two nils, array |
//! | `null`, `,1.5`, `#t`, `(9`, `="txt:a"` | RESP3's null, double, boolean, big number, verbatim string |
//! | `%[key value]`, `~[a b]`, `>[a b]` | RESP3's map, set (in any order), push |
//! | `closed` | the server hangs up |
//! | `?`, `-WRONGTYPE...` | any one reply, any error that starts so |

use std::fmt;
use std::mem::discriminant;

use zest::text::{Quoted, split_words};

use super::Reply;

impl Reply {
    #[track_caller]
    pub fn parse(notation: &str) -> Self {
        let mut rest = notation.trim();
        let reply = parse_next(&mut rest, false);
        assert!(rest.is_empty(), "more than one reply in {notation:?}");
        reply
    }

    /// Equality, but for the wildcards in `expected`.
    pub fn matches(&self, expected: &Self) -> bool {
        match (self, expected) {
            (_, Self::Any) => *self != Self::Closed,
            (Self::Error(text), Self::Error(pattern)) => {
                pattern.strip_suffix("...").map_or(text == pattern, |start| text.starts_with(start))
            }
            (_, Self::Array(items) | Self::Map(items) | Self::Set(items) | Self::Push(items)) => {
                discriminant(self) == discriminant(expected)
                    && self.items().len() == items.len()
                    && self.items().iter().zip(items).all(|(item, expected)| item.matches(expected))
            }
            _ => self == expected,
        }
    }
}

fn parse_next(rest: &mut &str, nested: bool) -> Reply {
    let aggregates: [(_, fn(_) -> _); 4] = [
        ("[", Reply::Array),
        ("%[", Reply::Map),
        ("~[", |items| Reply::Set(items).unordered(1)),
        (">[", Reply::Push),
    ];
    for (opening, aggregate) in aggregates {
        if skip(rest, opening) {
            let mut items = Vec::new();
            while !skip(rest, "]") {
                assert!(!rest.is_empty(), "an expected reply lacks a closing bracket");
                items.push(parse_next(rest, true));
            }
            return aggregate(items);
        }
    }
    let sigil = rest.chars().next().filter(|sigil| "+-:,#(=".contains(*sigil));
    *rest = &rest[usize::from(sigil.is_some())..];
    let quoted = rest.starts_with('"');
    let bytes = if quoted { take_quoted(rest) } else { take_bare(rest, nested) };
    *rest = rest.trim_start();
    scalar(sigil, quoted, bytes)
}

fn scalar(sigil: Option<char>, quoted: bool, bytes: Vec<u8>) -> Reply {
    let text = String::from_utf8_lossy(&bytes).into_owned();
    match (sigil, quoted, text.as_str()) {
        (Some('+'), ..) => Reply::Status(text),
        (Some('-'), ..) => Reply::Error(text),
        (Some(':'), ..) => Reply::Integer(text.parse().expect("an integer after the colon")),
        (Some(','), ..) => Reply::Double(text),
        (Some('#'), ..) => Reply::Boolean(text == "t"),
        (Some('('), ..) => Reply::BigNumber(text),
        (Some(_), ..) => Reply::Verbatim(bytes),
        (_, false, "nil") => Reply::Nil,
        (_, false, "nil-array") => Reply::NilArray,
        (_, false, "null") => Reply::Null,
        (_, false, "closed") => Reply::Closed,
        (_, false, "?") => Reply::Any,
        _ => Reply::Bulk(bytes),
    }
}

fn skip(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after.trim_start()).is_some()
}

fn take_bare(rest: &mut &str, nested: bool) -> Vec<u8> {
    let len = rest.find(|c: char| nested && (c.is_whitespace() || c == ']')).unwrap_or(rest.len());
    let word;
    (word, *rest) = rest.split_at(len);
    word.into()
}

fn take_quoted(rest: &mut &str) -> Vec<u8> {
    let mut end = 1;
    while rest.as_bytes()[end] != b'"' {
        end += 1 + usize::from(rest.as_bytes()[end] == b'\\');
    }
    let word;
    (word, *rest) = rest.split_at(end + 1);
    split_words(word.as_bytes()).unwrap().remove(0)
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = |items: &[Self]| items.iter().map(Self::to_string).collect::<Vec<_>>().join(" ");
        match self {
            Self::Status(text) => write!(f, "+{text}"),
            Self::Error(text) => write!(f, "-{text}"),
            Self::Integer(integer) => write!(f, ":{integer}"),
            Self::Bulk(bytes) => write!(f, "{}", Quoted(bytes)),
            Self::Double(text) => write!(f, ",{text}"),
            Self::Boolean(value) => f.write_str(if *value { "#t" } else { "#f" }),
            Self::BigNumber(text) => write!(f, "({text}"),
            Self::Verbatim(bytes) => write!(f, "={}", Quoted(bytes)),
            Self::Array(items) => write!(f, "[{}]", list(items)),
            Self::Map(items) => write!(f, "%[{}]", list(items)),
            Self::Set(items) => write!(f, "~[{}]", list(items)),
            Self::Push(items) => write!(f, ">[{}]", list(items)),
            Self::Nil => f.write_str("nil"),
            Self::NilArray => f.write_str("nil-array"),
            Self::Null => f.write_str("null"),
            Self::Closed => f.write_str("closed"),
            Self::Any => f.write_str("?"),
        }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
