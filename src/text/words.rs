//! Lines of quoted words, as in inline commands and the config file.

use std::fmt::{self, Write};

use super::{is_space, skip_spaces};

/// Each control byte that has a letter of its own after a backslash.
const ESCAPES: [(u8, u8); 5] = [(b'\n', b'n'), (b'\r', b'r'), (b'\t', b't'), (0x07, b'a'), (0x08, b'b')];

/// A quote was never closed, or was closed in the middle of a word.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("unbalanced quotes")]
pub struct UnbalancedQuotes;

/// Splits at spaces. `"..."` takes C's escapes and `\xHH`; `'...'` takes only `\'`.
pub fn split_words(line: &[u8]) -> Result<Vec<Vec<u8>>, UnbalancedQuotes> {
    let mut words = Vec::new();
    let mut rest = skip_spaces(line);
    while !rest.is_empty() {
        let bare_len = rest.iter().position(|byte| b" \t\r\n\"'".contains(byte)).unwrap_or(rest.len());
        let mut word = rest[..bare_len].to_vec();
        rest = &rest[bare_len..];
        if let [quote @ (b'"' | b'\''), quoted @ ..] = rest {
            rest = unquote(*quote, quoted, &mut word)?;
        }
        words.push(word);
        rest = skip_spaces(rest);
    }
    Ok(words)
}

/// Appends what precedes the closing `quote` to `word`, and returns what follows it.
fn unquote<'a>(quote: u8, mut text: &'a [u8], word: &mut Vec<u8>) -> Result<&'a [u8], UnbalancedQuotes> {
    loop {
        let (byte, rest) = match text {
            [] => return Err(UnbalancedQuotes),
            [byte, rest @ ..] if *byte == quote => {
                return rest
                    .first()
                    .is_none_or(|&next| is_space(next))
                    .then_some(rest)
                    .ok_or(UnbalancedQuotes);
            }
            [b'\\', letter, rest @ ..] if quote == b'"' || *letter == quote => unescape(*letter, rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        word.push(byte);
        text = rest;
    }
}

fn unescape(letter: u8, rest: &[u8]) -> (u8, &[u8]) {
    let mut byte = [0];
    if letter == b'x' && rest.get(..2).is_some_and(|digits| hex::decode_to_slice(digits, &mut byte).is_ok()) {
        return (byte[0], &rest[2..]);
    }
    (ESCAPES.iter().find(|escape| escape.1 == letter).map_or(letter, |escape| escape.0), rest)
}

/// Displays any bytes as one printable word that [`split_words`] reads back.
#[derive(Clone, Copy)]
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'"' | b'\\' => write!(f, "\\{}", char::from(byte))?,
                b' '..=b'~' => f.write_char(byte.into())?,
                _ => match ESCAPES.iter().find(|escape| escape.0 == byte) {
                    Some(&(_, letter)) => write!(f, "\\{}", char::from(letter))?,
                    None => write!(f, "\\x{byte:02x}")?,
                },
            }
        }
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prop_assert_eq, proptest};

    use super::{Quoted, UnbalancedQuotes, split_words};

    #[test]
    fn splits_bare_and_quoted_words() {
        let words = split_words(br#"  SET  k"a b\x41\xZ\n" 'it\'s\n' "" "#).unwrap();
        assert_eq!(words, [&b"SET"[..], b"ka bAxZ\n", br"it's\n", b""]);
    }

    #[test]
    fn refuses_unbalanced_quotes() {
        for line in [r#"GET "k"#, "GET 'k", r#""a"b"#, r#""a\""#] {
            assert_eq!(split_words(line.as_bytes()), Err(UnbalancedQuotes), "{line}");
        }
    }

    proptest! {
        #[test]
        fn a_quoted_word_reads_back(word: Vec<u8>) {
            prop_assert_eq!(split_words(Quoted(&word).to_string().as_bytes()), Ok(vec![word]));
        }
    }
}
