//! Random commands on streams.
