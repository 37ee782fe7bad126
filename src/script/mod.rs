//! Lua scripts and functions.
//!
//! `vm` wraps the interpreter, `sandbox` makes it safe to share, and `library` is what scripts may call.
//! `cache` holds the scripts of EVAL and `functions` the libraries of FCALL, each in an interpreter of its own,
//! so that flushing one frees all that it ever allocated. A running script reaches the server through `Host`.

mod cache;
mod engine;
mod functions;
mod host;
mod library;
mod reply;
mod sandbox;
mod shebang;
#[cfg(test)]
mod tests;
mod vm;

pub use cache::ScriptCache;
pub use engine::{Failure, Kind, Script};
pub use functions::{Libraries, Library, OnClash, Origin};
pub use host::Host;
pub use shebang::Flags;
