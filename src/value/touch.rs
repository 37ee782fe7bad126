//! What a command is about to look at inside a value, so that it can be fetched ahead.

use crate::collections::Hashed;

#[derive(Clone, Copy)]
pub enum Touch<'a> {
    /// Wherever the value starts.
    Start,
    Member(Hashed<'a>),
}
