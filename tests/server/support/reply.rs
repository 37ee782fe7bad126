//! Replies as they are on the wire, with every distinction between RESP types kept.

use std::io::{self, BufRead, ErrorKind};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reply {
    Status(String),
    Error(String),
    Integer(i64),
    Bulk(Vec<u8>),
    Nil,
    NilArray,
    Array(Vec<Reply>),
    Null,
    Double(String),
    Boolean(bool),
    BigNumber(String),
    /// With its format prefix, such as `txt:`.
    Verbatim(Vec<u8>),
    /// Keys and values in turn.
    Map(Vec<Reply>),
    /// Always sorted.
    Set(Vec<Reply>),
    Push(Vec<Reply>),
    /// The server hung up instead of replying.
    Closed,
    /// Only in expectations, where it matches any reply.
    Any,
}

impl Reply {
    pub fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        match stream.read_until(b'\n', &mut line) {
            Ok(0) => return Ok(Self::Closed),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => return Ok(Self::Closed),
            result => result?,
        };
        let line = String::from_utf8_lossy(&line);
        let malformed = || io::Error::other(format!("not RESP: {line:?}"));
        let (kind, text) =
            line.strip_suffix("\r\n").and_then(|line| line.split_at_checked(1)).ok_or_else(malformed)?;
        let len = || text.parse::<usize>().map_err(|_| malformed());
        Ok(match (kind, text) {
            ("+", _) => Self::Status(text.into()),
            ("-", _) => Self::Error(text.into()),
            (":", _) => Self::Integer(text.parse().map_err(|_| malformed())?),
            (",", _) => Self::Double(text.into()),
            ("(", _) => Self::BigNumber(text.into()),
            ("#", "t" | "f") => Self::Boolean(text == "t"),
            ("_", "") => Self::Null,
            ("$", "-1") => Self::Nil,
            ("*", "-1") => Self::NilArray,
            ("$", _) => Self::Bulk(read_payload(stream, len()?)?),
            ("=", _) => Self::Verbatim(read_payload(stream, len()?)?),
            ("*", _) => Self::Array(read_items(stream, len()?)?),
            ("%", _) => Self::Map(read_items(stream, 2 * len()?)?),
            ("~", _) => Self::Set(read_items(stream, len()?)?).unordered(1),
            (">", _) => Self::Push(read_items(stream, len()?)?),
            _ => return Err(malformed()),
        })
    }

    #[track_caller]
    pub fn integer(&self) -> i64 {
        match self {
            Self::Integer(integer) => *integer,
            _ => panic!("not an integer: {self}"),
        }
    }

    /// The content of any reply that is a string on the wire.
    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bulk(bytes) => bytes,
            Self::Verbatim(bytes) => &bytes["txt:".len()..],
            Self::Status(text) | Self::Error(text) | Self::Double(text) => text.as_bytes(),
            _ => panic!("not a string: {self}"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    #[track_caller]
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) | Self::Map(items) | Self::Set(items) | Self::Push(items) => items,
            _ => panic!("not an aggregate: {self}"),
        }
    }

    #[track_caller]
    pub fn texts(&self) -> Vec<String> {
        self.items().iter().map(Self::text).collect()
    }

    /// The value that follows `name` in a map, or in an array of names and values.
    #[track_caller]
    pub fn field(&self, name: &str) -> &Self {
        match self.items().chunks(2).find(|pair| pair[0].bytes() == name.as_bytes()) {
            Some(pair) => &pair[1],
            None => panic!("no {name} in {self}"),
        }
    }

    /// Sorts an aggregate in groups of `width`. Maps, and the pairs that RESP3 nests, go pair by pair.
    pub fn unordered(mut self, width: usize) -> Self {
        let is_map = matches!(self, Self::Map(_));
        if let Some(items) = self.items_mut() {
            let is_nested = items.iter().all(|item| matches!(item, Self::Array(_)));
            let width = if is_map {
                2
            } else if is_nested {
                1
            } else {
                width
            };
            let mut groups: Vec<_> = items.chunks(width).collect();
            groups.sort();
            *items = groups.concat();
        }
        self
    }

    pub fn items_mut(&mut self) -> Option<&mut Vec<Self>> {
        match self {
            Self::Array(items) | Self::Map(items) | Self::Set(items) | Self::Push(items) => Some(items),
            _ => None,
        }
    }
}

fn read_payload(stream: &mut impl BufRead, len: usize) -> io::Result<Vec<u8>> {
    let mut payload = vec![0; len + 2];
    stream.read_exact(&mut payload)?;
    if payload.split_off(len) == b"\r\n" {
        Ok(payload)
    } else {
        Err(io::Error::other("a string without its CRLF"))
    }
}

fn read_items(stream: &mut impl BufRead, len: usize) -> io::Result<Vec<Reply>> {
    (0..len).map(|_| Reply::read(stream)).collect()
}
