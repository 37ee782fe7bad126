//! Zest, a Redis-compatible server. `docs/architecture.md` follows a request through these modules.
//!
//! ```text
//!   server ── inputs, time ──▶ node ─┬─ executor ── command, acl, script ── keyspace ── value
//!          ◀───── outputs ────       ├─ durability ── persistence
//!                                    └─ replication, cluster
//! ```
//! Only `server` touches tokio, sockets, threads, files or clocks. The public modules are so only for the
//! program, and for its tests, benchmarks and fuzzers.

pub mod acl;
pub mod cluster;
pub mod collections;
pub mod command;
pub mod config;
pub mod durability;
pub mod executor;
pub mod keyspace;
pub mod memory;
pub mod node;
pub mod persistence;
pub mod replication;
pub mod resp;
mod script;
pub mod server;
pub mod text;
pub mod time;
pub mod value;
