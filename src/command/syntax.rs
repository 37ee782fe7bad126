//! The notation of `Command::docs`, as people read it and as the tree that COMMAND DOCS gives.

use std::iter::Peekable;

use crate::resp::Writer;

const KEY_NAMES: [&str; 4] = ["key", "newkey", "source", "destination"];

/// The syntax without the types.
pub fn plain(syntax: &str) -> String {
    let mut pieces = syntax.split(':');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        text + piece.trim_start_matches(|letter: char| letter.is_ascii_lowercase())
    })
}

#[derive(Default)]
pub struct Argument {
    pub name: String,
    pub kind: &'static str,
    pub token: Option<&'static str>,
    pub is_optional: bool,
    pub repeats: bool,
    pub parts: Vec<Argument>,
}

pub fn parse(syntax: &'static str) -> Vec<Argument> {
    let is_sign = |letter: char| "[]<>|".contains(letter);
    let pieces = syntax.split_whitespace().flat_map(|word| word.split_inclusive(is_sign));
    let words =
        pieces.flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(is_sign).len())));
    let words = words.flat_map(|word| <[_; 2]>::from(word.split_at(word.trim_end_matches("...").len())));
    alternatives(&mut words.filter(|word| !word.is_empty()).peekable())
}

/// Reads up to a closing bracket.
fn alternatives(words: &mut Peekable<impl Iterator<Item = &'static str>>) -> Vec<Argument> {
    let (mut choices, mut run) = (Vec::new(), Vec::<Argument>::new());
    while let Some(word) = words.next().filter(|&word| word != "]" && word != ">") {
        let mut argument = match word {
            "|" => {
                choices.push(Argument::block(std::mem::take(&mut run)));
                continue;
            }
            "[" | "<" => Argument::block(alternatives(words)),
            _ => Argument::word(word),
        };
        argument.is_optional |= word == "[";
        argument.repeats |= words.next_if_eq(&"...").is_some();
        // A keyword belongs to the argument that it introduces.
        let takes_token = argument.token.is_none() && !argument.is_optional;
        if let Some(keyword) =
            run.pop_if(|last| takes_token && last.kind == "pure-token" && !last.is_optional)
        {
            argument.token = keyword.token;
        }
        run.push(argument);
    }
    if choices.is_empty() {
        return run;
    }
    choices.push(Argument::block(run));
    vec![Argument::group("oneof", choices)]
}

impl Argument {
    fn word(word: &'static str) -> Self {
        let (name, kind) = match word.split_once(':') {
            Some((name, "int")) => (name, "integer"),
            Some((name, "time")) => (name, "unix-time"),
            Some(typed) => typed,
            None if KEY_NAMES.contains(&word) => (word, "key"),
            None if word.contains(char::is_lowercase) => (word, "string"),
            None => (word, "pure-token"),
        };
        Self {
            name: name.to_lowercase(),
            kind,
            token: (kind == "pure-token").then_some(word),
            ..Self::default()
        }
    }

    fn block(parts: Vec<Self>) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(|parts| Self::group("block", parts), |[only]| only)
    }

    fn group(kind: &'static str, parts: Vec<Self>) -> Self {
        let name = parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join("-");
        Self { name, kind, parts, ..Self::default() }
    }

    pub fn write_all(arguments: &[Self], out: &mut Writer) {
        out.array(arguments.len());
        arguments.iter().for_each(|argument| argument.write(out));
    }

    fn write(&self, out: &mut Writer) {
        let display_text = self.parts.is_empty().then_some(self.name.as_str());
        let texts = [
            ("name", Some(&*self.name)),
            ("type", Some(self.kind)),
            ("display_text", display_text),
            ("token", self.token),
        ];
        let texts: Vec<_> = texts.into_iter().filter_map(|(field, text)| Some([field, text?])).collect();
        let flags = [("optional", self.is_optional), ("multiple", self.repeats)];
        let flags: Vec<_> = flags.into_iter().filter_map(|(flag, holds)| holds.then_some(flag)).collect();
        out.map(texts.len() + usize::from(!flags.is_empty()) + usize::from(!self.parts.is_empty()));
        texts.into_iter().flatten().for_each(|text| out.text(text));
        if !flags.is_empty() {
            out.text("flags");
            out.set(flags.len());
            flags.into_iter().for_each(|flag| out.status(flag));
        }
        if !self.parts.is_empty() {
            out.text("arguments");
            Self::write_all(&self.parts, out);
        }
    }
}
