//! Zest, a Redis-compatible server.

pub mod collections;
pub mod command;
pub mod config;
pub mod executor;
pub mod keyspace;
pub mod persistence;
pub mod resp;
pub mod script;
pub mod server;
pub mod text;
pub mod value;
