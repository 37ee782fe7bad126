use super::{ClientId, Executor};
use crate::keyspace::KeyChange;

#[derive(Default)]
pub struct PubSub {}

#[derive(Default)]
pub struct Subscriptions {}

impl Subscriptions {
    #[inline]
    pub fn is_empty(&self) -> bool {
        true
    }
}

impl Executor {
    /// Gets every recorded change. Whether its class is published is yet to be checked.
    pub(super) fn notify(&mut self, _change: &KeyChange) {}
    pub(super) fn unsubscribe_from_all(&mut self, _id: ClientId) {}
}
