//! Zest, a Redis-compatible server. `docs/architecture.md` follows a request through these modules.
//!
//! The public ones are so only for the program, and for its tests, benchmarks and fuzzers.

pub mod collections;
pub mod command;
pub mod config;
pub mod durability;
pub mod executor;
mod keyspace;
pub mod persistence;
pub mod resp;
mod script;
pub mod server;
pub mod text;
pub mod time;
mod value;
