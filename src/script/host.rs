//! What Lua code needs from outside while it runs.

use std::rc::Rc;
use std::time::{Duration, Instant};

use bumpalo::Bump;

use super::engine::Engine;
use super::functions::Functions;
use super::library::json;
use crate::keyspace::Targets;
use crate::resp::{CommandError, Writer};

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
pub struct Loader {
    deadline: Option<Instant>,
    timeout_reply: &'static str,
}

impl Loader {
    pub fn new(limit: Duration, timeout_reply: &'static str) -> Self {
        Self { deadline: Instant::now().checked_add(limit), timeout_reply }
    }

    pub fn patient() -> Self {
        Self { deadline: None, timeout_reply: "" }
    }
}

impl Host for Loader {
    fn poll(&mut self) -> Result<(), &'static str> {
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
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

/// The state of one run. Whatever a script can change outside its own values is here, and ends with it.
pub struct Run<'a> {
    pub host: &'a mut dyn Host,
    pub engine: &'a Rc<Engine>,
    /// Receives each command's reply, in the protocol that `redis.setresp` chose.
    pub replies: &'a mut Writer,
    /// Holds each command's argument list.
    pub arena: &'a mut Bump,
    pub json: json::Settings,
    pub random_state: Option<u64>,
    /// The functions registered so far, while a library loads.
    pub registered: Option<Functions>,
}
