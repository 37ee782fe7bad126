//! The append log, in Redis's layout: a snapshot as its base, then files of commands, named by a manifest.

mod appender;
mod folder;
mod manifest;
mod reader;
mod receipt;

pub use appender::Appender;
pub use folder::Folder;
pub use manifest::{Manifest, Part};
pub use reader::{Fault, read_commands, set_tail_aside};
pub use receipt::{Fingerprint, Receipt};
