//! Random commands on hashes.
