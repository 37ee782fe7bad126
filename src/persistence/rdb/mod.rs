//! RDB, the format of snapshots and of DUMP payloads.
//!
//! Every version of Redis's and Valkey's is read, trusting nothing. What is written is the oldest version
//! that holds the data, in its plainest layouts, so that as many other servers as possible can read it.

mod compressed;
mod error;
mod format;
mod input;
#[cfg(test)]
mod later_tests;
mod load;
mod lzf;
mod output;
mod packed;
pub mod payload;
mod save;
mod summary;
#[cfg(test)]
mod tests;
mod types;

pub use error::Error;
pub use load::{Aux, ExpiredKeys, Loaded, holds_nothing, is_snapshot, load, read_aux, restored_usage};
pub use save::Snapshot;
pub use summary::Summary;
pub use types::dialect_of;
