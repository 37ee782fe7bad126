//! The command line, as redis-server takes it: `[file] [--name value ...] [-]`, the flags overriding the file.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::load::{LoadError, Loader, directive_name, words_of};
use super::{Config, Files, Setting, Traits};

const ORIGIN: &str = "the command line";

impl Config {
    /// Reads the arguments that follow the program's name, as given in `folder`. The file `-` is standard input.
    pub fn from_args(args: &[OsString], folder: PathBuf, files: &dyn Files) -> Result<Self, LoadError> {
        let mut loader = Loader::new(folder, files);
        let mut args: Vec<&[u8]> = args.iter().map(|arg| arg.as_bytes()).collect();
        if args.first().is_some_and(|first| !first.starts_with(b"-")) {
            let path = Path::new(std::ffi::OsStr::from_bytes(args.remove(0)));
            loader.config.file = Some(loader.read_file(path)?);
        }
        let is_first = args.first().is_some_and(|first| first == b"-");
        let mut directives = directives(&args[usize::from(is_first)..])?;
        if is_first || directives.last_mut().is_some_and(take_last_dash) {
            let text = files.read_standard_input().map_err(|error| LoadError::File("-".into(), error))?;
            loader.read_text(&text, "standard input")?;
        }
        for directive in directives {
            loader.apply(&directive, ORIGIN)?;
        }
        Ok(loader.config)
    }
}

/// The arguments from the first flag that may hold a password on.
pub fn secret_args(args: &[OsString]) -> &[OsString] {
    let is_secret = |name: &[u8]| {
        name.eq_ignore_ascii_case(b"user") || Setting::find(name).is_some_and(|it| it.is(Traits::SENSITIVE))
    };
    let starts_secret = |arg: &OsString| {
        let words = arg.as_bytes().strip_prefix(b"--").and_then(|flag| split_flag(flag).ok());
        words.is_some_and(|words| words.first().is_some_and(|name| is_secret(name)))
    };
    &args[args.iter().position(starts_secret).unwrap_or(args.len())..]
}

/// Groups the arguments into a name and its values. One argument may hold both, with a space or `=`.
fn directives(args: &[&[u8]]) -> Result<Vec<Vec<Vec<u8>>>, LoadError> {
    let mut directives: Vec<Vec<Vec<u8>>> = Vec::new();
    for &arg in args {
        match (arg.strip_prefix(b"--"), directives.last_mut()) {
            (Some(_), Some(last)) if lacks_its_value(last) => last.push(arg.into()),
            (Some(flag), _) => directives.push(split_flag(flag)?),
            (None, Some(last)) => last.push(arg.into()),
            (None, None) => directives.push(vec![arg.into()]),
        }
    }
    Ok(directives)
}

/// Takes a closing `-` off a directive, unless it is the only value.
fn take_last_dash(directive: &mut Vec<Vec<u8>>) -> bool {
    let is_closing =
        directive.split_last().is_some_and(|(last, rest)| last == b"-" && !lacks_its_value(rest));
    is_closing && directive.pop().is_some()
}

fn split_flag(flag: &[u8]) -> Result<Vec<Vec<u8>>, LoadError> {
    let name = directive_name(flag).unwrap_or_default();
    match name.iter().position(|&byte| byte == b'=') {
        Some(at) => Ok(vec![flag[..at].into(), flag[at + 1..].into()]),
        None => words_of(flag, name, ORIGIN),
    }
}

/// A value may itself start with `--`, but only a setting of one word takes it so.
fn lacks_its_value(directive: &[Vec<u8>]) -> bool {
    matches!(directive, [name] if Setting::find(name).is_some_and(|setting| !setting.is(Traits::WORDS)))
}
