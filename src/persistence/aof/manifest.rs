//! The list of an AOF's files, in Redis's format: `file NAME seq NUMBER type b|i|h`, one a line.

use std::fmt;
use std::path::Path;

use crate::text::{Quoted, split_words};

#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub name: String,
    pub sequence: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifest {
    /// The data as it was at the last rewrite.
    pub base: Option<Part>,
    /// The commands since, oldest first.
    pub increments: Vec<Part>,
    /// What another server's rewrite has replaced, and has yet to remove.
    pub history: Vec<Part>,
}

impl Manifest {
    /// Fails with the number of the first line that is wrong.
    pub fn parse(text: &[u8]) -> Result<Self, usize> {
        let mut manifest = Self::default();
        for (index, line) in text.strip_suffix(b"\n").unwrap_or(text).split(|&byte| byte == b'\n').enumerate()
        {
            if !line.starts_with(b"#") {
                manifest.add(line).ok_or(index + 1)?;
            }
        }
        Ok(manifest)
    }

    /// The files, in the order in which they load.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.base.iter().chain(&self.increments)
    }

    fn add(&mut self, line: &[u8]) -> Option<()> {
        let words = split_words(line).ok()?;
        let (pairs, []) = words.as_chunks() else { return None };
        let field = |name: &[u8]| {
            let [_, value] = pairs.iter().find(|[key, _]| key.eq_ignore_ascii_case(name))?;
            str::from_utf8(value).ok()
        };
        let name = field(b"file").filter(|&name| Path::new(name).file_name() == Some(name.as_ref()))?;
        let part = Part { name: name.to_owned(), sequence: field(b"seq")?.parse().ok()? };
        match field(b"type")? {
            "b" if self.base.is_none() => self.base = Some(part),
            "i" if self.increments.last().is_none_or(|last| last.sequence < part.sequence) => {
                self.increments.push(part);
            }
            "h" => self.history.push(part),
            _ => return None,
        }
        Some(())
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if *self == Self::default() {
            return writeln!(out, "# The first base is being written.");
        }
        let kinds = [(self.base.as_slice(), 'b'), (&self.history, 'h'), (&self.increments, 'i')];
        for (Part { name, sequence }, kind) in
            kinds.into_iter().flat_map(|(parts, kind)| parts.iter().map(move |part| (part, kind)))
        {
            let plain = name.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"'\\".contains(&byte));
            let name: &dyn fmt::Display = if plain { name } else { &Quoted(name.as_bytes()) };
            writeln!(out, "file {name} seq {sequence} type {kind}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Manifest;

    #[test]
    fn comments_and_unknown_fields_are_passed_over() {
        let text =
            "file b seq 2 type b\nfile old seq 1 type h\n# note\nfile \"i 3\" seq 3 type i startoffset 0\n";
        let manifest = Manifest::parse(text.as_bytes()).unwrap();
        assert_eq!(
            manifest.to_string(),
            "file b seq 2 type b\nfile old seq 1 type h\nfile \"i 3\" seq 3 type i\n"
        );
        assert_eq!(Manifest::parse(Manifest::default().to_string().as_bytes()), Ok(Manifest::default()));
    }

    #[test]
    fn a_wrong_line_is_named() {
        assert_eq!(Manifest::parse(b""), Err(1));
        for line in
            ["file ../x seq 3 type i", "file x seq 2 type i", "file x seq 3 type b", "file x seq 3", "file"]
        {
            assert_eq!(
                Manifest::parse(format!("file b seq 1 type b\nfile i seq 2 type i\n{line}\n").as_bytes()),
                Err(3)
            );
        }
    }
}
