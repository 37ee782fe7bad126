//! Who may log in, and what each user may do.

use subtle::ConstantTimeEq;

use super::{Caller, ClientId, Executor, Origin, Session};
use crate::command::Command;
use crate::config::Config;
use crate::resp::CommandError;

pub struct Acl {
    password: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Login {
    is_done: bool,
}

impl Acl {
    pub fn new(config: &Config) -> Result<Self, String> {
        Ok(Self { password: config.requirepass.clone() })
    }

    /// Whether the default user needs no password.
    pub fn is_open(&self) -> bool {
        self.password.is_none()
    }

    pub fn first_login(&self) -> Login {
        Login { is_done: self.is_open() }
    }
}

impl Executor {
    #[inline]
    pub fn is_logged_in(&self, id: ClientId) -> bool {
        self.clients[id].login.is_done || self.acl.is_open() || self.clients[id].origin != Origin::User
    }

    pub fn user_name(&self, _id: ClientId) -> &[u8] {
        b"default"
    }

    #[inline]
    pub fn check_access(
        &mut self,
        _id: ClientId,
        _command: &'static Command,
        _argv: &[&[u8]],
        _caller: Caller,
    ) -> Result<(), CommandError> {
        Ok(())
    }

    pub(super) fn reconfigure_access(&mut self, _old: &Config) {
        self.acl.password = self.config.requirepass.clone();
    }
}

impl Session<'_> {
    pub fn log_in(&mut self, user: Option<&[u8]>, password: &[u8]) -> Result<(), CommandError> {
        let is_right = self.acl.password.as_ref().is_none_or(|expected| expected.ct_eq(password).into());
        if !is_right || user.is_some_and(|user| user != b"default") {
            return Err(CommandError::text("WRONGPASS invalid username-password pair or user is disabled."));
        }
        self.client_mut().login.is_done = true;
        Ok(())
    }
}
