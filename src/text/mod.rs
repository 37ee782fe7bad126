//! Numbers, words and patterns as Redis reads and writes them: pure functions on bytes.

mod alignment;
mod float;
mod general;
mod glob;
mod integer;
mod long_double;
mod words;

pub use alignment::{Alignment, Match};
pub use float::{FloatBuffer, as_natural, parse_float, parse_float_loosely};
pub use general::general;
pub use glob::{Glob, PatternTooLong};
pub use integer::{Digits, parse_integer};
pub use long_double::LongDouble;
pub use words::{Quoted, split_words};

/// A text file's bytes, without the byte order mark that editors on Windows put first.
pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// C's `isspace`, which unlike Rust's includes the vertical tab.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn skip_spaces(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| is_space(byte)).count()..]
}
