//! Who may log in, and what each user may do.
//!
//! A user never changes: a new version replaces it, in the registry and then in each login. So a client holds
//! its user directly, and an unrestricted one costs admission a single flag.

mod check;
mod commands;
mod file;
mod log;
mod selector;
#[cfg(test)]
mod tests;
mod user;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use check::Context;
pub use commands::{Asker, COMMANDS, Handler};
use log::{Log, Reason};
use rand::rngs::StdRng;
use user::DEFAULT_USER;
pub use user::User;

use crate::command::{Report, Table};
use crate::config::{Config, Files};
use crate::time::Time;

type Users = BTreeMap<Vec<u8>, Rc<User>>;

pub struct Acl {
    config: Rc<Config>,
    time: Rc<Time>,
    table: Table,
    files: Rc<dyn Files>,
    /// Cryptographic, as it makes passwords.
    rng: StdRng,
    /// The default user is always among them.
    users: Users,
    /// Whether the default user needs no password.
    is_open: bool,
    has_changed: bool,
    log: Log,
}

/// The user that a client is. `Login::default()` may do nothing at all.
#[derive(Default)]
pub struct Login {
    user: Rc<User>,
    is_done: bool,
}

impl Login {
    pub fn user(&self) -> &User {
        &self.user
    }

    #[inline]
    pub fn is_unrestricted(&self) -> bool {
        self.user.is_unrestricted
    }

    pub fn allows_channel(&self, name: &[u8], is_pattern: bool) -> bool {
        self.user.all_selectors().any(|selector| selector.allows_channel(name, is_pattern))
    }
}

impl Acl {
    pub fn new(
        config: Rc<Config>,
        time: Rc<Time>,
        table: Table,
        files: Rc<dyn Files>,
        rng: StdRng,
    ) -> Result<Self, String> {
        let users = file::load_users(&config, table, &*files)?;
        let is_open = users[DEFAULT_USER].is_open();
        Ok(Self { config, time, table, files, rng, users, is_open, has_changed: false, log: Log::default() })
    }

    pub fn reconfigure(&mut self, config: Rc<Config>) {
        if config.requirepass != self.config.requirepass {
            let default = User::clone(&self.users[DEFAULT_USER]);
            self.put_user(default.with_only_password(config.requirepass.as_deref()));
        }
        self.config = config;
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    #[inline]
    pub fn is_logged_in(&self, login: &Login) -> bool {
        login.is_done || self.is_open
    }

    pub fn first_login(&self) -> Login {
        Login { user: Rc::clone(&self.users[DEFAULT_USER]), is_done: self.is_open }
    }

    /// Whether any login needs to be renewed, since this was last asked.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    /// The same login with today's version of its user, if there is one.
    pub fn renew(&self, login: &Login) -> Option<Login> {
        self.users.get(&login.user.name).map(|user| Login { user: Rc::clone(user), is_done: login.is_done })
    }

    pub fn user(&self, name: &[u8]) -> Option<&User> {
        self.users.get(name).map(Rc::as_ref)
    }

    pub fn report(&self, report: &mut Report) {
        report.fields([
            ("acl_access_denied_auth", self.log.count(Reason::Auth)),
            ("acl_access_denied_cmd", self.log.count(Reason::Command)),
            ("acl_access_denied_key", self.log.count(Reason::Key)),
            ("acl_access_denied_channel", self.log.count(Reason::Channel)),
            ("acl_access_denied_tls_cert", self.log.count(Reason::Certificate)),
        ]);
    }

    pub fn reset_stats(&mut self) {
        self.log.reset_counts();
    }

    /// In order of name.
    fn users(&self) -> impl ExactSizeIterator<Item = &User> {
        self.users.values().map(Rc::as_ref)
    }

    fn put_user(&mut self, user: User) {
        self.change_users(|users| users.insert(user.name.clone(), Rc::new(user)));
    }

    fn change_users<T>(&mut self, change: impl FnOnce(&mut Users) -> T) -> T {
        let outcome = change(&mut self.users);
        (self.is_open, self.has_changed) = (self.users[DEFAULT_USER].is_open(), true);
        outcome
    }
}
