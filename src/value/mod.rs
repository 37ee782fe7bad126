//! The types that a key can hold. Each picks its own encoding, and knows nothing of keys or replies.

pub mod bitmap;
mod collection;
pub mod deadlines;
pub mod geohash;
pub mod hash;
pub mod hyperloglog;
pub mod list;
pub mod set;
pub mod sorted_set;
pub mod stream;
mod touch;

pub use collection::{Collection, Expired};
pub use touch::Touch;
