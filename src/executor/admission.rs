//! Whether a request may run now, whoever makes it. The rules come in Redis's order, since clients see which
//! fails first.

use super::Executor;
use super::client::{Client, Closing, Origin};
use super::clients::ClientId;
use super::dispatch::{Call, Caller};
use super::pause::Pause;
use super::resolve::Request;
use crate::command::{Command, Flags, Nested};
use crate::config::Config;
use crate::keyspace::{Eviction, Key};
use crate::memory;
use crate::resp::CommandError;

pub(super) const NO_MEMORY_FOR_PRIMARY: &str =
    "it is the primary, and the memory limit leaves no room for its stream";

/// What the other parts of the node hold against requests.
#[derive(Default)]
pub struct Conditions {
    /// Why the disk takes no write.
    pub disk_error: Option<CommandError>,
    /// Not even expiry and eviction can be logged.
    pub is_log_failing: bool,
    pub is_replica: bool,
    pub is_link_down: bool,
    pub lacks_replicas: bool,
    /// Not even expiry and eviction could be confirmed, so reads would wait for them in vain.
    pub lacks_quorum: bool,
    /// Replicas are catching up, for a failover or a shutdown.
    pub are_writes_held: bool,
    /// A child shares the pages, which a mere read or a compaction should not copy.
    pub is_forked: bool,
    /// What waits to be written to the log, and to be sent to replicas.
    pub log_buffer_bytes: usize,
    pub replica_buffer_bytes: usize,
    /// The replication offset at which the journal's next commit starts.
    pub stream_offset: u64,
}

/// Long work, during which other clients are served only what does not get in its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    Loading,
    /// Holds the text of the BUSY error.
    Script(&'static str),
}

#[derive(Default)]
pub(super) struct Admission {
    pub conditions: Conditions,
    pub interruption: Option<Interruption>,
    pub pause: Option<Pause>,
    /// The setting, as the process's memory limit leaves it. It is never zero for "none".
    pub maxmemory: usize,
    /// Whether eviction failed to free enough before the running unit of work.
    is_out_of_memory: bool,
    /// The flags of the running batch's last few kinds of request, as pipelines often alternate. Their answer
    /// holds for the next of that kind, because a command on keys can change only the memory.
    cache: [Option<Flags>; 4],
    /// That of the client whose answers those are, if the batch is of several clients' requests.
    standing: Option<Standing>,
}

/// All that the rules read of a user's client that has logged in and may run, unless its keys matter.
#[derive(Clone, Copy, PartialEq)]
struct Standing {
    db: usize,
    is_unrestricted: bool,
    is_in_transaction: bool,
    is_subscriber: bool,
    is_monitor: bool,
    is_replica: bool,
}

impl Admission {
    pub fn new(config: &Config) -> Self {
        Self { maxmemory: memory::effective_maxmemory(config.maxmemory), ..Self::default() }
    }

    pub fn clear_cache(&mut self) {
        (self.cache, self.standing) = ([None; 4], None);
    }

    /// Goes on with another client of the same batch.
    #[inline]
    pub fn turn_to(&mut self, client: &Client) {
        let standing = Some(Standing {
            db: client.db,
            is_unrestricted: client.login.is_unrestricted(),
            is_in_transaction: client.transaction.is_some(),
            is_subscriber: client.is_resp2_subscriber(),
            is_monitor: client.is_monitor,
            is_replica: client.is_replica,
        });
        if standing != self.standing {
            (self.cache, self.standing) = ([None; 4], standing);
        }
    }
}

