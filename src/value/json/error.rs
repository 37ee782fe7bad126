//! Why a text, a path or a sum was refused. `Display` gives the words that clients of Redis know.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{complaint} at line {line} column {column}")]
    Text { complaint: &'static str, line: usize, column: usize },
    #[error("ERR invalid path at position {position}: {complaint}")]
    Path { complaint: &'static str, position: usize },
    #[error("ERR the path takes too much work for a document of this size")]
    TooCostly,
    #[error("ERR the regular expression is too large")]
    LargeRegex,
    #[error("ERR the reply would be too large")]
    LargeReply,
    #[error("OOM there is no room for what the path selects")]
    OutOfMemory,
    #[error("ERR recursion limit exceeded")]
    TooDeep,
    #[error("ERR numeric overflow")]
    Overflow,
    #[error("ERR result is not a number")]
    NotFinite,
    #[error("ERR value out of range for the FPHA type")]
    Precision,
}
