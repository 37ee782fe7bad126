use super::{ClientId, Executor};
use crate::command::Command;
use crate::keyspace::Change;

#[derive(Default)]
pub struct Tracking {}

#[derive(Default)]
pub struct ClientTracking {}

impl Tracking {
    #[inline]
    pub fn is_active(&self) -> bool {
        false
    }
}

impl Executor {
    /// After every call, nested ones too, while tracking is active.
    pub(super) fn track_reads(&mut self, _id: ClientId, _command: &Command, _argv: &[&[u8]]) {}
    /// After every outermost call, while tracking is active.
    pub(super) fn finish_tracked_call(&mut self, _id: ClientId) {}
    pub(super) fn invalidate(&mut self, _change: &Change, _author: Option<ClientId>) {}
    pub(super) fn finish_tracking_turn(&mut self) {}
    pub(super) fn stop_tracking(&mut self, _id: ClientId) {}
}
