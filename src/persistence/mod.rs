//! Redis's formats, as bytes in and bytes out: RDB for snapshots and DUMP payloads, and the append log (AOF).
//!
//! Where they lie, when to write them, and which to trust at a start, is up to `durability`.

pub mod aof;
pub mod digest;
pub mod rdb;
