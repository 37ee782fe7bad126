//! Random commands on lists.
