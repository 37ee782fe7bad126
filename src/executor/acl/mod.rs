//! Who may log in, and what each user may do.
//!
//! A user never changes: a new version replaces it, in the registry and in its clients. So a client holds its
//! user directly, and an unrestricted one costs dispatch a single flag.

mod check;
mod file;
mod log;
mod selector;
#[cfg(test)]
mod tests;
mod user;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use log::{Entry, Log, Reason};
pub use selector::{Selector, category_named};
pub use user::{BadRule, DEFAULT_USER, RuleError, User};

use super::{Client, ClientId, Closing, Executor, Origin, Session};
use crate::config::Config;

type Users = BTreeMap<Vec<u8>, Rc<User>>;

pub struct Acl {
    /// The default user is always among them.
    users: Users,
    /// Whether the default user needs no password.
    is_open: bool,
    pub log: Log,
}

#[derive(Default)]
pub struct Login {
    pub user: Rc<User>,
    is_done: bool,
}

impl Acl {
    pub fn new(config: &Config) -> Result<Self, String> {
        let users = file::load_users(config)?;
        Ok(Self { is_open: users[DEFAULT_USER].is_open(), users, log: Log::default() })
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn first_login(&self) -> Login {
        Login { user: Rc::clone(&self.users[DEFAULT_USER]), is_done: self.is_open }
    }

    pub fn user(&self, name: &[u8]) -> Option<&User> {
        self.users.get(name).map(Rc::as_ref)
    }

    /// In order of name.
    pub fn users(&self) -> impl ExactSizeIterator<Item = &User> {
        self.users.values().map(Rc::as_ref)
    }
}

impl Executor {
    pub fn user_name(&self, id: ClientId) -> &[u8] {
        &self.clients[id].login.user.name
    }

    pub(super) fn reconfigure_access(&mut self, old: &Config) {
        if self.config.requirepass != old.requirepass {
            let default = User::clone(&self.acl.users[DEFAULT_USER])
                .with_only_password(self.config.requirepass.as_deref());
            self.acl.users.insert(DEFAULT_USER.to_vec(), Rc::new(default));
            self.pass_users_on(None);
        }
    }

    /// Gives each client the new version of its user, and closes those that have lost it or a subscription.
    fn pass_users_on(&mut self, author: Option<ClientId>) {
        self.acl.is_open = self.acl.users[DEFAULT_USER].is_open();
        let ids: Vec<ClientId> = self
            .clients
            .iter()
            .filter(|(_, client)| client.origin == Origin::User)
            .map(|(id, _)| id)
            .collect();
        for id in ids {
            let client = &mut self.clients[id];
            match self.acl.users.get(&client.login.user.name) {
                Some(user) if Rc::ptr_eq(user, &client.login.user) => {}
                Some(user) if keeps_subscriptions(client, user) => client.login.user = Rc::clone(user),
                _ => {
                    // The rest of a transaction may still be run, and must find no rights.
                    client.login = Login::default();
                    self.clients
                        .close(id, if author == Some(id) { Closing::AfterReply } else { Closing::Now });
                }
            }
        }
    }
}

fn keeps_subscriptions(client: &Client, user: &User) -> bool {
    let is_allowed = |(kind, name)| user.all_selectors().any(|selector| selector.allows_channel(kind, name));
    client.subscriptions.iter().all(is_allowed)
}

impl Session<'_> {
    pub fn put_user(&mut self, user: User) {
        self.acl.users.insert(user.name.clone(), Rc::new(user));
        self.executor.pass_users_on(Some(self.id));
    }

    /// Returns how many there were. The default user stays.
    pub fn delete_users(&mut self, names: &[&[u8]]) -> usize {
        let deleted = names
            .iter()
            .filter(|&&name| name != DEFAULT_USER && self.acl.users.remove(name).is_some())
            .count();
        self.executor.pass_users_on(Some(self.id));
        deleted
    }

    /// Replaces all users by those of the ACL file, or changes nothing.
    pub fn reload_users(&mut self) -> Result<(), String> {
        self.acl.users = file::load_users(&self.config)?;
        self.executor.pass_users_on(Some(self.id));
        Ok(())
    }
}
