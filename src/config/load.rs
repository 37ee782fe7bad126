//! Reads config files: one directive a line, later lines overriding earlier ones.

use std::io;
use std::path::{Path, PathBuf};

use super::format::{Invalid, Value};
use super::{Config, Files, Rename, Setting, Traits, UserLine};
use crate::text::{Quoted, split_words, without_bom};

/// Why the settings could not be read. It never quotes a value that may be a password.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read the config file {0}: {1}")]
    File(PathBuf, io::Error),
    #[error("{origin}: '{directive}': {reason}")]
    Directive { origin: String, directive: String, reason: String },
}

impl LoadError {
    fn directive(origin: &str, name: &[u8], reason: impl ToString) -> Self {
        // In a line such as `requirepass=secret`, the value is part of the first word.
        let len = name.iter().position(|byte| b"=:\"'".contains(byte)).map_or(name.len(), |at| at + 1);
        let directive = name[..len.min(64)].escape_ascii().to_string();
        Self::Directive { origin: origin.into(), directive, reason: reason.to_string() }
    }
}

const WRONG_COUNT: Invalid = Invalid::Because("wrong number of arguments");

pub(super) struct Loader<'a> {
    files: &'a dyn Files,
    pub config: Config,
    /// The first `save` replaces the default rules, and later ones add to it.
    has_seen_save: bool,
    /// The chain of includes that is being read.
    open_files: Vec<PathBuf>,
}

impl<'a> Loader<'a> {
    pub fn new(folder: PathBuf, files: &'a dyn Files) -> Self {
        let config = Config { started_in: folder, ..Config::default() };
        Self { files, config, has_seen_save: false, open_files: Vec::new() }
    }

    /// Returns the file's absolute path.
    pub fn read_file(&mut self, path: &Path) -> Result<PathBuf, LoadError> {
        let unreadable = |error| LoadError::File(path.into(), error);
        let text = self.files.read(path).map_err(unreadable)?;
        // A pipe, as from the shell's `<(...)`, has no canonical path.
        let absolute = self.files.canonicalize(path).unwrap_or_else(|_| path.into());
        if self.open_files.contains(&absolute) {
            return Err(unreadable(io::Error::other("it includes itself")));
        }
        self.open_files.push(absolute.clone());
        self.read_text(&text, &path.display().to_string())?;
        self.open_files.pop();
        Ok(absolute)
    }

    pub fn read_text(&mut self, text: &[u8], source: &str) -> Result<(), LoadError> {
        let refuse = |reason| Err(LoadError::File(source.into(), io::Error::other(reason)));
        if text.contains(&0) {
            return refuse("it is not UTF-8 text");
        }
        // Such a file would otherwise pass for one long comment.
        if lines(text).any(|line| line.trim_ascii().contains(&b'\r')) {
            return refuse("its lines must end in LF or CRLF");
        }
        for (number, line) in (1..).zip(lines(text)) {
            self.read_line(line, &format!("{source} line {number}"))?;
        }
        Ok(())
    }

    pub fn read_line(&mut self, line: &[u8], origin: &str) -> Result<(), LoadError> {
        match directive_name(line) {
            Some(name) => self.apply(&words_of(line, name, origin)?, origin),
            None => Ok(()),
        }
    }

    pub fn apply(&mut self, words: &[Vec<u8>], origin: &str) -> Result<(), LoadError> {
        let Some((name, args)) = words.split_first() else { return Ok(()) };
        let refuse = |reason: &dyn ToString| Err(LoadError::directive(origin, name, reason.to_string()));
        if let Some(setting) = Setting::find(name) {
            return self.set(setting, args).or_else(|reason| refuse(&explain(setting, args, &reason)));
        }
        match (name.to_ascii_lowercase().as_slice(), args) {
            (b"include", [pattern]) => return self.include(pattern).or_else(|error| refuse(&error)),
            (b"rename-command", [from, to]) => {
                self.config.rename_command.push(Rename { from: from.clone(), to: to.clone() });
            }
            (b"user", [name, rules @ ..]) => {
                self.config.users.push(UserLine {
                    origin: origin.into(),
                    name: name.clone(),
                    rules: rules.into(),
                    // Once the main file is read, a lone open file is one that a flag includes.
                    is_in_main_file: self.open_files.len() == 1 && self.config.file.is_none(),
                });
            }
            (b"include" | b"rename-command" | b"user", _) => return refuse(&WRONG_COUNT),
            (b"loadmodule", _) => {
                let advice = "Zest has no modules. JSON and Bloom filters are built in: remove the line.";
                return refuse(&Invalid::Unsupported(advice));
            }
            (b"sentinel", _) => return refuse(&Invalid::Unsupported("Run redis-sentinel to watch Zest.")),
            _ => return refuse(&"no such setting"),
        }
        Ok(())
    }

    fn set(&mut self, setting: &Setting, args: &[Vec<u8>]) -> Result<(), Invalid> {
        let is_save = setting.name == "save";
        if (args.is_empty() && !is_save) || (args.len() > 1 && !setting.is(Traits::WORDS)) {
            return Err(WRONG_COUNT);
        }
        let mut value = match args {
            // No shell takes the quotes off `""` in a container's list of arguments.
            [only] if setting.is(Traits::WORDS) => {
                split_words(only).map_err(|_| Invalid::Because("unbalanced quotes"))?.join(&b' ')
            }
            _ => args.join(&b' '),
        };
        if is_save && std::mem::replace(&mut self.has_seen_save, true) && !value.is_empty() {
            value = [self.config.save.render(), value].join(&b' ');
        }
        setting.set(&mut self.config, &value)
    }

    /// As in Redis, a relative path starts from the `dir` given so far, and a pattern may match nothing.
    fn include(&mut self, pattern: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
        let (folder, path) = (self.config.started_in.join(&self.config.dir), PathBuf::parse(pattern)?);
        if !pattern.iter().any(|byte| b"*?[".contains(byte)) {
            self.read_file(&folder.join(path))?;
            return Ok(());
        }
        for path in self.files.glob(&folder, &path)? {
            self.read_file(&path)?;
        }
        Ok(())
    }
}

/// The lines of a file, without its byte order mark.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    without_bom(text).split_inclusive(|&byte| byte == b'\n')
}

/// The first word of a line that is neither blank nor a comment.
pub(super) fn directive_name(line: &[u8]) -> Option<&[u8]> {
    line.split(u8::is_ascii_whitespace).find(|word| !word.is_empty()).filter(|word| word[0] != b'#')
}

pub(super) fn words_of(line: &[u8], name: &[u8], origin: &str) -> Result<Vec<Vec<u8>>, LoadError> {
    split_words(line).map_err(|_| LoadError::directive(origin, name, "unbalanced quotes"))
}

fn explain(setting: &Setting, args: &[Vec<u8>], reason: &Invalid) -> String {
    if setting.is(Traits::SENSITIVE) || args.is_empty() {
        return reason.to_string();
    }
    format!("{}: {reason}", Quoted(&args.join(&b' ')))
}
