//! The executor's server commands, and what each kind is lent.

use std::rc::Rc;

use super::client::Client;
use super::clients::{ClientId, Clients};
use super::dispatch::{Call, Caller, Host};
use super::pubsub::{self, PubSub};
use super::scripts::{self, Scripts};
use super::stats::{self, Stats};
use super::tracking::{self, Tracking};
use super::{Executor, commands as connection, transaction, trimming};
use crate::acl;
use crate::command::{Answer, Args, Command, handled_by, introspection};
use crate::config::Config;
use crate::keyspace::{Effects, Targets, Wait};
use crate::resp::Reply;
use crate::time::Time;

/// A command that drives one part on behalf of a client.
pub type Lent<Part> = fn(&mut Part, &mut Session, Args, Reply) -> Answer;
pub(super) type OnClients = fn(&mut Session, Args, Reply) -> Answer;
pub(super) type OnStats = fn(&mut Stats, Args, Reply) -> Answer;
pub(super) type OnExecutor = fn(&mut Executor, Call, Args, Reply) -> Answer;
/// A command that runs others.
pub(super) type OnHost = fn(&mut dyn Host, Call, Args, Reply) -> Answer;

#[derive(Clone, Copy)]
pub struct Handler(Kind);

#[derive(Clone, Copy)]
enum Kind {
    Names(introspection::Handler),
    Acl(acl::Handler),
    Clients(OnClients),
    Stats(OnStats),
    PubSub(Lent<PubSub>),
    Tracking(Lent<Tracking>),
    Scripts(Lent<Scripts>),
    Executor(OnExecutor),
    Host(OnHost),
}

pub fn commands() -> Vec<Command<Handler>> {
    let all = [
        handled_by(&[introspection::COMMANDS], Kind::Names),
        handled_by(acl::COMMANDS, Kind::Acl),
        handled_by(connection::ON_CLIENTS, Kind::Clients),
        handled_by(stats::COMMANDS, Kind::Stats),
        handled_by(pubsub::COMMANDS, Kind::PubSub),
        handled_by(&[tracking::COMMANDS], Kind::Tracking),
        handled_by(scripts::COMMANDS, Kind::Scripts),
        handled_by(connection::ON_EXECUTOR, Kind::Executor),
        handled_by(&[transaction::COMMANDS, trimming::COMMANDS], Kind::Executor),
        handled_by(&[transaction::EXEC, scripts::CALLS], Kind::Host),
    ];
    handled_by(&[&all.concat()], Handler)
}

impl Handler {
    pub fn run(self, host: &mut impl Host, call: Call, args: Args, reply: Reply) -> Answer {
        let executor = host.as_mut();
        let Executor { clients, keyspace, config, time, wait, .. } = executor;
        let mut session = Session::new(call, clients, config, time, &mut keyspace.effects, wait);
        match self.0 {
            Kind::Names(handler) => handler(&executor.names, args, reply),
            Kind::Clients(handler) => handler(&mut session, args, reply),
            Kind::Stats(handler) => handler(&mut executor.stats, args, reply),
            Kind::PubSub(handler) => handler(&mut executor.pubsub, &mut session, args, reply),
            Kind::Tracking(handler) => handler(&mut executor.tracking, &mut session, args, reply),
            Kind::Scripts(handler) => handler(&mut executor.scripts, &mut session, args, reply),
            Kind::Executor(handler) => handler(executor, call, args, reply),
            Kind::Host(handler) => handler(host, call, args, reply),
            Kind::Acl(handler) => {
                let asker = acl::Asker { login: &session.client().login, names: &executor.names };
                let answer = handler(&mut executor.acl, asker, args, reply);
                executor.renew_logins(Some(call.id));
                answer
            }
        }
    }
}

/// The client that has called a server command, among the others.
pub struct Session<'a> {
    pub id: ClientId,
    pub caller: Caller,
    pub clients: &'a mut Clients,
    pub config: &'a Config,
    pub time: &'a Time,
    effects: &'a mut Effects,
    wait: &'a mut Option<Box<Wait>>,
}

impl Executor {
    pub fn session(&mut self, call: Call) -> Session<'_> {
        Session::new(
            call,
            &mut self.clients,
            &self.config,
            &self.time,
            &mut self.keyspace.effects,
            &mut self.wait,
        )
    }
}

impl<'a> Session<'a> {
    #[inline]
    fn new(
        Call { id, caller, .. }: Call,
        clients: &'a mut Clients,
        config: &'a Rc<Config>,
        time: &'a Rc<Time>,
        effects: &'a mut Effects,
        wait: &'a mut Option<Box<Wait>>,
    ) -> Self {
        Self { id, caller, clients, config, time, effects, wait }
    }

    #[inline]
    pub fn client(&self) -> &Client {
        &self.clients[self.id]
    }

    #[inline]
    pub(super) fn client_mut(&mut self) -> &mut Client {
        &mut self.clients[self.id]
    }

    /// Blocks the client until `Executor::unblock` or the timeout, at which it gets the command's reply.
    /// Returns false, and does nothing, within a transaction or a script.
    pub fn block(&mut self, timeout_ms: Option<i64>) -> bool {
        *self.wait = (!self.caller.is_nested()).then(|| Box::new(Wait::for_no_key(timeout_ms)));
        self.wait.is_some()
    }

    /// What the journal has yet to hand to the log.
    pub fn unlogged_bytes(&self) -> u64 {
        self.effects.journal.pending_bytes(Targets::LOG) as u64
    }

    /// Has the command logged and replicated as it came.
    pub(super) fn mark_changed(&mut self) {
        self.effects.mark_changed();
    }

    /// Passes the command on to replicas, and not to the log.
    pub(super) fn replicate(&mut self, args: Args) {
        self.effects.replicate(self.clients[self.id].db, args.name, args.rest());
    }
}
