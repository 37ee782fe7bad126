//! Lua scripts and functions. Each module imports only from those above it.
//!
//! | Module | Its job |
//! |---|---|
//! | `host`, `sha`, `shebang` | How a running script reaches the server, and what names and describes it |
//! | `vm` | The interpreter behind safe types. All `unsafe` is here, but for the call by which `engine` enters it |
//! | `run`, `frozen`, `reply` | The state of one run, read-only tables, and replies as Lua values and back |
//! | `library` | What scripts may call |
//! | `sandbox` | Makes an interpreter safe to share |
//! | `engine` | Compiles and runs code in one |
//! | `cache`, `functions` | The scripts of EVAL and the libraries of FCALL, each in an engine of its own, so that a flush frees all that it ever allocated |

mod cache;
mod engine;
mod frozen;
mod functions;
mod host;
mod library;
mod reply;
mod run;
mod sandbox;
mod sha;
mod shebang;
#[cfg(test)]
mod tests;
mod vm;

pub use cache::ScriptCache;
pub use engine::{Kind, Script};
pub use functions::{Libraries, Library, OnClash, Origin};
pub use host::Host;
pub use reply::Failure;
pub use shebang::Flags;
