//! Tests of a string's present value, on which SET and DELEX can depend.

use crate::command::Keyword;
use crate::keyspace::Dialect;
use crate::resp::CommandError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Test {
    by_digest: bool,
    pub wants_match: bool,
}

impl Test {
    pub fn named(word: &Keyword) -> Option<Self> {
        let is_test = matches!(&**word, b"IFEQ" | b"IFNE" | b"IFDEQ" | b"IFDNE");
        is_test.then(|| Self { by_digest: word.starts_with(b"IFD"), wants_match: word.ends_with(b"EQ") })
    }

    /// Valkey has only IFEQ.
    pub fn dialect(self) -> Dialect {
        if self.wants_match && !self.by_digest { Dialect::Common } else { Dialect::Redis }
    }

    pub fn passes(self, current: &[u8], operand: &[u8]) -> Result<bool, CommandError> {
        let is_match = match (self.by_digest, operand.len()) {
            (false, _) => current == operand,
            (true, DIGEST_LEN) => digest(current).eq_ignore_ascii_case(operand),
            (true, _) => return Err(CommandError::Err("must be exactly 16 hexadecimal characters")),
        };
        Ok(is_match == self.wants_match)
    }
}

const DIGEST_LEN: usize = 16;

pub fn digest(string: &[u8]) -> [u8; DIGEST_LEN] {
    let mut digits = [0; DIGEST_LEN];
    let hash = xxhash_rust::xxh3::xxh3_64(string);
    hex::encode_to_slice(hash.to_be_bytes(), &mut digits).expect("two digits a byte");
    digits
}
