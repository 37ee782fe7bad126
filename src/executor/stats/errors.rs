//! Counts error replies by their code, the first word.

use std::collections::BTreeMap;

/// Scripts can invent codes, so only this many are told apart.
const MAX_CODES: usize = 128;
const MAX_CODE_BYTES: usize = 32;

#[derive(Default)]
pub struct Errors {
    pub total: u64,
    by_code: BTreeMap<String, u64>,
}

impl Errors {
    /// `message` is the reply without its leading `-`.
    pub fn record(&mut self, message: &[u8]) {
        self.total += 1;
        let end = message.iter().take(MAX_CODE_BYTES).position(|&byte| byte == b' ');
        let code = end.map_or(&b"ERR"[..], |end| &message[..end]);
        let printable =
            |&byte: &u8| if byte.is_ascii_graphic() && !b"#:".contains(&byte) { byte as char } else { '_' };
        let code: String = code.iter().map(printable).collect();
        if self.by_code.len() < MAX_CODES || self.by_code.contains_key(&code) {
            *self.by_code.entry(code).or_default() += 1;
        }
    }

    pub fn by_code(&self) -> impl Iterator<Item = (&String, &u64)> {
        self.by_code.iter()
    }
}