pub(super) enum Verdict {
    Run(&'static Command),
    /// It has run as a long command, and is yet to take effect.
    Finish(&'static Command),
    Queue(&'static Command, Flags),
    /// Until a pause or an interruption ends, or for a waiter a long command.
    Postpone,
    /// It is to be offered again, as soon as its client may run.
    Retry,
}

impl Executor {
    #[inline]
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.keyspace.is_forked = conditions.is_forked;
        self.admission.conditions = conditions;
    }

    /// Returns the one before.
    pub fn interrupt(&mut self, interruption: Option<Interruption>) -> Option<Interruption> {
        std::mem::replace(&mut self.admission.interruption, interruption)
    }

    #[inline]
    pub fn interruption(&self) -> Option<Interruption> {
        self.admission.interruption
    }

    #[inline(always)]
    pub(super) fn admit(
        &mut self,
        id: ClientId,
        request: &Request,
        caller: Caller,
    ) -> Result<Verdict, CommandError> {
        let argv = request.args.argv();
        let command = match request.command {
            Some(command) if command.arity.allows(argv.len()) => command,
            found => return Err(self.misshapen(found, argv, caller)),
        };
        if caller != Caller::Client {
            return self.apply_rules(id, command, argv, caller);
        }
        #[expect(clippy::manual_contains, reason = "`contains` is not inlined")]
        let is_cached = self.admission.cache.iter().any(|&flags| flags == Some(command.flags));
        if is_cached && command.is_about_keys() && !self.is_short_of_memory() {
            if self.router.as_ref().is_some_and(|router| !router.is_plain(command, argv))
                && self.clients[id].origin == Origin::User
            {
                self.check_route(id, command, command.flags, argv, caller)?;
            }
            return Ok(Verdict::Run(command));
        }
        let (verdict, cache) = (self.apply_rules(id, command, argv, caller), self.admission.cache);
        self.admission.cache = match verdict {
            Ok(Verdict::Run(_)) if command.is_about_keys() && !self.do_keys_matter(id) => {
                [Some(command.flags), cache[0], cache[1], cache[2]]
            }
            _ => [None; 4],
        };
        verdict
    }

    #[inline]
    fn apply_rules(
        &mut self,
        id: ClientId,
        command: &'static Command,
        argv: &[&[u8]],
        caller: Caller,
    ) -> Result<Verdict, CommandError> {
        let flags = match command.nested {
            None => command.flags,
            Some(Nested::Transaction) => self.clients[id].transaction_flags(),
            Some(nested) => self.scripts.flags_of(nested, command, argv[1]),
        };
        if caller.is_script() && command.flags.contains(Flags::NOSCRIPT) {
            return Err(CommandError::Err("This Redis command is not allowed from script"));
        }
        // What comes from the log or a primary has run before, and no setting may refuse it.
        match self.clients[id].origin {
            Origin::User => {
                self.check_rights(id, command, flags, argv, caller)?;
                if self.router.is_some() {
                    self.check_route(id, command, flags, argv, caller)?;
                }
                self.check_state(id, command, flags, caller)?;
            }
            Origin::Primary if caller.is_nested() => self.check_process_limit(flags)?,
            Origin::Primary if memory::spare_bytes() == 0 => {
                self.clients.drop_client(id, NO_MEMORY_FOR_PRIMARY);
            }
            Origin::Primary | Origin::Log => {}
        }
        if caller.is_nested() {
            return Ok(Verdict::Run(command));
        }
        if caller == Caller::Waiter
            && self.clients[id].io_thread.as_ref().is_some_and(|it| (it.has_hung_up)())
        {
            self.clients.close(id, Closing::AfterReply);
        }
        let client = &self.clients[id];
        Ok(if client.closing.is_some() {
            Verdict::Retry // Eviction may have taken this very client.
        } else if self.holds_back(client, flags) {
            Verdict::Postpone
        } else if self.long.has_claims()
            && let Some(verdict) = self.check_claims(Call { id, command, caller }, argv)
        {
            verdict
        } else if (self.keyspace.has_due_members(self.clients[id].db)
            && caller == Caller::Client
            && self.expire_ahead(id, command, argv))
            || (self.router.is_some() && command.name == "trimslots" && self.trim_ahead(id, argv))
        {
            Verdict::Retry
        } else if self.clients[id].transaction.is_some() && !flags.contains(Flags::UNQUEUED) {
            Verdict::Queue(command, flags)
        } else {
            Verdict::Run(command)
        })
    }

    /// Whether this client may make this request at all.
    #[inline(always)]
    fn check_rights(
        &mut self,
        id: ClientId,
        command: &'static Command,
        flags: Flags,
        argv: &[&[u8]],
        caller: Caller,
    ) -> Result<(), CommandError> {
        if !flags.contains(Flags::NO_AUTH) && !caller.is_nested() && !self.is_logged_in(id) {
            return Err(CommandError::text("NOAUTH Authentication required."));
        }
        if flags.contains(Flags::NO_MULTI) && self.clients[id].transaction.is_some() {
            return Err(CommandError::Err("Command not allowed inside a transaction"));
        }
        if !self.clients[id].login.is_unrestricted() {
            self.check_acl(id, command, argv, caller)?;
        }
        match caller {
            Caller::Script(script)
                if script.is_read_only && flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE) =>
            {
                Err(CommandError::Err("Write commands are not allowed from read-only scripts."))
            }
            _ => Ok(()),
        }
    }

    /// Whether the server can take the request now.
    #[inline(always)]
    fn check_state(
        &mut self,
        id: ClientId,
        command: &Command,
        flags: Flags,
        caller: Caller,
    ) -> Result<(), CommandError> {
        let is_stale = self.admission.conditions.is_link_down
            && !self.config.replica_serve_stale_data
            && !flags.contains(Flags::STALE);
        // EXEC was admitted for all its commands, and a script that has written may not be left half done.
        let allows_oom = match caller {
            Caller::Script(_) if is_stale => {
                return Err(CommandError::Err("Can not execute the command on a stale replica"));
            }
            Caller::Script(script) if flags.contains(Flags::WRITE) && !script.has_written => {
                script.allows_oom
            }
            Caller::Script(_) | Caller::Transaction => return self.check_process_limit(flags),
            Caller::Client | Caller::Waiter => {
                if self.interruption().is_none() {
                    self.admission.is_out_of_memory =
                        self.is_short_of_memory() && self.evict() == Eviction::Failed;
                }
                false
            }
        };
        if self.admission.is_out_of_memory && flags.contains(Flags::DENYOOM) && !allows_oom {
            return Err(CommandError::OutOfMemory);
        }
        if flags.contains(Flags::WRITE) {
            self.check_writable()?;
        } else if let Some(error) =
            self.admission.conditions.disk_error.as_ref().filter(|_| command.name == "ping")
        {
            // Health checks and Sentinel learn of a failing disk in no other way.
            return Err(error.clone());
        }
        let client = &self.clients[id];
        match self.interruption() {
            _ if client.is_resp2_subscriber() && !flags.contains(Flags::WHILE_SUBSCRIBED) => {
                Err(CommandError::text(format_args!(
                    "ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed \
                     in this context",
                    command.name
                )))
            }
            _ if is_stale => Err(CommandError::text(
                "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
            )),
            Some(Interruption::Loading) if !flags.contains(Flags::LOADING) => {
                Err(CommandError::text("LOADING Redis is loading the dataset in memory"))
            }
            Some(Interruption::Script(busy)) if !flags.contains(Flags::ALLOW_BUSY) => {
                Err(CommandError::text(busy))
            }
            _ if client.is_monitor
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
        match &self.admission.conditions {
            Conditions { disk_error: Some(error), .. } => Err(error.clone()),
            Conditions { is_replica: true, .. } if self.config.replica_read_only => {
                Err(CommandError::text("READONLY You can't write against a read only replica."))
            }
            Conditions { lacks_replicas: true, .. } | Conditions { lacks_quorum: true, .. } => {
                Err(CommandError::text("NOREPLICAS Not enough good replicas to write."))
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn misshapen(&self, found: Option<&Command>, argv: &[&[u8]], caller: Caller) -> CommandError {
        match (found, caller.is_script()) {
            (None, false) => self.names.unknown(argv),
            (None, true) => CommandError::Err("Unknown Redis command called from script"),
            (Some(command), false) => CommandError::Arity(command.name),
            (Some(_), true) => CommandError::Err("Wrong number of args calling Redis command from script"),
        }
    }

    /// Whether two requests that differ only in their keys may be admitted differently.
    #[inline(always)]
    fn do_keys_matter(&self, id: ClientId) -> bool {
        !self.clients[id].login.is_unrestricted()
            || self.keyspace.has_due_members(self.clients[id].db)
            || self.long.has_claims()
    }

    /// Takes one step through a mass expiry of members that the request would meet, if there is one.
    #[cold]
    fn expire_ahead(&mut self, id: ClientId, command: &Command, argv: &[&[u8]]) -> bool {
        let may_expire = self.interruption().is_none() && self.clients[id].origin == Origin::User;
        let has_expired = may_expire
            && self.own_unit(|executor| {
                let mut cx = executor.context(id, command.flags.contains(Flags::WRITE));
                let mut keys =
                    command.keys_in(argv).into_iter().map(|(position, _)| Key::new(argv[position]));
                keys.any(|key| cx.reduce_backlog(key, argv.len()))
            });
        self.time.read_ns();
        has_expired
    }
}
