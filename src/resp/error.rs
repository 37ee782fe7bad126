//! Error replies. `Display` gives the text on the wire.

use std::borrow::Cow;

use crate::text::PatternTooLong;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CommandError {
    #[error("ERR syntax error")]
    Syntax,
    #[error("WRONGTYPE Operation against a key holding the wrong kind of value")]
    WrongType,
    #[error("ERR wrong number of arguments for '{0}' command")]
    Arity(&'static str),
    #[error("ERR {0}")]
    Pattern(#[from] PatternTooLong),
    #[error("ERR value is not an integer or out of range")]
    NotInteger,
    #[error("ERR value is not a valid float")]
    NotFloat,
    #[error("ERR value is out of range, must be positive")]
    NotPositive,
    #[error("ERR no such key")]
    NoSuchKey,
    #[error("ERR invalid expire time in '{0}' command")]
    ExpireTime(&'static str),
    #[error("OOM command not allowed when used memory > 'maxmemory'.")]
    OutOfMemory,
    /// No client sees this: the command is run again, on another thread. It names the database of its destination
    /// if that is not the client's.
    #[error("ERR the command is too long to run at once")]
    TooLong { target_db: Option<usize> },
    /// An `ERR` that one family has to itself.
    #[error("ERR {0}")]
    Err(&'static str),
    /// The whole text of why a node of a cluster does not take a request.
    #[error("{0}")]
    Redirection(Box<str>),
    /// A whole text, its code included.
    #[error("{0}")]
    Text(Box<str>),
}

impl CommandError {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string().into())
    }

    /// An `ERR` that quotes a word of the request between two pieces of text.
    pub fn quoting(before: &str, word: &[u8], after: &str) -> Self {
        Self::text(format_args!("ERR {before} '{}'{after}", Self::excerpt(word)))
    }

    /// A client's bytes as an error may quote them: text, and not too much of it.
    pub fn excerpt(bytes: &[u8]) -> Cow<'_, str> {
        String::from_utf8_lossy(&bytes[..bytes.len().min(128)])
    }
}
