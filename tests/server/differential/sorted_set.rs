//! Random commands on sorted sets.
