//! Random commands on sets.
