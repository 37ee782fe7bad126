//! The types that a key can hold. Each picks its own encoding, and knows nothing of keys or replies.

mod any;
pub mod array;
pub mod bitmap;
mod collection;
pub mod deadlines;
pub mod geohash;
pub mod hash;
pub mod hyperloglog;
pub mod json;
pub mod list;
mod lookup;
mod member;
mod murmur;
mod prefetch_hint;
pub mod set;
pub mod sketch;
pub mod sorted_set;
pub mod stream;
mod vectorized;

pub use any::{Readable, Type, Typed, Value, ValueRef};
pub use array::Array;
pub use collection::Collection;
pub use hash::Hash;
pub use json::Json;
pub use list::List;
pub use member::{AsMember, Member};
pub use set::Set;
pub use sorted_set::SortedSet;

pub use prefetch_hint::PrefetchHint;
