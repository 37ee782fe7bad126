//! Data structures that know nothing of Redis.

mod dict;
mod hash;
pub mod intset;
pub mod listpack;
mod name;
mod segments;
pub mod simd;
mod size_class;
pub mod skiplist;
mod slab;
mod table;

pub use dict::Dict;
pub use hash::{Hashed, hash, set_hash_key};
pub use listpack::Listpack;
pub use name::Name;
pub use size_class::size_class;
pub use slab::{Handle, Record, Slab, is_any_table_full};
pub use table::{Layout, Table};
