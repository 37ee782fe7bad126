//! Zest, a Redis-compatible server.

pub mod collections;
pub mod config;
pub mod persistence;
pub mod script;
pub mod text;
pub mod value;
