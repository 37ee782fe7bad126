//! The text of INFO, to which each part adds its fields.

use std::fmt::{Display, Write};

#[derive(Default)]
pub struct Report(String);

impl Report {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn heading(&mut self, title: &str) {
        let gap = if self.0.is_empty() { "" } else { "\r\n" };
        write!(self.0, "{gap}# {title}\r\n").ok();
    }

    pub fn field(&mut self, name: impl Display, value: impl Display) {
        write!(self.0, "{name}:{value}\r\n").ok();
    }

    pub fn fields(&mut self, fields: impl IntoIterator<Item = (impl Display, impl Display)>) {
        fields.into_iter().for_each(|(name, value)| self.field(name, value));
    }

    pub fn flag(&mut self, name: &str, holds: bool) {
        self.field(name, u8::from(holds));
    }

    /// In bytes, and again for people.
    pub fn size(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        self.field(format_args!("{name}_human"), human(bytes));
    }
}

/// A size as Redis's `_human` fields give it.
pub fn human(bytes: usize) -> String {
    match bytes.checked_ilog2().unwrap_or(0) as usize / 10 {
        0 => format!("{bytes}B"),
        power => format!("{:.2}{}", bytes as f64 / (1_u64 << (10 * power)) as f64, b" KMGTPE"[power] as char),
    }
}
