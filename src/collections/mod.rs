//! Data structures that know nothing of Redis.

mod hash;
pub mod intset;
pub mod skiplist;

pub use hash::{Hashed, hash};
