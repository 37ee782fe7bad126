//! What a command that found nothing to do waits for. It then simply runs again.

use crate::value::Type;

pub struct Wait {
    pub keys: Vec<Box<[u8]>>,
    /// A key of another type wakes no one.
    pub kind: Option<Type>,
    pub timeout_ms: Option<i64>,
    /// The wall time at which to run again even if no key changes.
    pub retry_at_ms: Option<i64>,
    /// Whether it takes whatever has fallen due. If one such waiter finds nothing in a key, so would all.
    pub takes_what_is_due: bool,
    /// Also run again when a key goes or changes type.
    pub wakes_on_loss: bool,
    /// The arguments to run again with, name included, if not the same.
    pub rerun_as: Option<Vec<Box<[u8]>>>,
}

impl Wait {
    pub fn new(keys: &[&[u8]], kind: Type, timeout_ms: Option<i64>) -> Self {
        let keys = keys.iter().map(|&key| key.into()).collect();
        Self { keys, kind: Some(kind), ..Self::for_no_key(timeout_ms) }
    }

    /// For a server command, which its part will answer.
    pub fn for_no_key(timeout_ms: Option<i64>) -> Self {
        Self {
            keys: Vec::new(),
            kind: None,
            timeout_ms,
            retry_at_ms: None,
            takes_what_is_due: false,
            wakes_on_loss: false,
            rerun_as: None,
        }
    }
}
