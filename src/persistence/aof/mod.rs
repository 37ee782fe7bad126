//! The append log (AOF), in Redis's layout: a snapshot as its base, then files of commands, named by a manifest.

mod checksum;
mod manifest;
mod position;
mod reader;
#[cfg(test)]
mod tests;
mod timestamp;

pub use checksum::{Header, TRAILER};
pub use manifest::{Manifest, Part};
pub use position::Position;
pub use reader::{End, Fault, Tail, read_commands, read_commands_until};
pub use timestamp::{Cutoff, timestamp};
