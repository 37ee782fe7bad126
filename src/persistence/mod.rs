//! Redis's formats, as bytes in and bytes out: RDB for snapshots and DUMP payloads, the append log (AOF),
//! and keys as the commands that make them.
//!
//! Where they lie, when to write them, and which to trust at a start, is up to `durability`.

pub mod aof;
pub mod commands;
pub mod digest;
pub mod rdb;
