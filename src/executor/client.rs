//! All that the executor knows of one connection.

use super::commands::Fieldsets;
use super::holds::Holds;
use super::input::Input;
use super::routing::ClientRouting;
use super::transaction::{Transaction, Watched};
use super::waiters::Blocked;
use super::{pubsub, tracking};
use crate::acl::Login;
use crate::command::Command;
use crate::resp::Writer;

/// A client with this much unsent output runs no more commands until it has read some.
pub(super) const OUTPUT_BACKLOG_BYTES: usize = 1 << 20;

/// The other end of a connection.
#[derive(Clone, Default)]
pub struct Peer {
    pub address: Box<str>,
    pub local_address: Box<str>,
    pub fd: i32,
    /// Over loopback or the Unix socket.
    pub is_local: bool,
    pub is_unix: bool,
}

/// The thread that has a client's connection, if it is not the executor's.
pub struct IoThread {
    pub number: usize,
    /// Asks the socket itself, as the thread's word of it could be overtaken by another's.
    pub has_hung_up: Box<dyn Fn() -> bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    User,
    /// Its commands, like the log's, have run before. No setting may refuse them, and no one reads the replies.
    Primary,
    Log,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplyMode {
    #[default]
    On,
    Off,
    /// Set by CLIENT REPLY SKIP, which is itself unanswered.
    SkipNext,
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closing {
    AfterReply,
    Now,
}

/// An error of a command from the log or a primary.
pub struct Fault {
    pub text: String,
    /// This server could not apply the command to any data.
    pub is_unknown: bool,
    pub is_in_script: bool,
}

#[derive(Default)]
pub struct Client {
    pub(super) peer: Peer,
    pub(super) io_thread: Option<IoThread>,
    pub(super) origin: Origin,
    pub(super) db: usize,
    pub(super) name: Box<str>,
    pub(super) lib_name: Box<str>,
    pub(super) lib_version: Box<str>,
    pub(super) login: Login,
    pub(super) subscriptions: pubsub::Subscriptions,
    pub(super) tracking: tracking::ClientTracking,
    pub(super) transaction: Option<Transaction>,
    pub(super) watched: Watched,
    pub(super) fieldsets: Fieldsets,
    pub(super) blocked: Option<Box<Blocked>>,
    pub(super) is_postponed: bool,
    /// It is postponed for a long command, its own or another's.
    pub(super) awaits_long: bool,
    pub(super) is_replica: bool,
    pub(super) is_monitor: bool,
    pub(super) no_evict: bool,
    pub(super) no_touch: bool,
    pub(super) routing: ClientRouting,
    pub(super) reply_mode: ReplyMode,
    pub(super) closing: Option<Closing>,
    pub(super) fault: Option<Box<Fault>>,
    /// How far a replica has to have got to have this client's writes.
    pub(super) write_offset: u64,

    pub(super) input: Input,
    /// The size of `input`'s buffer, which stands while running requests have that.
    pub(super) input_heap_bytes: usize,
    /// While the client's own commands run, this collects only what is pushed to it, which then follows
    /// the running command's reply.
    pub(super) output: Writer,
    /// How much of `output` has been sent.
    pub(super) sent_bytes: usize,
    /// A replica's stream, while its snapshot is under way.
    pub(super) held_output: Vec<u8>,
    /// Whether its output since the last flush may tell of a write.
    pub(super) shows_data: bool,
    pub(super) holds: Option<Box<Holds>>,
    /// The mean size of the last batch's replies, which the next batch takes room for.
    pub(super) reply_bytes: usize,
    pub(super) over_soft_limit_since_ms: Option<i64>,
    /// Its requests are running, and have its buffers.
    pub(super) is_running: bool,
    pub(super) is_ready: bool,
    pub(super) needs_flush: bool,

    pub(super) created_ms: i64,
    pub(super) last_active_ms: i64,
    pub(super) last_heard_ms: i64,
    pub(super) last_command: Option<&'static Command>,
    pub(super) refusals_before_login: u32,
    pub(super) total_commands: u64,
    pub(super) total_input_bytes: u64,
    pub(super) total_output_bytes: u64,
}

impl Client {
    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    pub fn origin(&self) -> Origin {
        self.origin
    }

    pub fn db(&self) -> usize {
        self.db
    }

    pub fn write_offset(&self) -> u64 {
        self.write_offset
    }

    pub fn is_in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    pub fn is_postponed(&self) -> bool {
        self.is_postponed
    }

    #[inline]
    pub fn closing(&self) -> Option<Closing> {
        self.closing
    }

    /// When bytes last came from it, in monotonic time.
    pub fn last_heard_ms(&self) -> i64 {
        self.last_heard_ms
    }

    /// What has been received and has not run.
    pub fn input_bytes(&self) -> usize {
        self.input.len()
    }

    #[inline]
    pub fn unsent(&self) -> &[u8] {
        self.output.bytes.get(self.sent_bytes..).unwrap_or_default()
    }

    pub fn output_heap_bytes(&self) -> usize {
        self.output.bytes.capacity() + self.held_output.capacity()
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + self.output_heap_bytes()
            + self.input_heap_bytes
            + self.transaction.as_ref().map_or(0, Transaction::heap_bytes)
            + self.watched.heap_bytes
            + self.fieldsets.heap_bytes
            + self.subscriptions.heap_bytes
            + self.tracking.heap_bytes
    }

    pub(super) fn is_connected(&self) -> bool {
        self.origin != Origin::Log && self.closing != Some(Closing::Now)
    }

    /// One that is held back is still read, since it may be sending a whole pipeline before it reads any reply.
    #[inline]
    pub fn wants_input(&self) -> bool {
        !(self.is_running || (self.input.may_hold_request() && self.is_runnable()))
    }

    /// Whether the server waits for it, not it for the server, and has not heard from it since `oldest_ms`.
    pub(super) fn is_idle_since(&self, oldest_ms: i64) -> bool {
        let is_waiting = self.blocked.is_some() || self.is_postponed || self.is_ready || self.is_held();
        let may_be_silent = self.origin != Origin::User || self.is_fed_by_others();
        self.last_active_ms.max(self.last_heard_ms) < oldest_ms && !is_waiting && !may_be_silent
    }

    /// Whether its next command may run.
    #[inline]
    pub(super) fn is_runnable(&self) -> bool {
        self.is_runnable_with(self.unsent().len())
    }

    #[inline]
    pub(super) fn is_runnable_with(&self, unsent_bytes: usize) -> bool {
        let is_backed_up = unsent_bytes >= OUTPUT_BACKLOG_BYTES && !self.is_replica;
        self.blocked.is_none() && !self.is_postponed && self.closing.is_none() && !is_backed_up
    }

    /// Such a client's output grows whether or not it is held back.
    #[inline]
    pub(super) fn is_fed_by_others(&self) -> bool {
        self.is_replica || self.is_monitor || !self.subscriptions.is_empty()
    }

    #[inline]
    pub(super) fn is_resp2_subscriber(&self) -> bool {
        !self.subscriptions.is_empty() && !self.output.is_resp3()
    }
}
