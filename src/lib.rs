//! Zest, a Redis-compatible server.

pub mod collections;
pub mod config;
pub mod keyspace;
pub mod persistence;
pub mod resp;
pub mod script;
pub mod text;
pub mod value;
