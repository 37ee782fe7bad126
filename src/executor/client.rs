//! All that the executor knows of one connection.

use super::transaction::{Transaction, Watched};
use super::waiters::Blocked;
use super::{acl, pubsub, replication, tracking};
use crate::command::Command;
use crate::config::{Config, OutputLimit};
use crate::keyspace::memory;
use crate::resp::Writer;

/// A client with this much unsent output runs no more commands until it has read some.
const OUTPUT_BACKLOG_BYTES: usize = 1 << 20;

/// No limit on output counts as less than this, so that a client can always undo a setting that is too low.
pub(super) const ALLOWED_OUTPUT_BYTES: usize = 16 << 10;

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    User,
    /// Its commands, like the log's, have run before. Nothing may refuse them, and no one reads the replies.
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

#[derive(Default)]
pub struct Client {
    pub peer: Peer,
    pub origin: Origin,
    pub db: usize,
    pub name: Box<str>,
    pub lib_name: Box<str>,
    pub lib_version: Box<str>,
    pub login: acl::Login,
    pub subscriptions: pubsub::Subscriptions,
    pub tracking: tracking::ClientTracking,
    pub transaction: Option<Transaction>,
    pub watched: Watched,
    pub blocked: Option<Box<Blocked>>,
    pub is_postponed: bool,
    pub announced: Option<Box<replication::Announced>>,
    pub replica: Option<Box<replication::Replica>>,
    /// How far a replica has to have got to have this client's writes.
    pub write_offset: u64,
    pub is_monitor: bool,
    pub no_evict: bool,
    pub no_touch: bool,
    pub reply_mode: ReplyMode,
    pub closing: Option<Closing>,
    /// The first error of a command from the log or a primary.
    pub fault: Option<Box<str>>,
    /// The command is one that this server cannot apply to any data.
    pub is_fault_lasting: bool,

    /// While the client's own commands run, this collects only what is pushed to it, which then follows
    /// the running command's reply.
    pub output: Writer,
    /// How much of `output` the server has sent.
    pub sent_bytes: usize,
    /// The mean size of the last batch's replies, which the next batch takes room for.
    pub(super) reply_bytes: usize,
    /// What the server holds of its input, unparsed, and the size of the buffer that holds it.
    pub input_bytes: usize,
    pub input_capacity: usize,
    pub(super) over_soft_limit_since_ms: Option<i64>,
    pub(super) needs_attention: bool,

    pub created_ms: i64,
    pub last_active_ms: i64,
    pub last_command: Option<&'static Command>,
    pub total_commands: u64,
    pub total_input_bytes: u64,
    pub total_output_bytes: u64,
}

impl Client {
    #[inline]
    pub fn unsent_bytes(&self) -> usize {
        self.output.bytes.len().saturating_sub(self.sent_bytes)
    }

    pub fn memory_bytes(&self) -> usize {
        let queued = self.transaction.as_ref().map_or(0, Transaction::heap_bytes);
        size_of::<Self>()
            + self.output.bytes.capacity()
            + self.input_capacity
            + queued
            + self.watched.heap_bytes
            + self.subscriptions.heap_bytes
            + self.tracking.heap_bytes
    }

    /// Whether its next command may run.
    #[inline]
    pub fn is_runnable(&self) -> bool {
        self.is_ready_with(self.unsent_bytes())
    }

    #[inline]
    pub(super) fn is_ready_with(&self, unsent_bytes: usize) -> bool {
        let is_backed_up = unsent_bytes >= OUTPUT_BACKLOG_BYTES && self.replica.is_none();
        self.blocked.is_none() && !self.is_postponed && self.closing.is_none() && !is_backed_up
    }

    #[inline]
    pub fn is_resp2_subscriber(&self) -> bool {
        !self.subscriptions.is_empty() && !self.output.is_resp3()
    }

    /// A reply far larger than all the data can only repeat some of it, and could exhaust the memory.
    #[inline]
    pub(super) fn most_output_bytes(&self, config: &Config) -> usize {
        let most_bytes = match self.output_limit(config).hard {
            0 => (1 << 30) + 4 * memory::used_bytes(),
            hard => hard.max(ALLOWED_OUTPUT_BYTES),
        };
        most_bytes.min(memory::most_buffer_bytes())
    }

    /// Such a client's output grows whether or not it is held back.
    #[inline]
    pub(super) fn is_fed_by_others(&self) -> bool {
        self.replica.is_some() || self.is_monitor || !self.subscriptions.is_empty()
    }

    #[inline]
    pub(super) fn output_limit(&self, config: &Config) -> OutputLimit {
        let limits = &config.client_output_buffer_limit;
        match self {
            // A replica that resumes is handed up to a whole backlog at once.
            Self { replica: Some(_), .. } if limits.replica.hard > 0 => OutputLimit {
                hard: limits.replica.hard.max(config.repl_backlog_size + 2 * OUTPUT_BACKLOG_BYTES),
                ..limits.replica
            },
            Self { replica: Some(_), .. } => limits.replica,
            _ if self.is_fed_by_others() => limits.pubsub,
            _ => limits.normal,
        }
    }
}
