//! Scores as text: in requests, in replies and in the log.

use crate::keyspace::{Key, Record};
use crate::resp::Writer;
use crate::text::{FloatBuffer, parse_integer};
use crate::value::Member;
use crate::value::sorted_set::{Score, Settings};

/// Reads a number before the kind of its set is known. What INCRBY would read stays an integer, so it is exact.
#[inline(always)]
pub fn parse_score(text: &[u8], parse_double: impl FnOnce(&[u8]) -> Option<f64>) -> Option<Score> {
    parse_integer(text).map(Score::Int64).or_else(|| parse_double(text)?.try_into().ok())
}

/// An integer is a bulk string in RESP3 too, where some clients take nothing but that or a double for a score.
#[inline(always)]
pub fn write_score(out: &mut Writer, score: Score) {
    match score {
        Score::Double(number) => out.double(*number),
        Score::Int64(number) => out.bulk_integer(number),
    }
}

#[inline]
pub fn write_score_or_null(out: &mut Writer, score: Option<Score>) {
    match score {
        Some(score) => write_score(out, score),
        None => out.null(),
    }
}

pub fn with_text<T>(score: Score, read: impl FnOnce(&[u8]) -> T) -> T {
    match score {
        Score::Double(number) => read(FloatBuffer::new().format(*number)),
        Score::Int64(number) => read(itoa::Buffer::new().format(number).as_bytes()),
    }
}

/// The arguments of a logged ZADD. Default settings are left out, so that Redis can replay it.
pub fn record_zadd<'a>(
    record: &mut Record,
    key: Key,
    settings: Settings,
    switches: impl IntoIterator<Item = &'a str>,
    members: impl IntoIterator<Item = (impl Into<Member<'a>>, Score)>,
) {
    record.arg(key.bytes).args(switches);
    if !settings.is_default() {
        let words = ["TIEBREAK", settings.tiebreak.name(), "SCORES", settings.scores.name()];
        record.args(words.map(str::to_ascii_uppercase));
    }
    for (name, score) in members {
        match score {
            Score::Double(number) => record.double(*number),
            Score::Int64(number) => record.integer(number),
        };
        name.into().with_text(|name| _ = record.arg(name));
    }
}
