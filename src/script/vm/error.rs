//! How a native function fails.

#[derive(Debug)]
pub enum Error {
    /// A message, to which the script's name and line are added.
    Message(String),
    /// A complaint about the argument at this position.
    Argument(i32, String),
    /// An error reply, which starts with its code. Scripts see it as `{err = ...}`.
    Reply(String),
    OutOfMemory,
    /// A Lua value, which `Stack::throw` has put aside.
    Thrown,
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::Message(message.to_owned())
    }
}

impl Error {
    pub fn argument(position: i32, complaint: &str) -> Self {
        Self::Argument(position, complaint.to_owned())
    }
}

/// An error reply with the code `ERR`.
pub fn refusal(text: &str) -> Error {
    Error::Reply(format!("ERR {text}"))
}
