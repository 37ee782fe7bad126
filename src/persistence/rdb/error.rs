//! Why RDB bytes could not be read.

use std::io;

use crate::text::Quoted;
use crate::value::sorted_set::DuplicateMember;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the memory limit leaves no room for it")]
    OutOfMemory,
    #[error("it ends too early")]
    Truncated,
    #[error("{0}")]
    Damaged(&'static str),
    #[error(transparent)]
    SortedSet(#[from] DuplicateMember),
    #[error("its checksum is wrong")]
    Checksum,
    #[error("RDB version {0} is neither Redis's nor Valkey's")]
    Version(u16),
    #[error("Zest does not have its type (RDB type {0})")]
    Type(u8),
    #[error("Zest does not have its type ({name}, version {version}, of a module)")]
    ModuleType { name: String, version: u16 },
    #[error("it holds a record that Zest does not know (RDB opcode {0})")]
    Opcode(u8),
    #[error("it uses database {0}, for which the `databases` setting is too low")]
    Database(u64),
    #[error("key {}: {cause}", Quoted(key))]
    InKey { key: Vec<u8>, cause: Box<Error> },
    #[error("at offset {offset}: {cause}")]
    At { offset: u64, cause: Box<Error> },
}

pub type Result<T> = std::result::Result<T, Error>;

pub fn ensure(condition: bool, complaint: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Damaged(complaint)) }
}
