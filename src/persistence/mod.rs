//! The data on disk, in Redis's formats: RDB for snapshots and DUMP payloads, and the append log.
//!
//! This layer knows how the files are laid out. When to write them, and which to trust at a start, is up to
//! `executor::storage`.

pub mod chore;
pub mod digest;
pub mod files;
pub mod fork;
pub mod log;
pub mod rdb;
