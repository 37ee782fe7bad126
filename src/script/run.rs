//! What native functions keep outside Lua. Whatever a script can change there ends with its run.

use std::collections::BTreeMap;
use std::rc::Rc;

use bumpalo::Bump;
use rand::rngs::SmallRng;

use super::host::Host;
use super::shebang::Flags;
use super::vm::{Cells, Kept, Stack, Vm};
use crate::resp::{Protocol, Writer};
use crate::time::Time;

/// Larger buffers and arguments are not kept for the next script.
pub const KEPT_BYTES: usize = 1 << 20;

/// A function as `redis.register_function` was given it.
pub struct Registered {
    pub name: String,
    pub description: Option<Vec<u8>>,
    pub flags: Flags,
    pub code: Kept,
}

pub struct Run {
    pub vm: Rc<Vm>,
    pub time: Rc<Time>,
    /// What `os.clock` counts from.
    pub origin_ns: u64,
    pub rng: SmallRng,
    /// Receives each command's reply, in the protocol that `redis.setresp` chose.
    pub replies: Writer,
    /// Holds each command's argument list.
    pub arena: Bump,
    pub json_settings: Option<Cells>,
    pub random_state: Option<u64>,
    /// While a library loads, its functions so far, by their names in lower case.
    pub registered: Option<BTreeMap<String, Registered>>,
}

impl Run {
    pub fn new(vm: Rc<Vm>, time: Rc<Time>, rng: SmallRng) -> Self {
        Self {
            vm,
            origin_ns: time.monotonic_ns(),
            time,
            rng,
            replies: framed_writer(),
            arena: Bump::new(),
            json_settings: None,
            random_state: None,
            registered: None,
        }
    }

    /// Makes it ready for the next script.
    #[inline]
    pub fn reset(&mut self) {
        if self.replies.bytes.capacity() + self.replies.frames.as_ref().map_or(0, Vec::capacity) > KEPT_BYTES
        {
            self.replies = framed_writer();
        }
        self.replies.protocol = Protocol::Resp2;
        (self.json_settings, self.random_state, self.registered) = (None, None, None);
    }
}

fn framed_writer() -> Writer {
    Writer { frames: Some(Vec::new()), ..Writer::default() }
}

impl Stack<'_> {
    #[inline]
    pub fn with_run<T>(&mut self, body: impl FnOnce(&mut Run) -> T) -> T {
        self.with_host(|_, _, run| body(run))
    }

    /// Lends `body` the host and the run. It must not call Lua code, which would find them taken and panic.
    #[inline]
    pub fn with_host<T>(&mut self, body: impl FnOnce(&mut Self, &mut dyn Host, &mut Run) -> T) -> T {
        self.with_context(|stack, context| {
            body(stack, context.host, context.state.downcast_mut().expect("the state is a run"))
        })
    }
}
