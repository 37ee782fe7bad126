//! Whether a request may run now. The checks come in Redis's order, since clients see which fails first.

use super::client::Origin;
use super::clients::ClientId;
use super::dispatch::Caller;
use super::resolve::Request;
use super::{Executor, Interruption, Session};
use crate::collections::is_any_table_full;
use crate::command::{Command, Flags};
use crate::keyspace::{Key, Room, memory};
use crate::resp::CommandError;

pub(super) enum Admission {
    Run(&'static Command),
    Queue(&'static Command, Flags),
    Postpone,
    /// It is to be offered again at the client's next turn, if it has one.
    Retry,
}

impl Executor {
    #[inline(always)]
    pub(super) fn admit(&mut self, id: ClientId, request: &Request) -> Result<Admission, CommandError> {
        let (argv, client) = (request.args.argv(), &self.clients[id]);
        let is_user = client.origin == Origin::User;
        let is_write = request.command.is_some_and(|command| command.flags.contains(Flags::WRITE));
        if client.origin == Origin::Primary
            && (self.interruption.is_some() || (is_write && self.pause.is_some()))
        {
            return Ok(Admission::Postpone);
        }
        if client.origin == Origin::Primary && memory::spare_bytes() == 0 {
            self.drop_client(id, "it is the primary, and the memory limit leaves no room for its stream");
            return Ok(Admission::Retry);
        }
        let command = self.check_shape(request.command, argv)?;
        let flags = match command.flags_of_request {
            Some(flags_of_request) => {
                flags_of_request(&Session { executor: self, id, caller: Caller::Client }, argv)
            }
            None => command.flags,
        };
        if is_user {
            self.check_user(id, command, flags, argv)?;
            // Making room may have evicted this very client.
            if self.clients[id].closing.is_some() {
                return Ok(Admission::Retry);
            }
            let may_write = flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE);
            let is_held =
                self.is_paused() && (may_write || self.pause.is_some_and(|pause| !pause.is_writes_only));
            if is_held && self.clients[id].replica.is_none() {
                return Ok(Admission::Postpone);
            }
            if self.keyspace.has_due_members(self.clients[id].db) && self.reduce_backlog(id, command, argv) {
                return Ok(Admission::Retry);
            }
        }
        let is_queued = self.clients[id].transaction.is_some() && !flags.contains(Flags::UNQUEUED);
        Ok(if is_queued { Admission::Queue(command, flags) } else { Admission::Run(command) })
    }

    /// Takes one step through a mass expiry of members that the request would meet, if there is one.
    #[cold]
    fn reduce_backlog(&mut self, id: ClientId, command: &Command, argv: &[&[u8]]) -> bool {
        if self.interruption.is_some() {
            return false;
        }
        self.note_observers();
        let mut cx = self.context(id, command.flags.contains(Flags::WRITE));
        let mut keys = command.keys_in(argv).into_iter().map(|(position, _)| Key::new(argv[position]));
        if !keys.any(|key| cx.reduce_backlog(key, argv.len())) {
            return false;
        }
        self.keyspace.effects.journal.seal();
        self.spread_news(None);
        self.time.read_ns();
        true
    }

    /// Checks that a request names a command, and has a number of words that it takes.
    #[inline]
    pub fn check_shape(
        &self,
        found: Option<&'static Command>,
        argv: &[&[u8]],
    ) -> Result<&'static Command, CommandError> {
        match found {
            Some(command) if command.arity.allows(argv.len()) => Ok(command),
            Some(command) => Err(CommandError::Arity(command.name)),
            None => Err(self.names.unknown(argv)),
        }
    }

    #[inline]
    pub(super) fn check_user(
        &mut self,
        id: ClientId,
        command: &'static Command,
        flags: Flags,
        argv: &[&[u8]],
    ) -> Result<(), CommandError> {
        if !flags.contains(Flags::NO_AUTH) && !self.is_logged_in(id) {
            return Err(CommandError::text("NOAUTH Authentication required."));
        }
        if flags.contains(Flags::NO_MULTI) && self.clients[id].transaction.is_some() {
            return Err(CommandError::Err("Command not allowed inside a transaction"));
        }
        self.check_access(id, command, argv, Caller::Client)?;
        if self.interruption.is_none() {
            self.is_out_of_memory =
                (self.is_over_maxmemory() && self.make_room() == Room::None) || is_any_table_full();
        }
        if self.is_out_of_memory && flags.contains(Flags::DENYOOM) {
            return Err(CommandError::OutOfMemory);
        }
        if flags.contains(Flags::WRITE) {
            self.check_writable()?;
        } else if command.name == "ping" {
            // Health checks and Sentinel learn of a failing disk in no other way.
            self.durability.check_writable()?;
        }
        if self.clients[id].is_resp2_subscriber() && !flags.contains(Flags::WHILE_SUBSCRIBED) {
            return Err(CommandError::text(format_args!(
                "ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in \
                 this context",
                command.name
            )));
        }
        if !flags.contains(Flags::STALE) {
            self.check_fresh()?;
        }
        match self.interruption {
            Some(Interruption::Loading) if !flags.contains(Flags::LOADING) => {
                Err(CommandError::text("LOADING Redis is loading the dataset in memory"))
            }
            Some(Interruption::Script(busy)) if !flags.contains(Flags::ALLOW_BUSY) => {
                Err(CommandError::text(busy))
            }
            _ if self.clients[id].is_monitor
                && flags.intersects(Flags::WRITE | Flags::READONLY | Flags::MAY_REPLICATE) =>
            {
                Err(CommandError::Err("Replica can't interact with the keyspace"))
            }
            _ => Ok(()),
        }
    }

    /// Fails if the disk or the state of replication rules out a user's writes.
    #[inline]
    pub fn check_writable(&self) -> Result<(), CommandError> {
        self.durability.check_writable()?;
        self.check_replication_allows_writes()
    }
}
