//! What Lua code needs from outside while it runs.

use std::time::Duration;

use crate::keyspace::Targets;
use crate::resp::{CommandError, Writer};
use crate::time::Time;

pub trait Host {
    /// Asked every so often. An error reply, with its code, stops the script.
    fn poll(&mut self) -> Result<(), &'static str>;

    /// Runs a command, and writes its reply or its error to `out`.
    fn call(&mut self, argv: &[&[u8]], out: &mut Writer);

    /// Whether the caller's user may run a command.
    fn permits(&mut self, argv: &[&[u8]]) -> Result<bool, CommandError>;

    fn send_effects_to(&mut self, targets: Targets);
}

/// The host of code that is only being loaded. The sandbox gives such code no way to run a command.
pub struct Loader<'a> {
    /// A clock, and its monotonic reading at which to give up.
    deadline_ns: Option<(&'a Time, u64)>,
    timeout_reply: &'static str,
}

impl<'a> Loader<'a> {
    pub fn new(time: &'a Time, limit: Duration, timeout_reply: &'static str) -> Self {
        Self { deadline_ns: Some((time, time.read_ns() + limit.as_nanos() as u64)), timeout_reply }
    }

    pub fn patient() -> Self {
        Self { deadline_ns: None, timeout_reply: "" }
    }
}

impl Host for Loader<'_> {
    fn poll(&mut self) -> Result<(), &'static str> {
        if self.deadline_ns.is_some_and(|(time, deadline_ns)| time.read_ns() > deadline_ns) {
            Err(self.timeout_reply)
        } else {
            Ok(())
        }
    }

    fn call(&mut self, _: &[&[u8]], out: &mut Writer) {
        out.error("ERR Commands cannot run while code is being loaded");
    }

    fn permits(&mut self, _: &[&[u8]]) -> Result<bool, CommandError> {
        Ok(false)
    }

    fn send_effects_to(&mut self, _: Targets) {}
}
