//! The `#!lua` line of a script or a library, and the flags that code declares.

use crate::resp::CommandError;
use crate::text::split_words;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u8 {
        const NO_WRITES = 1;
        const ALLOW_OOM = 1 << 1;
        const ALLOW_STALE = 1 << 2;
        const NO_CLUSTER = 1 << 3;
        const ALLOW_CROSS_SLOT_KEYS = 1 << 4;
    }
}

/// In the order of the bits.
const FLAG_NAMES: [&str; 5] =
    ["no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"];

impl Flags {
    pub fn named(name: &[u8]) -> Option<Self> {
        FLAG_NAMES
            .iter()
            .position(|known| known.as_bytes() == name)
            .map(|bit| Self::from_bits_retain(1 << bit))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.iter().map(|flag| FLAG_NAMES[flag.bits().ilog2() as usize])
    }
}

struct Shebang<'a> {
    engine: Vec<u8>,
    options: Vec<Vec<u8>>,
    /// It starts with the line's end, so that line numbers stay right.
    code: &'a [u8],
}

impl<'a> Shebang<'a> {
    /// `source` starts with `#!`.
    fn parse(source: &'a [u8]) -> Option<Self> {
        let (line, code) = source.split_at(memchr::memchr(b'\n', source)?);
        let mut words = split_words(line).ok()?.into_iter();
        Some(Self { engine: words.next()?, options: words.collect(), code })
    }
}

fn complaint(text: &str, word: &[u8]) -> CommandError {
    CommandError::text(format_args!("ERR {text}: {}", CommandError::excerpt(word)))
}

/// A script's flags, if it has a shebang, and its code.
pub fn parse_script(source: &[u8]) -> Result<(Option<Flags>, &[u8]), CommandError> {
    if !source.starts_with(b"#!") {
        return Ok((None, source));
    }
    let shebang = Shebang::parse(source).ok_or(CommandError::Err("Invalid script shebang"))?;
    if shebang.engine != b"#!lua" {
        return Err(complaint("Unexpected engine in script shebang", &shebang.engine));
    }
    let mut flags = Flags::empty();
    for option in &shebang.options {
        let names =
            option.strip_prefix(b"flags=").ok_or_else(|| complaint("Unknown lua shebang option", option))?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            flags |=
                Flags::named(name).ok_or_else(|| complaint("Unexpected flag in script shebang", name))?;
        }
    }
    Ok((Some(flags), shebang.code))
}

/// A library's name and its code.
pub fn parse_library(source: &[u8]) -> Result<(String, &[u8]), CommandError> {
    if !source.starts_with(b"#!") {
        return Err(CommandError::Err("Missing library metadata"));
    }
    let shebang = Shebang::parse(source).ok_or(CommandError::Err("Invalid library metadata"))?;
    let mut name = None;
    for option in &shebang.options {
        let (_, value) = option
            .split_at_checked("name=".len())
            .filter(|(key, _)| key.eq_ignore_ascii_case(b"name="))
            .ok_or_else(|| complaint("Invalid metadata value given", option))?;
        if name.replace(value).is_some() {
            return Err(CommandError::Err("Invalid metadata value, name argument was given multiple times"));
        }
    }
    let name = valid_name(name.ok_or(CommandError::Err("Library name was not given"))?)?;
    match &shebang.engine["#!".len()..] {
        engine if engine.eq_ignore_ascii_case(b"lua") => Ok((name, shebang.code)),
        engine => {
            Err(CommandError::text(format_args!("ERR Engine '{}' not found", CommandError::excerpt(engine))))
        }
    }
}

/// The name of a library or a function.
pub fn valid_name(name: &[u8]) -> Result<String, CommandError> {
    if name.is_empty() || !name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(CommandError::Err(
            "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long",
        ));
    }
    Ok(String::from_utf8_lossy(name).into_owned())
}
