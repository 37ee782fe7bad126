//! Which user each client is.

use super::Executor;
use super::client::{Client, Closing, Origin};
use super::clients::ClientId;
use super::commands::describe;
use super::dispatch::{Call, Caller};
use super::pubsub::Kind;
use super::routing::NODE_USER;
use crate::acl::{Context, Login};
use crate::command::Command;
use crate::resp::CommandError;

impl Executor {
    #[inline]
    pub(super) fn is_logged_in(&self, id: ClientId) -> bool {
        let client = &self.clients[id];
        self.acl.is_logged_in(&client.login) || client.origin != Origin::User || client.is_node()
    }

    /// Fails, and logs it, unless the client's user may make this request.
    pub(super) fn check_acl(
        &mut self,
        id: ClientId,
        command: &Command,
        argv: &[&[u8]],
        caller: Caller,
    ) -> Result<(), CommandError> {
        let client = &self.clients[id];
        if client.is_node() && command.name == "cluster|syncslots" {
            return Ok(());
        }
        self.acl.check(&client.login, command, argv, context(client, caller), &|| describe(&self.clients, id))
    }

    pub(super) fn log_in(
        &mut self,
        call: Call,
        name: Option<&[u8]>,
        password: &[u8],
    ) -> Result<(), CommandError> {
        if name == Some(NODE_USER.as_bytes()) {
            return self.log_in_as_node(call.id, password);
        }
        let context = context(&self.clients[call.id], call.caller);
        let describe = || describe(&self.clients, call.id);
        self.clients[call.id].login = self.acl.log_in(name, password, call.command, context, &describe)?;
        self.clients[call.id].routing.is_node = false;
        Ok(())
    }

    /// A client whose certificate names no user stays the default one.
    pub fn log_in_by_certificate(&mut self, id: ClientId, name: &[u8]) {
        if let Some(login) = self.acl.log_in_by_certificate(name, &|| describe(&self.clients, id)) {
            self.clients[id].login = login;
        }
    }

    /// If users have changed, gives each client the new version of its own, and closes those that have lost it
    /// or a subscription.
    pub(super) fn renew_logins(&mut self, author: Option<ClientId>) {
        if !self.acl.take_changed() {
            return;
        }
        for id in self.clients.ids_where(|client| client.origin == Origin::User && !client.is_node()) {
            let client = &mut self.clients[id];
            let keeps_subscriptions = |login: &Login| {
                client
                    .subscriptions
                    .iter()
                    .all(|(kind, name)| login.allows_channel(name, kind == Kind::Pattern))
            };
            if let Some(login) = self.acl.renew(&client.login).filter(keeps_subscriptions) {
                client.login = login;
            } else {
                // The rest of a transaction may still be run, and must find no rights.
                client.login = Login::default();
                self.clients.close(id, if author == Some(id) { Closing::AfterReply } else { Closing::Now });
            }
        }
    }
}

fn context(client: &Client, caller: Caller) -> Context {
    match caller {
        Caller::Script(_) => Context::Script,
        Caller::Transaction => Context::Exec,
        _ if client.transaction.is_some() => Context::Multi,
        _ => Context::TopLevel,
    }
}
